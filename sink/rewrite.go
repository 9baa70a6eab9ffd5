package sink

import (
	"context"
	"errors"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

const (
	// mostRewritten bounds the documents that are held to rewrite one span.
	mostRewritten = 64 << 20
	idsPerFind    = 1000
)

var errTooMuchToRewrite = errors.New("the updated documents are too large to hold at once")

type documentID struct {
	ns mongodb.Namespace
	id string
}

func identify(ns mongodb.Namespace, document bson.Raw) documentID {
	return documentID{ns, string(mongodb.Key(mongodb.ID(document)))}
}

// rewriter applies diffs here instead of on DR. Only the sink writes to DR, so
// what it reads holds until its transaction.
type rewriter struct {
	client *mongodb.Client
	find   lookup
	// documents are those that an update touches. One that DR lacks is nil.
	documents map[documentID]bson.Raw
	room      int
}

// plan does without diffs where DR refuses them, and as the last resort on a
// sharded DR, where one may change a shard key.
func (a *applier) plan(ctx context.Context, records []schemas.Record, style style, find lookup) (_ []*command, writes int64, err error) {
	if a.planner.repairing = a.repairing(); !a.planner.appliesDiffs || a.planner.sharded && style == singly {
		r := rewriter{client: a.client, find: find, documents: map[documentID]bson.Raw{}, room: mostRewritten}
		if records, err = r.withoutDiffs(ctx, records); err != nil {
			return nil, 0, err
		}
	}
	return a.planner.plan(records, style, find)
}

// withoutDiffs gives the records with each update turned into a replacement.
func (r *rewriter) withoutDiffs(ctx context.Context, records []schemas.Record) ([]schemas.Record, error) {
	if err := r.readUpdated(ctx, records); err != nil {
		return nil, err
	}
	records = slices.Clone(records)
	for i := range records {
		switch record := &records[i]; record.Kind {
		case schemas.Insert, schemas.Replace:
			r.note(record.Namespace, record.Body)
		case schemas.Range:
			_, documents, _ := schemas.SplitRange(record.Body) // The planner reports a damaged one.
			for document := range mongodb.Documents(documents) {
				r.note(record.Namespace, document)
			}
		case schemas.Update:
			if err := r.rewrite(record); err != nil {
				return nil, err
			}
		}
	}
	return records, nil
}

func (r *rewriter) readUpdated(ctx context.Context, records []schemas.Record) error {
	wanted := map[mongodb.Namespace]bson.A{}
	for _, record := range records {
		if record.Kind != schemas.Update {
			continue
		}
		id := identify(record.Namespace, record.Key)
		if _, seen := r.documents[id]; !seen {
			r.documents[id], wanted[id.ns] = nil, append(wanted[id.ns], mongodb.ID(record.Key))
		}
	}
	for ns, ids := range wanted {
		for some := range slices.Chunk(ids, idsPerFind) {
			if err := r.read(ctx, ns, some); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *rewriter) read(ctx context.Context, ns mongodb.Namespace, ids bson.A) error {
	entry, _, err := r.find(ns)
	if entry == nil {
		return err
	}
	cursor, err := r.client.Database(entry.Target.Database()).Collection(entry.Target.Collection()).
		Find(ctx, bson.D{{Key: "_id", Value: bson.D{{Key: "$in", Value: ids}}}})
	if err != nil {
		return err
	}
	defer cursor.Close(ctx)
	for cursor.Next(ctx) {
		r.note(ns, cursor.Current)
		if r.room -= len(cursor.Current); r.room < 0 {
			return errTooMuchToRewrite
		}
	}
	return cursor.Err()
}

func (r *rewriter) note(ns mongodb.Namespace, document bson.Raw) {
	id := identify(ns, document)
	if _, updated := r.documents[id]; updated {
		r.documents[id] = document
	}
}

func (r *rewriter) rewrite(record *schemas.Record) error {
	entry, lenient, err := r.find(record.Namespace)
	if err != nil {
		return err
	}
	id := identify(record.Namespace, record.Key)
	if r.documents[id] == nil {
		if entry != nil && !lenient {
			return diverged(id.ns, "the update of _id "+mongodb.ShowID(mongodb.ID(record.Key))+" found no such document", nil)
		}
		record.Kind = schemas.Unknown // No plan takes that up.
		return nil
	}
	document, err := mongodb.ApplyDiff(r.documents[id], record.Body)
	if err != nil {
		return refused(id.ns, "the update of _id "+mongodb.ShowID(mongodb.ID(record.Key)), err)
	}
	record.Kind, record.Body, r.documents[id] = schemas.Replace, document, document
	if r.room -= len(document); r.room < 0 {
		return errTooMuchToRewrite
	}
	return nil
}
