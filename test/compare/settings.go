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
	// TTLEither accepts PROD's value or the parked one.
	TTLEither TTL = iota
	// TTLParked demands the parked value, as on a standby.
	TTLParked
	// TTLRestored demands PROD's value, as after promotion.
	TTLRestored
)

const parkedSeconds = math.MaxInt32

func (t TTL) accepts(prod, dr bson.RawValue) bool {
	seconds, isNumber := dr.AsInt64OK()
	parked := isNumber && seconds == parkedSeconds
	return parked && t != TTLRestored || prod.Equal(dr) && t != TTLParked
}

func (j *judge) indexes(ctx context.Context, e entry) (string, error) {
	prod, dr, err := onBoth(e.on(j.prod), e.on(j.dr), func(c *mongo.Collection) (map[string]bson.Raw, error) {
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
	for _, name := range slices.Sorted(maps.Keys(prod)) {
		if what, err := j.settings(prod[name], dr[name]); what != "" || err != nil {
			return "index " + name + ": " + what, err
		}
		j.equal.Indexes++
	}
	return "", nil
}

// settings compares each option byte for byte. The order of the options
// themselves means nothing, and the server changes it.
func (j *judge) settings(prodSpec, drSpec bson.Raw) (string, error) {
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
	if name, where := unmatched(prod, dr); where != "" {
		return name + " is " + where, nil
	}
	for _, name := range slices.Sorted(maps.Keys(prod)) {
		same := prod[name].Equal(dr[name])
		if name == "expireAfterSeconds" {
			same = j.TTL.accepts(prod[name], dr[name])
		}
		if !same {
			return fmt.Sprintf("%s is %s on PROD, %s on DR", name, prod[name], dr[name]), nil
		}
	}
	return "", nil
}
