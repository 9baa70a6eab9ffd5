package kafka

import (
	"context"
	"encoding/binary"
	"math"
	"time"

	"github.com/IBM/sarama"
)

const (
	// batchBytes is the size that batches are filled to, before compression.
	// A fetch carries the start of a batch that does not fit, in vain, so
	// batches stay well under the size of a fetch.
	batchBytes = 512 << 10
	// batchHeader is the size of an empty record batch.
	batchHeader = 61
	// recordSlack is the most that a record's place in a batch adds to its size.
	recordSlack = 16
)

// parcel is one record batch on its way to a partition.
type parcel struct {
	Partition
	batch *sarama.RecordBatch
	size  int
	// delivered and err are the broker's last answer.
	delivered bool
	err       error
	// offset is where the broker put the first record.
	offset int64
}

// pack cuts batches to sizes that their topics take, and numbers them.
func (p *Producer) pack(ctx context.Context, batches []Batch) ([]*parcel, error) {
	parcels := make([]*parcel, 0, len(batches))
	now := time.Now()
	for _, batch := range batches {
		for records := batch.Records; len(records) > 0; {
			limit, err := p.limit(ctx, batch.Topic)
			if err != nil {
				return nil, err
			}
			count, size := fit(records, min(batchBytes, limit*3/4))
			wire := newRecordBatch(records[:count], now)
			wire.Codec = codecFor(size, limit)
			wire.ProducerID, wire.ProducerEpoch = p.id, p.epoch
			wire.FirstSequence = p.sequences[batch.Partition]
			p.sequences[batch.Partition] = nextSequence(wire.FirstSequence, count)
			parcels = append(parcels, &parcel{Partition: batch.Partition, batch: wire, size: size})
			records = records[count:]
		}
	}
	return parcels, nil
}

func (p *Producer) limit(ctx context.Context, topic string) (int, error) {
	if limit, ok := p.limits[topic]; ok {
		return limit, nil
	}
	settings, err := p.cluster.Settings(ctx, topic)
	if err == nil {
		p.limits[topic] = settings.MaxMessageBytes
	}
	return settings.MaxMessageBytes, err
}

// nextSequence wraps to zero, as the broker does.
func nextSequence(sequence int32, count int) int32 {
	return int32((int64(sequence) + int64(count)) & math.MaxInt32)
}

// fit counts the records, at least one, that go into a batch of at most room
// bytes. The size is exact for one record and an upper bound for more.
func fit(records []Record, room int) (count, size int) {
	size = batchHeader + wireSize(&records[0])
	for count = 1; count < len(records); count++ {
		next := size + wireSize(&records[count]) + recordSlack
		if next > room {
			break
		}
		size = next
	}
	return count, size
}

// wireSize is the size of a record that is first in its batch.
func wireSize(r *Record) int {
	const attributesAndDeltas = 3
	size := attributesAndDeltas + prefixed(len(r.Key)) + prefixed(len(r.Value)) + varintSize(len(r.Headers))
	for _, h := range r.Headers {
		size += prefixed(len(h.Key)) + prefixed(len(h.Value))
	}
	return prefixed(size)
}

func prefixed(length int) int { return varintSize(length) + length }

func varintSize(n int) int {
	var buf [binary.MaxVarintLen64]byte
	return binary.PutVarint(buf[:], int64(n))
}

// codecFor picks the cheapest compression that gets a batch under its topic's
// limit. Only a batch of one large record comes near it.
func codecFor(size, limit int) sarama.CompressionCodec {
	const worthCompressing = 512
	switch {
	case size > limit:
		return sarama.CompressionZSTD
	case size < worthCompressing, size+size/32+64 > limit: // snappy makes random bytes a little longer
		return sarama.CompressionNone
	default:
		return sarama.CompressionSnappy
	}
}

// newRecordBatch points a transactional batch at the records' bytes.
func newRecordBatch(records []Record, now time.Time) *sarama.RecordBatch {
	millis := func(r *Record) int64 {
		if r.Time.IsZero() {
			return now.UnixMilli()
		}
		return r.Time.UnixMilli()
	}
	first := millis(&records[0])
	latest := first
	wire := make([]sarama.Record, len(records))
	pointers := make([]*sarama.Record, len(records))
	for i := range records {
		r, w := &records[i], &wire[i]
		at := millis(r)
		latest = max(latest, at)
		w.Key, w.Value, w.OffsetDelta = r.Key, r.Value, int64(i)
		w.TimestampDelta = time.Duration(at-first) * time.Millisecond
		if len(r.Headers) > 0 {
			w.Headers = make([]*sarama.RecordHeader, len(r.Headers))
			for j := range r.Headers {
				w.Headers[j] = (*sarama.RecordHeader)(&r.Headers[j])
			}
		}
		pointers[i] = w
	}
	return &sarama.RecordBatch{
		Version: 2, IsTransactional: true, PartitionLeaderEpoch: -1, CompressionLevel: bestZstd,
		FirstTimestamp: time.UnixMilli(first), MaxTimestamp: time.UnixMilli(latest),
		LastOffsetDelta: int32(len(records) - 1), Records: pointers,
	}
}

// bestZstd is zstd's strongest level. The other codecs in use have no levels.
const bestZstd = 19
