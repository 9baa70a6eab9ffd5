package fidelity

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

func TestIndexBuildHoldsUpNoWritesAndOutlivesTheSink(t *testing.T) {
	t.Parallel()
	r := newRig(t, stacktest.Options{OwnMongo: &servers.MongoOptions{}})
	r.fill("indexed", 100, 10)
	r.Create()
	r.awaitApplied()
	r.run(admin(r.dr), `{"configureFailPoint": "hangAfterStartingIndexBuildUnlocked", "mode": "alwaysOn"}`)

	r.run(r.prod, `{"createIndexes": "indexed", "indexes": [{"key": {"n": 1}, "name": "n", "unique": true}]}`,
		`{"insert": "indexed", "documents": [{"n": -1}]}`, `{"insert": "other", "documents": [{}]}`)
	r.awaitApplied()
	r.kill(stack.Sink)
	r.run(r.prod, `{"insert": "indexed", "documents": [{"n": -2}]}`)
	r.awaitApplied()
	require.EqualValues(t, 102, r.count(r.dr, "indexed"))
	useIndex := bson.D{{Key: "find", Value: "indexed"}, {Key: "hint", Value: "n"}}
	require.Error(t, r.dr.RunCommand(t.Context(), useIndex).Err(), "the build was to be held")

	r.run(admin(r.dr), `{"configureFailPoint": "hangAfterStartingIndexBuildUnlocked", "mode": "off"}`)
	r.await("the index is built", func() bool { return r.dr.RunCommand(t.Context(), useIndex).Err() == nil })
	r.RequireEqual()
}

func TestNothingExpiresOnDRUntilItDoesOnPROD(t *testing.T) {
	t.Parallel()
	r := newRig(t, stacktest.Options{OwnMongo: &servers.MongoOptions{Args: []string{"--setParameter", "ttlMonitorSleepSecs=1"}}})
	r.run(admin(r.prod), `{"setParameter": 1, "ttlMonitorEnabled": false}`)
	const yearOne, past = `{"$date": {"$numberLong": "-62135596800000"}}`, `{"$date": "2001-01-01T00:00:00Z"}`
	expiring := func(on *mongo.Database, prefix string) {
		for _, command := range []string{
			`{"createIndexes": "%sindex", "indexes": [{"key": {"at": 1}, "name": "ttl", "expireAfterSeconds": 1}]}`,
			`{"insert": "%sindex", "documents": [{"at": ` + past + `}, {"at": ` + yearOne + `}]}`,
			`{"create": "%sseries", "timeseries": {"timeField": "at"}, "expireAfterSeconds": 1}`,
			`{"insert": "%sseries", "documents": [{"at": ` + past + `}]}`,
			`{"create": "%sclustered", "clusteredIndex": {"key": {"_id": 1}, "unique": true}}`,
			`{"collMod": "%sclustered", "expireAfterSeconds": 1}`,
			`{"insert": "%sclustered", "documents": [{"_id": ` + past + `}]}`,
		} {
			r.run(on, fmt.Sprintf(command, prefix))
		}
	}
	left := func(on *mongo.Database, prefix string) int64 {
		return r.count(on, prefix+"index") + r.count(on, prefix+"series") + r.count(on, prefix+"clustered")
	}
	expiring(r.prod, "copied_")
	r.Create()
	r.awaitApplied()
	expiring(r.prod, "streamed_")
	r.awaitApplied()

	// These show that DR's TTL monitor has been round.
	control := r.DR.Client.Database("control")
	expiring(control, "")
	r.await("DR expires its own documents", func() bool { return left(control, "") == 0 })
	require.NoError(t, control.Drop(t.Context()))
	require.EqualValues(t, 8, left(r.dr, "copied_")+left(r.dr, "streamed_"))
	r.RequireEqual()

	r.run(admin(r.prod), `{"setParameter": 1, "ttlMonitorEnabled": true}`)
	r.await("PROD's expiries arrive", func() bool { return left(r.dr, "copied_")+left(r.dr, "streamed_") == 0 })
}

