package mongosource

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/test/stack"
)

const (
	javaPackage     = "com.mongodb.kafka.connect."
	stringConverter = "org.apache.kafka.connect.storage.StringConverter"
	bytesConverter  = "org.apache.kafka.connect.converters.ByteArrayConverter"
	jsonConverter   = "org.apache.kafka.connect.json.JsonConverter"
	oneTopic        = `{"*": "all"}`
)

type settings = map[string]string

func merged(layers ...settings) settings {
	all := settings{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

var (
	asBSON   = settings{"output.format.key": "bson", "output.format.value": "bson", "key.converter": bytesConverter, "value.converter": bytesConverter}
	asSchema = settings{"output.format.value": "schema", "value.converter": jsonConverter}
	copying  = settings{"startup.mode": "copy_existing"}
)

func from(at bson.Timestamp) settings {
	return settings{"startup.mode": "timestamp", "startup.mode.timestamp.start.at.operation.time": fmt.Sprintf(`{"$timestamp": {"t": %d, "i": %d}}`, at.T, at.I+1)}
}

func doc(pairs ...any) bson.D {
	fields := bson.D{}
	for i := 0; i < len(pairs); i += 2 {
		fields = append(fields, bson.E{Key: pairs[i].(string), Value: pairs[i+1]})
	}
	return fields
}

// command runs a command, and gives its cluster time.
func command(t testing.TB, db *mongo.Database, pairs ...any) bson.Timestamp {
	t.Helper()
	reply, err := db.RunCommand(t.Context(), append(doc(pairs...), doc("comment", "test")...)).Raw()
	require.NoError(t, err)
	require.True(t, reply.Lookup("writeErrors").IsZero(), "%s", reply)
	seconds, counter := reply.Lookup("operationTime").Timestamp()
	return bson.Timestamp{T: seconds, I: counter}
}

func insert(t testing.TB, db *mongo.Database, collection string, documents ...any) bson.Timestamp {
	t.Helper()
	return command(t, db, "insert", collection, "documents", documents)
}

func update(t testing.TB, db *mongo.Database, collection string, id, change any) bson.Timestamp {
	t.Helper()
	return command(t, db, "update", collection, "updates", bson.A{doc("q", doc("_id", id), "u", change)})
}

func remove(t testing.TB, db *mongo.Database, collection string, id any) bson.Timestamp {
	t.Helper()
	return command(t, db, "delete", collection, "deletes", bson.A{doc("q", doc("_id", id), "limit", 1)})
}

func rename(t testing.TB, db *mongo.Database, from, to string) bson.Timestamp {
	t.Helper()
	return command(t, db.Client().Database("admin"), "renameCollection", db.Name()+"."+from, "to", db.Name()+"."+to)
}

func now(t testing.TB) bson.Timestamp { return command(t, site.Client.Database("admin"), "hello", 1) }

// source is a connector whose topics start with its name and a dot.
type source struct {
	*stack.Connector
	t testing.TB
}

func (r *runtime) prepare(t testing.TB, name string, layers ...settings) source {
	name = r.name + "-" + name
	s := source{&stack.Connector{API: r.api, Name: name, Config: merged(settings{
		"connector.class": javaPackage + "MongoSourceConnector", "connection.uri": site.Mongo.URI + "&appName=" + name, "topic.prefix": name,
		"key.converter": stringConverter, "value.converter": stringConverter, "poll.await.time.ms": "300",
		"topic.creation.default.partitions": "1", "topic.creation.default.replication.factor": "1",
	}, merged(layers...))}, t}
	t.Cleanup(func() { _ = s.Delete(context.Background()) })
	return s
}

func (r *runtime) create(t testing.TB, name string, layers ...settings) source {
	s := r.prepare(t, name, layers...)
	s.put()
	return s
}

// put tries again while Kafka Connect rebalances.
func (s source) put() {
	s.t.Helper()
	s.await(func() error {
		err := s.Put(s.t.Context())
		if reply, ok := errors.AsType[*stack.ReplyError](err); ok && reply.Status == http.StatusBadRequest {
			return errors.Join(err, stack.ErrHopeless)
		}
		return err
	})
}

func (s source) await(check func() error) {
	s.t.Helper()
	require.NoError(s.t, stack.Await(s.t.Context(), check), s.Name)
}

func (s source) reach(state string) (trace string) {
	s.t.Helper()
	trace, err := s.Await(s.t.Context(), state)
	require.NoError(s.t, err)
	return trace
}

func (s source) call(method, path string, body, into any) {
	s.t.Helper()
	s.await(func() error { return s.Call(s.t.Context(), method, path, body, into) })
}

func (s source) stop() {
	s.t.Helper()
	s.call(http.MethodPut, "/stop", nil, nil)
	s.await(func() error {
		if tasks, err := s.Tasks(s.t.Context()); err != nil || len(tasks) > 0 {
			return errors.Join(err, errors.New("it still has a task"))
		}
		return nil
	})
}

func (s source) resume() { s.call(http.MethodPut, "/resume", nil, nil) }

type storedOffset struct {
	Partition map[string]any `json:"partition"`
	Offset    map[string]any `json:"offset"`
}

type offsets struct {
	Offsets []storedOffset `json:"offsets"`
}

func (s source) offsets() (stored offsets) {
	s.call(http.MethodGet, "/offsets", nil, &stored)
	return stored
}

func (s source) awaitOffsets(reached func([]storedOffset) bool) {
	s.t.Helper()
	s.await(func() error {
		stored := s.offsets().Offsets
		if reached(stored) {
			return nil
		}
		tasks, _ := s.Tasks(s.t.Context())
		if len(tasks) > 0 && tasks[0].State == stack.Failed {
			return fmt.Errorf("%w: %s", stack.ErrHopeless, tasks[0].Trace)
		}
		return fmt.Errorf("the offsets are %v, and the tasks %v", stored, tasks)
	})
}

var tokenTime = regexp.MustCompile(`"_data": "82([0-9A-F]{8})([0-9A-F]{8})`)

// pass waits until any copy is done, and the stream has reached a time.
func (s source) pass(at bson.Timestamp) {
	s.t.Helper()
	s.awaitOffsets(func(stored []storedOffset) bool {
		if len(stored) != 1 || stored[0].Offset["copy"] != nil {
			return false
		}
		match := tokenTime.FindStringSubmatch(stored[0].Offset["_id"].(string))
		reached, _ := strconv.ParseUint(match[1]+match[2], 16, 64)
		return reached >= uint64(at.T)<<32|uint64(at.I)
	})
}

// record has a nil Key or Value for null.
type record struct {
	Key, Value []byte
	Headers    int
}

// read gives the committed records of each topic and partition, named without the source's prefix.
func (s source) read() map[string][]record {
	s.t.Helper()
	config := sarama.NewConfig()
	config.Consumer.IsolationLevel, config.Consumer.MaxWaitTime = sarama.ReadCommitted, 10*time.Millisecond
	config.Producer.Partitioner, config.Producer.Return.Successes = sarama.NewManualPartitioner, true
	client, err := sarama.NewClient(site.Kafka.Addresses, config)
	require.NoError(s.t, err)
	defer client.Close()
	topics, err := client.Topics()
	require.NoError(s.t, err)
	all := map[string][]record{}
	for _, topic := range topics {
		if rest, ok := strings.CutPrefix(topic, s.Name); ok && strings.ContainsAny(rest[:1], "._") {
			partitions, err := client.Partitions(topic)
			require.NoError(s.t, err)
			for _, partition := range partitions {
				all[fmt.Sprintf("%s/%d", rest[1:], partition)] = readPartition(s.t, client, topic, partition)
			}
		}
	}
	return all
}

// readPartition writes a marker and reads up to it, since a partition's last offset may hold no record.
func readPartition(t testing.TB, client sarama.Client, topic string, partition int32) (records []record) {
	const marker = "end of a reading"
	producer, err := sarama.NewSyncProducerFromClient(client)
	require.NoError(t, err)
	defer producer.Close()
	_, end, err := producer.SendMessage(&sarama.ProducerMessage{Topic: topic, Partition: partition, Key: sarama.StringEncoder(marker)})
	require.NoError(t, err)
	consumer, err := sarama.NewConsumerFromClient(client)
	require.NoError(t, err)
	defer consumer.Close()
	reader, err := consumer.ConsumePartition(topic, partition, sarama.OffsetOldest)
	require.NoError(t, err)
	defer reader.Close()
	for message := range reader.Messages() {
		if message.Offset == end {
			break
		}
		if string(message.Key) != marker {
			records = append(records, record{message.Key, message.Value, len(message.Headers)})
		}
	}
	return records
}

// story gives each BSON event of the one topic as its operation and _id.
func (s source) story() (lines []string) {
	s.t.Helper()
	for _, r := range s.read()["all/0"] {
		event := bson.Raw(r.Value)
		line := event.Lookup("operationType").StringValue()
		if id, ok := event.Lookup("documentKey", "_id").AsInt64OK(); ok {
			line += fmt.Sprint(" ", id)
		}
		lines = append(lines, line)
	}
	return lines
}
