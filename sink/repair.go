package sink

import (
	"context"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// Repair is the state in which DR may differ from PROD anywhere. The sink applies
// what it can and jumps over breaks in the stream, because verifications will find
// what is wrong. It ends when a full one finds nothing.
type Repair struct {
	Began time.Time `bson:"began" json:"began_at"`
	// Adopt says that DR's collections are still to be taken over.
	Adopt bool `bson:"adopt,omitempty" json:"-"`
}

func (a *applier) repairing() bool { return a.checkpoint.Repair != nil }

// lose notes that a namespace has missed a change. Its records are passed over
// until it is dropped or copied again.
func (a *applier) lose(ns mongodb.Namespace) error {
	entry := a.catalog.byName[ns]
	if entry == nil {
		target, err := a.mapping.onDR(ns)
		if err != nil {
			return err
		}
		entry = &collection{Target: target}
	}
	if !entry.Lost {
		a.builds.abandon(entry)
		entry.Lost, entry.Building = true, nil
		a.catalog.put(ns, entry)
	}
	return nil
}

func (a *applier) quarantined(ns mongodb.Namespace) bool {
	return slices.Contains(a.quarantine, string(ns.Visible()))
}

// passesOver reports whether a namespace's changes cannot be applied, and notes the loss.
func (a *applier) passesOver(ns mongodb.Namespace) (bool, error) {
	entry := a.catalog.byName[ns]
	if a.quarantined(ns) || entry != nil && entry.Lost || a.repairing() && (entry == nil || entry.View) {
		return true, a.lose(ns)
	}
	return false, nil
}

// passOverDDL deals with DDL on a namespace that is passed over, and reports whether it did.
func (a *applier) passOverDDL(ctx context.Context, record *schemas.Record) (bool, error) {
	ns := record.Namespace
	switch record.Kind {
	case schemas.Create, schemas.CopyBegin, schemas.Drop, schemas.DropDatabase:
		if !a.quarantined(ns) {
			return false, nil
		}
	case schemas.Rename:
		var renaming schemas.Renaming
		if err := readBody(record, &renaming); err != nil {
			return false, err
		}
		if skip, err := a.passesOver(ns); err != nil || !skip && !a.quarantined(renaming.To) {
			return false, err
		}
		if err := a.drop(ctx, ns); err != nil {
			return false, err
		}
		return true, a.lose(renaming.To)
	}
	return a.passesOver(ns)
}

// emptyRange deletes, in many transactions, what DR holds in a range, and reports
// whether there was anything. A range is sized by PROD's documents, and DR may
// still have millions there that PROD has deleted.
func (a *applier) emptyRange(ctx context.Context, record *schemas.Record) (emptied bool, err error) {
	bounds, _, err := schemas.SplitRange(record.Body)
	entry := a.catalog.byName[record.Namespace]
	for err == nil {
		var chunk mongodb.Chunk
		chunk, err = a.client.ReadChunk(ctx, mongodb.Scan{Namespace: entry.Target, UUID: entry.UUID, Range: bounds}, batchBytes)
		if err != nil || len(chunk.Documents) == 0 {
			break
		}
		part := mongodb.Range{After: bounds.After, Through: mongodb.Key(mongodb.ID(chunk.Documents[len(chunk.Documents)-1]))}
		err = a.commit(ctx, a.checkpoint, func(ctx context.Context) error {
			_, err := a.client.Database(entry.Target.Database()).Collection(entry.Target.Collection()).DeleteMany(ctx, part.Query())
			return err
		})
		emptied, bounds.After = true, part.Through
	}
	return emptied, err
}

// overcome makes way for a write that failed during a repair. A stale document
// can hold a unique key, so unique indexes are set aside until the collection is
// mended. Any other collection is given up, to be copied again.
func (a *applier) overcome(ctx context.Context, failure *writeError) error {
	entry := failure.command.target
	if !mongo.IsDuplicateKeyError(failure.cause) || entry.direct() {
		return a.lose(entry.ID.Namespace)
	}
	if err := a.builds.finish(ctx, entry, a.catalog); err != nil {
		return err
	}
	indexes, err := a.client.Indexes(ctx, entry.Target)
	if err != nil {
		return err
	}
	unique := slices.DeleteFunc(indexes, func(index bson.Raw) bool {
		return index.Lookup("unique").IsZero() && index.Lookup("prepareUnique").IsZero()
	})
	if len(unique) == 0 {
		return a.lose(entry.ID.Namespace)
	}
	entry.Copying = true
	return a.dropIndexes(ctx, entry, unique)
}
