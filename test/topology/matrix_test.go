//go:build matrix

package topology

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

// Tests named Across choose their own releases. The others run on each.

func TestRandomHistoryWithTheLeastRoles(t *testing.T) {
	t.Parallel()
	for name, shards := range map[string]int{"replica sets": 0, "clusters": 2} {
		t.Run(name, func(t *testing.T) {
			shape := servers.MongoOptions{Shards: shards, Secure: true}
			p := newPipeline(t, shape, shape)
			h := p.newHistory()
			p.must(h.Run(t.Context(), 300))
			p.Create()
			p.followHistory(h, 4)
		})
	}
}

// MongoDB 6.0 drops system.js only with its database.
func TestStoredScriptsGoWithTheirDatabaseAndComeBack(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, servers.MongoOptions{Secure: true}, servers.MongoOptions{Secure: true})
	store := func(database, name string) {
		p.run(p.Prod, database, "insert", "system.js", "documents", bson.A{doc("_id", name, "value", bson.JavaScript("() => 1"))})
		p.awaitBarrier()
	}
	p.Create()
	store("app", "first")
	p.run(p.Prod, "app", "dropDatabase", 1)
	store("APP", "second")
}

func TestAcrossAReplacementThatAnOldPRODTakesForAnUpdate(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, servers.MongoOptions{Version: "7.0"}, servers.MongoOptions{})
	replace := func(fields ...any) {
		whole := bson.A{doc("$replaceWith", doc("$literal", append(doc("_id", 1), doc(fields...)...)))}
		p.run(p.Prod, "app", "update", "odd", "updates", bson.A{doc("q", doc("_id", 1), "u", whole)})
	}
	p.run(p.Prod, "app", "insert", "odd", "documents", bson.A{doc("_id", 1, "a", 1)})
	p.Create()
	p.awaitBarrier()
	replace("$v", 2, "diff", doc("u", doc("a", 9)))
	p.awaitBarrier()
	replace("$v", "text")
	p.RequireFault(p.Chain.Source, "source.unsupported")

	p.Chain.Source.Config["namespaces.exclude"] = "app.odd"
	p.must(p.Chain.Source.Put(t.Context()))
	p.run(p.Prod, "app", "insert", "later", "documents", bson.A{doc("_id", 1)})
	require.NoError(t, stack.Await(t.Context(), func() error {
		return p.DR.Client.Database("app").Collection("later").FindOne(t.Context(), doc()).Err()
	}))
	delete(p.Chain.Source.Config, "namespaces.exclude")
	p.must(p.Chain.Source.Put(t.Context()))
	p.awaitBarrier()
}

func TestAcrossReleases(t *testing.T) {
	t.Parallel()
	for _, pair := range []string{"6.0 to 8.0", "8.0 to 7.0", "7.0 to 8.3", "8.3 to 6.0"} {
		t.Run(pair, func(t *testing.T) {
			prod, dr, _ := strings.Cut(pair, " to ")
			p := newPipeline(t, servers.MongoOptions{Version: prod}, servers.MongoOptions{Version: dr})
			collection := p.fill("depot", "parcels")
			p.furnish("copied")
			writes := p.startLoad(collection)
			p.slowCopy(collection)
			p.hurryCopy()
			p.furnish("streamed")
			writes.finish()
		})
	}
}

// furnish makes what every release has.
func (p pipeline) furnish(database string) {
	p.run(p.Prod, database, "create", "capped", "capped", true, "size", 1<<20)
	p.run(p.Prod, database, "create", "clustered", "clusteredIndex", doc("key", doc("_id", 1), "unique", true))
	p.run(p.Prod, database, "create", "checked", "validator", doc("bin", doc("$gte", 0)))
	p.run(p.Prod, database, "create", "view", "viewOn", "checked", "pipeline", bson.A{})
	for _, name := range []string{"capped", "clustered", "checked"} {
		p.fill(database, name)
	}
	p.run(p.Prod, database, "createIndexes", "checked", "indexes", bson.A{
		doc("key", doc("at", 1), "name", "ttl", "expireAfterSeconds", 60), doc("key", doc("label", "text"), "name", "words"),
	})
}

func TestAcrossARollingUpgradeOfEitherSide(t *testing.T) {
	t.Parallel()
	shape := servers.MongoOptions{Members: 3, Version: "7.0"}
	p := newPipeline(t, shape, shape)
	writes := p.startLoad(p.fill("depot", "parcels"))
	p.Create()
	for _, set := range []*servers.Mongo{p.DR.Mongo, p.Prod.Mongo} {
		writes.more()
		p.must(set.Upgrade(t.Context(), "8.0"))
	}
	writes.finish()
	require.Equal(t, "8.0", p.run(p.Prod, "admin", "buildInfo", 1).Lookup("version").StringValue()[:3])
}

func TestAcrossClustersUsersAndRolesArrive(t *testing.T) {
	t.Parallel()
	shape := servers.MongoOptions{Shards: 1, Secure: true}
	usersAndRoles(newPipeline(t, shape, shape))
}

func TestAcrossClustersWithTheBalancerRunning(t *testing.T) {
	t.Parallel()
	shape := servers.MongoOptions{Shards: 2}
	p := newPipeline(t, shape, shape)
	collection := p.fill("depot", "parcels")
	p.run(p.Prod, "depot", "update", "parcels", "updates",
		bson.A{doc("q", doc(), "u", doc("$set", doc("label", strings.Repeat("x", 4000))), "multi", true)})
	p.Create()
	p.requireEqual()

	writes := p.startLoad(collection)
	for _, site := range []stack.Site{p.Prod, p.DR} {
		p.run(site, "config", "update", "settings", "updates", bson.A{doc("q", doc("_id", "chunksize"), "u", doc("value", 1), "upsert", true)})
		p.run(site, "admin", "shardCollection", "depot.parcels", "key", doc("zone", 1))
		p.await(func(ctx context.Context) error {
			moves, err := site.Client.Database("config").Collection("changelog").CountDocuments(ctx, doc("what", "moveChunk.commit", "ns", "depot.parcels"))
			if moves < 2 {
				return errors.Join(errors.New("the balancer has yet to move two chunks"), err)
			}
			return nil
		})
	}
	writes.finish()
}