func TestDatabaseMapGivesDRAnotherName(t *testing.T) {
	t.Parallel()
	r := newRig(t, stacktest.Options{})
	mapped, other := r.DR.Client.Database(r.Database("standby")), r.Prod.Client.Database(r.Database("other"))
	r.Chain.Sink.Config["database.map"] = r.prod.Name() + " : " + mapped.Name()
	r.fill("copied", 10, 10)
	r.run(other, `{"insert": "moving", "documents": [{}]}`)
	r.Create()
	r.awaitApplied()
	r.run(r.prod, `{"insert": "made", "documents": [{}]}`, `{"create": "view", "viewOn": "renamed", "pipeline": []}`)
	r.run(admin(r.prod),
		fmt.Sprintf(`{"renameCollection": "%[1]s.made", "to": "%[1]s.renamed"}`, r.prod.Name()),
		fmt.Sprintf(`{"renameCollection": "%s.moving", "to": "%s.moved"}`, other.Name(), r.prod.Name()))
	r.awaitApplied()

	for name, count := range map[string]int64{"copied": 10, "renamed": 1, "view": 1, "moved": 1, "made": 0} {
		require.Equal(t, count, r.count(mapped, name), name)
		require.Zero(t, r.count(r.dr, name), name)
	}
	require.Zero(t, r.count(r.DR.Client.Database(other.Name()), "moving"))

	r.run(r.Prod.Client.Database(mapped.Name()), `{"insert": "copied", "documents": [{}]}`)
	r.RequireFault(r.Chain.Sink, "sink.mapping_collision")
	require.EqualValues(t, 10, r.count(mapped, "copied"))
}

func TestRefusesToMapADatabaseThatDRHoldsUnderAnotherName(t *testing.T) {
	t.Parallel()
	r := newRig(t, stacktest.Options{})
	r.fill("c", 1, 1)
	r.Create()
	r.awaitApplied()
	r.Chain.Sink.Config["database.map"] = r.prod.Name() + ":" + r.Database("standby")
	require.NoError(t, r.Chain.Sink.Put(t.Context()))
	r.RequireFault(r.Chain.Sink, "sink.mapping_changed")
}

func TestDroppedDatabaseCanComeBackInAnotherLetterCase(t *testing.T) {
	t.Parallel()
	r := newRig(t, stacktest.Options{})
	r.fill("c", 1, 1)
	r.Create()
	r.RequireEqual()
	r.run(r.prod, `{"dropDatabase": 1}`)
	r.run(r.Prod.Client.Database(r.Database("APP")), `{"insert": "c", "documents": [{}]}`)
	r.RequireEqual()
}

// MongoDB 6.0 can only empty system.js, so an empty one must not bar PROD's.
func TestAnEmptySystemJSGivesWayEvenIfDRFailsToReadIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, stacktest.Options{OwnMongo: &servers.MongoOptions{}})
	r.run(r.dr, `{"create": "system.js"}`)
	r.run(admin(r.dr), `{"configureFailPoint": "failCommand", "mode": {"times": 2}, "data": {"failCommands": ["find", "aggregate"],
		"appName": "lifeboat", "namespace": "`+r.dr.Name()+`.system.js", "closeConnection": true}}`)
	r.run(r.prod, `{"insert": "system.js", "documents": [{"_id": "f"}]}`)
	r.Create()
	r.RequireEqual()
}

func TestIndexesKeepTheirVersionAndTheSimpleCollation(t *testing.T) {
	t.Parallel()
	r := newRig(t, stacktest.Options{})
	r.run(r.prod, `{"create": "words", "collation": {"locale": "fr"}}`)
	r.run(r.prod, `{"createIndexes": "words", "indexes": [
		{"key": {"a": 1}, "name": "old", "v": 1}, {"key": {"b": 1}, "name": "simple", "collation": {"locale": "simple"}}]}`)
	r.run(r.prod, `{"create": "series", "timeseries": {"timeField": "at"}, "collation": {"locale": "fr"}}`,
		`{"createIndexes": "series", "indexes": [{"key": {"n": 1}, "name": "simple", "collation": {"locale": "simple"}}]}`)
	r.Create()
	r.awaitApplied()
	r.run(r.prod, `{"create": "old", "idIndex": {"key": {"_id": 1}, "name": "_id_", "v": 1}}`)
	r.RequireEqual()
}

