package mongosource

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/test/stack"
)

// watching is a source of BSON events in one topic.
func watching(database string) settings {
	return merged(asBSON, settings{"database": database, "topic.namespace.map": oneTopic})
}

// refuse has the server answer a source's command with an error, after it has let some pass.
func (s source) refuse(name string, code, after int) (lift func()) {
	admin := site.Client.Database("admin")
	command(s.t, admin, "configureFailPoint", "failCommand", "mode", doc("skip", after),
		"data", doc("failCommands", bson.A{name}, "errorCode", code, "appName", s.Name))
	lift = func() {
		admin.RunCommand(context.Background(), doc("configureFailPoint", "failCommand", "mode", "off"))
	}
	s.t.Cleanup(lift)
	return lift
}

// recover restarts a failed source, and waits until it runs.
func (s source) recover() {
	s.call(http.MethodPost, "/restart?includeTasks=true", nil, nil)
	s.await(func() error {
		if tasks, err := s.Tasks(s.t.Context()); err != nil || len(tasks) == 0 || tasks[0] != (stack.Task{State: stack.Running}) {
			return errors.Join(err, fmt.Errorf("the tasks are %v", tasks))
		}
		return nil
	})
}

func TestRestartBeforeTheFirstRecordLosesNothing(t *testing.T) {
	s := ours.create(t, "early", watching("early"))
	s.reach(stack.Running)
	s.stop()
	at := insert(t, site.Client.Database("early"), "c", doc("_id", 1))
	s.resume()
	s.pass(at)
	require.Equal(t, []string{"insert 1"}, s.story())
	// The offset of a quiet namespace keeps up with the oplog, without heartbeats.
	s.pass(insert(t, site.Client.Database("elsewhere"), "c", doc("_id", 1)))
}

func TestWritesAfterAnInvalidateArrive(t *testing.T) {
	db, began := site.Client.Database("reborn"), now(t)
	insert(t, db, "c", doc("_id", 1))
	command(t, db, "drop", "c")
	insert(t, db, "c", doc("_id", 2))
	rename(t, db, "c", "d")
	insert(t, db, "c", doc("_id", 3))
	command(t, db, "drop", "d")
	dropped := command(t, db, "dropDatabase", 1)
	sources := map[string]source{
		"insert 1,drop,insert 2,rename,insert 3,drop": ours.create(t, "reborn", watching("reborn"), from(began), settings{"collection": "c", "batch.size": "1"}),
		"insert 1,insert 2,insert 3": ours.create(t, "rebornmatch", watching("reborn"), from(began),
			settings{"collection": "c", "pipeline": `[{"$match": {"operationType": "insert"}}]`}),
		"insert 1,drop,insert 2,rename,insert 3,drop,drop,dropDatabase": ours.create(t, "reborndb", watching("reborn"), from(began)),
	}
	for _, s := range sources {
		s.pass(dropped)
		s.stop()
	}
	ended := insert(t, db, "c", doc("_id", 4))
	for want, s := range sources {
		s.resume()
		s.pass(ended)
		require.Equal(t, want+",insert 4", strings.Join(s.story(), ","))
	}
}

func TestARenameOverTheWatchedCollectionStopsTheSource(t *testing.T) {
	db, began := site.Client.Database("replaced"), now(t)
	insert(t, db, "next", doc("_id", 1))
	rename(t, db, "next", "c")
	s := ours.create(t, "replaced", watching("replaced"), from(began), settings{"collection": "c"})
	require.Contains(t, s.reach(stack.Failed), "source.collection_replaced")
}

func TestNoToleranceSkipsALostToken(t *testing.T) {
	db := site.Client.Database("lost")
	s := ours.create(t, "lost", watching("lost"), settings{"errors.tolerance": "all", "mongo.errors.tolerance": "all"})
	s.reach(stack.Running)
	var want []string
	for code, fault := range map[int]string{286: "source.history_lost", 280: "source.cannot_resume", 260: "source.refused"} {
		lift := s.refuse("getMore", code, 0)
		require.Contains(t, s.reach(stack.Failed), fault)
		at := insert(t, db, "c", doc("_id", code))
		want = append(want, fmt.Sprint("insert ", code))
		lift()
		s.recover()
		s.pass(at)
	}
	require.Equal(t, want, s.story())
}

