package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

const (
	// A shard commits its part of a transaction within this time, even through an election.
	longestMove = time.Minute
	// mostAhead bounds the records that are held while looking for the end of a move.
	mostAhead = 128 << 20
	// fewRecords is a span that is worth a command for each write.
	fewRecords = 16
)

// errStreamEnded leaves half a move unapplied, and gives way to the follower's error.
var errStreamEnded = errors.New("the stream ends before the delete that would show an insert to be a move between shards")

func (a *applier) fromShards() bool { return a.checkpoint.Mark.Origin.Sharded }

// repeatsCreate reports whether a Create only says that another shard of PROD now has
// the collection. One that is really made again is dropped first.
func (a *applier) repeatsCreate(record *schemas.Record) bool {
	entry := a.catalog.byName[record.Namespace]
	return record.Kind == schemas.Create && a.fromShards() && entry != nil && !entry.View && !entry.Left
}

// noteLeft marks the collections that the stream no longer covers, whose drop it would not show.
func (a *applier) noteLeft() {
	patterns := a.checkpoint.Mark.Patterns
	if !a.fromShards() || patterns.Equal(a.followed) {
		return
	}
	a.followed = patterns
	filter := patterns.Compile()
	for ns, entry := range a.catalog.byName {
		if !entry.Left && !filter.Has(ns) {
			entry.Left = true
			a.catalog.touch(entry)
		}
	}
}

// worthHalving reports whether to narrow down a failure that sharding makes an everyday one.
func (a *applier) worthHalving(s span) bool {
	records := s.records()
	return (a.fromShards() || a.planner.sharded) && len(records) > fewRecords && records[0].Time != records[len(records)-1].Time
}

// mendMove takes a failed write for half of a move between PROD's shards, which is an
// insert and a delete in either order, and rewrites the batch to suit. If it is
// no such thing, the error explains the failure.
func (a *applier) mendMove(ctx context.Context, s span, failure *writeError) error {
	for i := s.from; i < s.to && a.fromShards(); i++ {
		switch record := &s.batch.records[i]; {
		case record.Seq != failure.command.firstSeq:
		case record.Kind == schemas.Insert && isDuplicateID(failure.cause):
			return a.pairWithDelete(ctx, s.batch, i)
		case record.Kind == schemas.Delete && failure.cause == nil:
			return a.passLateDelete(ctx, failure, record)
		}
	}
	return failure.explain()
}

func isDuplicateID(err error) bool {
	refusal, ok := errors.AsType[mongo.WriteException](err)
	if !ok || len(refusal.WriteErrors) == 0 || !mongo.IsDuplicateKeyError(err) {
		return false
	}
	pattern, _ := refusal.WriteErrors[0].Raw.Lookup("keyPattern").DocumentOK()
	return len(mongodb.Without(pattern, "_id")) == 0
}

// pairWithDelete turns an insert and the later delete of the document that had its _id
// into one replacement. Nothing is written until that delete is seen.
func (a *applier) pairWithDelete(ctx context.Context, b *batch, at int) error {
	insert := b.records[at]
	id, held := mongodb.ID(insert.Key), 0
	twins := stop("sink.duplicate_id", fmt.Sprintf("%q has _id %s on two of PROD's shards, or DR had it already", insert.Namespace, mongodb.ShowID(id)),
		"delete one of the two on PROD or give it another _id, then "+repairRemedy)
	for i := at + 1; ; i++ {
		if err := a.readAhead(ctx, b, i); err != nil {
			return err
		}
		next := &b.records[i]
		if held += next.Size(); held > mostAhead || next.Time.Wall().Sub(insert.Time.Wall()) > longestMove {
			return twins
		}
		if !next.Kind.IsWrite() || next.Namespace != insert.Namespace || !mongodb.ID(next.Key).Equal(id) {
			continue
		}
		ofInserted := mongodb.SameFields(next.Key, insert.Key)
		if next.Kind == schemas.Delete && !ofInserted {
			b.records[at].Kind, b.records[at].Key, next.Kind = schemas.Replace, next.Key, schemas.Unknown
			return nil
		}
		if next.Kind == schemas.Delete || next.Kind != schemas.Insert && !ofInserted {
			return twins // The older document lives on.
		}
	}
}

// readAhead lengthens a batch until it has a record at an index.
func (a *applier) readAhead(ctx context.Context, b *batch, index int) error {
	for index >= len(b.records) {
		select {
		case next, open := <-a.batches:
			if !open {
				return errStreamEnded
			}
			b.records, b.end, b.cut = append(slices.Clip(b.records), next.records...), next.end, next.cut
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// passLateDelete passes over a delete whose _id now has another shard key: its insert
// was applied during the copy, or before a restart.
func (a *applier) passLateDelete(ctx context.Context, failure *writeError, record *schemas.Record) error {
	if there, err := a.holds(ctx, failure.command); !there {
		return cmp.Or(err, failure.explain())
	}
	record.Kind = schemas.Unknown
	return nil
}

// metOrphan gives an error that is worth retrying if a write to a sharded DR met a document
// that a migration has left on a shard, or not yet handed to it. No query shows such a one.
func (a *applier) metOrphan(ctx context.Context, s span, failure *writeError) error {
	if !a.planner.sharded || !isDuplicateID(failure.cause) {
		return nil
	}
	c := failure.command
	visible, err := a.holds(ctx, c)
	for _, record := range s.records() {
		same := record.Namespace == c.target.ID.Namespace && record.Kind.IsWrite() && mongodb.ID(record.Key).Equal(c.firstID)
		if record.Seq == c.firstSeq && record.Kind != schemas.Insert {
			visible = false // Its plan has deleted what was there.
		} else if record.Seq < c.firstSeq && same {
			visible = record.Kind != schemas.Delete
		}
	}
	if err != nil || visible && !c.lenient {
		return err
	}
	return fmt.Errorf("%q waits for DR to finish a chunk migration and delete its orphans: %w", c.target.Target, failure.cause)
}

// holds reports whether DR has the _id of a command's first statement.
func (a *applier) holds(ctx context.Context, c *command) (bool, error) {
	count, err := a.client.Database(c.target.Target.Database()).Collection(c.target.Target.Collection()).
		CountDocuments(ctx, bson.D{{Key: "_id", Value: bson.D{{Key: "$eq", Value: c.firstID}}}})
	return count > 0, err
}
