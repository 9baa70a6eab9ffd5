package kafka

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"

	"github.com/IBM/sarama"

	"github.com/lifeboat-dr/lifeboat/internal/fault"
)

// Fetched is what one fetch brought from one partition.
type Fetched struct {
	// Batch may hold no records: the position can move over transaction markers
	// and aborted data alone.
	Batch
	// Next is the position after the batch.
	Next int64
	// Start is the partition's first offset and End its last stable offset.
	Start, End int64
	// Reconnected marks the first result after the fetch had failed. The broker
	// may have come back with another log.
	Reconnected bool
}

// recordOverhead is about what a fetched record costs in memory beside its bytes.
const recordOverhead = 128

// unpack takes the committed records at or after from out of a reply. It also
// gives the memory that the reply took.
func unpack(from Position, block *sarama.FetchResponseBlock) (Fetched, int, error) {
	fetched := Fetched{Partition: from.Partition, Next: from.Offset, Start: block.LogStartOffset, End: block.LastStableOffset}
	count := 0
	for _, set := range block.RecordsSet {
		if set.RecordBatch != nil && !set.RecordBatch.Control {
			count += len(set.RecordBatch.Records)
		} else if set.MsgSet != nil && len(set.MsgSet.Messages) > 0 {
			return Fetched{}, 0, oldFormat(from)
		}
	}
	fetched.Records = make([]Record, 0, count)
	aborts := newAborts(block.AbortedTransactions)
	for _, set := range block.RecordsSet {
		batch := set.RecordBatch
		if batch == nil || batch.PartialTrailingRecord {
			break
		}
		if aborts.committed(batch) {
			fetched.Records = appendRecords(fetched.Records, batch, from.Offset)
		}
		fetched.Next = max(fetched.Next, batch.LastOffset()+1)
	}
	if fetched.Next == from.Offset {
		fetched.Next = max(fetched.Next, afterEmptied(block))
	}
	size := recordOverhead
	for i := range fetched.Records {
		size += fetched.Records[i].Size() + recordOverhead
	}
	return fetched, size, nil
}

func oldFormat(at Position) error {
	return &fault.Error{
		Code:   "kafka.old_format",
		Msg:    fmt.Sprintf("partition %d of topic %s holds records from before Kafka 0.11 at offset %d", at.Index, at.Topic, at.Offset),
		Remedy: "copy those records with another tool, or delete them",
	}
}

func appendRecords(records []Record, batch *sarama.RecordBatch, from int64) []Record {
	for _, wire := range batch.Records {
		r := Record{Key: wire.Key, Value: wire.Value, Offset: batch.FirstOffset + wire.OffsetDelta, Time: batch.MaxTimestamp, Appended: batch.LogAppendTime}
		if r.Offset < from {
			continue
		}
		if !batch.LogAppendTime {
			r.Time = batch.FirstTimestamp.Add(wire.TimestampDelta)
		}
		if len(wire.Headers) > 0 {
			r.Headers = make([]Header, len(wire.Headers))
			for i, h := range wire.Headers {
				r.Headers[i] = Header(*h)
			}
		}
		records = append(records, r)
	}
	return records
}

// afterEmptied gives the position after a reply whose batches were all emptied
// by compaction, or zero. sarama drops such batches and keeps their end private.
func afterEmptied(block *sarama.FetchResponseBlock) int64 {
	next := reflect.ValueOf(block).Elem().FieldByName("recordsNextOffset")
	if next.IsNil() {
		return 0
	}
	if len(block.RecordsSet) == 0 && !block.Partial && reflect.ValueOf(block).Elem().FieldByName("partialBatchSize").IsZero() {
		return next.Elem().Int()
	}
	// A cut-off batch follows the emptied ones, and sarama has lost where they
	// end. A larger fetch gets past it.
	return 0
}

// aborts follows which producers are inside an aborted transaction.
type aborts struct {
	ahead []*sarama.AbortedTransaction
	open  map[int64]bool
}

func newAborts(listed []*sarama.AbortedTransaction) aborts {
	slices.SortFunc(listed, func(a, b *sarama.AbortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	return aborts{ahead: listed, open: map[int64]bool{}}
}

// committed reports whether a batch holds data for readers. It must see every
// batch of the reply, in order.
func (a *aborts) committed(batch *sarama.RecordBatch) bool {
	for len(a.ahead) > 0 && a.ahead[0].FirstOffset <= batch.LastOffset() {
		a.open[a.ahead[0].ProducerID] = true
		a.ahead = a.ahead[1:]
	}
	if !batch.Control {
		return !batch.IsTransactional || !a.open[batch.ProducerID]
	}
	// A marker's key is a version and a type, two bytes each.
	if key := batch.Records[0].Key; len(key) >= 4 && binary.BigEndian.Uint16(key[2:]) == uint16(sarama.ControlRecordAbort) {
		delete(a.open, batch.ProducerID)
	}
	return false
}
