package mongosource

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"testing"

	"github.com/hamba/avro/v2"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/workload"
)

// contents gives a collection's bytes by _id.
func contents(t *testing.T, collection *mongo.Collection) map[string]string {
	cursor, err := collection.Find(t.Context(), doc())
	require.NoError(t, err)
	all := map[string]string{}
	for cursor.Next(t.Context()) {
		all[cursor.Current.Lookup("_id").String()] = string(cursor.Current)
	}
	require.NoError(t, cursor.Err())
	return all
}

func TestOurSourceFeedsJavasSink(t *testing.T) {
	db, target := site.Client.Database("shop"), site.Client.Database("shop_copy")
	shop := workload.NewShop(db, 1)
	require.NoError(t, shop.Write(t.Context(), workload.Inserts, 500))
	s := ours.create(t, "shop", copying, settings{"database": "shop", "topic.namespace.map": oneTopic, "topic.creation.default.partitions": "3"})
	require.NoError(t, shop.Write(t.Context(), workload.Mix{Replaces: 30, Deletes: 20}, 500))
	s.pass(command(t, db, "update", workload.ShopCollections[0], "updates", bson.A{doc("q", doc(), "u", doc("$set", doc("seen", int64(1))), "multi", true)}))

	sink := java.prepare(t, "sink")
	sink.Config = settings{
		"connector.class": javaPackage + "MongoSinkConnector", "connection.uri": site.Mongo.URI, "topics": s.Name + ".all", "database": target.Name(),
		"change.data.capture.handler": javaPackage + "sink.cdc.mongodb.ChangeStreamHandler", "consumer.override.isolation.level": "read_committed",
		"namespace.mapper": javaPackage + "sink.namespace.mapping.FieldPathNamespaceMapper", "namespace.mapper.value.collection.field": "ns.coll",
	}
	sink.put()
	for _, name := range workload.ShopCollections {
		want := contents(t, db.Collection(name))
		require.NotEmpty(t, want)
		sink.await(func() error {
			if !reflect.DeepEqual(want, contents(t, target.Collection(name))) {
				return errors.New(name + " differs")
			}
			return nil
		})
	}
}

// takeOver creates a source that starts from the offsets.
func (r *runtime) takeOver(t *testing.T, name string, stored offsets, layers ...settings) source {
	s := r.prepare(t, name, layers...)
	s.await(func() error {
		return r.api.Call(t.Context(), http.MethodPost, "/connectors", map[string]any{"name": s.Name, "config": s.Config, "initial_state": "STOPPED"}, nil)
	})
	s.call(http.MethodPatch, "/offsets", stored, nil)
	s.resume()
	return s
}

func TestEachSourceGoesOnFromTheOthersOffset(t *testing.T) {
	db := site.Client.Database("relay")
	layout := merged(asBSON, copying, settings{"database": "relay", "collection": "c", "topic.namespace.map": oneTopic})
	first := java.create(t, "relay", layout, from(now(t)))
	// The token of this event has _typeBits.
	first.pass(insert(t, db, "c", doc("_id", 1), doc("_id", 2.0)))
	first.stop()
	insert(t, db, "c", doc("_id", 3))

	second := ours.takeOver(t, "relay", first.offsets(), layout)
	second.pass(insert(t, db, "c", doc("_id", int64(4))))
	second.stop()

	third := java.takeOver(t, "relayed", second.offsets(), layout)
	third.pass(remove(t, db, "c", 1))
	require.Equal(t, [][]string{{"insert 1", "insert 2"}, {"insert 3", "insert 4"}, {"delete 1"}}, [][]string{first.story(), second.story(), third.story()})

	t.Run("a copy that Java did not finish", func(t *testing.T) {
		stored := first.offsets()
		stored.Offsets[0].Offset = map[string]any{"_id": `{"_id": 1, "copyingData": true}`, "copy": "true"}
		require.Contains(t, ours.takeOver(t, "midcopy", stored, layout).reach(stack.Failed), "source.copy_interrupted")
	})
	t.Run("other hosts in the URI", func(t *testing.T) {
		const old = "mongodb://old:27017/relay.c"
		stored := second.offsets()
		stored.Offsets[0].Partition["ns"] = old
		moved := ours.takeOver(t, "moved", stored, layout)
		require.Contains(t, moved.reach(stack.Failed), "source.offset_orphaned")
		moved.Config["offset.partition.name"] = old
		moved.put()
		moved.recover()
		moved.pass(remove(t, db, "c", 3))
		require.Equal(t, []string{"delete 1", "delete 3"}, moved.story())
	})
}

