// Package mirrormaker tests MirrorMaker 2's connectors and `lifeboat import`
// from outside, beside the real Java programs. Records are read with sarama's own consumer.
package mirrormaker

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

const (
	javaPackage = "org.apache.kafka.connect.mirror."
	byteArrays  = "org.apache.kafka.connect.converters.ByteArrayConverter"
	// last is the value that ends each partition, so that a reader knows when it has all.
	last     = "last"
	patience = 3 * time.Minute
)

func TestMain(m *testing.M) { stacktest.Main(m) }

func eventually(t testing.TB, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, patience, 100*time.Millisecond)
}

// cluster is clients of one Kafka cluster.
type cluster struct {
	sarama.ClusterAdmin
	client sarama.Client
	server *servers.Kafka
	t      testing.TB
}

func clientConfig() *sarama.Config {
	config := sarama.NewConfig()
	config.Version = sarama.V4_0_0_0
	config.Metadata.AllowAutoTopicCreation = false
	config.Metadata.Retry.Max = 40
	config.Consumer.IsolationLevel = sarama.ReadCommitted
	config.Consumer.MaxWaitTime = 20 * time.Millisecond
	config.Producer.Return.Successes = true
	config.Producer.Partitioner = sarama.NewManualPartitioner
	config.Producer.RequiredAcks, config.Producer.Idempotent, config.Net.MaxOpenRequests = sarama.WaitForAll, true, 1
	config.Producer.Retry.Max = 100
	return config
}

func open(t testing.TB, server *servers.Kafka) cluster {
	client, err := sarama.NewClient(server.Addresses, clientConfig())
	require.NoError(t, err)
	admin, err := sarama.NewClusterAdminFromClient(client)
	require.NoError(t, err)
	t.Cleanup(func() { _ = admin.Close() })
	return cluster{admin, client, server, t}
}

func (c cluster) create(topic string, partitions int32, settings map[string]*string) {
	require.NoError(c.t, c.CreateTopic(topic, &sarama.TopicDetail{NumPartitions: partitions, ReplicationFactor: 1, ConfigEntries: settings}, false))
}

func (c cluster) await(topic string, partition int32) {
	eventually(c.t, func(t *assert.CollectT) {
		require.NoError(t, c.client.RefreshMetadata(topic))
		_, err := c.client.GetOffset(topic, partition, sarama.OffsetNewest)
		require.NoError(t, err)
	})
}

func (c cluster) send(topic string, partition int32, values ...string) error {
	producer, err := sarama.NewSyncProducerFromClient(c.client)
	if err != nil {
		return err
	}
	defer producer.Close()
	var messages []*sarama.ProducerMessage
	for _, value := range values {
		messages = append(messages, &sarama.ProducerMessage{
			Topic: topic, Partition: partition, Key: sarama.StringEncoder(value), Value: sarama.StringEncoder(value),
			Headers: []sarama.RecordHeader{{Key: []byte("h"), Value: []byte{0xff, 0}}},
		})
	}
	return producer.SendMessages(messages)
}

func (c cluster) write(topic string, partition int32, values ...string) {
	c.await(topic, partition)
	require.NoError(c.t, c.send(topic, partition, values...))
}

// read gives a partition's committed records up to the last.
func (c cluster) read(topic string, partition int32) []*sarama.ConsumerMessage {
	return c.readUntil(topic, partition, last)
}

func (c cluster) readUntil(topic string, partition int32, value string) (records []*sarama.ConsumerMessage) {
	c.await(topic, partition)
	consumer, err := sarama.NewConsumerFromClient(c.client)
	require.NoError(c.t, err)
	defer consumer.Close()
	reader, err := consumer.ConsumePartition(topic, partition, sarama.OffsetOldest)
	require.NoError(c.t, err)
	defer reader.Close()
	for timeout := time.After(patience); ; {
		select {
		case record := <-reader.Messages():
			if records = append(records, record); string(record.Value) == value {
				return records
			}
		case <-timeout:
			require.Failf(c.t, "the last record is missing", "%s/%d has %d records", topic, partition, len(records))
		}
	}
}

// contents is all of the records from an offset on that a copy must keep.
func contents(records []*sarama.ConsumerMessage, from int64) (lines []string) {
	for _, r := range records {
		if r.Offset < from {
			continue
		}
		line := fmt.Appendf(nil, "%q %q %d", r.Key, r.Value, r.Timestamp.UnixMilli())
		for _, h := range r.Headers {
			line = fmt.Appendf(line, " %q=%q", h.Key, h.Value)
		}
		lines = append(lines, string(line))
	}
	return lines
}

