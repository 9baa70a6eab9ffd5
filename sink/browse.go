package sink

import (
	"context"
	"slices"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// Browse visits the records that Kafka DR holds of a stream, partition by
// partition: all that a checkpoint has not reached, and those since a time.
func Browse(ctx context.Context, site *connect.Site, checkpoint *Checkpoint, since time.Time, visit func(*schemas.Record)) error {
	topic, err := site.Kafka.Topic(ctx, checkpoint.Stream)
	if err != nil {
		return err
	}
	m := &merger{site: site, topic: topic, codec: newDecoders(site)}
	defer m.close()
	ends, err := m.ends(ctx)
	if err != nil {
		return err
	}
	from := Cursor{TopicID: topic.ID, Offsets: slices.Clone(ends)}
	for i := range from.Offsets {
		offset, found, err := site.Kafka.OffsetAt(ctx, kafka.Partition{Topic: topic.Name, Index: int32(i)}, since)
		switch {
		case err != nil:
			return err
		case i >= len(checkpoint.Offsets) || checkpoint.TopicID != topic.ID:
			from.Offsets[i] = 0
		case found:
			from.Offsets[i] = min(offset, checkpoint.Offsets[i])
		default:
			from.Offsets[i] = checkpoint.Offsets[i]
		}
	}
	if err := m.seek(ctx, from); err != nil {
		return err
	}
	s := search{merger: m, ends: ends}
	for _, p := range m.partitions {
		for ; p.offset() < ends[p.Index]; p.pop() {
			ok, err := s.head(ctx, p)
			if err != nil {
				return err
			}
			if !ok {
				break
			}
			visit(&p.head)
		}
	}
	return nil
}
