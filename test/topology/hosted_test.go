package topology

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/test/servers"
)

var undocumented = []string{"showRawUpdateDescription", "showSystemEvents", "$_internalApplyOplogUpdate", "collectionUUID", "oplog.rs"}

func TestHostedServersReplicateByTheDocumentedRoute(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, servers.MongoOptions{}, servers.MongoOptions{})
	p.Chain.Source.Config["connection.uri"] = p.hosted(p.Prod, undocumented...)
	p.Chain.Sink.Config["connection.uri"] = p.hosted(p.DR, undocumented...)
	collection := p.fill("depot", "parcels")
	p.run(p.Prod, "depot", "create", "imaged", "changeStreamPreAndPostImages", doc("enabled", true))
	if *version == "6.0" {
		p.run(p.Prod, "depot", "collMod", "parcels", "changeStreamPreAndPostImages", doc("enabled", true))
	}
	update := func(name string, updates ...any) {
		p.run(p.Prod, "depot", "insert", name, "documents", bson.A{doc("_id", "odd",
			"first", 1, "list", bson.A{1, doc("a", 1), 3, strings.Repeat("y", 200), 5}, "map", doc("0", 1, "", doc("e", 1)), "label", strings.Repeat("x", 500))})
		for _, u := range updates {
			p.run(p.Prod, "depot", "update", name, "updates", bson.A{doc("q", doc("_id", "odd"), "u", u)})
		}
	}
	stage := func(name string, value any) bson.A { return bson.A{doc(name, value)} }
	dotted := stage("$replaceWith", doc("$setField", doc("field", "a.b", "input", "$$ROOT", "value", 1)))

	p.in("documents arrive exactly", func(p pipeline) {
		writes := p.startLoad(collection)
		p.slowCopy(collection)
		p.hurryCopy()
		update("parcels",
			stage("$set", doc("z", 1, "y", 2, "x", doc("$literal", doc("k", 1)))),
			doc("$set", doc("list.1.b", 2, "list.11", 0, "map.0", 2, "map.7", 3), "$unset", doc("z", 1)),
			stage("$set", doc("list", doc("$slice", bson.A{"$list", 4}))),
			stage("$set", doc("map", doc("$mergeObjects", bson.A{"$map", doc("$arrayToObject", doc("$literal", bson.A{bson.A{"", doc("e", 2)}}))}))))
		update("imaged", dotted, bson.A{doc("$unset", "first"), doc("$set", doc("first", 2))})
		p.run(p.Prod, "admin", "renameCollection", "depot.imaged", "to", "depot.renamed")
		writes.finish()
		p.requireCaveats("showRawUpdateDescription", "showSystemEvents", "local.oplog.rs", "$_internalApplyOplogUpdate", "collectionUUID")
	})
	exclude := func(p pipeline, names string) {
		p.Chain.Source.Config["namespaces.exclude"] = names
		p.must(p.Chain.Source.Put(p.t.Context()))
		p.restart(p.Chain.Source)
	}
	p.in("what would be lost stops the source by name", func(p pipeline) {
		update("vague", dotted)
		require.Contains(p.t, p.RequireFault(p.Chain.Source, "source.unsupported"), "depot.vague")
		exclude(p, "depot.vague")
		p.run(p.Prod, "depot", "create", "readings", "timeseries", doc("timeField", "at"))
		require.Contains(p.t, p.RequireFault(p.Chain.Source, "source.unsupported"), "depot.readings")
		exclude(p, "depot.vague,depot.readings")
		p.run(p.Prod, "depot", "insert", "parcels", "documents", bson.A{doc("_id", "last")})
		p.await(func(ctx context.Context) error {
			return p.onDR(collection).FindOne(ctx, doc("_id", "last")).Err()
		})
	})
}