func requireCopy(t *testing.T, from, to cluster, topic, copied string, partition int32) {
	t.Helper()
	require.Equal(t, contents(from.read(topic, partition), 0), contents(to.read(copied, partition), 0))
}

func (c cluster) commit(group, topic string, offset int64) {
	eventually(c.t, func(t *assert.CollectT) {
		coordinator, err := c.client.Coordinator(group)
		require.NoError(t, err)
		request := &sarama.OffsetCommitRequest{Version: 6, ConsumerGroup: group, ConsumerGroupGeneration: -1}
		request.AddBlockWithLeaderEpoch(topic, 0, offset, -1, 0, "note")
		reply, err := coordinator.CommitOffset(request)
		require.NoError(t, err)
		require.Equal(t, sarama.ErrNoError, reply.Errors[topic][0])
	})
}

// committed gives a group's offset in partition 0, or -1.
func (c cluster) committed(t require.TestingT, group, topic string) int64 {
	reply, err := c.ListConsumerGroupOffsets(group, map[string][]int32{topic: {0}})
	require.NoError(t, err)
	return reply.GetBlock(topic, 0).Offset
}

func binaryOf(p *stacktest.Pipeline) string { return p.Process(stack.Mirror).Command[0] }

func start(t testing.TB, process *servers.Process) {
	t.Cleanup(func() {
		process.Kill()
		if t.Failed() {
			t.Log(process.LogTail(40))
		}
	})
	require.NoError(t, process.Start(t.Context()))
}

// startMirrorMaker runs `lifeboat mirror-maker` on a file with one target cluster.
func startMirrorMaker(t *testing.T, p *stacktest.Pipeline, file string, args ...string) (*servers.Process, *stack.API) {
	address, err := servers.FreeAddress(t.Context())
	require.NoError(t, err)
	_, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	process := &servers.Process{
		Name: "mirror-maker", Dir: t.TempDir(), Command: append([]string{binaryOf(p), "mirror-maker", file, "--port", port}, args...),
	}
	start(t, process)
	return process, &stack.API{URL: "http://" + address}
}

// startConnect runs a Java worker, and also gives the path of its properties.
func startConnect(t testing.TB, on *servers.Kafka, properties map[string]string) (*servers.Connect, *stack.API, string) {
	worker, err := servers.NewConnect(t.Context(), t.TempDir(), "java-"+t.Name(), on, properties)
	require.NoError(t, err)
	api := &stack.API{URL: worker.URL}
	worker.Ready = api.Health
	start(t, worker.Process)
	return worker, api, worker.Command[len(worker.Command)-1]
}

// lifeboat runs a command with no input, and gives what it printed and its exit code.
func lifeboat(t *testing.T, p *stacktest.Pipeline, args ...string) (string, int) {
	cmd := exec.CommandContext(t.Context(), binaryOf(p), args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	require.NotNil(t, cmd.ProcessState, err)
	return string(out), cmd.ProcessState.ExitCode()
}

// load repeats a step until stop, which lets the one under way finish.
func load(t *testing.T, step func(ctx context.Context, round int) error) (stop func()) {
	running, cancel := context.WithCancel(t.Context())
	result := make(chan error, 1)
	go func() {
		var err error
		for round := 0; err == nil && running.Err() == nil; round++ {
			err = step(context.WithoutCancel(running), round)
			time.Sleep(20 * time.Millisecond)
		}
		result <- err
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(t, <-result)
	})
	t.Cleanup(stop)
	return stop
}

// mirrorConfig is the JSON of a connector from PROD to DR.
func mirrorConfig(class string, prod, dr *servers.Kafka, topics string) map[string]string {
	return map[string]string{
		"connector.class":                       javaPackage + class,
		"source.cluster.alias":                  "prod",
		"target.cluster.alias":                  "dr",
		"source.cluster.bootstrap.servers":      prod.Bootstrap,
		"target.cluster.bootstrap.servers":      dr.Bootstrap,
		"topics":                                topics,
		"replication.factor":                    "1",
		"offset-syncs.topic.replication.factor": "1",
		"checkpoints.topic.replication.factor":  "1",
		"heartbeats.topic.replication.factor":   "1",
		"sync.topic.acls.enabled":               "false",
		"source.consumer.max.poll.records":      "5000",
	}
}
