package kafka

import (
	"context"
	"slices"
	"time"
)

// mostSamples bounds a partition's history. A reader behind it is taken to have read nothing.
const mostSamples = 4096

// Backlog measures what readers have left to read of a topic that is written
// through this Cluster alone. Kafka tells no sizes by offset, so it notes how
// much had been written at each end offset that it sees. Calls must not overlap.
type Backlog struct {
	cluster *Cluster
	topic   string
	earlier int64
	samples map[int32][]sample
}

// sample says that the first so many bytes written lie before an offset.
type sample struct{ end, written int64 }

// NewBacklog starts to measure now. A reader with no offset has yet to read all
// from now on, and about earlier bytes, over all partitions, from before.
func (c *Cluster) NewBacklog(topic string, earlier int64) *Backlog {
	return &Backlog{cluster: c, topic: topic, earlier: earlier, samples: map[int32][]sample{}}
}

// Unread is what one reader had left in one partition.
type Unread struct {
	Partition
	// Old says that some of it is older than the age asked about.
	Old bool

	cluster *Cluster
	// read is the count of bytes written that the reader had reached.
	read int64
}

// Bytes is the size before compression, with all that was written since it was measured.
func (u Unread) Bytes() int64 { return u.cluster.writtenTo(u.Partition) - u.read }

// Measure takes each reader's offsets by partition. An age of zero or less finds
// nothing old. Each offset from before the first call counts as largest bytes.
func (b *Backlog) Measure(ctx context.Context, readers map[string]map[int32]int64, age time.Duration, largest int) (map[string][]Unread, error) {
	topic, err := b.cluster.Topic(ctx, b.topic)
	if err != nil {
		return nil, err
	}
	all := map[string][]Unread{}
	for index := range topic.Partitions {
		p := Partition{b.topic, index}
		start, young, err := b.sample(ctx, p, age)
		if err != nil {
			return nil, err
		}
		samples := b.samples[index]
		for name, offsets := range readers {
			unread := Unread{Partition: p, cluster: b.cluster, read: samples[0].written}
			offset, known := offsets[index]
			switch {
			case !known && b.earlier == 0:
				offset = samples[0].end
			case !known:
				unread.read -= b.earlier / int64(topic.Partitions)
			default:
				unread.read -= max(0, samples[0].end-max(offset, start)) * int64(largest)
				for _, s := range samples {
					if s.end <= offset {
						unread.read = s.written
					}
				}
			}
			unread.Old = max(offset, start) < young
			all[name] = append(all[name], unread)
		}
	}
	return all, nil
}

// sample notes where a partition ends. It gives its first offset, and the first that is not older than age.
func (b *Backlog) sample(ctx context.Context, p Partition, age time.Duration) (start, young int64, err error) {
	written := b.cluster.writtenTo(p)
	start, end, err := b.cluster.Bounds(ctx, p)
	if err != nil {
		return 0, 0, err
	}
	samples := b.samples[p.Index]
	if len(samples) == mostSamples {
		samples = slices.Delete(samples, 1, 2)
	}
	b.samples[p.Index] = append(samples, sample{end, written})
	if age <= 0 {
		return start, start, nil
	}
	// A negative time would be taken for one of the special offsets.
	if young, err = b.cluster.offset(ctx, p, max(0, time.Now().Add(-age).UnixMilli())); young < 0 {
		young = end
	}
	return start, young, err
}

func (c *Cluster) writtenTo(p Partition) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.written[p]
}

func (c *Cluster) countWritten(parcels []*parcel) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, parcel := range parcels {
		c.written[parcel.Partition] += int64(parcel.size)
	}
}
