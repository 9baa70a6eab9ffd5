package topology

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

const (
	parcels = 2000
	// zones are the values of the shard key. The upper half lives on the second shard.
	zones = 100
	// burst is how many writes a load makes at full speed whenever it is asked for more. It
	// then trickles, so that a slow machine does not pile up a backlog during one long step.
	burst = 300
)

// parcel is long enough that the server logs its updates as diffs.
func parcel(id, zone int) bson.D {
	return doc("_id", id, "zone", zone, "bin", id%50, "scans", bson.A{}, "label", strings.Repeat("x", 200))
}

func (p pipeline) fill(database, name string) *mongo.Collection {
	p.t.Helper()
	documents := make([]bson.D, parcels)
	for id := range documents {
		documents[id] = parcel(id, id%zones)
	}
	collection := p.Prod.Client.Database(database).Collection(name)
	_, err := collection.InsertMany(p.t.Context(), documents)
	p.must(err)
	p.run(p.Prod, database, "createIndexes", name, "indexes", bson.A{doc("key", doc("zone", 1), "name", "zone_1")})
	return collection
}

// load changes parcels in the background, on any release. A write may fail, as in an election.
type load struct {
	p          pipeline
	collection *mongo.Collection
	dice       *rand.Rand
	succeeded  atomic.Int64
	askedAt    atomic.Int64
	stop       func()
}

func (p pipeline) startLoad(collection *mongo.Collection) *load {
	l := &load{p: p, collection: collection, dice: rand.New(rand.NewPCG(*seed, 0))}
	var stopped atomic.Bool
	var writer sync.WaitGroup
	writer.Go(func() {
		for !stopped.Load() {
			if l.step(context.Background()) == nil {
				l.succeeded.Add(1)
			}
			pause := 5 * time.Millisecond
			if l.succeeded.Load() > l.askedAt.Load()+burst {
				pause = 250 * time.Millisecond
			}
			time.Sleep(pause)
		}
	})
	l.stop = func() { stopped.Store(true); writer.Wait() }
	p.t.Cleanup(l.stop)
	return l
}

// more waits for further writes to succeed.
func (l *load) more() {
	l.p.t.Helper()
	l.askedAt.Store(l.succeeded.Load())
	goal := l.askedAt.Load() + 40
	l.p.await(func(context.Context) error {
		if short := goal - l.succeeded.Load(); short > 0 {
			return fmt.Errorf("%d writes are yet to succeed", short)
		}
		return nil
	})
}

// finish ends the load and demands that DR catches up.
func (l *load) finish() {
	l.p.t.Helper()
	l.more()
	l.stop()
	l.p.awaitBarrier()
}

func (l *load) step(ctx context.Context) error {
	if l.dice.IntN(4) > 0 {
		return l.write(ctx)
	}
	return l.collection.Database().Client().UseSession(ctx, func(ctx context.Context) error {
		session := mongo.SessionFromContext(ctx)
		err := session.StartTransaction()
		for i := 0; i < 3 && err == nil; i++ {
			err = l.write(ctx)
		}
		if err != nil {
			return err
		}
		return session.CommitTransaction(ctx)
	})
}

func (l *load) write(ctx context.Context) error {
	id, zone := l.dice.IntN(parcels), l.dice.IntN(zones)
	var now struct{ Zone, Bin int }
	err := l.collection.FindOne(ctx, doc("_id", id)).Decode(&now)
	key := doc("_id", id, "zone", now.Zone, "bin", now.Bin)
	switch roll := l.dice.IntN(10); {
	case err == mongo.ErrNoDocuments: //nolint:errorlint // The driver does not wrap it.
		_, err = l.collection.InsertOne(ctx, parcel(id, zone))
	case err != nil:
	case roll < 3:
		_, err = l.collection.UpdateOne(ctx, key, doc("$push", doc("scans", zone), "$inc", doc("weight", 1, "count", 2)))
	case roll < 7:
		_, err = l.collection.UpdateOne(ctx, key, doc("$set", doc("zone", zone)))
	case roll < 9:
		_, err = l.collection.ReplaceOne(ctx, key, parcel(id, zone))
	default:
		_, err = l.collection.DeleteOne(ctx, key)
	}
	return err
}
