package topology

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

func nameOf(collection *mongo.Collection) string {
	return collection.Database().Name() + "." + collection.Name()
}

// shard spreads a collection over both shards by zone, half each.
func (p pipeline) shard(site stack.Site, collection *mongo.Collection) {
	p.t.Helper()
	p.run(site, "admin", "shardCollection", nameOf(collection), "key", doc("zone", 1))
	p.run(site, "admin", "split", nameOf(collection), "middle", doc("zone", zones/2))
	p.moveChunk(site, collection, 0, 0)
	p.moveChunk(site, collection, zones/2, 1)
}

// moveChunk tries again while a transaction or the balancer is in the way.
func (p pipeline) moveChunk(site stack.Site, collection *mongo.Collection, zone, shard int) {
	p.t.Helper()
	p.await(func(ctx context.Context) error {
		return site.Client.Database("admin").RunCommand(ctx, doc("moveChunk", nameOf(collection),
			"find", doc("zone", zone), "to", site.Mongo.Shards[shard].Name, "_waitForDelete", true)).Err()
	})
}

func (p pipeline) movePrimary(database string) {
	p.t.Helper()
	var entry struct{ Primary string }
	p.must(p.Prod.Client.Database("config").Collection("databases").FindOne(p.t.Context(), doc("_id", database)).Decode(&entry))
	to := p.Prod.Mongo.Shards[0].Name
	if entry.Primary == to {
		to = p.Prod.Mongo.Shards[1].Name
	}
	p.run(p.Prod, "admin", "movePrimary", database, "to", to)
}

func (p pipeline) reshard(collection *mongo.Collection, field string) {
	p.t.Helper()
	chunk := func(shard int, from, to any) bson.D {
		return doc("recipientShardId", p.Prod.Mongo.Shards[shard].Name, "min", doc(field, from), "max", doc(field, to))
	}
	p.run(p.Prod, "admin", "reshardCollection", nameOf(collection), "key", doc(field, 1),
		"_presetReshardedChunks", bson.A{chunk(0, bson.MinKey{}, 25), chunk(1, 25, bson.MaxKey{})})
}

func TestShardedPROD(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, servers.MongoOptions{Shards: 2, Routers: 2, Secure: true}, servers.MongoOptions{Secure: true})
	sharded, plain := p.fill("depot", "parcels"), p.fill("depot", "plain")
	p.shard(p.Prod, sharded)
	p.run(p.Prod, "depot", "create", "all", "viewOn", "plain", "pipeline", bson.A{})

	p.in("the first copy outlasts migrations, movePrimary and resharding", func(p pipeline) {
		writes := p.startLoad(sharded)
		p.slowCopy(sharded)
		p.moveChunk(p.Prod, sharded, 0, 1)
		p.moveChunk(p.Prod, sharded, 0, 0)
		p.movePrimary("depot")
		p.reshard(sharded, "bin")
		p.hurryCopy()
		writes.finish()
		p.requireCaveats("cross-shard transaction")
	})
	p.in("resharding copies nothing again, and brings its index", func(p pipeline) {
		before := p.uuid(p.onDR(sharded))
		p.run(p.Prod, "depot", "dropIndexes", "parcels", "index", "zone_1")
		p.reshard(sharded, "zone")
		p.awaitBarrier()
		require.Equal(p.t, before, p.uuid(p.onDR(sharded)))
	})
	p.in("documents and chunks move between shards", func(p pipeline) {
		late := p.fill("depot", "late")
		p.requireEqual()
		before := p.uuid(p.onDR(late))
		writes := p.startLoad(sharded)
		p.shard(p.Prod, late)
		p.moveChunk(p.Prod, sharded, 0, 1)
		p.moveChunk(p.Prod, sharded, zones-1, 0)
		writes.finish()
		require.Equal(p.t, before, p.uuid(p.onDR(late)))
	})
	p.in("an insert comes some frames before the delete of its _id", func(p pipeline) {
		p.run(p.Prod, "depot", "insert", "parcels", "documents", bson.A{parcel(-1, 0)})
		p.requireEqual()
		p.run(p.Prod, "depot", "insert", "parcels", "documents", bson.A{parcel(-1, zones-1)})
		p.awaitCaptured()
		p.run(p.Prod, "depot", "delete", "parcels", "deletes", bson.A{doc("q", doc("_id", -1, "zone", 0), "limit", 1)})
		p.awaitBarrier()
	})
	p.in("each shard repeats DDL", func(p pipeline) {
		p.run(p.Prod, "admin", "shardCollection", "depot.hashed", "key", doc("_id", "hashed"))
		p.fill("depot", "hashed")
		p.run(p.Prod, "depot", "createIndexes", "hashed", "indexes", bson.A{doc("key", doc("_id", "hashed", "bin", 1), "name", "finer")})
		p.run(p.Prod, "admin", "refineCollectionShardKey", "depot.hashed", "key", doc("_id", "hashed", "bin", 1))
		p.run(p.Prod, "depot", "collMod", "hashed", "validator", doc("bin", doc("$gte", 0)))
		p.run(p.Prod, "depot", "dropIndexes", "hashed", "index", "zone_1")
		p.run(p.Prod, "admin", "renameCollection", "depot.hashed", "to", "depot.late", "dropTarget", true)
		p.awaitBarrier()
		p.movePrimary("depot")
		p.run(p.Prod, "depot", "delete", plain.Name(), "deletes", bson.A{doc("q", doc("bin", 3), "limit", 0)})
		p.run(p.Prod, "depot", "drop", "late")
		p.awaitBarrier()
	})
	p.in("a random history arrives", func(p pipeline) { p.followHistory(p.newHistory(), 2) })
	p.in("either router will do", func(p pipeline) {
		for _, router := range p.Prod.Mongo.Members[:2] {
			writes := p.startLoad(sharded)
			router.Kill()
			writes.finish()
			p.must(router.Start(p.t.Context()))
		}
	})
	p.in("one _id on two shards stops the stream and a copy by name", func(p pipeline) {
		p.Chain.Source.Config["namespaces.exclude"] = "twins"
		p.must(p.Chain.Source.Put(p.t.Context()))
		p.awaitCaptured()
		twins := p.fill("twins", "parcels")
		p.shard(p.Prod, twins)
		p.run(p.Prod, "twins", "insert", "parcels", "documents", bson.A{parcel(999, 0)})

		p.run(p.Prod, "depot", "insert", "parcels", "documents", bson.A{parcel(-1, 0)})
		p.run(p.Prod, "depot", "update", "parcels", "updates", bson.A{doc("q", doc("_id", -1, "zone", zones-1), "u", doc("$set", doc("weight", 1)))})
		require.Contains(p.t, p.RequireFault(p.Chain.Sink, "sink.duplicate_id"), "depot.parcels")

		delete(p.Chain.Source.Config, "namespaces.exclude")
		p.must(p.Chain.Source.Put(p.t.Context()))
		trace := p.RequireFault(p.Chain.Source, "source.duplicate_id")
		require.Contains(p.t, trace, "twins.parcels")
		require.Contains(p.t, trace, "999")
	})
}

