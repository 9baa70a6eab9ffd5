package source

import (
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

const (
	frameBytes = 4 << 20
	// largestBody leaves room for a record's other fields within Kafka's default
	// limit of 1 MB, even if it does not compress.
	largestBody   = 768 << 10
	largestRecord = largestBody + 64<<10
	// longestKey is as much of an _id as goes into a Kafka key.
	longestKey = 1024
)

// frame is one Kafka transaction. Its records point into its buffer, and both
// are used again.
type frame struct {
	batches []kafka.Batch
	buffer  []byte
	// mark is nil for the early parts of a frame that takes several transactions.
	mark *schemas.Mark
}

func (f *frame) reset() {
	for i := range f.batches {
		clear(f.batches[i].Records)
		f.batches[i].Records = f.batches[i].Records[:0]
	}
	if cap(f.buffer) > 4*frameBytes {
		f.buffer = nil
	}
	f.buffer, f.mark = f.buffer[:0], nil
}

// framer numbers records, encodes them and deals them to partitions.
type framer struct {
	out      *publisher
	topic    kafka.Topic
	schemaID uint32
	place    schemas.Place
	current  *frame
	// partition is where the last record went.
	partition int32
	scratch   []byte
}

func newFramer(out *publisher, topic kafka.Topic, schemaID uint32, run int64) *framer {
	f := &framer{out: out, topic: topic, schemaID: schemaID, place: schemas.Place{Run: run}}
	f.current = f.newFrame()
	out.free <- f.newFrame()
	return f
}

func (f *framer) newFrame() *frame {
	batches := make([]kafka.Batch, f.topic.Partitions)
	for i := range batches {
		batches[i].Partition = kafka.Partition{Topic: f.topic.Name, Index: int32(i)}
	}
	return &frame{batches: batches}
}

func (f *framer) empty() bool { return len(f.current.buffer) == 0 }

func (f *framer) full() bool { return len(f.current.buffer) >= frameBytes }

// describe adds a record whose body is a struct.
func (f *framer) describe(kind schemas.Kind, at mongodb.Time, ns mongodb.Namespace, body any) error {
	encoded, err := bson.Marshal(body)
	if err == nil {
		f.add(&schemas.Record{Kind: kind, Time: at, Namespace: ns, Body: encoded})
	}
	return err
}

// addRange adds documents that have `size` bytes together.
func (f *framer) addRange(at mongodb.Time, ns mongodb.Namespace, bounds mongodb.Range, documents []bson.Raw, size int) error {
	header, err := bson.Marshal(bounds)
	if err != nil {
		return err
	}
	f.scratch = append(slices.Grow(f.scratch[:0], len(header)+size), header...)
	for _, document := range documents {
		f.scratch = append(f.scratch, document...)
	}
	f.add(&schemas.Record{Kind: schemas.Range, Time: at, Namespace: ns, Body: f.scratch})
	return nil
}

// add gives a record the next sequence number, or several if it must be cut up.
func (f *framer) add(record *schemas.Record) {
	key := f.key(record)
	f.partition = kafka.PartitionFor(key, f.topic.Partitions)
	if record.Kind == schemas.Range {
		// A large collection would otherwise fill one partition.
		f.partition = int32(f.place.Seq % int64(f.topic.Partitions))
	}
	if record.Size() <= largestRecord {
		f.place.Seq++
		f.put(f.partition, key, record)
		return
	}
	for rest := record.Append(nil, f.schemaID); len(rest) > 0; {
		size := min(len(rest), largestBody)
		fragment := schemas.Record{Kind: schemas.Fragment, Time: record.Time, Namespace: record.Namespace, Body: rest[:size]}
		if rest = rest[size:]; len(rest) == 0 {
			fragment.Kind = schemas.LastFragment
		}
		f.place.Seq++
		f.put(f.partition, key, &fragment)
	}
}

// key is the namespace, then for a write a zero byte and the _id's type and value.
func (f *framer) key(record *schemas.Record) []byte {
	start := len(f.current.buffer)
	buffer := f.current.buffer
	buffer = append(buffer, record.Namespace...)
	if id := mongodb.ID(record.Key); !id.IsZero() {
		buffer = append(append(buffer, 0, byte(id.Type)), id.Value[:min(len(id.Value), longestKey)]...)
	}
	f.current.buffer = buffer
	return buffer[start:]
}

func (f *framer) put(partition int32, key []byte, record *schemas.Record) {
	record.Run, record.Seq = f.place.Run, f.place.Seq
	start := len(f.current.buffer)
	f.current.buffer = record.Append(f.current.buffer, f.schemaID)
	batch := &f.current.batches[partition]
	batch.Records = append(batch.Records, kafka.Record{Key: key, Value: f.current.buffer[start:]})
}

// open commits the run's opening records.
func (f *framer) open(ctx context.Context, mark schemas.Mark) error {
	spare, err := f.out.await(ctx)
	if err != nil {
		return err
	}
	opening, err := f.markRecord(schemas.Open, &mark)
	f.broadcast(opening)
	if err == nil {
		f.send(spare)
	}
	return err
}

// end closes the frame and hands it to the publisher.
func (f *framer) end(spare *frame, mark schemas.Mark, watermarks bool) error {
	f.place.Seq++
	record, err := f.markRecord(schemas.Close, &mark)
	if err != nil {
		return err
	}
	// Each further partition makes a transaction dearer for the broker.
	f.put(f.partition, nil, record)
	if watermarks {
		record.Kind = schemas.Watermark
		f.broadcast(record)
	}
	f.send(spare)
	return nil
}

func (f *framer) markRecord(kind schemas.Kind, mark *schemas.Mark) (*schemas.Record, error) {
	mark.Position.Place = f.place
	f.current.mark = mark
	body, err := bson.Marshal(mark)
	return &schemas.Record{Kind: kind, Time: mark.Position.Time, Body: body}, err
}

func (f *framer) broadcast(record *schemas.Record) {
	for partition := range f.topic.Partitions {
		f.put(partition, nil, record)
	}
}

// spill commits a full frame's records without ending it, to bound memory.
func (f *framer) spill(ctx context.Context) error {
	if !f.full() {
		return nil
	}
	spare, err := f.out.await(ctx)
	if err == nil {
		f.send(spare)
	}
	return err
}

// send never waits: holding the spare frame means that the publisher is idle.
func (f *framer) send(spare *frame) {
	f.out.frames <- f.current
	f.current = spare
}
