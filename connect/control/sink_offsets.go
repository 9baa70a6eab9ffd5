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
	// running says why the offsets may not change now, or is nil.
	running error
}

func (p *Plane) sinkGroup(name string) (group sinkGroup, found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	groupOf := p.class(name).Group
	if groupOf == nil {
		return group, false
	}
	return sinkGroup{p.options.Kafka, groupOf(name, p.state.configs[name].Properties), p.requireStopped(name)}, true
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
		// A topic's name is plain ASCII, which Go and JSON quote alike.
		offsets = append(offsets, connect.StoredOffset{
			Partition: fmt.Appendf(nil, `{"kafka_partition":%d,"kafka_topic":%q}`, p.Index, p.Topic),
			Value:     fmt.Appendf(nil, `{"kafka_offset":%d}`, committed[p]),
		})
	}
	return offsets, nil
}

func (g sinkGroup) alter(ctx context.Context, offsets []connect.StoredOffset) error {
	if g.running != nil {
		return g.running
	}
	var (
		set     []kafka.Position
		cleared []kafka.Partition
	)
	for _, offset := range offsets {
		at, ok := sinkPosition(offset)
		if !ok {
			return refuse(Invalid, `each entry of a sink needs a "partition" with kafka_topic and kafka_partition, `+
				`and an "offset" that is null or has a kafka_offset of 0 or more`)
		}
		if at.Offset < 0 {
			cleared = append(cleared, at.Partition)
		} else {
			set = append(set, at)
		}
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
	at = kafka.Position{Partition: kafka.Partition{Topic: partition.Topic, Index: int32(index)}, Offset: -1}
	if err == nil && value != nil {
		var next uint64
		next, err = strconv.ParseUint(string(value.Offset), 10, 63)
		at.Offset = int64(next)
	}
	return at, err == nil && at.Topic != ""
}

func (g sinkGroup) reset(ctx context.Context) error {
	if g.running != nil {
		return g.running
	}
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
