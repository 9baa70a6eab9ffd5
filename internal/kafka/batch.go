package kafka

import (
	"encoding/binary"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

// batchEncoder makes record batches. sarama would cut snappy into frames, which takes it
// several copies of the data to write and to read. One plain block is as good to every client.
type batchEncoder struct{ plain, packed []byte }

var batchEncoders = sync.Pool{New: func() any { return new(batchEncoder) }}

// bestZstd cannot fail, since its options are valid.
var bestZstd, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression), zstd.WithEncoderConcurrency(1))

// fill puts records into a batch whose codec is set. A record without a time gets now.
func (e *batchEncoder) fill(batch *sarama.RecordBatch, records []Record, now time.Time) {
	millis := func(r *Record) int64 {
		if r.Time.IsZero() {
			return now.UnixMilli()
		}
		return r.Time.UnixMilli()
	}
	first := millis(&records[0])
	latest := first
	e.plain = e.plain[:0]
	for i := range records {
		at := millis(&records[i])
		latest, e.plain = max(latest, at), appendRecord(e.plain, &records[i], at-first, i)
	}
	body := e.plain
	switch batch.Codec {
	case sarama.CompressionSnappy:
		e.packed = s2.EncodeSnappy(e.packed[:cap(e.packed)], body)
		body = e.packed
	case sarama.CompressionZSTD:
		body = bestZstd.EncodeAll(body, nil)
	}
	batch.FirstTimestamp, batch.MaxTimestamp = time.UnixMilli(first), time.UnixMilli(latest)
	// sarama only counts the records of a batch that has its body, which is a private field.
	batch.LastOffsetDelta, batch.Records = int32(len(records)-1), make([]*sarama.Record, len(records))
	*(*[]byte)(reflect.ValueOf(batch).Elem().FieldByName("compressedRecords").Addr().UnsafePointer()) = slices.Clone(body)
}

func appendRecord(dst []byte, r *Record, timeDelta int64, offsetDelta int) []byte {
	const attributes = 0
	dst = binary.AppendVarint(dst, int64(recordLength(r, timeDelta, offsetDelta)))
	dst = binary.AppendVarint(binary.AppendVarint(append(dst, attributes), timeDelta), int64(offsetDelta))
	dst = binary.AppendVarint(appendBytes(appendBytes(dst, r.Key), r.Value), int64(len(r.Headers)))
	for _, h := range r.Headers {
		dst = appendBytes(appendBytes(dst, h.Key), h.Value)
	}
	return dst
}

func appendBytes(dst, data []byte) []byte {
	if data == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(data))), data...)
}

// recordLength is the size of a record after its own length.
func recordLength(r *Record, timeDelta int64, offsetDelta int) int {
	size := 1 + varintSize(int(timeDelta)) + varintSize(offsetDelta) + prefixed(len(r.Key)) + prefixed(len(r.Value)) + varintSize(len(r.Headers))
	for _, h := range r.Headers {
		size += prefixed(len(h.Key)) + prefixed(len(h.Value))
	}
	return size
}

func prefixed(length int) int { return varintSize(length) + length }

func varintSize(n int) int {
	var buf [binary.MaxVarintLen64]byte
	return binary.PutVarint(buf[:], int64(n))
}
