package chaos

import (
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
)

// The ledger's collections.
const (
	head    = "head"
	left    = "left"
	right   = "right"
	entries = "entries"
)

const (
	cells = 100
	// Steps come in stretches with entries and without. Without, a step that is lost
	// or repeated meets no duplicate key and no missing document that would give it away.
	stretch = 16
)

// row is a document of the ledger.
type row struct {
	In    string `bson:"in,omitempty"`
	ID    int64  `bson:"_id"`
	Count int64  `bson:"count"`
	Hash  int64  `bson:"hash"`
}

// sum is the row's share of a state's digest, which adds up in any order.
func (r row) sum() uint64 {
	hash := fnv.New64a()
	fmt.Fprint(hash, r)
	return hash.Sum64()
}

// state is one that PROD has had, or is about to.
type state struct {
	digest uint64
	// acknowledged is when PROD said that a majority holds it.
	acknowledged time.Time
}

// ledger is a chain of transactions. Step n counts the head up to n and hashes it
// on, adds to a cell in each of two collections, and may insert an entry and delete
// an old one. So a snapshot says which step it is at, and must be that step's state.
type ledger struct {
	database *mongo.Database
	dice     *rand.Rand
	rows     map[string]map[int64]row
	digest   uint64

	mu sync.Mutex
	// states has one for each step. The last may not be acknowledged yet.
	states []state
}

func hasEntry(step int64) bool { return step > 0 && step/stretch%2 == 0 }

func openLedger(ctx context.Context, database *mongo.Database, seed uint64) (*ledger, error) {
	l := &ledger{database: database, dice: rand.New(rand.NewPCG(seed, 1)), rows: map[string]map[int64]row{entries: {}}}
	// The padding makes the first copy take many ranges.
	padding := strings.Repeat("x", 1000)
	for name, count := range map[string]int64{head: 1, left: cells, right: cells} {
		l.rows[name] = map[int64]row{}
		var documents []bson.M
		for id := range count {
			l.put(row{In: name, ID: id})
			documents = append(documents, bson.M{"_id": id, "count": int64(0), "hash": int64(0), "padding": padding})
		}
		if _, err := database.Collection(name).InsertMany(ctx, documents); err != nil {
			return nil, err
		}
	}
	l.states = []state{{l.digest, time.Now()}}
	return l, database.CreateCollection(ctx, entries)
}

func (l *ledger) put(r row) {
	l.remove(r.In, r.ID)
	l.rows[r.In][r.ID], l.digest = r, l.digest+r.sum()
}

func (l *ledger) remove(in string, id int64) {
	if old, ok := l.rows[in][id]; ok {
		l.digest -= old.sum()
		delete(l.rows[in], id)
	}
}

type write func(context.Context) error

// plan takes the next step in the model, and gives the writes that take it on PROD.
func (l *ledger) plan() (step int64, writes []write) {
	last := l.rows[head][0]
	step, hash := last.Count+1, int64(last.sum()^l.dice.Uint64())
	add := func(in string, id, amount int64) {
		l.put(row{in, id, l.rows[in][id].Count + amount, hash})
		writes = append(writes, func(ctx context.Context) error {
			_, err := l.database.Collection(in).UpdateByID(ctx, id, bson.M{"$inc": bson.M{"count": amount}, "$set": bson.M{"hash": hash}})
			return err
		})
	}
	amount := 1 + l.dice.Int64N(100)
	add(left, l.dice.Int64N(cells), -amount)
	add(head, 0, 1)
	add(right, l.dice.Int64N(cells), amount)
	if old := step - 2*stretch; hasEntry(step) {
		l.put(row{entries, step, amount, hash})
		l.remove(entries, old)
		writes = append(writes, func(ctx context.Context) error {
			_, err := l.database.Collection(entries).BulkWrite(ctx, []mongo.WriteModel{
				mongo.NewInsertOneModel().SetDocument(row{ID: step, Count: amount, Hash: hash}),
				mongo.NewDeleteOneModel().SetFilter(bson.M{"_id": old}),
			})
			return err
		})
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.states = append(l.states, state{digest: l.digest})
	return step, writes
}

// step takes one step on PROD, however many tries that needs.
func (l *ledger) step(ctx context.Context) {
	step, writes := l.plan()
	for l.try(ctx, step, writes) != nil {
		if sleep(ctx, 50*time.Millisecond) != nil {
			return
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.states[step].acknowledged = time.Now()
}

func (l *ledger) try(ctx context.Context, step int64, writes []write) error {
	safely := options.Transaction().SetReadConcern(readconcern.Snapshot()).SetWriteConcern(writeconcern.Majority())
	return l.database.Client().UseSession(ctx, func(ctx context.Context) error {
		_, err := mongo.SessionFromContext(ctx).WithTransaction(ctx, func(ctx context.Context) (any, error) {
			// An earlier try whose outcome is unknown may have committed.
			at, err := stepIn(ctx, l.database)
			for i := 0; err == nil && at < step && i < len(writes); i++ {
				err = writes[i](ctx)
			}
			return nil, err
		}, safely)
		return err
	})
}

// recorded gives a step's state, and false if PROD has not been asked for that step.
func (l *ledger) recorded(step int64) (state, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if step < 0 || step >= int64(len(l.states)) {
		return state{}, false
	}
	return l.states[step], true
}

// acknowledged is the last step that a majority of PROD holds.
func (l *ledger) acknowledged() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := len(l.states) - 1
	if l.states[last].acknowledged.IsZero() {
		last--
	}
	return int64(last)
}

func stepIn(ctx context.Context, database *mongo.Database) (int64, error) {
	var at row
	err := database.Collection(head).FindOne(ctx, bson.D{}).Decode(&at)
	return at.Count, err
}

// judge reads the whole ledger at a site, and holds it against the history.
func (l *ledger) judge(ctx context.Context, database *mongo.Database) (step int64, err error) {
	fields := func(in string) bson.M {
		return bson.M{"$project": bson.M{"count": 1, "hash": 1, "in": bson.M{"$literal": in}}}
	}
	pipeline := bson.A{fields(head)}
	for _, in := range []string{left, right, entries} {
		pipeline = append(pipeline, bson.M{"$unionWith": bson.M{"coll": in, "pipeline": bson.A{fields(in)}}})
	}
	cursor, err := database.Collection(head).Aggregate(ctx, pipeline, options.Aggregate().SetBatchSize(10*cells))
	var rows []row
	if err == nil {
		err = cursor.All(ctx, &rows)
	}
	if err != nil {
		return 0, err
	}
	var digest uint64
	for _, r := range rows {
		if digest += r.sum(); r.In == head {
			step = r.Count
		}
	}
	if had, ok := l.recorded(step); !ok || had.digest != digest {
		return step, violation("consistent", "DR shows step %d of the ledger with %d rows, in a state that PROD never had", step, len(rows))
	}
	return step, nil
}
