package connect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect/internal/journal"
)

// Offset is a position in one partition of a source. Both fields marshal to
// flat JSON objects. A nil Value clears the partition's offset.
type Offset struct {
	Partition, Value any
}

// SinkPartition is a Kafka partition as a sink's offsets name it.
type SinkPartition struct {
	Topic string `json:"kafka_topic"`
	Index int32  `json:"kafka_partition"`
}

// StoredOffset is an Offset as it is stored and as REST shows it.
type StoredOffset struct {
	Partition json.RawMessage `json:"partition"`
	Value     json.RawMessage `json:"offset"`
}

// Check says what is wrong with an offset that a person wrote.
func (o StoredOffset) Check() error {
	var partition, value map[string]json.RawMessage
	if json.Unmarshal(o.Partition, &partition) != nil || partition == nil || json.Unmarshal(o.Value, &value) != nil {
		return errors.New(`each entry needs a "partition" that is an object, and an "offset" that is an object or null`)
	}
	if _, reserved := partition[claimName]; reserved {
		return fmt.Errorf("the partition field %s is reserved", claimName)
	}
	for _, fields := range []map[string]json.RawMessage{partition, value} {
		for name, field := range fields {
			if field[0] == '{' || field[0] == '[' {
				return fmt.Errorf("the field %q must be text, a number or a boolean", name)
			}
		}
	}
	return nil
}

// Offsets reads a connector's committed offsets without disturbing its tasks.
func (s *Site) Offsets(ctx context.Context, connector string) ([]StoredOffset, error) {
	offsets, err := s.openOffsets(ctx, connector)
	if err != nil {
		return nil, err
	}
	defer offsets.Close()
	if err := offsets.Sync(ctx); err != nil {
		return nil, err
	}
	return listOffsets(connector, offsets.Values), nil
}

func (s *Site) openOffsets(ctx context.Context, connector string) (*journal.Journal, error) {
	return journal.Open(ctx, s.Kafka, s.GroupID+OffsetsTopic, offsetPrefix(connector))
}

func listOffsets(connector string, values map[string][]byte) []StoredOffset {
	offsets := []StoredOffset{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		partition := strings.TrimSuffix(strings.TrimPrefix(key, offsetPrefix(connector)), "]")
		if !strings.HasPrefix(partition, claimField) {
			offsets = append(offsets, StoredOffset{Partition: json.RawMessage(partition), Value: values[key]})
		}
	}
	return offsets
}

func offsetPrefix(connector string) string {
	name, _ := json.Marshal(connector) // a string always marshals
	return "[" + string(name) + ","
}

// offsetKey sorts the partition's fields, because keys are compared as bytes.
func offsetKey(connector string, partition any) (string, error) {
	var fields map[string]json.RawMessage
	text, err := json.Marshal(partition)
	if err == nil {
		err = json.Unmarshal(text, &fields)
	}
	if err == nil {
		text, err = json.Marshal(fields)
	}
	if err != nil {
		return "", fmt.Errorf("a source partition must be a JSON object: %w", err)
	}
	return offsetPrefix(connector) + string(text) + "]", nil
}
