package source

import (
	"context"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
	"github.com/lifeboat-dr/lifeboat/source/changes"
)

// hiddenPeriod is how often to look for collections whose events PROD hides.
const hiddenPeriod = 10 * time.Second

// route says which of the change stream's undocumented options PROD takes.
type route struct{ rawDiffs, systemEvents bool }

func (r route) options() bson.D {
	options := bson.D{{Key: "showExpandedEvents", Value: true}}
	if r.systemEvents {
		options = append(options, bson.E{Key: "showSystemEvents", Value: true})
	}
	if r.rawDiffs {
		return append(options, bson.E{Key: "showRawUpdateDescription", Value: true})
	}
	return append(options, bson.E{Key: "fullDocument", Value: "whenAvailable"})
}

// openBestRoute opens the cursor with as many of the options as PROD takes. It asks
// for both a second time, lest one odd error cost a whole run their benefit.
func (s *changeStream) openBestRoute(ctx context.Context, from changes.Position) (err error) {
	for _, s.route = range []route{{true, true}, {true, true}, {true, false}, {false, true}, {false, false}} {
		if err = s.open(ctx, from); !mongodb.Refused(err) || mongodb.HasCode(err, mongodb.CodeChangeStreamLost, mongodb.CodeChangeStreamFatal) {
			break
		}
	}
	return err
}

// caveats name what a run on this deployment cannot promise.
func (s *changeStream) caveats(readsOplog bool) (caveats []string) {
	if s.client.Sharded {
		caveats = append(caveats, shardedCaveat)
	} else if !readsOplog {
		caveats = append(caveats, "PROD does not let the source read local.oplog.rs: the oplog window is unknown")
	}
	if !s.route.rawDiffs {
		caveats = append(caveats, "PROD refuses showRawUpdateDescription: in a collection without changeStreamPreAndPostImages, "+
			"an update that reorders fields can leave them in another order on DR, and some updates stop the source")
	}
	if !s.route.systemEvents {
		caveats = append(caveats, "PROD refuses showSystemEvents: a time-series collection or system.js stops the source")
	}
	return caveats
}

// completeUpdate gives an update that has no diff a body that the sink can apply.
func (c *capture) completeUpdate(e *event, ns mongodb.Namespace) error {
	switch {
	case e.write != schemas.Update:
		return nil
	case e.body != nil && !c.stream.route.rawDiffs:
		e.write, e.body = schemas.Replace, withoutMoved(e.body, "", e.paths.Lookup("updatedFields").Value)
	case e.paths != nil && c.stream.client.WireVersion >= mongodb.Wire70:
		// 6.0 spells a field named 0 and an array's first element alike.
		e.body = diffFromPaths(e.paths)
	}
	if e.body != nil {
		return nil
	}
	err := unsupported(ns, "an update that PROD describes only by paths that could mean two things")
	err.Remedy = "turn on changeStreamPreAndPostImages for the collection, run `lifeboat quarantine` on it to pass the updates made so far, and then repair it"
	return err
}

// checkHidden stops the run if PROD has a chosen collection that the stream says nothing of.
func (s *changeStream) checkHidden(ctx context.Context) error {
	if s.route.systemEvents {
		return nil
	}
	listed, err := s.client.ListSystem(ctx, s.filter)
	if err != nil {
		return fmt.Errorf("look for time-series collections: %w", err)
	}
	if len(listed) > 0 {
		return s.route.checkShown(listed[0].Namespace)
	}
	return nil
}

func (r route) checkShown(ns mongodb.Namespace) error {
	if r.systemEvents {
		return nil
	}
	return unsupported(ns.Visible(), "a time-series collection or system.js from a server that refuses showSystemEvents")
}
