package sink

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/fault"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// applyDDL applies one change to the catalog. DDL cannot join a transaction, so
// it takes three steps: a fenced note of the intent, commands that are safe to
// repeat, and the checkpoint.
func (a *applier) applyDDL(ctx context.Context, s span) error {
	record := &s.records()[0]
	if err := a.changeCatalog(ctx, record); err != nil {
		if !a.repairing() || !mongodb.Refused(err) || mongodb.HasCode(err, mongodb.CodeUnauthorized) || record.Kind == schemas.CopyBegin || record.Kind == schemas.Accounts {
			return explainDDL(record.Namespace, err)
		}
		if err := a.lose(record.Namespace); err != nil {
			return err
		}
	}
	return a.commitSpan(ctx, s, nil)
}

func (a *applier) changeCatalog(ctx context.Context, record *schemas.Record) error {
	if record.Kind == schemas.Accounts {
		return a.matchAccounts(ctx, record)
	}
	if a.repeatsCreate(record) {
		return nil
	}
	if !a.quarantined(record.Namespace) {
		if err := a.checkVacant(ctx, record); err != nil {
			return err
		}
	}
	if _, err := a.intend(ctx, record.Seq); err != nil {
		return err
	}
	if passed, err := a.passOverDDL(ctx, record); passed || err != nil {
		return err
	}
	return a.runDDL(ctx, record)
}

func explainDDL(ns mongodb.Namespace, err error) error {
	switch {
	case fault.Is(err) || !mongodb.Refused(err) || mongodb.HasCode(err, mongodb.CodeUnauthorized):
		return err
	case mongodb.HasCode(err, mongodb.CodeCollectionUUIDMismatch, mongodb.CodeNamespaceNotFound, mongodb.CodeDuplicateKey):
		return diverged(ns, "a change to its structure failed", err)
	}
	return refused(ns, "a change of structure", err)
}

// checkVacant refuses to take a name that holds what the sink did not make. It
// comes before the intent, so what a repeat finds there is the sink's own.
func (a *applier) checkVacant(ctx context.Context, record *schemas.Record) error {
	ns := record.Namespace
	switch record.Kind {
	case schemas.Create, schemas.CopyBegin:
	case schemas.Rename:
		var renaming schemas.Renaming
		if err := readBody(record, &renaming); err != nil {
			return err
		}
		ns = renaming.To
	default:
		return nil
	}
	target, err := a.mapping.onDR(ns)
	if err != nil || a.checkpoint.Intent == record.Seq || overwrite.Get(a.task.Config) || a.quarantined(ns) {
		return err
	}
	there, found, err := a.occupant(ctx, target)
	entry := a.catalog.byName[ns]
	if own := entry != nil && (entry.UUID == there.UUID || a.repairing() && !entry.UUID.IsZero()); !found || own {
		return err
	}
	if gone, err := a.emptied(ctx, target); gone || err != nil {
		return err
	}
	return collectionExists(target.Visible())
}

// occupant finds what has a name on DR, a time-series collection included.
func (a *applier) occupant(ctx context.Context, target mongodb.Namespace) (mongodb.Listed, bool, error) {
	there, found, err := a.client.Lookup(ctx, target.Visible())
	if found || err != nil {
		return there, found, err
	}
	return a.client.Lookup(ctx, target.Visible().Buckets())
}

func (a *applier) runDDL(ctx context.Context, record *schemas.Record) error {
	ns := record.Namespace
	switch record.Kind {
	case schemas.Drop:
		if ns.IsViewList() {
			return a.dropAll(ctx, ns.Database(), func(c *collection) bool { return c.View })
		}
		return a.drop(ctx, ns)
	case schemas.DropDatabase:
		return a.dropDatabase(ctx, ns.Database())
	case schemas.Rename:
		return a.rename(ctx, record)
	case schemas.Modify:
		return a.modify(ctx, ns, record.Body)
	}
	var spec mongodb.Spec
	if err := readBody(record, &spec); err != nil {
		return err
	}
	if record.Kind == schemas.Create || record.Kind == schemas.CopyBegin {
		return a.create(ctx, ns, spec, record.Kind == schemas.CopyBegin)
	}
	entry, err := a.owned(ns)
	switch {
	case err != nil:
		return err
	case record.Kind == schemas.CopyEnd:
		entry.Copying = false
		if err := a.limit(ctx, entry, spec); err != nil {
			return err
		}
		return a.matchIndexes(ctx, entry, spec.Indexes)
	case entry.Copying:
		// The end of the copy brings the indexes as they are then.
		return nil
	case record.Kind == schemas.CreateIndexes:
		return a.createIndexes(ctx, entry, spec.Indexes)
	}
	return a.dropIndexes(ctx, entry, spec.Indexes)
}

// run sends DDL to the database of a name on DR.
func (a *applier) run(ctx context.Context, target mongodb.Namespace, command bson.D) error {
	_, err := a.client.Run(ctx, target.Database(), append(command, mongodb.Majority()))
	return err
}
