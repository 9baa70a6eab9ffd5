// Command workload keeps a MongoDB busy for docker-compose.yml. It writes only
// to a database of its own, which is new at each start.
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lifeboat-dr/lifeboat/test/workload"
)

const (
	firstOrders = 5000
	batch       = 10
	pace        = 500 * time.Millisecond
)

// steady deletes as many orders as it inserts, so the data does not grow.
var steady = workload.Mix{Updates: 50, Replaces: 10, Deletes: 20}

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: workload MONGODB_URI")
		os.Exit(2)
	}
	fmt.Fprintln(os.Stderr, "workload ends:", write(context.Background(), os.Args[1]))
	os.Exit(1)
}

// write goes on until a write fails, as when a switchover blocks them.
func write(ctx context.Context, uri string) error {
	client, err := mongo.Connect(options.Client().ApplyURI(uri))
	if err != nil {
		return err
	}
	name := fmt.Sprint("shop_", time.Now().Unix())
	fmt.Printf("Writing %d orders to %s, then %d changes every %s\n", firstOrders, name, batch, pace)
	shop := workload.NewShop(client.Database(name), 1)
	for err = shop.Write(ctx, workload.Inserts, firstOrders); err == nil; time.Sleep(pace) {
		err = shop.Write(ctx, steady, batch)
	}
	return err
}
