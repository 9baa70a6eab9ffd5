// Package workload writes seeded, realistic loads to MongoDB: a shop's orders,
// and a bank whose transfers keep its total constant. It needs MongoDB 8.0, and
// no value of it is safe for concurrent use unless its method says so.
package workload

import (
	"fmt"
	"math/rand/v2"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// order is about 880 bytes of BSON.
type order struct {
	ID       int64     `bson:"_id"`
	Status   string    `bson:"status"`
	Version  int32     `bson:"version"`
	Placed   time.Time `bson:"placed"`
	Updated  time.Time `bson:"updated"`
	Customer customer  `bson:"customer"`
	Items    []item    `bson:"items"`
	Tags     []string  `bson:"tags"`
	Gift     bool      `bson:"gift"`
	Note     string    `bson:"note"`
}

type customer struct {
	ID      bson.ObjectID `bson:"id"`
	Name    string        `bson:"name"`
	Email   string        `bson:"email"`
	Address address       `bson:"address"`
}

type address struct {
	Street   string     `bson:"street"`
	City     string     `bson:"city"`
	Postcode string     `bson:"postcode"`
	Location [2]float64 `bson:"location"`
}

type item struct {
	SKU      string  `bson:"sku"`
	Title    string  `bson:"title"`
	Quantity int32   `bson:"quantity"`
	Price    float64 `bson:"price"`
}

var (
	statuses = []string{"placed", "paid", "packed", "shipped", "delivered", "returned"}
	words    = []string{
		"anchor", "beacon", "canvas", "compass", "copper", "current", "drift", "ensign", "fathom", "galley",
		"harbor", "island", "jetty", "keel", "lantern", "marina", "north", "oak", "pilot", "quay",
		"rudder", "signal", "tide", "union", "voyage", "winch", "yard", "zenith", "fjörd", "港",
	}
)

// dice draws the values of documents.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0))} }

func (d dice) pick(from []string) string { return from[d.IntN(len(from))] }

func (d dice) phrase(length int) string {
	text := []byte(d.pick(words))
	for range length - 1 {
		text = append(append(text, ' '), d.pick(words)...)
	}
	return string(text)
}

func (d dice) moment() time.Time { return time.UnixMilli(1_700_000_000_000 + d.Int64N(3e10)) }

func (d dice) order(id int64) order {
	o := order{
		ID: id, Status: statuses[0], Placed: d.moment(), Updated: d.moment(),
		Customer: customer{
			Name:  d.phrase(2),
			Email: fmt.Sprintf("%s.%d@example.com", d.pick(words), d.IntN(1e6)),
			Address: address{
				Street: d.phrase(3), City: d.pick(words), Postcode: fmt.Sprintf("%05d", d.IntN(1e5)),
				Location: [2]float64{d.Float64()*360 - 180, d.Float64()*180 - 90},
			},
		},
		Tags: []string{d.pick(words), d.pick(words), d.pick(words)},
		Gift: d.IntN(10) == 0,
		Note: d.phrase(16),
	}
	for i := range o.Customer.ID {
		o.Customer.ID[i] = byte(d.Uint32())
	}
	for range 3 + d.IntN(3) {
		o.Items = append(o.Items, item{
			SKU: fmt.Sprintf("SKU-%08X", d.Uint32()), Title: d.phrase(4),
			Quantity: 1 + d.Int32N(9), Price: float64(d.IntN(50_000)) / 100,
		})
	}
	return o
}

// update always changes the order, so that it makes exactly one change event.
func (d dice) update() bson.D {
	detail := []bson.E{
		{Key: "status", Value: d.pick(statuses)},
		{Key: "customer.address.street", Value: d.phrase(3)},
		{Key: "items.0.quantity", Value: 1 + d.Int32N(9)},
	}[d.IntN(3)]
	return bson.D{
		{Key: "$set", Value: bson.D{detail, {Key: "updated", Value: d.moment()}}},
		{Key: "$inc", Value: bson.D{{Key: "version", Value: 1}}},
	}
}
