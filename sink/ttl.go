package sink

import (
	"context"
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
	// Spec is kept for an index of buckets, which must be dropped to get its TTL.
	Spec bson.Raw `bson:"spec,omitempty"`
}

// park notes a TTL. A missing value, or "off", notes that there is none.
func (c *collection) park(index string, seconds bson.RawValue) {
	c.Parked = slices.DeleteFunc(c.Parked, func(p parkedTTL) bool { return p.Index == index })
	if seconds.IsNumber() {
		seconds.Value = slices.Clone(seconds.Value)
		c.Parked = append(c.Parked, parkedTTL{Index: index, Seconds: seconds})
	}
}

// parkIndex notes the TTL that an index of PROD's has, if any.
func (c *collection) parkIndex(index bson.Raw) {
	seconds := index.Lookup(ttlField)
	if c.park(mongodb.IndexName(index), seconds); seconds.IsNumber() && c.Target.IsBuckets() {
		c.Parked[len(c.Parked)-1].Spec = slices.Clone(index)
	}
}

// setTTL gives the commands that put a TTL in place of a parked one. They can be repeated.
func (c *collection) setTTL(parked parkedTTL, seconds any) []bson.D {
	ttl := bson.E{Key: ttlField, Value: seconds}
	switch {
	case parked.Index == "":
		return []bson.D{c.collMod(ttl)}
	case parked.Spec == nil:
		return []bson.D{c.collMod(bson.E{Key: "index", Value: bson.D{{Key: "name", Value: parked.Index}, ttl}})}
	}
	// collMod refuses the TTL of a time series' index.
	return []bson.D{
		c.command("dropIndexes", bson.E{Key: "index", Value: parked.Index}),
		c.command("createIndexes", bson.E{Key: "indexes", Value: bson.A{append(c.standbyIndex(parked.Spec), ttl)}}),
	}
}

// noteHidden keeps a parked specification up with a collMod of its index.
func (c *collection) noteHidden(change bson.Raw) (err error) {
	hidden, changed := change.Lookup("hidden").BooleanOK()
	for i, parked := range c.Parked {
		if changed && parked.Spec != nil && parked.Index == mongodb.IndexName(change) {
			spec := mongodb.Without(parked.Spec, "hidden")
			if hidden {
				spec = append(spec, bson.E{Key: "hidden", Value: true})
			}
			c.Parked[i].Spec, err = bson.Marshal(spec)
		}
	}
	return err
}

// describe reads the collection on DR as it will be once it is promoted: with its
// TTL, and with the indexes that are being built.
func (c *collection) describe(ctx context.Context, client *mongodb.Client) (spec mongodb.Spec, found bool, err error) {
	there, found, err := client.Lookup(ctx, c.Target)
	if spec = there.Spec; !found || there.UUID != c.UUID || c.View {
		return spec, found && there.UUID == c.UUID, err
	}
	if spec.Indexes, err = client.Indexes(ctx, c.Target); err != nil {
		return spec, false, err
	}
	for _, index := range c.Building {
		spec.Indexes = append(withoutIndex(spec.Indexes, index), index)
	}
	for _, ttl := range c.Parked {
		target := &spec.Options
		if ttl.Index != "" {
			at := slices.IndexFunc(spec.Indexes, func(index bson.Raw) bool { return mongodb.IndexName(index) == ttl.Index })
			if at < 0 {
				continue
			}
			target = &spec.Indexes[at]
		}
		if *target, err = bson.Marshal(append(mongodb.Without(*target, ttlField), bson.E{Key: ttlField, Value: ttl.Seconds})); err != nil {
			return spec, false, err
		}
	}
	return spec, true, nil
}

// createIndexes is the command that builds indexes of PROD's.
func (c *collection) createIndexes(indexes []bson.Raw) bson.D {
	specs := make(bson.A, len(indexes))
	for i, index := range indexes {
		specs[i] = c.standbyIndex(index)
	}
	return c.command("createIndexes", bson.E{Key: "indexes", Value: specs})
}

// standbyIndex is the specification that builds an index of PROD's on DR.
func (c *collection) standbyIndex(index bson.Raw) bson.D {
	spec := mongodb.Without(index, ttlField, "ns")
	for i := range spec {
		if spec[i].Key == "originalSpec" {
			// An index of a time series keeps the user's wording, to which the server does the same.
			original := index.Lookup(spec[i].Key).Value
			spec[i].Value = c.withCollation(original, mongodb.Without(original))
		}
	}
	return c.withCollation(index, spec)
}

func (c *collection) withCollation(index bson.Raw, spec bson.D) bson.D {
	if version, _ := index.Lookup("v").AsInt64OK(); c.Collated && index.Lookup("collation").IsZero() && version != 1 {
		// Listed without one, an index has the simple collation, not the collection's. Version 1 has no other, and may not name it.
		spec = append(spec, bson.E{Key: "collation", Value: bson.D{{Key: "locale", Value: "simple"}}})
	}
	return spec
}