func TestHeartbeatsHaveJavasForm(t *testing.T) {
	for _, r := range []*runtime{java, ours} {
		s := r.create(t, "beats", settings{
			"database": "silent", "heartbeat.interval.ms": "50", "heartbeat.topic.name": r.name + "-beats.beats",
			"key.converter": jsonConverter, "value.converter": jsonConverter,
		})
		s.awaitOffsets(func(stored []storedOffset) bool { return len(stored) == 1 && stored[0].Offset["HEARTBEAT"] == "true" })
		beat := s.read()["beats/0"][0]
		require.Regexp(t, `^\{"schema":\{"type":"string","optional":false\},"payload":"\{\\"_data\\": \\"82[0-9A-F]+\\"\}"\}$`, string(beat.Key), r.name)
		require.Equal(t, `{"schema":{"type":"bytes","optional":true},"payload":null}`, string(beat.Value), r.name)
	}
}

// decodeAvro reads a topic's values with the schemas that the registry has for them.
func decodeAvro[T any](s source, topic string) (values []*T) {
	for _, r := range s.read()[topic+"/0"] {
		var value *T
		if r.Value != nil {
			var registered struct{ Schema string }
			require.NoError(s.t, s.API.Call(s.t.Context(), http.MethodGet, fmt.Sprint("/schemas/ids/", binary.BigEndian.Uint32(r.Value[1:])), nil, &registered))
			value = new(T)
			require.NoError(s.t, avro.Unmarshal(avro.MustParse(registered.Schema), r.Value[5:], value))
		}
		values = append(values, value)
	}
	require.Len(s.t, values, 2)
	return values
}

func TestAvroGoesThroughTheRegistry(t *testing.T) {
	db, began := site.Client.Database("avro"), now(t)
	insert(t, db, "c", doc("_id", 1, "name", "Ada", "tags", bson.A{"a"}))
	ended := remove(t, db, "c", 1)
	layout := merged(from(began), settings{"database": "avro", "output.format.value": "schema", "value.converter": "io.confluent.connect.avro.AvroConverter"})

	type event struct {
		Operation *string `avro:"operationType"`
		Document  *string `avro:"fullDocument"`
		WallTime  *int64  `avro:"wallTime"`
	}
	s := ours.create(t, "avro", layout, settings{"output.java.release": "2.2"})
	s.pass(ended)
	events := decodeAvro[event](s, "avro.c")
	require.Equal(t, new(`{"_id": 1, "name": "Ada", "tags": ["a"]}`), events[0].Document)
	require.NotNil(t, events[0].WallTime)
	require.Equal(t, new("delete"), events[1].Operation)

	type person struct {
		ID   *int       `avro:"_id"`
		Name *string    `avro:"name"`
		Tags *[]*string `avro:"tags"`
	}
	s = ours.create(t, "avrostate", layout, settings{
		"output.schema.infer.value": "true", "publish.full.document.only": "true", "publish.full.document.only.tombstone.on.delete": "true",
	})
	s.pass(ended)
	require.Equal(t, []*person{{new(1), new("Ada"), &[]*string{new("a")}}, nil}, decodeAvro[person](s, "avro.c"))
}
