package topology

import (
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/test/history"
)

var historyDatabases = []string{"one", "two"}

func (p pipeline) newHistory() *history.History {
	return history.New(p.Prod.Client, history.Options{Seed: *seed, Databases: historyDatabases, Before8: p.before8})
}

// followHistory compares after each round of a random history, since a later drop could hide a difference.
func (p pipeline) followHistory(h *history.History, rounds int) {
	p.t.Helper()
	for range rounds {
		p.must(h.Run(p.t.Context(), 75))
		if p.Prod.Mongo.Shards != nil {
			p.scatter(h)
		}
		p.must(h.Run(p.t.Context(), 75))
		p.awaitBarrier()
	}
}

// scatter shards a few collections and moves a database. As in any history, the server may refuse.
func (p pipeline) scatter(h *history.History) {
	ctx, admin := p.t.Context(), p.Prod.Client.Database("admin")
	database := historyDatabases[h.IntN(len(historyDatabases))]
	names, err := p.Prod.Client.Database(database).ListCollectionNames(ctx, doc("type", "collection", "name", doc("$not", bson.Regex{Pattern: "^system"})))
	p.must(err)
	shard := func() string { return p.Prod.Mongo.Shards[h.IntN(len(p.Prod.Mongo.Shards))].Name }
	for _, name := range names[:min(len(names), 2)] {
		admin.RunCommand(ctx, doc("shardCollection", database+"."+name, "key", doc("_id", 1)))
		admin.RunCommand(ctx, doc("split", database+"."+name, "middle", doc("_id", "")))
		admin.RunCommand(ctx, doc("moveChunk", database+"."+name, "find", doc("_id", ""), "to", shard(), "_waitForDelete", true))
	}
	admin.RunCommand(ctx, doc("movePrimary", database, "to", shard()))
}
