package recovery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/source/changes"
)

// mostCounted bounds a count that is only reported. A PROD that was cut off for
// hours has more writes than one call has time to read.
const mostCounted = 10_000

// Writes sums up the changes that a deployment took after some time.
type Writes struct {
	Count int64        `bson:"count" json:"count"`
	Last  mongodb.Time `bson:"last" json:"last_at,omitempty"`
	// Namespaces are the first few that were written to.
	Namespaces []mongodb.Namespace `bson:"namespaces,omitempty" json:"namespaces,omitempty"`
	// More says that counting stopped at a limit.
	More bool `bson:"more,omitempty" json:"more,omitempty"`
	// Unknown says that the oplog no longer reaches back that far.
	Unknown bool `bson:"unknown,omitempty" json:"unknown,omitempty"`
}

func (w *Writes) add(other Writes) {
	const named = 20
	w.Count, w.Last, w.Unknown = w.Count+other.Count, max(w.Last, other.Last), w.Unknown || other.Unknown
	w.More = w.More || other.More
	for _, ns := range other.Namespaces {
		if len(w.Namespaces) < named && !slices.Contains(w.Namespaces, ns) {
			w.Namespaces = append(w.Namespaces, ns)
		}
	}
}

func (w Writes) String() string {
	if w.Unknown {
		return "an unknown number of writes, since its oplog no longer has them all"
	}
	if w.Count == 0 {
		return "no writes"
	}
	if w.More {
		return fmt.Sprintf("over %d writes, to %v and perhaps others", w.Count, w.Namespaces)
	}
	return fmt.Sprintf("%d writes, to %v", w.Count, w.Namespaces)
}

var errEnough = errors.New("enough writes are counted")

// countWrites stops at most, unless that is zero.
func countWrites(ctx context.Context, client *mongodb.Client, filter *mongodb.Filter, after mongodb.Time, most int64) (writes Writes, err error) {
	brief := mongo.Pipeline{{{Key: "$project", Value: bson.M{"ns": 1, "to": 1, "clusterTime": 1}}}}
	err = eachWrite(ctx, client, filter, after, brief, options.Default, func(ns mongodb.Namespace, event bson.Raw) error {
		if writes.More = most > 0 && writes.Count == most; writes.More {
			return errEnough
		}
		writes.add(Writes{Count: 1, Last: mongodb.TimeOf(event.Lookup("clusterTime")), Namespaces: []mongodb.Namespace{ns}})
		return nil
	})
	switch {
	case mongodb.HasCode(err, mongodb.CodeChangeStreamLost):
		return Writes{Unknown: true}, nil
	case errors.Is(err, errEnough):
		return writes, nil
	}
	return writes, err
}

// eachWrite visits the change events from after a time until now.
func eachWrite(ctx context.Context, client *mongodb.Client, filter *mongodb.Filter, after mongodb.Time,
	pipeline mongo.Pipeline, documents options.FullDocument, visit func(mongodb.Namespace, bson.Raw) error,
) error {
	hello, err := client.Hello(ctx)
	if err != nil || hello.Latest() <= after {
		return err
	}
	first := after + 1
	// client.Watch would send the client's read concern, which a change stream refuses.
	admin := client.Database("admin", options.Database().SetReadConcern(readconcern.Majority()))
	stream, err := admin.Watch(ctx, pipeline, options.ChangeStream().
		SetStartAtOperationTime(&bson.Timestamp{T: uint32(first >> 32), I: uint32(first)}).
		SetMaxAwaitTime(5*time.Millisecond).SetFullDocument(documents).
		SetShowExpandedEvents(true).SetCustomPipeline(bson.M{"allChangesForCluster": true, "showSystemEvents": true}))
	if err != nil {
		return err
	}
	defer stream.Close(ctx)
	// The first batch may be empty only because the server has not looked yet.
	for empty := 0; ; {
		if !stream.TryNext(ctx) {
			token, _ := stream.ResumeToken().Lookup("_data").StringValueOK()
			if empty++; stream.Err() != nil || empty > 1 && changes.TokenTime(token) >= hello.Latest() {
				return stream.Err()
			}
			continue
		}
		if mongodb.TimeOf(stream.Current.Lookup("clusterTime")) > hello.Latest() {
			return nil
		}
		if ns, chosen := subject(stream.Current, filter); chosen {
			if err := visit(ns, stream.Current); err != nil {
				return err
			}
		}
	}
}

// subject is the chosen namespace that an event changes, if there is one.
func subject(event bson.Raw, filter *mongodb.Filter) (mongodb.Namespace, bool) {
	for _, field := range []string{"ns", "to"} {
		database, _ := event.Lookup(field, "db").StringValueOK()
		collection, _ := event.Lookup(field, "coll").StringValueOK()
		ns := mongodb.NamespaceOf(database, collection)
		if database != "" && (filter.Has(ns) || collection == "" && filter.Reaches(database)) {
			return ns, true
		}
	}
	return "", false
}
