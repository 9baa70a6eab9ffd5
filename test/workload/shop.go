package workload

import (
	"context"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

const batchSize = 1000

// ShopCollections are the collections that a Shop spreads its orders over.
var ShopCollections = []string{"orders_east", "orders_north", "orders_south", "orders_west"}

// Mix gives the shares of each kind of write, in percent. The rest are inserts.
type Mix struct{ Updates, Replaces, Deletes int }

var (
	// Inserts only inserts.
	Inserts = Mix{}
	// Mixed is 40% inserts, 50% updates and 10% deletes.
	Mixed = Mix{Updates: 50, Deletes: 10}
	// EveryKind also replaces documents.
	EveryKind = Mix{Updates: 40, Replaces: 10, Deletes: 10}
)

// Shop writes orders to one database. Every write makes one change event.
type Shop struct {
	database *mongo.Database
	dice     dice
	live     []int64
	nextID   int64
}

// NewShop returns a shop with no orders. The same seed and calls give the same bytes.
func NewShop(database *mongo.Database, seed uint64) *Shop {
	return &Shop{database: database, dice: newDice(seed)}
}

// NextID is the _id of the next order. They count up from 0.
func (s *Shop) NextID() int64 { return s.nextID }

// Orders is how many orders there are now.
func (s *Shop) Orders() int64 { return int64(len(s.live)) }

// Write makes count writes, with kinds and collections interleaved and keys drawn uniformly.
func (s *Shop) Write(ctx context.Context, mix Mix, count int) error {
	for ; count > 0; count -= batchSize {
		writes := make([]mongo.ClientBulkWrite, min(count, batchSize))
		for i := range writes {
			id, model := s.draw(mix)
			writes[i] = mongo.ClientBulkWrite{
				Database: s.database.Name(), Collection: ShopCollections[id%int64(len(ShopCollections))], Model: model,
			}
		}
		if err := changeAll(ctx, s.database.Client(), writes); err != nil {
			return fmt.Errorf("write orders: %w", err)
		}
	}
	return nil
}

// changeAll makes sure that each write changes one document.
func changeAll(ctx context.Context, client *mongo.Client, writes []mongo.ClientBulkWrite) error {
	result, err := client.BulkWrite(ctx, writes)
	if err != nil {
		return err
	}
	if changed := result.InsertedCount + result.ModifiedCount + result.DeletedCount; changed != int64(len(writes)) {
		return fmt.Errorf("%d writes changed %d documents", len(writes), changed)
	}
	return nil
}

func (s *Shop) draw(mix Mix) (int64, mongo.ClientWriteModel) {
	roll := s.dice.IntN(100)
	if len(s.live) == 0 || roll >= mix.Updates+mix.Replaces+mix.Deletes {
		id := s.nextID
		s.nextID++
		s.live = append(s.live, id)
		return id, mongo.NewClientInsertOneModel().SetDocument(s.dice.order(id))
	}
	at := s.dice.IntN(len(s.live))
	id := s.live[at]
	filter := bson.D{{Key: "_id", Value: id}}
	switch {
	case roll < mix.Updates:
		return id, mongo.NewClientUpdateOneModel().SetFilter(filter).SetUpdate(s.dice.update())
	case roll < mix.Updates+mix.Replaces:
		return id, mongo.NewClientReplaceOneModel().SetFilter(filter).SetReplacement(s.dice.order(id))
	default:
		last := len(s.live) - 1
		s.live[at] = s.live[last]
		s.live = s.live[:last]
		return id, mongo.NewClientDeleteOneModel().SetFilter(filter)
	}
}

// CountOrders reads the collections' counters, which costs the server next to nothing.
func CountOrders(ctx context.Context, database *mongo.Database) (int64, error) {
	var total int64
	for _, name := range ShopCollections {
		count, err := database.Collection(name).EstimatedDocumentCount(ctx)
		if err != nil {
			return 0, err
		}
		total += count
	}
	return total, nil
}
