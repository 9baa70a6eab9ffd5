package mm2

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

// JavaOffsets reads how far a dedicated MirrorMaker 2 has copied the flow of a
// connector that Sites gave. They are on the target cluster.
func (f File) JavaOffsets(ctx context.Context, cluster kafka.Config, values config.Values) ([]connect.StoredOffset, error) {
	if connect.ClassName.Get(values) != (Source{}).Class().Name {
		return nil, nil
	}
	target, err := kafka.Connect(ctx, cluster)
	if err != nil {
		return nil, err
	}
	defer target.Close()
	source := sourceAlias.Get(values)
	topic := "mm2-offsets." + source + ".internal"
	for _, key := range []string{targetAlias.Get(values) + ".offset.storage.topic", "offset.storage.topic"} {
		if f[key] != "" {
			topic = f[key]
		}
	}
	offsets := map[string]connect.StoredOffset{}
	table, err := target.OpenTable(ctx, topic, func(r kafka.Record) error {
		// A key is the connector's name and then its partition.
		var key [2]json.RawMessage
		var partition struct{ Cluster string }
		if json.Unmarshal(r.Key, &key) == nil && json.Unmarshal(key[1], &partition) == nil && partition.Cluster == source {
			if offsets[string(key[1])] = (connect.StoredOffset{Partition: key[1], Value: r.Value}); r.Value == nil {
				delete(offsets, string(key[1]))
			}
		}
		return nil
	})
	if errors.Is(err, kafka.ErrUnknownTopic) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	table.Close()
	return slices.Collect(maps.Values(offsets)), nil
}
