package sink

import (
	"context"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// patience is how long the stream waits for an index build before it goes on beside it.
const patience = 2 * time.Second

func (a *applier) createIndexes(ctx context.Context, entry *collection, indexes []bson.Raw) error {
	a.catalog.touch(entry)
	if len(indexes) == 0 {
		return nil
	}
	for _, index := range indexes {
		entry.parkIndex(index)
		entry.Building = append(withoutIndex(entry.Building, index), slices.Clone(index))
	}
	select {
	case <-a.builds.start(entry, indexes):
	case <-time.After(patience):
	case <-ctx.Done():
	}
	return a.builds.collect(a.catalog)
}

func (a *applier) dropIndexes(ctx context.Context, entry *collection, indexes []bson.Raw) error {
	a.catalog.touch(entry)
	for _, index := range indexes {
		entry.park(mongodb.IndexName(index), bson.RawValue{})
		err := a.besideBuilds(ctx, entry, mongodb.IndexName(index), entry.command("dropIndexes", bson.E{Key: "index", Value: mongodb.IndexName(index)}))
		if err != nil && !mongodb.HasCode(err, mongodb.CodeIndexNotFound, mongodb.CodeShardKeyIndex) {
			return err
		}
	}
	return nil
}

// besideBuilds runs DDL that concerns one index, or none. It waits for the
// collection's builds only if that index is among them, or if the server insists.
func (a *applier) besideBuilds(ctx context.Context, entry *collection, index string, command bson.D) error {
	if !slices.ContainsFunc(entry.Building, func(building bson.Raw) bool { return mongodb.IndexName(building) == index }) {
		if err := a.run(ctx, entry.Target, command); !mongodb.HasCode(err, mongodb.CodeBuildingInDatabase, mongodb.CodeBuildingInCollection) {
			return err
		}
	}
	if err := a.builds.finish(ctx, entry, a.catalog); err != nil {
		return err
	}
	if err := a.fence(ctx, a.checkpoint); err != nil {
		return err
	}
	return a.run(ctx, entry.Target, command)
}

// matchIndexes gives a collection these secondary indexes and no others.
func (a *applier) matchIndexes(ctx context.Context, entry *collection, wanted []bson.Raw) error {
	present, err := a.client.Indexes(ctx, entry.Target)
	if err != nil {
		return err
	}
	if len(present) > 0 {
		if err := a.fence(ctx, a.checkpoint); err != nil {
			return err
		}
	}
	if err := a.dropIndexes(ctx, entry, notAmong(present, wanted)); err != nil {
		return err
	}
	for _, index := range wanted {
		entry.parkIndex(index)
	}
	// An adopted TTL index would clash with its own parked form.
	return a.createIndexes(ctx, entry, notAmong(wanted, present))
}

func notAmong(indexes, others []bson.Raw) []bson.Raw {
	return slices.DeleteFunc(slices.Clone(indexes), func(index bson.Raw) bool {
		return slices.ContainsFunc(others, func(other bson.Raw) bool { return sameIndex(index, other) })
	})
}

// sameIndex compares all but the TTL, which is parked. The server lists an
// index's options in the order in which it got them, so that order means nothing.
func sameIndex(a, b bson.Raw) bool {
	return mongodb.SameFields(a, b, ttlField, "ns")
}

func withoutIndex(indexes []bson.Raw, index bson.Raw) []bson.Raw {
	return slices.DeleteFunc(indexes, func(other bson.Raw) bool { return mongodb.IndexName(other) == mongodb.IndexName(index) })
}
