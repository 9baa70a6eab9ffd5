package changes

import (
	"context"
	"errors"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// Making an event costs the server ten times as much as handing out the oplog's
// entry. So a stream that is behind reads plain writes from the oplog, and goes
// back to a cursor at the first entry that is anything else.

const (
	// oplogReplyBytes is what a read aims for.
	oplogReplyBytes = 2 << 20
	firstOplogLimit = 64
	// manyEvents in a reply of the largest size are still small enough that making them is most of the cost.
	manyEvents = 500
)

// catchUp sends a batch. If that is full, it goes on from the oplog as far as it can, and opens a cursor there.
func (s *Stream) catchUp(ctx context.Context, batch Batch) error {
	after, cut := s.lastWhole(&batch)
	if after == 0 {
		return s.send(ctx, batch)
	}
	oplog := oplogReader{stream: s, plain: plainWrites{chooses: s.watch.CatchUp, names: map[string][]byte{}}, limit: firstOplogLimit}
	next := oplog.next(ctx, after)
	if next.empty() {
		return s.send(ctx, batch)
	}
	err := s.send(ctx, Batch{Events: mongodb.EndDocument(batch.Events[:cut], 0), Whole: after})
	for ; err == nil && !next.empty(); next = oplog.next(ctx, after) {
		after, err = next.Whole, s.send(ctx, next)
	}
	if err != nil {
		return err
	}
	// At any later time, an idle cursor would call that time whole before its events were written.
	return s.reopen(ctx, after)
}

// lastWhole gives the last whole cluster time of a full batch, if it has one, and where its events end.
func (s *Stream) lastWhole(batch *Batch) (whole mongodb.Time, end int) {
	if s.watch.CatchUp == nil || s.client.Sharded || s.from.Split {
		return 0, 0
	}
	var newest mongodb.Time
	count, offset := 0, 4
	for name, event := range mongodb.Fields(batch.Events) {
		if at := mongodb.TimeOf(event.Document().Lookup("clusterTime")); at != newest {
			whole, newest, end = newest, at, offset
		}
		count, offset = count+1, offset+len(name)+2+len(event.Value)
	}
	if count < s.watch.batchSize() && (count < manyEvents || len(batch.Events) < 4*oplogReplyBytes) {
		return 0, 0
	}
	return whole, end
}

type oplogReader struct {
	stream *Stream
	plain  plainWrites
	// limit is the number of entries to ask for, or zero once a cursor should take over.
	limit int
}

// next gives the events after a time, or none. It hides errors: a cursor will meet the same trouble, and knows what it means.
func (r *oplogReader) next(ctx context.Context, after mongodb.Time) Batch {
	if r.limit == 0 {
		return Batch{}
	}
	entries, err := r.stream.readOplog(ctx, after, r.limit)
	if mongodb.Refused(err) {
		r.stream.watch.CatchUp = nil
	}
	if err != nil {
		return Batch{}
	}
	batch, count, all := r.plain.translate(entries, after)
	// Where most of the oplog is not chosen, the server's filter is cheaper.
	if all && (count == r.limit || len(entries) > oplogReplyBytes) && len(batch.Events) > len(entries)/4 {
		r.limit = max(4, min(r.limit*8, count*oplogReplyBytes/len(entries)))
	} else {
		r.limit = 0
	}
	return batch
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
