package sink

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// create makes a collection or view, in place of whatever checkVacant let stand.
func (a *applier) create(ctx context.Context, ns mongodb.Namespace, spec mongodb.Spec, copying bool) error {
	target, err := a.mapping.onDR(ns)
	if err != nil {
		return err
	}
	a.builds.abandon(a.catalog.byName[ns])
	there, found, err := a.occupant(ctx, target)
	if err == nil {
		err = a.fence(ctx, a.checkpoint)
	}
	if err == nil && found {
		err = a.dropOnDR(ctx, there.Namespace, there.UUID)
	}
	if err == nil {
		err = a.run(ctx, target, createCommand(target, spec))
	}
	switch {
	case target.IsBuckets() && mongodb.HasCode(err, mongodb.CodeViewOptionsDiffer):
		// Another view's collation forbids this one. PROD too was left with just the buckets.
		err = nil
	case target.IsScripts() && mongodb.HasCode(err, mongodb.CodeNamespaceExists):
		err = nil // It could only be emptied.
	}
	if err == nil && spec.IsCapped() && spec.Has("clusteredIndex") {
		err = a.capClustered(ctx, target)
	}
	if err == nil {
		there, _, err = a.client.Lookup(ctx, target)
	}
	if err != nil {
		return err
	}
	entry := newCollection(target, there.UUID, spec)
	entry.Copying, entry.Seen = copying, a.verification()
	a.catalog.put(ns, entry)
	if target.IsBuckets() {
		// The server adds an index by itself. If PROD has it, the stream will say so.
		return a.matchIndexes(ctx, entry, nil)
	}
	if copying {
		return nil
	}
	return a.limit(ctx, entry, spec)
}

func createCommand(target mongodb.Namespace, spec mongodb.Spec) bson.D {
	command := bson.D{{Key: "create", Value: target.Visible().Collection()}}
	if !target.IsBuckets() {
		if spec.IDIndex != nil {
			command = append(command, bson.E{Key: "idIndex", Value: mongodb.Without(spec.IDIndex, "ns")})
		}
		if spec.IsCapped() && !spec.Has("clusteredIndex") {
			command = append(command, roomy(spec)...)
		}
		return append(command, mongodb.Without(spec.Options, ttlField, "temp", "capped", "size", "max")...)
	}
	// The server derives the rest of what buckets are listed with.
	timeseries, _ := spec.Options.Lookup("timeseries").DocumentOK()
	var derived []string
	if !timeseries.Lookup("granularity").IsZero() {
		derived = []string{"bucketMaxSpanSeconds", "bucketRoundingSeconds"}
	}
	command = append(command, bson.E{Key: "timeseries", Value: mongodb.Without(timeseries, derived...)})
	return append(command, mongodb.Without(spec.Options, ttlField, "temp", "timeseries", "validator", "clusteredIndex")...)
}

// drop drops what the sink holds under a name of PROD's, if anything.
func (a *applier) drop(ctx context.Context, ns mongodb.Namespace) error {
	entry := a.catalog.byName[ns]
	if entry == nil {
		return nil
	}
	a.builds.abandon(entry)
	there, found, err := a.client.Lookup(ctx, entry.Target)
	if err == nil && entry.View {
		// A view has no UUID to guard it.
		err = a.fence(ctx, a.checkpoint)
	}
	if err == nil && found && there.UUID == entry.UUID && (entry.View || !entry.UUID.IsZero()) {
		err = a.dropOnDR(ctx, entry.Target, entry.UUID)
	}
	a.catalog.remove(ns)
	return err
}

func (a *applier) dropOnDR(ctx context.Context, target mongodb.Namespace, id mongodb.UUID) error {
	command := bson.D{{Key: "drop", Value: target.Visible().Collection()}}
	if !id.IsZero() && !target.IsBuckets() {
		command = append(command, bson.E{Key: "collectionUUID", Value: id})
	}
	err := a.run(ctx, target, command)
	if !target.IsScripts() || !mongodb.HasCode(err, mongodb.CodeIllegalOperation) {
		return err
	}
	// MongoDB 6.0 drops system.js only with its database.
	everything := bson.A{bson.D{{Key: "q", Value: bson.D{}}, {Key: "limit", Value: 0}}}
	return a.run(ctx, target, bson.D{{Key: "delete", Value: target.Collection()}, {Key: "collectionUUID", Value: id}, {Key: "deletes", Value: everything}})
}

