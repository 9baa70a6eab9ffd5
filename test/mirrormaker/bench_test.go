//go:build java

package mirrormaker

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

const (
	backlog    = 600_000
	partitions = 6
)

// BenchmarkCopy gives the records that each MirrorSourceConnector copies for a
// second of its own process's CPU time. Both get the same JSON and the same
// backlog, once to warm up and once to be measured.
func BenchmarkCopy(b *testing.B) {
	ctx, dir := b.Context(), b.TempDir()
	var sides [2]cluster
	for i, name := range []string{"prod", "dr"} {
		server, err := servers.StartKafka(ctx, dir, servers.KafkaOptions{Name: name, FullSpeed: true})
		require.NoError(b, err)
		b.Cleanup(server.Stop)
		sides[i] = open(b, server)
	}
	prod, dr := sides[0], sides[1]
	fill(b, prod, "backlog")

	tuned := map[string]string{
		"producer.enable.idempotence": "true", "producer.compression.type": "lz4", "producer.batch.size": "524288",
		"producer.linger.ms": "2", "producer.max.in.flight.requests.per.connection": "5",
	}
	maps.Copy(tuned, rawBytes)
	java, javaAPI, _ := startConnect(b, dr.server, tuned)
	b.ReportMetric(measure(b, "java", java.Process, javaAPI, prod, dr), "java-records/cpu-s")
	java.Kill()

	binary := filepath.Join(dir, "lifeboat")
	_, err := servers.RunTool(ctx, "go", "build", "-o", binary, "../../cmd/lifeboat")
	require.NoError(b, err)
	address, err := servers.FreeAddress(ctx)
	require.NoError(b, err)
	api := &stack.API{URL: "http://" + address}
	ours := &servers.Process{
		Name: "lifeboat", Dir: dir, Ready: api.Health,
		Command: []string{binary, "standalone", "--bootstrap-servers", dr.server.Bootstrap, "--listen", address},
	}
	start(b, ours)
	b.ReportMetric(measure(b, "lifeboat", ours, api, prod, dr), "lifeboat-records/cpu-s")
	b.ReportMetric(0, "ns/op")
}

// fill writes JSON records of about 900 bytes, compressed with lz4.
func fill(b *testing.B, to cluster, topic string) {
	to.create(topic, partitions, nil)
	config := clientConfig()
	config.Producer.Return.Successes, config.Producer.Compression = false, sarama.CompressionLZ4
	config.Producer.Flush.Frequency = 50 * time.Millisecond
	producer, err := sarama.NewAsyncProducer(to.server.Addresses, config)
	require.NoError(b, err)
	dice := rand.New(rand.NewPCG(1, 1))
	for i := range backlog {
		value := fmt.Appendf(nil, `{"order":%d,"lines":[`, i)
		for range 12 {
			value = fmt.Appendf(value, `{"sku":"%012x","quantity":%d,"price":%d,"state":"reserved"},`, dice.Int64N(1<<48), dice.IntN(20), dice.IntN(1e6))
		}
		message := &sarama.ProducerMessage{
			Topic: topic, Partition: int32(i % partitions), Key: sarama.StringEncoder(fmt.Sprint(i)), Value: sarama.ByteEncoder(append(value, "{}]}"...)),
		}
		select {
		case producer.Input() <- message:
		case failure := <-producer.Errors():
			b.Fatal(failure)
		}
	}
	require.NoError(b, producer.Close())
}

func measure(b *testing.B, name string, worker *servers.Process, api *stack.API, prod, dr cluster) (rate float64) {
	cpu := func() float64 {
		times, err := (&process.Process{Pid: int32(worker.PID())}).TimesWithContext(b.Context())
		require.NoError(b, err)
		return times.User + times.System
	}
	for _, alias := range []string{name + "-warm", name} {
		c := &stack.Connector{API: api, Name: alias, Config: mirrorConfig("MirrorSourceConnector", prod.server, dr.server, "backlog")}
		c.Config["source.cluster.alias"], c.Config["source.consumer.max.partition.fetch.bytes"] = alias, "8388608"
		before := cpu()
		require.NoError(b, stack.Await(b.Context(), func() error { return c.Put(b.Context()) }))
		for partition := range int32(partitions) {
			awaitRecord(dr, alias+".backlog", partition, fmt.Sprint(backlog-partitions+partition))
		}
		rate = backlog / (cpu() - before)
		b.Logf("%s: %.0f records a CPU second", alias, rate)
		require.NoError(b, c.Delete(b.Context()))
	}
	return rate
}

// awaitRecord returns when a partition ends in the record with this key. Only its end is read.
func awaitRecord(c cluster, topic string, partition int32, key string) {
	c.await(topic, partition)
	eventually(c.t, func(t *assert.CollectT) {
		end, err := c.client.GetOffset(topic, partition, sarama.OffsetNewest)
		require.NoError(t, err)
		require.GreaterOrEqual(t, end, int64(backlog/partitions))
		leader, err := c.client.Leader(topic, partition)
		require.NoError(t, err)
		request := &sarama.FetchRequest{Version: 11, MaxBytes: 4 << 20, SessionEpoch: -1, Isolation: sarama.ReadCommitted}
		request.AddBlock(topic, partition, end-2, 4<<20, -1)
		reply, err := leader.Fetch(request)
		require.NoError(t, err)
		var keys []string
		for _, set := range reply.GetBlock(topic, partition).RecordsSet {
			keys = append(keys, string(set.RecordBatch.Records[len(set.RecordBatch.Records)-1].Key))
		}
		require.Contains(t, keys, key)
	})
}
