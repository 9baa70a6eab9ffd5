package kafka

import (
	"context"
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
	// records are those that batch has yet to be filled with.
	records []Record
	size    int
	// delivered and err are the broker's last answer.
	delivered bool
	err       error
	// offset is where the broker put the first record.
	offset int64
}

// pack cuts batches to sizes that their topics take, and numbers them.
func (p *Producer) pack(ctx context.Context, batches []Batch) ([]*parcel, error) {
	parcels := make([]*parcel, 0, len(batches))
	for _, batch := range batches {
		for records := batch.Records; len(records) > 0; {
			limit, err := p.limit(ctx, batch.Topic)
			if err != nil {
				return nil, err
			}
			count, size := fit(records, min(batchBytes, limit*3/4))
			wire := &sarama.RecordBatch{
				Version: 2, IsTransactional: true, PartitionLeaderEpoch: -1, Codec: codecFor(size, limit),
				ProducerID: p.id, ProducerEpoch: p.epoch, FirstSequence: p.sequences[batch.Partition],
			}
			p.sequences[batch.Partition] = nextSequence(wire.FirstSequence, count)
			parcels = append(parcels, &parcel{Partition: batch.Partition, batch: wire, records: records[:count], size: size})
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
func wireSize(r *Record) int { return prefixed(recordLength(r, 0, 0)) }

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

// encoded compresses the records when they are first sent, while the broker stores the parcel before.
func (p *parcel) encoded() *sarama.RecordBatch {
	if p.records != nil {
		encoder := batchEncoders.Get().(*batchEncoder)
		defer batchEncoders.Put(encoder)
		encoder.fill(p.batch, p.records, time.Now())
		p.records = nil
	}
	return p.batch
}
