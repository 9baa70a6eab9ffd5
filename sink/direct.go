package sink

import (
	"cmp"
	"context"
	"errors"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// applyDirect writes a span's changes to the collections that no transaction may
// touch, ahead of the transaction that moves the checkpoint. After a crash between
// the two, an insert must not be repeated: it would bring an evicted document
// back. So the span is cut where an insert's _id would not be unique within it,
// and then a collection's newest document shows how far the last attempt came.
func (a *applier) applyDirect(ctx context.Context, s span) (span, error) {
	s, direct := a.directRecords(s)
	if len(direct) == 0 {
		return s, nil
	}
	again, err := a.intend(ctx, s.batch.records[s.to-1].Seq)
	style := ordered
	if again || a.repairing() {
		style = repeated
	}
	if err == nil {
		err = a.writeDirect(ctx, direct, style, again)
	}
	if mongodb.HasCode(err, mongodb.CodeNameTwice, mongodb.CodeDollarName) {
		err = a.writeDirect(ctx, direct, singly, true)
	}
	failure, failed := errors.AsType[*writeError](err)
	if !failed {
		return s, err
	}
	if !a.repairing() {
		return s, cmp.Or(a.remember(ctx, failure), failure.explain())
	}
	if err := a.overcome(ctx, failure); err != nil {
		return s, err
	}
	return a.applyDirect(ctx, s)
}

// remember stores a divergence, which a restart would take for work already done.
func (a *applier) remember(ctx context.Context, failure *writeError) error {
	if failure.cause != nil && !mongo.IsDuplicateKeyError(failure.cause) {
		return nil
	}
	failure.command.target.Diverged = "a write found its document missing, or there already"
	a.catalog.touch(failure.command.target)
	return a.commit(ctx, a.checkpoint, nil)
}

func (a *applier) writeDirect(ctx context.Context, direct []schemas.Record, style style, again bool) (err error) {
	if again {
		if direct, err = a.withoutDone(ctx, direct); err != nil {
			return err
		}
	}
	commands, writes, err := a.plan(ctx, direct, style, func(ns mongodb.Namespace) (*collection, bool, error) {
		entry := a.catalog.byName[ns]
		return entry, entry.Copying || again || a.repairing(), nil
	})
	if err == nil {
		err = runAll(ctx, a.client, commands)
	}
	if err == nil {
		a.writes += writes
	}
	return err
}

func (a *applier) directRecords(s span) (span, []schemas.Record) {
	type document struct {
		ns  mongodb.Namespace
		key string
	}
	var direct []schemas.Record
	seen := map[document]bool{}
	for i, record := range s.records() {
		if i > 0 && s.batch.records[s.from+i-1].Seq == a.checkpoint.Intent {
			return span{s.batch, s.from, s.from + i}, direct
		}
		if entry := a.catalog.byName[record.Namespace]; entry == nil || entry.Lost || !entry.direct() || !record.Kind.IsWrite() {
			continue
		}
		id := document{record.Namespace, string(record.Key)}
		if record.Kind == schemas.Insert && seen[id] {
			return span{s.batch, s.from, s.from + i}, direct
		}
		seen[id], direct = true, append(direct, record)
	}
	return s, direct
}

// withoutDone drops each collection's records up to the insert of its newest
// document. The updates and deletes after that one can be repeated.
func (a *applier) withoutDone(ctx context.Context, records []schemas.Record) ([]schemas.Record, error) {
	newest := map[mongodb.Namespace]bson.RawValue{}
	doneThrough := map[mongodb.Namespace]int64{}
	for _, record := range records {
		id, known := newest[record.Namespace]
		if !known {
			target := a.catalog.byName[record.Namespace].Target
			last, err := a.client.Database(target.Database()).Collection(target.Collection()).
				FindOne(ctx, bson.D{}, options.FindOne().SetSort(bson.D{{Key: "$natural", Value: -1}})).Raw()
			if err != nil && !errors.Is(err, mongo.ErrNoDocuments) {
				return nil, err
			}
			id = mongodb.ID(last)
			newest[record.Namespace] = id
		}
		if record.Kind == schemas.Insert && mongodb.ID(record.Key).Equal(id) {
			doneThrough[record.Namespace] = record.Seq
		}
	}
	var rest []schemas.Record
	for _, record := range records {
		if record.Seq > doneThrough[record.Namespace] {
			rest = append(rest, record)
		}
	}
	return rest, nil
}
