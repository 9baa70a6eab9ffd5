package compare

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

// TTL says what expireAfterSeconds must be on DR wherever PROD has one.
type TTL int

const (
	// TTLEither accepts PROD's value or a parked TTL.
	TTLEither TTL = iota
	// TTLParked demands a parked TTL, as on a standby.
	TTLParked
	// TTLRestored demands PROD's value, as after promotion.
	TTLRestored
	// TTLAdopted is TTLParked for a standby that had TTL indexes of its own. A TTL cannot be taken off, so theirs is the longest.
	TTLAdopted
)

const ttlField = "expireAfterSeconds"

// accepts takes a TTL as parked if DR has none. Even the longest would expire very old dates,
// so it passes only on an index of a time series, to which a TTL cannot be added later.
func (t TTL) accepts(prod, dr bson.RawValue, seriesIndex bool) bool {
	seconds, _ := dr.AsInt64OK()
	parked := dr.IsZero() || (seriesIndex || t == TTLAdopted) && seconds == math.MaxInt32
	return parked && t != TTLRestored || prod.Equal(dr) && (t == TTLEither || t == TTLRestored)
}

func (j *judge) indexes(ctx context.Context, e entry) (string, error) {
	onProd, onDR := j.both(e)
	prod, dr, err := onBoth(onProd, onDR, func(c *mongo.Collection) (map[string]bson.Raw, error) {
		cursor, err := c.Indexes().List(ctx)
		if err != nil {
			return nil, err
		}
		var specs []bson.Raw
		err = cursor.All(ctx, &specs)
		byName := map[string]bson.Raw{}
		for _, spec := range specs {
			byName[spec.Lookup("name").StringValue()] = spec
		}
		return byName, err
	})
	if err != nil {
		return "", err
	}
	if name, where := unmatched(prod, dr); where != "" {
		return "index " + name + " is " + where, nil
	}
	isSeries := !e.Options.Lookup("timeseries").IsZero()
	for _, name := range slices.Sorted(maps.Keys(prod)) {
		if what, err := j.settings(prod[name], dr[name], isSeries); what != "" || err != nil {
			return "index " + name + ": " + what, err
		}
		j.equal.Indexes++
	}
	return "", nil
}

// settings compares each option byte for byte. The order of the options
// themselves means nothing, and the server changes it.
func (j *judge) settings(prodSpec, drSpec bson.Raw, seriesIndex bool) (string, error) {
	prod, dr, err := onBoth(prodSpec, drSpec, func(spec bson.Raw) (map[string]bson.RawValue, error) {
		elements, err := spec.Elements()
		fields := map[string]bson.RawValue{}
		for _, element := range elements {
			fields[element.Key()] = element.Value()
		}
		return fields, err
	})
	if err != nil {
		return "", err
	}
	if ttl, ok := prod[ttlField]; ok {
		if j.TTL.accepts(ttl, dr[ttlField], seriesIndex) {
			delete(prod, ttlField)
			delete(dr, ttlField)
		} else if ttl.Equal(dr[ttlField]) {
			return ttlField + " is not parked on DR", nil
		}
	}
	if name, where := unmatched(prod, dr); where != "" {
		return name + " is " + where, nil
	}
	for _, name := range slices.Sorted(maps.Keys(prod)) {
		if !prod[name].Equal(dr[name]) {
			return fmt.Sprintf("%s is %s on PROD, %s on DR", name, prod[name], dr[name]), nil
		}
	}
	return "", nil
}
