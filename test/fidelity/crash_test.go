package fidelity

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/fault"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/schemas/registry"
	"github.com/lifeboat-dr/lifeboat/sink"
	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

// limp applies the stream with a sink that DR cuts off after one step, then after
// two, and so on until its checkpoint moves. The sink runs in this process, where a
// fresh start costs little, and like a killed one it keeps nothing from the last.
func (r *rig) limp() (crashes int) {
	ctx, until := r.t.Context(), r.now()
	cluster, err := kafka.Connect(ctx, kafka.Config{Brokers: r.DR.Kafka.Addresses})
	require.NoError(r.t, err)
	defer cluster.Close()
	site := &connect.Site{Kafka: cluster, GroupID: r.Database("")}
	site.Registry, err = registry.NewClient(r.DR.API.URL)
	require.NoError(r.t, err)
	for steps, last := 1, r.checkpoint(); last.Time < until; crashes++ {
		r.run(admin(r.dr), fmt.Sprintf(`{"configureFailPoint": "failCommand", "mode": {"skip": %d}, "data": {"errorCode": 11601, "appName": "lifeboat", "failCommands":
			["create", "drop", "dropDatabase", "renameCollection", "collMod", "convertToCapped", "createIndexes", "dropIndexes", "insert", "delete", "commitTransaction"]}}`, steps))
		err := sink.Connector{}.Run(ctx, &connect.Task{
			Connector: r.Chain.Sink.Name, Count: 1, Generation: 1, Config: r.Chain.Sink.Config, Site: site, Log: slog.New(slog.DiscardHandler),
		})
		require.False(r.t, fault.Is(err), "after %d steps: %v", steps, err)
		require.Less(r.t, steps, 200, "the sink makes no progress: %v", err)
		if now := r.checkpoint(); now.Place != last.Place {
			steps, last = 0, now
		}
		steps++
	}
	return crashes
}

// newLimpingRig leaves the sink to limp.
func newLimpingRig(t *testing.T, before ...string) *rig {
	r := newRig(t, stacktest.Options{OwnMongo: &servers.MongoOptions{}})
	r.run(r.prod, before...)
	require.NoError(t, r.Chain.Source.Put(t.Context()))
	require.NoError(t, r.Chain.Mirror.Put(t.Context()))
	r.awaitCaptured()
	return r
}

func TestSinkSurvivesACrashAtEachStepOfDDL(t *testing.T) {
	t.Parallel()
	r := newLimpingRig(t,
		`{"insert": "copied", "documents": [{"_id": 1}]}`,
		`{"createIndexes": "copied", "indexes": [{"key": {"at": 1}, "name": "ttl", "expireAfterSeconds": 9}]}`)
	r.run(r.prod,
		`{"create": "made", "collation": {"locale": "fr"}}`,
		`{"insert": "made", "documents": [{"_id": 2, "n": 1}]}`,
		`{"createIndexes": "made", "indexes": [{"key": {"n": 1}, "name": "n"}, {"key": {"m": 1}, "name": "m"}]}`,
		`{"collMod": "made", "validator": {"n": 1}}`,
		`{"collMod": "made", "index": {"name": "n", "prepareUnique": true}}`,
		`{"collMod": "made", "index": {"name": "n", "unique": true}}`,
		`{"dropIndexes": "made", "index": "m"}`,
		`{"create": "view", "viewOn": "made", "pipeline": []}`,
		`{"collMod": "view", "viewOn": "copied", "pipeline": []}`,
		`{"create": "series", "timeseries": {"timeField": "at", "metaField": "meta"}, "expireAfterSeconds": 9}`,
		`{"collMod": "series", "timeseries": {"granularity": "hours"}}`,
		`{"create": "target"}`)
	r.run(admin(r.prod), fmt.Sprintf(`{"renameCollection": "%[1]s.made", "to": "%[1]s.target", "dropTarget": true}`, r.prod.Name()))
	r.run(r.prod, `{"create": "made", "clusteredIndex": {"key": {"_id": 1}, "unique": true}}`, `{"convertToCapped": "made", "size": 4096}`)
	r.awaitCaptured()
	r.run(r.Prod.Client.Database("doomed"),
		`{"create": "a"}`, `{"create": "v", "viewOn": "a", "pipeline": []}`, `{"create": "b"}`, `{"drop": "b"}`, `{"dropDatabase": 1}`)
	r.run(r.prod, `{"insert": "target", "documents": [{"_id": 3, "n": 2}], "bypassDocumentValidation": true}`)

	require.Greater(t, r.limp(), 40)
	r.RequireEqual()
}

func TestSinkSurvivesACrashAtEachStepOfCappedWrites(t *testing.T) {
	t.Parallel()
	insert := func(ids ...int) string {
		var documents []string
		for _, id := range ids {
			documents = append(documents, fmt.Sprintf(`{"_id": %d, "list": [], "pad": "%0300d"}`, id, 0))
		}
		return `{"insert": "log", "documents": [` + strings.Join(documents, ",") + `]}`
	}
	remove := func(id int) string {
		return fmt.Sprintf(`{"delete": "log", "deletes": [{"q": {"_id": %d}, "limit": 1}]}`, id)
	}
	const push = `{"update": "log", "updates": [{"q": {}, "u": {"$push": {"list": {"a": 1}}}, "multi": true}]}`
	const reshape = `{"update": "log", "updates": [{"q": {}, "u": {"$set": {"list.0.a": 2}}, "multi": true}, {"q": {}, "u": {"$set": {"list": 0}}, "multi": true}]}`
	const emptyLists = `{"update": "log", "updates": [{"q": {}, "u": {"$set": {"list": []}}, "multi": true}]}`
	// The copy finds it over its limit.
	r := newLimpingRig(t, `{"create": "log", "capped": true, "size": 100000, "max": 9}`, insert(9, 8, 7, 6, 5), `{"collMod": "log", "cappedMax": 3}`)
	for _, commands := range [][]string{
		{push},
		{insert(1, 2, 3, 4), push, insert(9), remove(4), insert(1, 4), remove(4), push, reshape, remove(9)},
		{insert(20, 21), remove(21), remove(20), insert(22), emptyLists, push, insert(23), remove(23)},
	} {
		r.run(r.prod, commands...)
		require.Greater(t, r.limp(), 1)
		r.RequireEqual()
	}
}
