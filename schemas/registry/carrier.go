package registry

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

// wirePrefix is the length of the zero byte and the id that start a record
// in the registry's wire format.
const wirePrefix = 5

// Carrier copies the schemas that records use from one registry to another,
// under the same ids. It is safe for concurrent use.
type Carrier struct {
	origin Origin
	target *Client

	// carried maps a topic to its idSet. A set is replaced, never changed.
	carried sync.Map
	// importing is held to change the target, and to replace a set.
	importing turn
}

type idSet map[int32]bool

// NewCarrier returns a carrier. It makes no request until a record needs one.
func NewCarrier(origin Origin, target *Client) *Carrier {
	return &Carrier{origin: origin, target: target, importing: make(turn, 1)}
}

// Close releases the origin. Its cluster or client stays open.
func (c *Carrier) Close() { c.origin.close() }

// Carry returns once the target has every schema that the keys and values of
// these records use. An id that means something else there is a *fault.Error.
//
// An id that the origin does not know is taken for binary data that happens
// to start with a zero. It is not remembered, as it may be assigned later;
// instead the origin is asked about all of a call's ids at once.
func (c *Carrier) Carry(ctx context.Context, topic string, records []kafka.Record) error {
	ids := newIDs(records, c.known(topic))
	if len(ids) == 0 {
		return nil
	}
	schemas, err := c.origin.find(ctx, ids)
	if err != nil {
		return fmt.Errorf("look up the schemas of topic %s: %w", topic, err)
	}
	for _, uses := range schemas {
		if err := c.carry(ctx, topic, uses); err != nil {
			return err
		}
	}
	return nil
}

func (c *Carrier) known(topic string) idSet {
	stored, _ := c.carried.Load(topic)
	known, _ := stored.(idSet)
	return known
}

func (c *Carrier) carry(ctx context.Context, topic string, uses []version) error {
	if err := c.importing.take(ctx); err != nil {
		return err
	}
	defer c.importing.give()
	job := transfer{origin: c.origin, target: c.target, referenced: map[slot]bool{}}
	if err := job.run(ctx, topic, uses); err != nil {
		return err
	}
	known := idSet{int32(uses[0].ID): true}
	maps.Copy(known, c.known(topic))
	c.carried.Store(topic, known)
	return nil
}

// newIDs lists, in rising order, the ids in records that are not known.
func newIDs(records []kafka.Record, known idSet) (ids []int) {
	// Neighbours mostly share their ids, which saves the look in the set.
	var lastKey, lastValue int32
	for i := range records {
		key, value := wireID(records[i].Key), wireID(records[i].Value)
		if key == lastKey && value == lastValue {
			continue
		}
		lastKey, lastValue = key, value
		for _, id := range [...]int32{key, value} {
			if id > 0 && !known[id] {
				ids = append(ids, int(id))
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// wireID returns the schema id that data starts with, or 0.
func wireID(data []byte) int32 {
	if len(data) < wirePrefix || data[0] != 0 {
		return 0
	}
	return int32(binary.BigEndian.Uint32(data[1:]))
}