func TestEventPast16MBArrivesWhole(t *testing.T) {
	db := site.Client.Database("large")
	command(t, db, "create", "c", "changeStreamPreAndPostImages", doc("enabled", true))
	before, after := strings.Repeat("a", 9<<20), strings.Repeat("b", 9<<20)
	began := insert(t, db, "c", doc("_id", 1, "text", before))
	s := ours.create(t, "large", watching("large"), from(began), settings{"change.stream.full.document.before.change": "required"})
	s.pass(update(t, db, "c", 1, doc("text", after)))
	s.stop()
	s.resume()
	s.pass(insert(t, db, "c", doc("_id", 2)))
	records := s.read()["all/0"]
	require.Len(t, records, 2)
	event := bson.Raw(records[0].Value)
	require.True(t, event.Lookup("fullDocumentBeforeChange", "text").StringValue() == before && event.Lookup("fullDocument", "text").StringValue() == after)
	require.True(t, event.Lookup("splitEvent").IsZero())
}

func TestEventThatMakesNoRecordStopsTheSource(t *testing.T) {
	began := now(t)
	insert(t, site.Client.Database("misfit"), "c", doc("_id", "a secret"))
	for i, layout := range []settings{
		{"pipeline": `[{"$project": {"fullDocument": 1}}]`},
		{"output.format.value": "schema", "output.schema.value": `{"type": "record", "name": "R", "fields": [{"name": "documentKey._id", "type": "int"}]}`},
	} {
		trace := ours.create(t, fmt.Sprint("misfit", i), watching("misfit"), from(began), layout).reach(stack.Failed)
		require.Contains(t, trace, "source.bad_event")
		require.NotContains(t, trace, "secret")
	}
}

func TestCopySurvivesAKillAndWhatChangesMeanwhile(t *testing.T) {
	// Java leaves out a database whose name starts with "local".
	db := site.Client.Database("localization")
	var documents []any
	for i := range 200 {
		documents = append(documents, doc("_id", i))
	}
	insert(t, db, "c", documents...)
	command(t, db, "create", "view", "viewOn", "c")
	s := ours.prepare(t, "resumed", watching(""), copying, settings{"poll.max.batch.size": "10", "startup.mode.copy.existing.namespace.regex": "^localization"})
	const hostUnreachable = 6
	lift := s.refuse("find", hostUnreachable, 5)
	s.put()
	s.awaitOffsets(func(stored []storedOffset) bool { return len(stored) == 2 })
	ours.process.Kill()
	copiedSoFar := len(s.story())
	require.True(t, copiedSoFar > 0 && copiedSoFar <= 50, "%d are copied", copiedSoFar)
	remove(t, db, "c", 0)
	remove(t, db, "c", 199)
	ended := insert(t, db, "c", doc("_id", -1))
	lift()
	require.NoError(t, ours.process.Start(context.Background()))
	s.pass(ended)

	var want []string
	for i := range 199 {
		want = append(want, fmt.Sprint("insert ", i))
	}
	require.Equal(t, append(want, "delete 0", "delete 199", "insert -1"), s.story())
}

func TestCollectionRenamedUnderItsCopyIsCopiedInFull(t *testing.T) {
	db := site.Client.Database("shifting")
	// Sizes that jump make the copier cut a range again.
	documents := []any{}
	for i := range 60 {
		documents = append(documents, doc("_id", i, "text", strings.Repeat("x", i/30*900_000)))
	}
	insert(t, db, "z", documents[:30]...)
	for part := range slices.Chunk(documents[30:], 10) {
		insert(t, db, "z", part...)
	}
	s := ours.prepare(t, "shifting", asBSON, copying, settings{"database": "shifting", "poll.max.batch.size": "25"})
	lift := s.refuse("find", 6, 1)
	s.put()
	s.awaitOffsets(func(stored []storedOffset) bool { return len(stored) == 2 })
	ended := rename(t, db, "z", "a")
	lift()
	s.pass(ended)
	got := map[string]string{}
	records := s.read()["shifting.a/0"]
	for _, r := range records {
		document := bson.Raw(r.Value).Lookup("fullDocument").Document()
		got[document.Lookup("_id").String()] = string(document)
	}
	require.Len(t, records, 60)
	require.True(t, maps.Equal(contents(t, db.Collection("a")), got))
}
