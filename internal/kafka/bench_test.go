package kafka

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const frameRecords = 3000

// frame is about one frame of the stream: 900-byte records that compress to half.
func frame(partitions []Partition) []Batch {
	random := rand.New(rand.NewPCG(1, 2))
	batches := make([]Batch, len(partitions))
	for i := range frameRecords {
		var value []byte
		for field := 0; len(value) < 900; field++ {
			value = fmt.Appendf(value, "\x02attribute_%d\x00\x0c\x00\x00\x00%x\x00", field, random.Uint64()>>20)
		}
		batch := &batches[i%len(batches)]
		batch.Partition = partitions[i%len(batches)]
		batch.Records = append(batch.Records, Record{Key: value[:30], Value: value})
	}
	return batches
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// measure reports this process's CPU for each record of b.N frames.
func measure(b *testing.B, work func()) {
	b.ReportAllocs()
	b.ResetTimer()
	before := cpuTime(b)
	work()
	b.ReportMetric(float64(cpuTime(b)-before)/float64(b.N*frameRecords), "cpu-ns/record")
}

func benchTopic(b *testing.B, name string) []Partition {
	return newTopic(b, shared, TopicSpec{Name: fmt.Sprint(name, time.Now().UnixNano()), Partitions: 6})
}

func fill(b *testing.B, batches []Batch) {
	producer := newProducer(b, shared)
	for range b.N {
		require.NoError(b, producer.Commit(b.Context(), batches))
	}
}

// drain reads b.N frames, and hands them on as they come.
func drain(b *testing.B, partitions []Partition, use func([]Batch)) {
	reader := newReader(b, shared, partitions...)
	for left := b.N * frameRecords; left > 0; {
		results, err := reader.Poll(b.Context(), time.Minute)
		require.NoError(b, err)
		var batches []Batch
		for _, fetched := range results {
			batches = append(batches, fetched.Batch)
			left -= len(fetched.Records)
		}
		use(batches)
	}
}

func BenchmarkProduce(b *testing.B) {
	batches := frame(benchTopic(b, "to"))
	measure(b, func() { fill(b, batches) })
}

func BenchmarkFetch(b *testing.B) {
	from := benchTopic(b, "from")
	fill(b, frame(from))
	measure(b, func() { drain(b, from, func([]Batch) {}) })
}

func BenchmarkCopy(b *testing.B) {
	from, to := benchTopic(b, "from"), benchTopic(b, "to")
	fill(b, frame(from))
	producer := newProducer(b, shared)
	measure(b, func() {
		drain(b, from, func(batches []Batch) {
			for i := range batches {
				batches[i].Topic = to[0].Topic
			}
			require.NoError(b, producer.Commit(b.Context(), batches))
		})
	})
}

// BenchmarkHop times one small transaction from Commit until a waiting reader has it all.
func BenchmarkHop(b *testing.B) {
	partitions := benchTopic(b, "hop")
	batches := frame(partitions)
	for i := range batches {
		batches[i].Records = batches[i].Records[:4]
	}
	producer, reader := newProducer(b, shared), newReader(b, shared, partitions...)
	for b.Loop() {
		require.NoError(b, producer.Commit(b.Context(), batches))
		for _, batch := range batches {
			read(b, reader, batch.Partition, len(batch.Records))
		}
	}
}