func TestABatchForManyCollectionsGoesInOneCommandAndMissesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, stacktest.Options{OwnMongo: &servers.MongoOptions{}})
	backlog := func(commands ...string) {
		for i := range 40 {
			for _, command := range commands {
				r.run(r.prod, fmt.Sprintf(command, i))
			}
		}
	}
	hold := func(commands ...string) {
		require.NoError(t, r.Chain.Source.Pause(t.Context()))
		backlog(commands...)
		require.NoError(t, r.Chain.Source.Resume(t.Context()))
	}
	served := func(command string) int64 {
		status, err := admin(r.dr).RunCommand(t.Context(), bson.M{"serverStatus": 1}).Raw()
		require.NoError(t, err)
		return status.Lookup("metrics", "commands", command, "total").AsInt64()
	}
	backlog(`{"insert": "c%d", "documents": [{"_id": 1, "a": 1}, {"_id": 2}, {"_id": 3}, {"_id": 4}]}`)
	r.Create()
	r.awaitApplied()
	r.RequireEqual()

	inserts := served("insert")
	hold(`{"insert": "c%d", "bypassEmptyTsReplacement": true, "documents": [{"_id": 5, "t": {"$timestamp": {"t": 0, "i": 0}}}]}`,
		`{"update": "c%d", "updates": [{"q": {"_id": 1}, "u": {"$inc": {"a": 1}}}, {"q": {"_id": 2}, "u": {"$set": {"new": 1}}}, {"q": {"_id": 3}, "u": {"b": 1}}]}`,
		`{"delete": "c%d", "deletes": [{"q": {"_id": 4}, "limit": 1}]}`)
	r.RequireEqual()
	require.Less(t, served("insert")-inserts, int64(20))

	r.run(r.dr, `{"delete": "c17", "deletes": [{"q": {"_id": 1}, "limit": 1}]}`)
	hold(`{"update": "c%d", "updates": [{"q": {"_id": 1}, "u": {"$inc": {"a": 1}}}]}`)
	require.Contains(t, r.RequireFault(r.Chain.Sink, "sink.diverged"), "c17")
}

func TestACappedCloneIsCopiedOnlyOnceItIsFull(t *testing.T) {
	t.Parallel()
	r := newRig(t, stacktest.Options{})
	r.fill("plain", 20_000, 10)
	r.Create()
	r.awaitApplied()
	r.run(r.prod, `{"cloneCollectionAsCapped": "plain", "toCollection": "clone", "size": 10000000}`)
	r.RequireEqual()
}

func TestCollModThatItsEventDoesNotDescribeArrives(t *testing.T) {
	t.Parallel()
	r := newRig(t, stacktest.Options{})
	r.run(r.prod, `{"create": "series", "timeseries": {"timeField": "at"}}`)
	r.Create()
	r.awaitApplied()
	r.run(r.prod, `{"collMod": "series", "timeseriesBucketsMayHaveMixedSchemaData": true}`)
	r.RequireEqual()
}

func TestQueryableEncryptionStopsByNameUntilItIsExcluded(t *testing.T) {
	t.Parallel()
	r := newRig(t, stacktest.Options{})
	encrypt := func(name string) {
		r.run(r.prod, `{"create": "`+name+`", "encryptedFields": {"fields": [
			{"path": "ssn", "bsonType": "string", "keyId": {"$uuid": "11d58b8a-0c6c-4d69-a0bd-70c6d9befae9"}, "queries": {"queryType": "equality"}}]}}`)
	}
	stopsUntilExcluded := func(name, pattern string) {
		require.Contains(t, r.RequireFault(r.Chain.Source, "source.unsupported"), r.prod.Name()+"."+name)
		r.fill("after_"+name, 10, 10)
		r.Chain.Source.Config["namespaces.exclude"] = pattern
		r.reviveSource()
		r.RequireEqual()
	}
	r.Compare.Include = func(database, name string) bool {
		return database == r.prod.Name() && !strings.HasPrefix(name, "secret")
	}

	encrypt("secret_copied")
	r.Create()
	stopsUntilExcluded("secret_copied", "*.secret_copied")
	encrypt("secret_streamed")
	stopsUntilExcluded("secret_streamed", "*.secret_*")
}
