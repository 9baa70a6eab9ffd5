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
	if len(indexes) == 0 {
		return nil
	}
	if err := a.builds.finish(ctx, entry, a.catalog); err != nil {
		return err
	}
	a.catalog.touch(entry)
	for _, index := range indexes {
		entry.park(mongodb.IndexName(index), bson.RawValue{})
		err := a.run(ctx, entry.Target, entry.command("dropIndexes", bson.E{Key: "index", Value: mongodb.IndexName(index)}))
		if err != nil && !mongodb.HasCode(err, mongodb.CodeIndexNotFound, mongodb.CodeShardKeyIndex) {
			return err
		}
	}
	return nil
}

// matchIndexes gives a collection these secondary indexes and no others.
func (a *applier) matchIndexes(ctx context.Context, entry *collection, wanted []bson.Raw) error {
	present, err := a.client.Indexes(ctx, entry.Target)
	if err != nil {
		return err
	}
	surplus := slices.DeleteFunc(present, func(index bson.Raw) bool {
		return slices.ContainsFunc(wanted, func(other bson.Raw) bool { return sameIndex(index, other) })
	})
	if err := a.dropIndexes(ctx, entry, surplus); err != nil {
		return err
	}
	return a.createIndexes(ctx, entry, wanted)
}

// sameIndex compares all but the TTL, which is parked. The server lists an
// index's options in the order in which it got them, so that order means nothing.
func sameIndex(a, b bson.Raw) bool {
	return mongodb.SameFields(a, b, ttlField, "ns")
}

func withoutIndex(indexes []bson.Raw, index bson.Raw) []bson.Raw {
	return slices.DeleteFunc(indexes, func(other bson.Raw) bool { return mongodb.IndexName(other) == mongodb.IndexName(index) })
}
