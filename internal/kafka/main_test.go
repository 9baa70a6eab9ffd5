package kafka

import (
	"context"
	"log"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/servers"
)

var (
	broker *servers.Kafka
	shared *Cluster
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "lifeboat-kafka")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	options := servers.KafkaOptions{Properties: map[string]string{
		"log.cleaner.backoff.ms": "200",
		"transaction.abort.timed.out.transaction.cleanup.interval.ms": "200",
	}}
	if broker, err = servers.StartKafka(context.Background(), dir, options); err != nil {
		log.Panic(err)
	}
	defer broker.Stop()
	if shared, err = Connect(context.Background(), Config{Brokers: broker.Addresses}); err != nil {
		log.Panic(err)
	}
	defer shared.Close()
	m.Run()
}

func deadline(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// newTopic makes a topic named after the test, and gives its partitions.
func newTopic(t testing.TB, c *Cluster, spec TopicSpec) (partitions []Partition) {
	spec.Name = strings.ReplaceAll(t.Name(), "/", ".") + spec.Name
	topic, err := c.EnsureTopic(deadline(t), spec)
	require.NoError(t, err)
	for index := range topic.Partitions {
		partitions = append(partitions, Partition{topic.Name, index})
	}
	return partitions
}

func newProducer(t testing.TB, c *Cluster) *Producer {
	producer, err := c.NewProducer(deadline(t), t.Name())
	require.NoError(t, err)
	return producer
}

func newReader(t testing.TB, c *Cluster, partitions ...Partition) *Reader {
	positions := make([]Position, len(partitions))
	for i, p := range partitions {
		positions[i].Partition = p
	}
	reader, err := c.NewReader(deadline(t), positions)
	require.NoError(t, err)
	t.Cleanup(reader.Close)
	return reader
}

func newAdmin(t *testing.T) sarama.ClusterAdmin {
	admin, err := sarama.NewClusterAdmin(broker.Addresses, sarama.NewConfig())
	require.NoError(t, err)
	t.Cleanup(func() { _ = admin.Close() })
	return admin
}

func texts(p Partition, values ...string) []Batch {
	batch := Batch{Partition: p}
	for _, value := range values {
		batch.Records = append(batch.Records, Record{Key: []byte(value), Value: []byte(value)})
	}
	return []Batch{batch}
}

func write(t *testing.T, producer *Producer, p Partition, values ...string) {
	require.NoError(t, producer.Commit(deadline(t), texts(p, values...)))
}

// leaveOpen writes records in a transaction that it does not end.
func leaveOpen(t *testing.T, producer *Producer, p Partition, values ...string) {
	parcels, err := producer.pack(deadline(t), texts(p, values...))
	require.NoError(t, err)
	require.NoError(t, producer.begin(deadline(t), parcels))
	require.NoError(t, producer.deliver(deadline(t), parcels))
}

func read(t testing.TB, reader *Reader, p Partition, count int) (records []Record) {
	ctx := deadline(t)
	for len(records) < count {
		fetched, err := reader.Next(ctx, p)
		require.NoError(t, err)
		records = append(records, fetched.Records...)
	}
	return records
}

func values(records []Record) (all []string) {
	for _, r := range records {
		all = append(all, string(r.Value))
	}
	return all
}

// noise gives bytes that do not compress.
func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func noisy(p Partition, count, size int) Batch {
	batch := Batch{Partition: p}
	data := noise(byte(p.Index), count*size)
	for i := range count {
		batch.Records = append(batch.Records, Record{Value: data[i*size : (i+1)*size]})
	}
	return batch
}
