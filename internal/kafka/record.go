package kafka

import (
	"time"

	"github.com/IBM/sarama"
)

// Partition names one partition of a topic.
type Partition struct {
	Topic string
	Index int32
}

// Position is the next offset to read in a partition.
type Position struct {
	Partition
	Offset int64
	// TopicID, if set, is the id of the topic that Offset was taken from. A
	// Reader refuses another topic of the same name.
	TopicID string
	// Metadata is what a consumer group keeps beside the offset.
	Metadata string
}

// Header is a record header.
type Header struct {
	Key, Value []byte
}

// Record is one Kafka record. A nil Key or Value is Kafka's null. The bytes of
// a fetched record are never reused, but keeping them keeps its whole batch.
type Record struct {
	Key, Value []byte
	Headers    []Header
	// Time is kept to the millisecond. The zero time is written as now.
	Time time.Time
	// Offset is set on fetched records and ignored when writing.
	Offset int64
	// Appended says that the broker set a fetched record's Time.
	Appended bool
}

// Size is the number of bytes in the record's key, value and headers.
func (r *Record) Size() int {
	size := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value)
	}
	return size
}

// Batch is a run of records of one partition, in order.
type Batch struct {
	Partition
	Records []Record
}

var murmur2 = sarama.NewMurmur2Partitioner("")

// PartitionFor gives the partition that Java's producer picks for a key.
func PartitionFor(key []byte, partitions int32) int32 {
	// Encoding bytes cannot fail, and a keyed message touches no shared state.
	index, _ := murmur2.Partition(&sarama.ProducerMessage{Key: sarama.ByteEncoder(key)}, partitions)
	return index
}