// awaitCaptured waits until Kafka has all that PROD has done.
func (p pipeline) awaitCaptured() {
	p.t.Helper()
	now, _ := p.run(p.Prod, "admin", "hello", 1).Lookup("$clusterTime", "clusterTime").Timestamp()
	p.await(func(ctx context.Context) error {
		var progress struct {
			Vitals struct {
				Captured time.Time `json:"captured_at"`
			}
		}
		if err := p.Chain.Source.Progress(ctx, &progress); err != nil || progress.Vitals.Captured.Unix() <= int64(now) {
			return errors.Join(errors.New("the source is behind"), err)
		}
		return nil
	})
}

func TestShardedDR(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, servers.MongoOptions{Secure: true}, servers.MongoOptions{Shards: 2, Secure: true})
	early, late := p.fill("depot", "early"), p.fill("depot", "late")

	p.in("a collection is sharded during its copy", func(p pipeline) {
		writes := p.startLoad(early)
		p.slowCopy(early)
		p.run(p.DR, "depot", "createIndexes", "early", "indexes", bson.A{doc("key", doc("zone", 1), "name", "zone_1")})
		p.shard(p.DR, early)
		writes.more()
		p.hurryCopy()
		writes.finish()
	})
	p.in("a collection is sharded under writes that change its key", func(p pipeline) {
		writes := p.startLoad(late)
		p.shard(p.DR, late)
		writes.more()
		p.moveChunk(p.DR, late, 0, 1)
		p.moveChunk(p.DR, late, zones/2, 0)
		writes.finish()
	})
	p.in("sharded collections take DDL", func(p pipeline) {
		p.run(p.Prod, "depot", "createIndexes", "late", "indexes", bson.A{doc("key", doc("bin", 1), "name", "bin_1")})
		p.run(p.Prod, "depot", "collMod", "late", "index", doc("name", "bin_1", "hidden", true))
		p.run(p.Prod, "admin", "renameCollection", "depot.late", "to", "depot.early", "dropTarget", true)
		p.awaitBarrier()
		p.run(p.Prod, "depot", "dropDatabase", 1)
		p.awaitBarrier()
	})
}