// emptied reports whether a name is that of a system.js without documents, which counts as dropped.
func (a *applier) emptied(ctx context.Context, target mongodb.Namespace) (bool, error) {
	if !target.IsScripts() {
		return false, nil
	}
	count, err := a.client.Database(target.Database()).Collection(target.Collection()).CountDocuments(ctx, bson.D{})
	return err == nil && count == 0, err
}

func (a *applier) dropAll(ctx context.Context, database string, chosen func(*collection) bool) error {
	for ns, entry := range a.catalog.byName {
		if ns.Database() == database && chosen(entry) {
			if err := a.drop(ctx, ns); err != nil {
				return err
			}
		}
	}
	return nil
}

// dropDatabase drops the database itself only if nothing else lives in it, since
// that command cannot be guarded. Even an empty one would bar its name in another letter case.
func (a *applier) dropDatabase(ctx context.Context, database string) error {
	target, err := a.mapping.onDR(mongodb.Namespace(database))
	if err == nil {
		err = a.dropAll(ctx, database, func(*collection) bool { return true })
	}
	if err != nil {
		return err
	}
	names, err := a.client.Database(target.Database()).ListCollectionNames(ctx, bson.D{})
	if err != nil {
		return err
	}
	for _, name := range names {
		if left := mongodb.NamespaceOf(target.Database(), name); left.HoldsUserData() {
			if gone, err := a.emptied(ctx, left); !gone {
				return err
			}
		}
	}
	if err := a.fence(ctx, a.checkpoint); err != nil {
		return err
	}
	return a.run(ctx, target, bson.D{{Key: "dropDatabase", Value: 1}})
}

func (a *applier) rename(ctx context.Context, record *schemas.Record) error {
	var renaming schemas.Renaming
	if err := readBody(record, &renaming); err != nil {
		return err
	}
	entry, err := a.owned(record.Namespace)
	if err != nil {
		return err
	}
	target, err := a.mapping.onDR(renaming.To)
	if err != nil {
		return err
	}
	if err := a.builds.finish(ctx, entry, a.catalog); err != nil {
		return err
	}
	a.builds.abandon(a.catalog.byName[renaming.To])
	there, found, err := a.client.Lookup(ctx, target)
	if err == nil {
		err = a.fence(ctx, a.checkpoint)
	}
	if err == nil && there.UUID != entry.UUID {
		command := bson.D{{Key: "renameCollection", Value: entry.Target}, {Key: "to", Value: target}, {Key: "collectionUUID", Value: entry.UUID}}
		if found {
			command = append(command, bson.E{Key: "dropTarget", Value: there.UUID})
		}
		err = a.run(ctx, "admin", command)
	}
	a.catalog.remove(record.Namespace)
	entry.Target, entry.Seen = target, a.verification()
	a.catalog.put(renaming.To, entry)
	return err
}

// modify runs a collMod, but for its TTL, which it parks.
func (a *applier) modify(ctx context.Context, ns mongodb.Namespace, change bson.Raw) error {
	entry, err := a.owned(ns)
	if err != nil {
		return err
	}
	a.catalog.touch(entry)
	if seconds := change.Lookup(ttlField); !seconds.IsZero() {
		entry.park("", seconds)
	}
	fields := mongodb.Without(change, ttlField, "index")
	if index, ok := change.Lookup("index").DocumentOK(); ok && !entry.Copying {
		if seconds := index.Lookup(ttlField); !seconds.IsZero() {
			entry.park(mongodb.IndexName(index), seconds)
		}
		if err := entry.noteHidden(index); err != nil {
			return err
		}
		if rest := mongodb.Without(index, ttlField); len(rest) > 1 {
			fields = append(fields, bson.E{Key: "index", Value: rest})
		}
	}
	if len(fields) == 0 {
		return nil
	}
	index, _ := change.Lookup("index").DocumentOK()
	return a.besideBuilds(ctx, entry, mongodb.IndexName(index), entry.collMod(fields...))
}

// collMod goes by the visible name for buckets, where the server takes no UUID.
func (c *collection) collMod(fields ...bson.E) bson.D {
	if c.Target.IsBuckets() {
		return append(bson.D{{Key: "collMod", Value: c.Target.Visible().Collection()}}, fields...)
	}
	return c.command("collMod", fields...)
}
