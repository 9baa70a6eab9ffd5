package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/test/workload"
)

const copyTitle = "First copy"

func (r *round) firstCopy(ctx context.Context) error {
	if r.plan.sharded {
		if err := r.shard(ctx); err != nil {
			return err
		}
	}
	if err := r.shop.Write(ctx, workload.Inserts, r.plan.events); err != nil {
		return err
	}
	direct, err := r.copyDirectly(ctx)
	if err != nil {
		return err
	}
	return r.each(ctx, func(t *turn, ctx context.Context) error {
		got, err := t.drain(ctx, t.chain.Create)
		if err == nil && r.plan.wants("copy") {
			t.recordDrain(copyTitle, r.plan.events, got)
			t.record(copyTitle, "a direct copy, documents/s", direct*float64(r.plan.events))
			t.record(copyTitle, "share of a direct copy's rate, %", 100*steadyRate(got.samples)/direct)
		}
		return err
	})
}

// copyDirectly copies each collection at once, in raw batches from server to server, and gives its steady rate.
func (r *round) copyDirectly(ctx context.Context) (float64, error) {
	if err := r.on.flush(ctx); err != nil {
		return 0, err
	}
	to, start := r.on.DR.Client.Database(r.prod.Name()+"_direct"), time.Now()
	copies, copying := errgroup.WithContext(ctx)
	for _, name := range workload.ShopCollections {
		copies.Go(func() error { return copyCollection(copying, r.prod.Collection(name), to) })
	}
	if err := copies.Wait(); err != nil {
		return 0, err
	}
	if count, err := workload.CountOrders(ctx, to); err != nil || count != r.shop.Orders() {
		return 0, errors.Join(err, errors.New("the direct copy is not whole"))
	}
	samples, err := arrivals(ctx, to, start)
	if err != nil {
		return 0, err
	}
	return steadyRate(samples), to.Drop(ctx)
}

func copyCollection(ctx context.Context, from *mongo.Collection, to *mongo.Database) error {
	const documentsPerBatch = 4000
	cursor, err := from.Find(ctx, bson.D{}, options.Find().SetBatchSize(documentsPerBatch))
	if err != nil {
		return err
	}
	defer cursor.Close(ctx)
	majority := bsoncore.NewDocumentBuilder().AppendString("w", "majority").Build()
	for batch := []bsoncore.Value(nil); cursor.Next(ctx); {
		if batch = append(batch, bsoncore.Value{Type: bsoncore.TypeEmbeddedDocument, Data: slices.Clone(cursor.Current)}); cursor.RemainingBatchLength() > 0 {
			continue
		}
		insert := bsoncore.NewDocumentBuilder().AppendString("insert", from.Name()).
			AppendArray("documents", bsoncore.BuildArray(nil, batch...)).AppendDocument("writeConcern", majority).Build()
		if err := to.RunCommand(ctx, bson.Raw(insert)).Err(); err != nil {
			return err
		}
		batch = batch[:0]
	}
	return cursor.Err()
}
