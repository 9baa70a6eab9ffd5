package sink

import (
	"math"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// PROD's expiries arrive as deletes, so DR must not expire anything until it is
// promoted. A TTL is left off the index or the collection, and kept in the
// catalog. Even the longest TTL would not do: it still expires the year 1, which
// is how several languages write "no date".

const ttlField = "expireAfterSeconds"

// parkedTTL is the TTL of an index, or of the collection if Index is empty.
type parkedTTL struct {
	Index   string        `bson:"index,omitempty"`
	Seconds bson.RawValue `bson:"seconds"`
}

// park notes a TTL. A missing value, or "off", notes that there is none.
func (c *collection) park(index string, seconds bson.RawValue) {
	c.Parked = slices.DeleteFunc(c.Parked, func(p parkedTTL) bool { return p.Index == index })
	if seconds.IsNumber() {
		seconds.Value = slices.Clone(seconds.Value)
		c.Parked = append(c.Parked, parkedTTL{index, seconds})
	}
}

// standbyIndex is the specification that builds an index of PROD's on DR.
func (c *collection) standbyIndex(index bson.Raw) bson.D {
	spec := mongodb.Without(index, ttlField, "ns")
	if c.Target.IsBuckets() && !index.Lookup(ttlField).IsZero() {
		// The server cannot add a TTL to an index of buckets later.
		spec = append(spec, bson.E{Key: ttlField, Value: int32(math.MaxInt32)})
	}
	if c.Collated && index.Lookup("collation").IsZero() {
		// Listed without one, an index has the simple collation, not the collection's.
		spec = append(spec, bson.E{Key: "collation", Value: bson.D{{Key: "locale", Value: "simple"}}})
	}
	return spec
}
