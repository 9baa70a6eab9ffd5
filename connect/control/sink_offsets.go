package control

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

// sinkGroup is the consumer group that holds a sink's offsets.
type sinkGroup struct {
	kafka *kafka.Cluster
	id    string
}

func (p *Plane) sinkGroup(name string) (group sinkGroup, found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	groupOf := p.class(name).Group
	if groupOf == nil {
		return group, false
	}
	return sinkGroup{p.options.Kafka, groupOf(name, p.state.configs[name].Properties)}, true
}

func (g sinkGroup) read(ctx context.Context) ([]connect.StoredOffset, error) {
	committed, err := g.kafka.Committed(ctx, g.id)
	if err != nil {
		return nil, refuse(Unavailable, "cannot read the offsets: %v", err)
	}
	inOrder := func(a, b kafka.Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
	}
	offsets := []connect.StoredOffset{}
	for _, p := range slices.SortedFunc(maps.Keys(committed), inOrder) {
		offsets = append(offsets, storedAt(p, fmt.Sprintf(`{"kafka_offset":%d}`, committed[p])))
	}
	return offsets, nil
}

func storedAt(p kafka.Partition, value string) connect.StoredOffset {
	partition, _ := json.Marshal(connect.SinkPartition(p)) // text and a number always marshal
	return connect.StoredOffset{Partition: partition, Value: json.RawMessage(value)}
}

// alterGroup also clears what the offsets topic holds for a cleared partition,
// so that the sink does not take its offset for lost.
func (p *Plane) alterGroup(ctx context.Context, name string, g sinkGroup, offsets []connect.StoredOffset) error {
	var (
		set     []kafka.Position
		cleared []kafka.Partition
		marks   []connect.StoredOffset
	)
	for _, offset := range offsets {
		at, ok := sinkPosition(offset)
		if !ok {
			return refuse(Invalid, `each entry of a sink needs a "partition" with kafka_topic and kafka_partition, `+
				`and an "offset" that is null or has a kafka_offset of 0 or more`)
		}
		if at.Offset < 0 {
			cleared = append(cleared, at.Partition)
			marks = append(marks, storedAt(at.Partition, "null"))
		} else {
			set = append(set, at)
		}
	}
	if err := p.writeOffsets(ctx, name, func([]connect.StoredOffset) []connect.StoredOffset { return marks }); err != nil {
		return err
	}
	return g.write(ctx, set, cleared)
}

// sinkPosition gives the offset -1 for null. Numbers may be written as text.
func sinkPosition(offset connect.StoredOffset) (at kafka.Position, ok bool) {
	var partition struct {
		Topic string      `json:"kafka_topic"`
		Index json.Number `json:"kafka_partition"`
	}
	var value *struct {
		Offset json.Number `json:"kafka_offset"`
	}
	if json.Unmarshal(offset.Partition, &partition) != nil || json.Unmarshal(offset.Value, &value) != nil {
		return at, false
	}
	index, err := strconv.ParseUint(string(partition.Index), 10, 31)
	at = kafka.Position{Topic: partition.Topic, Index: int32(index), Offset: -1}
	if err == nil && value != nil {
		var next uint64
		next, err = strconv.ParseUint(string(value.Offset), 10, 63)
		at.Offset = int64(next)
	}
	return at, err == nil && at.Topic != ""
}

func (g sinkGroup) reset(ctx context.Context) error {
	committed, err := g.kafka.Committed(ctx, g.id)
	if err != nil {
		return refuse(Unavailable, "cannot read the offsets: %v", err)
	}
	return g.write(ctx, nil, slices.Collect(maps.Keys(committed)))
}

func (g sinkGroup) write(ctx context.Context, set []kafka.Position, cleared []kafka.Partition) (err error) {
	if len(set) > 0 {
		err = g.kafka.CommitGroupOffsets(ctx, g.id, set)
	}
	if len(cleared) > 0 && err == nil {
		err = g.kafka.DeleteGroupOffsets(ctx, g.id, cleared)
	}
	if err != nil {
		return refuse(Unavailable, "the offsets may or may not have changed; read them and try again: %v", err)
	}
	return nil
}
