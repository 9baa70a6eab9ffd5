package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/test/workload"
)

type measure struct {
	name string
	run  func(context.Context) error
}

// measures are in an order that spares the chains catching up with each other's writes.
func (r *round) measures() []measure {
	return []measure{
		{"copy", r.firstCopy},
		{"verify", r.recovery((*turn).verify)},
		{"repair", r.recovery((*turn).repair)},
		{"inserts", func(ctx context.Context) error { return r.shopBacklog(ctx, "Backlog of inserts", workload.Inserts) }},
		{"mixed", func(ctx context.Context) error { return r.shopBacklog(ctx, "Mixed backlog", workload.Mixed) }},
		{"hops", r.hops},
		{"lag", r.running((*turn).lag)},
		{"idle", r.running((*turn).idle)},
		{"far", r.recovery((*turn).far)},
		{"calls", r.recovery((*turn).calls)},
		{"restart", r.recovery((*turn).restart)},
		{"switchover", r.recovery((*turn).switchover)},
		{"failover", r.recovery((*turn).failover)},
	}
}

func (r *round) shopMeasures(ctx context.Context) error {
	r.shop = workload.NewShop(r.prod, uint64(r.number))
	for i, m := range r.measures() {
		// The first copy makes the connectors, so it always runs.
		if i > 0 && !r.plan.wants(m.name) {
			continue
		}
		if err := m.run(ctx); err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
	}
	return nil
}

func (r *round) shopBacklog(ctx context.Context, title string, mix workload.Mix) error {
	if err := r.shop.Write(ctx, mix, r.plan.events); err != nil {
		return err
	}
	return r.each(ctx, func(t *turn, ctx context.Context) error {
		return t.measureDrain(ctx, title, r.plan.events, t.chain.Source.Resume)
	})
}

// shard spreads the shop over PROD's shards.
func (r *round) shard(ctx context.Context) error {
	key := bson.M{"_id": "hashed"}
	for _, name := range workload.ShopCollections {
		command := bson.D{{Key: "shardCollection", Value: r.prod.Name() + "." + name}, {Key: "key", Value: key}}
		if err := r.prod.Client().Database("admin").RunCommand(ctx, command).Err(); err != nil {
			return err
		}
		if err := r.each(ctx, func(t *turn, ctx context.Context) error { return t.index(ctx, name, []mongo.IndexModel{{Keys: key}}) }); err != nil {
			return err
		}
	}
	return nil
}

// wideMeasures keeps one database for all rounds, since some loads take minutes to prepare.
func (r *round) wideMeasures(ctx context.Context) error {
	r.number = 1
	if _, err := r.prod.Collection("first").InsertOne(ctx, bson.D{}); err != nil {
		return err
	}
	err := r.each(ctx, func(t *turn, ctx context.Context) error {
		_, err := t.drain(ctx, t.chain.Create)
		return err
	})
	for _, load := range workload.Loads {
		if err == nil && slices.Contains(r.plan.loads, load.Name) {
			err = r.wideLoad(ctx, load.On(r.prod, 1))
		}
	}
	return err
}

func (r *round) wideLoad(ctx context.Context, load *workload.Writer) error {
	r.only = func(collection string) bool { return strings.HasPrefix(collection, load.Name) }
	if len(load.Indexes) > 0 {
		if _, err := r.prod.Collection(load.Collection(0)).Indexes().CreateMany(ctx, load.Indexes); err != nil {
			return err
		}
	}
	if err := r.each(ctx, func(t *turn, ctx context.Context) error { return t.index(ctx, load.Collection(0), load.Indexes) }); err != nil {
		return err
	}
	for r.number = 1; r.number <= r.plan.rounds; r.number++ {
		if err := r.prepare(ctx, load); err != nil {
			return err
		}
		if err := load.Write(ctx, load.Events); err != nil {
			return err
		}
		err := r.each(ctx, func(t *turn, ctx context.Context) error {
			got, err := t.drain(ctx, t.chain.Source.Resume)
			if err != nil {
				return err
			}
			rate := float64(load.Events) / got.took().Seconds()
			progress("%s: %s, %s events/s; µs/event: %s", t.label(), load.Title, figure(rate), cpuPerEvent(got.usages, load.Events))
			t.record("Other loads, events/s, start-up included", load.Title, rate)
			return nil
		})
		if err != nil {
			return fmt.Errorf("%s: %w", load.Name, err)
		}
	}
	return nil
}

func (r *round) prepare(ctx context.Context, load *workload.Writer) error {
	if wrote, err := load.Prepare(ctx, load.Events); err != nil || !wrote {
		return err
	}
	return r.each(ctx, func(t *turn, ctx context.Context) error {
		got, err := t.drain(ctx, t.chain.Source.Resume)
		if err == nil {
			progress("%s: %s, prepared in %.1f s", t.label(), load.Title, got.took().Seconds())
		}
		return err
	})
}
