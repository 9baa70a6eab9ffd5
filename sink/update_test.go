package sink

import (
	"flag"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/test/history"
)

var (
	seed         = flag.Uint64("seed", 1, "seed of the documents and updates")
	updateRounds = flag.Int("rounds", 20, "how many times each document is updated")
)

// change is an update as the server made and logged it.
type change struct{ before, logged, after bson.Raw }

func TestUpdateRewrittenAsSetGivesTheBytesOfTheDiff(t *testing.T) {
	dice, database := history.NewDice(*seed), testClient.Database("updates")
	var documents []any
	for id := range 500 {
		documents = append(documents, dice.Document(id))
	}
	require.NoError(t, write(t, database.Collection("user"), "insert", "documents", documents))

	diffs, rewritten := 0, 0
	runs := map[int32][]change{}
	for range *updateRounds {
		var plain, settable []change
		for _, c := range updateEach(t, database.Collection("user"), dice) {
			diff := c.logged.Lookup("diff").Document()
			patched, err := mongodb.ApplyDiff(c.before, c.logged)
			require.NoError(t, err)
			requireOutcome(t, "by hand", c, patched)
			if _, ok := appendSet(nil, diff); ok {
				settable = append(settable, c)
			}
			// Around a name that is there twice the server takes no diff, so the user's update is the only oracle.
			if !repeatsName(c.before) && !repeatsName(c.after) {
				plain = append(plain, c)
			}
			diffs++
			id := mongodb.ID(c.before).Int32()
			runs[id] = append(runs[id], c)
		}
		replay(t, database.Collection("diff"), plain, false)
		replay(t, database.Collection("set"), settable, true)
		rewritten += len(settable)
	}
	t.Logf("%d of %d diffs were rewritten", rewritten, diffs)
	require.Greater(t, rewritten, diffs/4)
	require.Less(t, rewritten, diffs)
	replayCombined(t, database.Collection("combined"), runs)
}

// replayCombined sends each unbroken run of a document's updates through a combiner.
func replayCombined(t *testing.T, collection *mongo.Collection, histories map[int32][]change) {
	given, sent := 0, 0
	for len(histories) > 0 {
		var c combiner
		var documents, updates []any
		var outcomes []change
		for _, id := range slices.Sorted(maps.Keys(histories)) {
			all, taken := histories[id], 0
			for taken < len(all) && (taken == 0 || string(all[taken].before) == string(all[taken-1].after)) && c.add(mongodb.ID(all[0].before), all[taken].logged) {
				taken++
			}
			if given += taken; taken > 0 {
				documents, outcomes = append(documents, all[0].before), append(outcomes, change{all[0].before, all[0].logged, all[taken-1].after})
			}
			if histories[id] = all[max(1, taken):]; len(histories[id]) == 0 {
				delete(histories, id)
			}
		}
		for _, set := range c.take() {
			updates = append(updates, bson.Raw(set.appendTo(nil)))
		}
		if sent += len(updates); len(updates) > 0 {
			requireUpdates(t, collection, documents, updates, outcomes)
		}
	}
	t.Logf("%d updates were sent as %d", given, sent)
	require.Less(t, sent, given*9/10)
}

// updateEach gives each document a random update, and returns those logged as a diff.
func updateEach(t *testing.T, collection *mongo.Collection, dice *history.Dice) (changes []change) {
	before := readAll(t, collection, bson.D{})
	hello, err := testClient.Hello(t.Context())
	require.NoError(t, err)
	var updates []any
	for id, document := range before {
		updates = append(updates, bson.M{"q": bson.M{"_id": id}, "u": dice.Update(document)})
	}
	if err := write(t, collection, "update", "updates", updates); err != nil {
		require.ErrorAs(t, err, &mongo.WriteException{}, "only single updates may be refused")
	}
	after := readAll(t, collection, bson.D{})
	diffs := bson.M{"ns": "updates.user", "ts": bson.M{"$gt": hello.Latest()}, "o._id": bson.M{"$exists": false}}
	for _, entry := range readAll(t, testClient.Database("local").Collection("oplog.rs"), diffs) {
		id := entry.Lookup("o2", "_id").Int32()
		changes = append(changes, change{before[id], entry.Lookup("o").Document(), after[id]})
	}
	return changes
}

func replay(t *testing.T, collection *mongo.Collection, changes []change, trySet bool) {
	var documents, updates []any
	for _, c := range changes {
		query := bsoncore.AppendDocumentElement(nil, "q", mongodb.Key(mongodb.ID(c.before)))
		documents = append(documents, c.before)
		updates = append(updates, bson.Raw(bsoncore.BuildDocument(nil, appendDiff(query, c.logged, trySet))))
	}
	requireUpdates(t, collection, documents, updates, changes)
}

func requireUpdates(t *testing.T, collection *mongo.Collection, documents, updates []any, changes []change) {
	_, err := collection.DeleteMany(t.Context(), bson.D{})
	require.NoError(t, err)
	require.NoError(t, write(t, collection, "insert", "documents", documents))
	require.NoError(t, write(t, collection, "update", "updates", updates), "seed %d, by %s", *seed, collection.Name())
	for i, got := range readAll(t, collection, bson.D{}) {
		requireOutcome(t, "by "+collection.Name(), changes[i], got)
	}
}

func requireOutcome(t *testing.T, how string, c change, got bson.Raw) {
	t.Helper()
	if string(got) != string(c.after) {
		t.Fatalf("seed %d, %s\nbefore: %s\nchange: %s\nwant:   %s\ngot:    %s", *seed, how, c.before, c.logged, c.after, got)
	}
}

func write(t *testing.T, to *mongo.Collection, verb, field string, statements []any) error {
	return to.Database().RunCommand(t.Context(), bson.D{
		{Key: verb, Value: to.Name()}, {Key: field, Value: statements}, {Key: "ordered", Value: false}, {Key: "bypassEmptyTsReplacement", Value: true},
	}).Err()
}

func readAll(t *testing.T, from *mongo.Collection, filter any) (all []bson.Raw) {
	t.Helper()
	cursor, err := from.Find(t.Context(), filter)
	require.NoError(t, err)
	require.NoError(t, cursor.All(t.Context(), &all))
	return all
}
