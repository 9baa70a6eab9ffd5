package changes

import (
	"context"
	"errors"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// Making an event costs the server ten times as much as handing out the oplog's
// entry. So a stream that is behind reads plain writes from the oplog, and goes
// back to a cursor at the first entry that is anything else.

const (
	// oplogReplyBytes is what a read aims for.
	oplogReplyBytes = 2 << 20
	firstOplogLimit = 64
)

// shorten ends a full batch with its last whole cluster time, if it has one, from where the oplog can be read.
func (s *Stream) shorten(batch *Batch) bool {
	if s.watch.CatchUp == nil || s.client.Sharded || s.from.Split {
		return false
	}
	var whole, newest mongodb.Time
	count, offset, cut := 0, 4, 0
	for name, event := range mongodb.Fields(batch.Events) {
		if at := mongodb.TimeOf(event.Document().Lookup("clusterTime")); at != newest {
			whole, newest, cut = newest, at, offset
		}
		count, offset = count+1, offset+len(name)+2+len(event.Value)
	}
	if count < s.watch.batchSize() || whole <= s.caughtUp {
		return false
	}
	*batch = Batch{Events: bsoncore.UpdateLength(append(batch.Events[:cut], 0), 0, int32(cut+1)), Whole: whole}
	return true
}

// catchUp sends what follows a cluster time from the oplog, as far as it can, and opens a cursor there.
func (s *Stream) catchUp(ctx context.Context, after mongodb.Time) error {
	plain := plainWrites{chooses: s.watch.CatchUp, names: map[string][]byte{}}
	for limit, more := firstOplogLimit, true; more; {
		entries, err := s.readOplog(ctx, after, limit)
		if mongodb.HasCode(err, mongodb.CodeUnauthorized) {
			s.watch.CatchUp = nil
		}
		if err != nil {
			// The cursor will meet the same trouble, and knows what it means.
			break
		}
		batch, count, all := plain.translate(entries, after)
		// Where most of the oplog is not chosen, the server's filter is cheaper.
		more = all && (count == limit || len(entries) > oplogReplyBytes) && len(batch.Events) > len(entries)/4
		if batch.empty() {
			break
		}
		if err := s.send(ctx, batch); err != nil {
			return err
		}
		after, limit = batch.Whole, max(4, min(limit*8, count*oplogReplyBytes/len(entries)))
	}
	// At any later time, an idle cursor would call that time whole before its events were written.
	s.caughtUp = after
	return s.reopen(ctx, after)
}

// readOplog gives entries that a majority holds. The first is the one at the given time, unless that is gone.
func (s *Stream) readOplog(ctx context.Context, from mongodb.Time, limit int) (bson.Raw, error) {
	reply, err := s.runIn(ctx, "local", bson.D{
		{Key: "find", Value: "oplog.rs"}, {Key: "filter", Value: bson.D{{Key: "ts", Value: bson.D{{Key: "$gte", Value: from}}}}},
		{Key: "limit", Value: limit}, {Key: "batchSize", Value: limit}, {Key: "singleBatch", Value: true},
		{Key: "readConcern", Value: bson.D{{Key: "level", Value: "majority"}}},
	})
	if err != nil {
		return nil, err
	}
	return reply.Lookup("cursor", "firstBatch").Value, nil
}

// reopen replaces the cursor. Finding the old one proves that the new one is on the same server.
func (s *Stream) reopen(ctx context.Context, at mongodb.Time) error {
	old := s.cursor
	s.from = Position{Time: at}
	if _, err := s.open(ctx); err != nil {
		return err
	}
	reply, err := s.kill(ctx, old)
	if err != nil {
		return err
	}
	killed, _ := reply.Lookup("cursorsKilled").Array().Values()
	if !slices.ContainsFunc(killed, func(id bson.RawValue) bool { return id.AsInt64() == old }) {
		return errors.New("PROD has another primary")
	}
	return nil
}
