// Package mongosink holds lifeboat's MongoSinkConnector to the Java connector of that name.
package mongosink

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

const (
	javaPackage = "com.mongodb.kafka.connect."
	texts       = "org.apache.kafka.connect.storage.StringConverter"
	byteArrays  = "org.apache.kafka.connect.converters.ByteArrayConverter"
	json        = "org.apache.kafka.connect.json.JsonConverter"
)

// runtime is a Connect worker, Java's or ours. Its name starts those of its connectors and databases.
type runtime struct {
	name    string
	api     *stack.API
	process *servers.Process
}

var (
	site       stack.Backend
	java, ours = &runtime{name: "java"}, &runtime{name: "ours"}
	admin      sarama.ClusterAdmin
	producer   sarama.SyncProducer
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		log.Fatal(err)
	}
}

func run(m *testing.M) error {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "lifeboat-mongosink-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	var first errgroup.Group
	first.Go(func() (err error) { site.Kafka, err = servers.StartKafka(ctx, dir, servers.KafkaOptions{}); return err })
	first.Go(func() (err error) {
		site.Mongo, err = servers.StartMongo(ctx, dir, servers.MongoOptions{Args: []string{"--setParameter", "enableTestCommands=1"}})
		return err
	})
	first.Go(func() error { return build(ctx, dir) })
	err = first.Wait()
	if site.Kafka != nil {
		defer site.Kafka.Stop()
	}
	if site.Mongo != nil {
		defer site.Mongo.Stop()
	}
	if err != nil {
		return err
	}
	workers, err := prepareWorkers(ctx, dir)
	if err != nil {
		return err
	}
	defer workers.Kill()
	if err := workers.Start(ctx); err != nil {
		return err
	}
	if err := connectClients(); err != nil {
		return err
	}
	if m.Run() != 0 {
		log.Print(java.process.LogTail(15), ours.process.LogTail(15))
	}
	return nil
}

func build(ctx context.Context, dir string) error {
	root, err := servers.ModuleRoot()
	if err == nil {
		_, err = servers.RunTool(ctx, "go", "build", "-C", root, "-o", filepath.Join(dir, "lifeboat"), "./cmd/lifeboat")
	}
	return err
}

func prepareWorkers(ctx context.Context, dir string) (servers.Group, error) {
	worker, err := servers.NewConnect(ctx, dir, "java", site.Kafka, map[string]string{
		"key.converter": texts, "value.converter": texts, "offset.flush.interval.ms": "300",
		"consumer.max.partition.fetch.bytes": "8388608", "producer.batch.size": "524288", "producer.linger.ms": "2",
	})
	if err != nil {
		return nil, err
	}
	address, err := servers.FreeAddress(ctx)
	java.api, java.process = &stack.API{URL: worker.URL}, worker.Process
	ours.api, ours.process = &stack.API{URL: "http://" + address}, &servers.Process{
		Name: "ours", Dir: dir, Command: []string{filepath.Join(dir, "lifeboat"), "standalone", "--bootstrap-servers", site.Kafka.Bootstrap, "--listen", address},
	}
	java.process.Ready, ours.process.Ready = java.api.Health, ours.api.Health
	return servers.Group{java.process, ours.process}, err
}

func connectClients() (err error) {
	if site.Client, err = mongo.Connect(options.Client().ApplyURI(site.Mongo.URI)); err != nil {
		return err
	}
	settings := sarama.NewConfig()
	settings.Producer.Return.Successes, settings.Net.MaxOpenRequests = true, 1
	if admin, err = sarama.NewClusterAdmin(site.Kafka.Addresses, settings); err != nil {
		return err
	}
	producer, err = sarama.NewSyncProducer(site.Kafka.Addresses, settings)
	return err
}

// settings reads key=value words, in which ~ stands for the sink's Java package.
func settings(text string) map[string]string {
	values := map[string]string{}
	for word := range strings.FieldsSeq(strings.ReplaceAll(text, "~", javaPackage+"sink.")) {
		key, value, _ := strings.Cut(word, "=")
		values[key] = value
	}
	return values
}

const (
	changeEvents = " change.data.capture.handler=~cdc.mongodb.ChangeStreamHandler "
	byEventName  = " namespace.mapper=~namespace.mapping.FieldPathNamespaceMapper namespace.mapper.value.collection.field=ns.coll "
)

// sink is a connector that writes to the database of its name.
type sink struct {
	*stack.Connector
	t testing.TB
}

