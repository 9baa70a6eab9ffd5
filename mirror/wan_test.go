package mirror

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/test/servers"
)

// forward holds each byte back for delay. It has no window, so it shows what
// round trips cost and not what socket buffers do.
func forward(from, to net.Conn, delay time.Duration) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	chunks := make(chan chunk, 4096)
	go func() {
		defer to.Close()
		for c := range chunks {
			time.Sleep(time.Until(c.due))
			_, _ = to.Write(c.data)
		}
	}()
	defer close(chunks)
	for buffer := make([]byte, 1<<20); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		chunks <- chunk{append([]byte(nil), buffer[:n]...), time.Now().Add(delay)}
	}
}

// distant gives a listener that clients reach through a proxy with that round trip.
func distant(b *testing.B, roundTrip time.Duration) servers.Listener {
	addr := must(servers.FreeAddress(b.Context()))
	proxy := must(new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0"))
	b.Cleanup(func() { _ = proxy.Close() })
	go func() {
		for client, err := proxy.Accept(); err == nil; client, err = proxy.Accept() {
			if broker, err := new(net.Dialer).DialContext(b.Context(), "tcp", addr); err == nil {
				go forward(client, broker, roundTrip/2)
				go forward(broker, client, roundTrip/2)
			}
		}
	}()
	return servers.Listener{Name: "FAR", Address: addr, Advertised: proxy.Addr().String()}
}

// BenchmarkWAN drains a backlog of records that compress to half, from near and from 100 ms away.
func BenchmarkWAN(b *testing.B) {
	const topic, partitions, frames, frameRecords = "wan", 6, 200, 4200
	far := distant(b, 100*time.Millisecond)
	server := must(servers.StartKafka(b.Context(), b.TempDir(), servers.KafkaOptions{
		Listeners:  []servers.Listener{far},
		Properties: map[string]string{"listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,FAR:PLAINTEXT"},
	}))
	defer server.Stop()
	source := must(kafka.Connect(b.Context(), kafka.Config{Brokers: server.Addresses}))
	defer source.Close()
	must(source.EnsureTopic(b.Context(), kafka.TopicSpec{Name: topic, Partitions: partitions}))
	random, batches, total := rand.New(rand.NewPCG(1, 2)), make([]kafka.Batch, partitions), int64(0)
	for i := range int32(frameRecords) {
		var value []byte
		for field := 0; len(value) < 900; field++ {
			value = fmt.Appendf(value, "\x02field_number_%d\x00%x", field, random.Uint64()>>20)
		}
		batch := &batches[i%partitions]
		batch.Partition, batch.Records = kafka.Partition{Topic: topic, Index: i % partitions}, append(batch.Records, kafka.Record{Value: value})
		total += int64(len(value)) * frames
	}
	producer := must(source.NewProducer(b.Context(), topic))
	for range frames {
		require.NoError(b, producer.Commit(b.Context(), batches))
	}
	for _, route := range [][2]string{{"near", server.Bootstrap}, {"far", far.Advertised}} {
		b.Run(route[0], func(b *testing.B) {
			task := startTask(b, config.Values{sourceBrokers.Name(): route[1], topics.Name(): topic}, 0, 1)
			copied := func(bytes int64) (progress Progress) {
				require.Eventually(b, func() bool {
					progress, _ = task.Progress().(Progress)
					return progress.Bytes >= bytes
				}, patience, pause)
				return progress
			}
			first, began := copied(1), time.Now()
			b.ReportMetric(float64(copied(total).Bytes-first.Bytes)/1e6/time.Since(began).Seconds(), "MB/s")
		})
	}
}
