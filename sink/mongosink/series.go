package mongosink

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// series is a topic's time series settings, and what the task knows of the collections.
type series struct {
	timeField string
	options   bson.D
	exists    map[mongodb.Namespace]bool
	// beyond has the streams that have passed all that an earlier task wrote.
	beyond map[stream]bool
}

type stream struct {
	from partition
	to   mongodb.Namespace
}

// newSeries gives nil for ordinary collections.
func newSeries(values config.Values) (*series, error) {
	name, meta, step, life := timeField.Get(values), metaField.Get(values), granularity.Get(values), expireAfter.Get(values)
	if name == "" {
		if meta != "" || step != "" || life != 0 {
			return nil, fmt.Errorf("the timeseries keys need %s", timeField.Name())
		}
		return nil, nil
	}
	shape := bson.D{{Key: "timeField", Value: name}}
	if meta != "" {
		shape = append(shape, bson.E{Key: "metaField", Value: meta})
	}
	if step != "" {
		shape = append(shape, bson.E{Key: "granularity", Value: strings.ToLower(step)})
	}
	options := bson.D{{Key: "timeseries", Value: shape}, mongodb.Majority()}
	if life > 0 {
		options = append(options, bson.E{Key: "expireAfterSeconds", Value: life})
	}
	return &series{timeField: name, options: options, exists: map[mongodb.Namespace]bool{}, beyond: map[stream]bool{}}, nil
}

func (s *series) ensure(ctx context.Context, client *mongodb.Client, ns mongodb.Namespace) error {
	if s.exists[ns] {
		return nil
	}
	found, err := client.Database(ns.Database()).ListCollectionSpecifications(ctx, bson.D{{Key: "name", Value: ns.Collection()}})
	switch {
	case err != nil:
	case len(found) == 0:
		_, err = client.Run(ctx, ns.Database(), append(bson.D{{Key: "create", Value: ns.Collection()}}, s.options...))
		if mongodb.HasCode(err, mongodb.CodeNamespaceExists) {
			return fmt.Errorf("%q was made meanwhile, and must be looked at again", ns)
		}
	case found[0].Type != "timeseries":
		return &connect.Error{
			Code: "mongosink.not_time_series", Msg: fmt.Sprintf("%q exists, and is not a time series", ns),
			Remedy: "name another collection, or remove " + timeField.Name(),
		}
	}
	s.exists[ns] = err == nil
	return err
}

// unwritten leaves out the measurements that an earlier task stored but did not
// commit. A time series has no unique index that would refuse them.
func (s *series) unwritten(ctx context.Context, client *mongodb.Client, ns mongodb.Namespace, writes []write) ([]write, error) {
	var ids bson.A
	var times []bson.DateTime
	suspects := map[string]stream{}
	for _, w := range writes {
		at := stream{partitionOf(w.record), ns}
		if !w.idIsPlace || s.beyond[at] {
			continue
		}
		if id, when := mongodb.ID(w.body), field(w.body, s.timeField); !id.IsZero() && when.Type == bson.TypeDateTime {
			ids, times, suspects[identity(id)] = append(ids, id), append(times, bson.DateTime(when.DateTime())), at
		}
	}
	if len(suspects) == 0 {
		return writes, nil
	}
	// The times confine the search to a few buckets.
	span := bson.D{{Key: "$gte", Value: slices.Min(times)}, {Key: "$lte", Value: slices.Max(times)}}
	filter := bson.D{{Key: s.timeField, Value: span}, {Key: "_id", Value: bson.D{{Key: "$in", Value: ids}}}}
	stored, _, err := fetch(ctx, client, ns, filter, unbounded)
	if err != nil {
		return nil, err
	}
	for _, at := range suspects {
		s.beyond[at] = true
	}
	for id := range stored {
		delete(s.beyond, suspects[id])
	}
	return slices.DeleteFunc(writes, func(w write) bool { return stored[identity(mongodb.ID(w.body))] != nil }), nil
}
