package mongosink

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/test/workload"
)

// javaSource sends a database's changes to the topic of its name, and returns once its stream is open.
func javaSource(t testing.TB, name string, partitions int32, text string) *mongo.Database {
	createTopic(t, name, partitions)
	database := site.Client.Database(name)
	_, err := database.Collection("first").InsertOne(t.Context(), bson.D{})
	require.NoError(t, err)
	source := java.start(t, "source_"+name, fmt.Sprintf(`connector.class=%sMongoSourceConnector database=%s topic.namespace.map={"*":"%[2]s"} `+
		"startup.mode=copy_existing poll.await.time.ms=100 poll.max.batch.size=10000 %s", javaPackage, name, text))
	source.awaitRecords(name, 1)
	return database
}

func (s sink) awaitRecords(topic string, count int64) {
	s.await(func() error {
		if n := recordsIn(s.t, topic); n < count {
			return fmt.Errorf("%s has %d of %d records", topic, n, count)
		}
		return nil
	})
}

func (s sink) awaitEqual(source *mongo.Database, collections ...string) {
	s.t.Helper()
	for _, name := range collections {
		want := read(s.t, source.Collection(name), "_id")
		require.NotEmpty(s.t, want)
		s.await(func() error {
			got := read(s.t, s.database().Collection(name), "_id")
			if len(got) != len(want) {
				return fmt.Errorf("%s has %d of %d documents", name, len(got), len(want))
			}
			for i := range want {
				if !bytes.Equal(want[i], got[i]) {
					return fmt.Errorf("%s differs:\n%s\n%s", name, want[i], got[i])
				}
			}
			return nil
		})
	}
}

// awkward are updates that Java's sink applies wrongly or not at all. Each gets a document of its own.
var awkward = []string{
	`[{"$set": {"list": {"$slice": ["$list", 2]}}}]`,
	`[{"$set": {"list": {"$concatArrays": [["new"], {"$slice": ["$list", 1, 2]}]}}}]`,
	`[{"$set": {"z": 1, "m": 2, "a": 3}}]`,
	`[{"$replaceWith": {"$setField": {"field": "x.y", "input": "$$ROOT", "value": 2}}}]`,
	`[{"$replaceWith": {"$unsetField": {"field": "x.y", "input": "$$ROOT"}}}]`,
	`[{"$replaceWith": {"$setField": {"field": {"$literal": "$price"}, "input": "$$ROOT", "value": 2}}}]`,
	`{"$set": {"list.6": 1, "object.0": 2, "object.10": 3, "object.9": 4}}`,
}

func writeAwkwardly(t *testing.T, collection *mongo.Collection) {
	long := strings.Repeat("x", 200)
	for i, update := range awkward {
		_, err := collection.InsertOne(t.Context(), raw(t, fmt.Sprintf(
			`{"_id": %d, "list": ["%s", "1%[2]s", "2%[2]s", "3%[2]s"], "x.y": 1, "object": {"0": 1}, "padding": "%[2]s"}`, i, long)))
		require.NoError(t, err)
		statement := raw(t, fmt.Sprintf(`{"update": %q, "updates": [{"q": {"_id": %d}, "u": %s}]}`, collection.Name(), i, update))
		require.NoError(t, collection.Database().RunCommand(t.Context(), statement).Err())
	}
	require.NoError(t, collection.Database().RunCommand(t.Context(), raw(t, fmt.Sprintf(`{"insert": %q, "bypassEmptyTsReplacement": true,
		"documents": [{"_id": "odd", "$top": 1, "stamp": {"$timestamp": {"t": 0, "i": 0}}}]}`, collection.Name()))).Err())
}

func TestSlowJavaSourceFeedsOurSink(t *testing.T) {
	const asBSON = " output.format.value=bson value.converter=" + byteArrays
	for name, text := range map[string]string{
		"bson":     asBSON,
		"json":     "",
		"expanded": "change.stream.show.expanded.events=true output.json.formatter=" + javaPackage + "source.json.formatter.ExtendedJson",
		"lookup":   asBSON + " change.stream.full.document=updateLookup",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			name := "feed_" + name
			source := javaSource(t, name, 3, text)
			converter := "value.converter=" + texts
			if strings.Contains(text, asBSON) {
				converter = "value.converter=" + byteArrays
			}
			s := ours.sink(t, name, "tasks.max=2 topics="+name+changeEvents+byEventName+converter)
			require.NoError(t, workload.NewShop(source, 1).Write(t.Context(), workload.EveryKind, 1000))
			writeAwkwardly(t, source.Collection("awkward"))
			collections := append([]string{"awkward"}, workload.ShopCollections...)
			s.awaitEqual(source, collections...)
			s.drain()

			// The later half comes again, to documents that are ahead of it.
			s.rewind()
			s.drain()
			for _, collection := range collections {
				require.Equal(t, fields(t, source, collection), fields(t, s.database(), collection))
			}
		})
	}
}

// fields reads documents without regard to the order of their fields.
func fields(t *testing.T, database *mongo.Database, collection string) (all []bson.M) {
	for _, document := range read(t, database.Collection(collection), "_id") {
		decoder := bson.NewDecoder(bson.NewDocumentReader(bytes.NewReader(document)))
		decoder.DefaultDocumentM()
		all = append(all, bson.M{})
		require.NoError(t, decoder.Decode(&all[len(all)-1]))
	}
	return all
}

// rewind has the sink read the later half of each partition again, as it does a poll's records after a crash.
func (s sink) rewind() {
	ctx := s.t.Context()
	require.NoError(s.t, s.Call(ctx, http.MethodPut, "/stop", nil, nil))
	var offsets []map[string]map[string]any
	for topic := range strings.SplitSeq(s.Config["topics"], ",") {
		ends, err := site.TopicEnds(topic)
		require.NoError(s.t, err)
		for partition, end := range ends {
			offsets = append(offsets, map[string]map[string]any{
				"partition": {"kafka_topic": topic, "kafka_partition": partition}, "offset": {"kafka_offset": end / 2},
			})
		}
	}
	s.await(func() error {
		return s.Call(ctx, http.MethodPatch, "/offsets", map[string]any{"offsets": offsets}, nil)
	})
	require.NoError(s.t, s.Resume(ctx))
}

func TestGoesOnWhereJavaStopped(t *testing.T) {
	t.Parallel()
	createTopic(t, "takeover", 3)
	send := func(from, to int) {
		var records []string
		for n := from; n < to; n++ {
			records = append(records, fmt.Sprintf(`%d => {"n": %[1]d}`, n))
		}
		produce(t, "takeover", records...)
	}
	// The values have no _id, so a record that both sinks took would be there twice.
	config := "connector.class=" + javaPackage + "MongoSinkConnector database=takeover topics=takeover tasks.max=2"
	before := java.start(t, "takeover", config)
	send(0, 100)
	before.drain()
	require.NoError(t, before.Call(t.Context(), http.MethodPut, "/stop", nil, nil))
	send(100, 200)
	after := ours.start(t, "takeover", config)
	after.drain()
	documents := read(t, after.database().Collection("takeover"), "n")
	require.Len(t, documents, 200)
	for n, document := range documents {
		require.EqualValues(t, n, document.Lookup("n").Int32())
	}
}
