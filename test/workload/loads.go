package workload

import (
	"context"
	"fmt"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
)

// Load is one kind of write, alone. Its collections' names start with its own.
type Load struct {
	Name, Title string
	// Events is a backlog that takes a slow replicator some seconds.
	Events int
	// Indexes are the secondary ones of its collection.
	Indexes []mongo.IndexModel

	// collections defaults to one.
	collections int
	// seeds is how many orders must be there first, and consumes says that each event needs a new one.
	seeds    int
	consumes bool
	// perBatch is how many writes are sent at once, and atomic makes those a transaction.
	perBatch int
	atomic   bool
	write    func(d dice, number int64) mongo.ClientWriteModel
}

const seededOrders = 5000

// Loads are unlike the shop in one way each.
var Loads = []Load{
	{Name: "tiny", Title: "100-byte documents", Events: 80_000, write: sized(100)},
	{Name: "large", Title: "100 KB documents", Events: 2000, perBatch: 100, write: sized(100_000)},
	{Name: "huge", Title: "10 MB documents", Events: 20, perBatch: 1, write: sized(10_000_000)},
	{Name: "hot", Title: "One hot document", Events: 30_000, seeds: 1, write: func(d dice, _ int64) mongo.ClientWriteModel {
		return updateOf(0, d.update())
	}},
	{Name: "push", Title: "Array pushes", Events: 40_000, seeds: seededOrders, write: func(d dice, _ int64) mongo.ClientWriteModel {
		return updateOf(d.Int64N(seededOrders), bson.M{"$push": bson.M{"tags": d.pick(words)}})
	}},
	{Name: "pipeline", Title: "Pipeline updates", Events: 40_000, seeds: seededOrders, write: func(d dice, _ int64) mongo.ClientWriteModel {
		return updateOf(d.Int64N(seededOrders), bson.A{bson.M{"$set": bson.D{
			{Key: "version", Value: bson.M{"$add": bson.A{"$version", 1}}}, {Key: "status", Value: d.pick(statuses)},
		}}})
	}},
	{Name: "delete", Title: "Deletes only", Events: 50_000, consumes: true, write: func(_ dice, number int64) mongo.ClientWriteModel {
		return mongo.NewClientDeleteOneModel().SetFilter(bson.M{"_id": number})
	}},
	{Name: "transactions", Title: "Transactions of three inserts", Events: 30_000, perBatch: 3, atomic: true, write: insertOrder},
	{Name: "indexed", Title: "Five secondary indexes, one unique", Events: 40_000, write: insertOrder, Indexes: []mongo.IndexModel{
		{Keys: bson.M{"customer.id": 1}, Options: options.Index().SetUnique(true)},
		{Keys: bson.M{"customer.email": 1}}, {Keys: bson.M{"placed": -1}}, {Keys: bson.M{"tags": 1}},
		{Keys: bson.D{{Key: "status", Value: 1}, {Key: "updated", Value: 1}}},
	}},
	{Name: "uuid", Title: "Random UUID keys", Events: 50_000, write: func(d dice, number int64) mongo.ClientWriteModel {
		id := bson.Binary{Subtype: bson.TypeBinaryUUID, Data: make([]byte, 16)}
		for i := range id.Data {
			id.Data[i] = byte(d.Uint32())
		}
		return mongo.NewClientInsertOneModel().SetDocument(bson.D{{Key: "_id", Value: id}, {Key: "order", Value: d.order(number)}})
	}},
	{Name: "spread", Title: "5,000 collections", Events: 30_000, collections: 5000, write: insertOrder},
}

func insertOrder(d dice, number int64) mongo.ClientWriteModel {
	return mongo.NewClientInsertOneModel().SetDocument(d.order(number))
}

func updateOf(id int64, update any) mongo.ClientWriteModel {
	return mongo.NewClientUpdateOneModel().SetFilter(bson.M{"_id": id}).SetUpdate(update)
}

// sized inserts documents of about that many bytes, which compress as prose does.
func sized(bytes int) func(dice, int64) mongo.ClientWriteModel {
	const overhead, bytesPerWord = 30, 6.5
	return func(d dice, number int64) mongo.ClientWriteModel {
		return mongo.NewClientInsertOneModel().SetDocument(bson.D{
			{Key: "_id", Value: number}, {Key: "text", Value: d.phrase(int(float64(bytes-overhead) / bytesPerWord))},
		})
	}
}

// Writer writes a load to one database.
type Writer struct {
	Load
	database        *mongo.Database
	dice            dice
	seeded, written int64
}

// On returns a writer that has written nothing.
func (l Load) On(database *mongo.Database, seed uint64) *Writer {
	return &Writer{Load: l, database: database, dice: newDice(seed)}
}

// Collection names the collection of a write.
func (l Load) Collection(number int64) string {
	return l.Name + strconv.FormatInt(number%int64(max(l.collections, 1)), 10)
}

// Prepare inserts what the next count events need to find, and makes every collection.
func (w *Writer) Prepare(ctx context.Context, count int) (wrote bool, err error) {
	needed, before := int64(w.seeds), w.seeded+w.written
	if w.consumes {
		needed = w.written + int64(count)
	}
	if err = w.send(ctx, &w.seeded, needed, Load{write: insertOrder}); err == nil {
		err = w.send(ctx, &w.written, int64(w.collections), w.Load)
	}
	return w.seeded+w.written > before, err
}

// Write makes count change events.
func (w *Writer) Write(ctx context.Context, count int) error {
	return w.send(ctx, &w.written, w.written+int64(count), w.Load)
}

func (w *Writer) send(ctx context.Context, next *int64, end int64, how Load) error {
	if how.perBatch == 0 {
		how.perBatch = batchSize
	}
	for *next < end {
		writes := make([]mongo.ClientBulkWrite, min(end-*next, int64(how.perBatch)))
		for i := range writes {
			writes[i] = mongo.ClientBulkWrite{Database: w.database.Name(), Collection: w.Collection(*next), Model: how.write(w.dice, *next)}
			*next++
		}
		send := changeAll
		if how.atomic {
			send = changeAllAtOnce
		}
		if err := send(ctx, w.database.Client(), writes); err != nil {
			return fmt.Errorf("%s: %w", w.Name, err)
		}
	}
	return nil
}

func changeAllAtOnce(ctx context.Context, client *mongo.Client, writes []mongo.ClientBulkWrite) error {
	return client.UseSession(ctx, func(ctx context.Context) error {
		_, err := mongo.SessionFromContext(ctx).WithTransaction(ctx, func(ctx context.Context) (any, error) {
			return nil, changeAll(ctx, client, writes)
		}, options.Transaction().SetWriteConcern(writeconcern.W1()))
		return err
	})
}