func (r *runtime) sink(t testing.TB, name, text string) sink {
	name = r.name + "_" + name
	return r.start(t, name, fmt.Sprintf("connector.class=%sMongoSinkConnector database=%s %s", javaPackage, name, text))
}

func (r *runtime) start(t testing.TB, name, text string) sink {
	config := settings(fmt.Sprintf("connection.uri=%s key.converter=%s value.converter=%[2]s %s", site.Mongo.URI, texts, text))
	s := sink{&stack.Connector{API: r.api, Name: name, Config: config}, t}
	require.NoError(t, s.Put(t.Context()))
	t.Cleanup(func() { _ = s.Delete(context.Background()) })
	return s
}

func (s sink) database() *mongo.Database { return site.Client.Database(s.Config["database"]) }

func (s sink) offsets(topic string) (sum int64) {
	stored, err := admin.ListConsumerGroupOffsets("connect-"+s.Name, nil)
	require.NoError(s.t, err)
	for _, block := range stored.Blocks[topic] {
		sum += max(0, block.Offset)
	}
	return sum
}

func (s sink) await(check func() error) {
	s.t.Helper()
	require.NoError(s.t, stack.Await(s.t.Context(), func() error {
		tasks, _ := s.Tasks(s.t.Context())
		for _, task := range tasks {
			if task.State == stack.Failed {
				return fmt.Errorf("%s has failed, so %w: %.3000s", s.Name, stack.ErrHopeless, task.Trace)
			}
		}
		return check()
	}))
}

// drain waits until the sink has stored the offsets of all that its topics hold.
func (s sink) drain() {
	s.t.Helper()
	for topic := range strings.SplitSeq(s.Config["topics"], ",") {
		end := recordsIn(s.t, topic)
		s.await(func() error {
			if at := s.offsets(topic); at < end {
				return fmt.Errorf("%s is at %d of %d in %s", s.Name, at, end, topic)
			}
			return nil
		})
	}
}

func (s sink) requireFailure(code string) {
	trace, err := s.Await(s.t.Context(), stack.Failed)
	require.NoError(s.t, err)
	require.Contains(s.t, trace, code)
}

func recordsIn(t testing.TB, topic string) (sum int64) {
	ends, err := site.TopicEnds(topic)
	require.NoError(t, err)
	for _, end := range ends {
		sum += end
	}
	return sum
}

func createTopic(t testing.TB, topic string, partitions int32) {
	require.NoError(t, admin.CreateTopic(topic, &sarama.TopicDetail{NumPartitions: partitions, ReplicationFactor: 1}, false))
}

// produce takes records as "value", or "key => value". An empty value is null.
func produce(t testing.TB, topic string, records ...string) {
	var messages []*sarama.ProducerMessage
	for _, record := range records {
		message := &sarama.ProducerMessage{Topic: topic}
		if key, value, keyed := strings.Cut(record, " => "); keyed {
			message.Key, record = sarama.StringEncoder(key), value
		}
		if record != "" {
			message.Value = sarama.StringEncoder(record)
		}
		messages = append(messages, message)
	}
	require.NoError(t, producer.SendMessages(messages))
}

func fill(t testing.TB, topic string, records ...string) {
	createTopic(t, topic, 1)
	produce(t, topic, records...)
}

func read(t testing.TB, collection *mongo.Collection, order string) (documents []bson.Raw) {
	cursor, err := collection.Find(t.Context(), bson.D{}, options.Find().SetSort(bson.D{{Key: order, Value: 1}}))
	require.NoError(t, err)
	require.NoError(t, cursor.All(t.Context(), &documents))
	return documents
}

func requireSame(t testing.TB, want, got []bson.Raw) {
	t.Helper()
	require.NotEmpty(t, want)
	for i := range min(len(want), len(got)) {
		require.Equal(t, want[i].String(), got[i].String())
		require.Equal(t, want[i], got[i])
	}
	require.Len(t, got, len(want))
}

func raw(t testing.TB, extendedJSON string) (document bson.Raw) {
	require.NoError(t, bson.UnmarshalExtJSON([]byte(extendedJSON), false, &document))
	return document
}

func requireHolds(t testing.TB, collection *mongo.Collection, documents ...string) {
	t.Helper()
	var want []bson.Raw
	for _, document := range documents {
		want = append(want, raw(t, document))
	}
	requireSame(t, want, read(t, collection, "_id"))
}
