package chaos

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"syscall"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lifeboat-dr/lifeboat/test/proxy"
	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

func processFaults() (faults []fault) {
	for _, role := range roles {
		onOwner := func(name string, cost cost, harm func(context.Context, *trial, *rand.Rand, *worker) error) {
			faults = append(faults, fault{name: name, cost: cost, target: role, inject: func(ctx context.Context, t *trial, dice *rand.Rand) error {
				owner, err := t.owner(ctx, role, nil)
				if err != nil {
					return err
				}
				return harm(ctx, t, dice, owner)
			}})
		}
		onOwner("process: SIGKILL of the "+role, quick, func(ctx context.Context, _ *trial, dice *rand.Rand, w *worker) error {
			return crash(ctx, dice, w.Process)
		})
		// Its task moves, and it never hears of that.
		onOwner("process: two owners, the "+role+" cut off from its API", quick, func(ctx context.Context, t *trial, dice *rand.Rand, w *worker) error {
			defer w.link.Begin(&proxy.Harm{Cut: true})()
			_, err := t.owner(ctx, role, w)
			return cmp.Or(err, sleep(ctx, time.Second), hold(ctx, dice))
		})
		// It wakes in the middle of whatever it was doing, and does not hear from the API at once.
		onOwner("process: two owners, SIGSTOP of the "+role+" until its task has moved", quick, func(ctx context.Context, t *trial, dice *rand.Rand, w *worker) error {
			if err := w.Signal(syscall.SIGSTOP); err != nil {
				return err
			}
			defer w.link.Begin(&proxy.Harm{Cut: true})()
			_, err := t.owner(ctx, role, w)
			return cmp.Or(errors.Join(sleep(ctx, time.Second), hold(ctx, dice), w.Signal(syscall.SIGCONT)), err, hold(ctx, dice))
		})
		onOwner("process: SIGSTOP past a lease and a transaction's timeout", slow, func(ctx context.Context, _ *trial, _ *rand.Rand, w *worker) error {
			return freeze(ctx, w.Process, pastTimeouts)
		})
	}
	for _, s := range []side{prod, dr} {
		faults = append(faults, fault{name: "process: SIGKILL of an API and its registry", target: "API " + s.String(),
			inject: func(ctx context.Context, t *trial, dice *rand.Rand) error { return crash(ctx, dice, t.api(s)) },
		}, fault{name: "process: SIGSTOP of an API and its registry", cost: slow, target: "API " + s.String(),
			inject: func(ctx context.Context, t *trial, _ *rand.Rand) error { return freeze(ctx, t.api(s), pastTimeouts) },
		})
	}
	return append(faults,
		fault{name: "process: two owners, the sink held up in the middle of DDL", target: stack.Sink, inject: holdUpDDL},
		fault{name: "process: two owners, the sink held up in a write to a capped collection", target: stack.Sink, inject: holdUpCapped},
	)
}

// holdUpDDL lets a sink note its intent to create a collection, and go on only
// when its successor has made and filled that collection.
func holdUpDDL(ctx context.Context, t *trial, dice *rand.Rand) error {
	var intended atomic.Bool
	late := t.ledger.database.Collection(fmt.Sprint("late", dice.Uint32()))
	return t.holdUp(ctx, dice, late, 1, func(request []byte) bool {
		intended.CompareAndSwap(false, bytes.Contains(request, []byte("intent\x00")))
		return intended.Load() && bytes.Contains(request, []byte("listCollections\x00"))
	})
}

// holdUpCapped lets an insert arrive when its document has come and been evicted.
func holdUpCapped(ctx context.Context, t *trial, dice *rand.Rand) error {
	name := fmt.Sprint("capped", dice.Uint32())
	if t.ledger.database.CreateCollection(ctx, name, options.CreateCollection().SetCapped(true).SetSizeInBytes(4096).SetMaxDocuments(2)) != nil {
		return errMissed
	}
	return t.holdUp(ctx, dice, t.ledger.database.Collection(name), 4, func(request []byte) bool {
		return bytes.Contains(request, []byte(name)) && bytes.Contains(request, []byte("documents\x00"))
	})
}

// holdUp inserts a document on PROD and holds back the request that it picks, until
// another sink has brought the last of so many documents to DR.
func (t *trial) holdUp(ctx context.Context, dice *rand.Rand, into *mongo.Collection, documents int, picks func(request []byte) bool) error {
	owner, err := t.owner(ctx, stack.Sink, nil)
	if err != nil {
		return err
	}
	harm := &proxy.Harm{Stray: picks}
	release := t.harm(toMongo, harm)
	defer release()
	for id := 1; id <= documents; id++ {
		if _, err := into.InsertOne(ctx, bson.M{"_id": id}); err != nil || awaitHit(ctx, harm) != nil {
			return errMissed
		}
	}
	defer owner.link.Begin(&proxy.Harm{Cut: true})()
	for began := time.Now(); t.standby().Collection(into.Name()).FindOne(ctx, bson.M{"_id": documents}).Err() != nil; {
		if time.Since(began) > 2*lieInWait || sleep(ctx, 100*time.Millisecond) != nil {
			return errMissed
		}
	}
	release()
	return hold(ctx, dice)
}

func crash(ctx context.Context, dice *rand.Rand, processes ...*servers.Process) error {
	servers.Group(processes).Kill()
	if err := hold(ctx, dice); err != nil {
		return err
	}
	return servers.Group(processes).Start(ctx)
}

func freeze(ctx context.Context, process *servers.Process, length time.Duration) error {
	return errors.Join(process.Signal(syscall.SIGSTOP), sleep(ctx, length), process.Signal(syscall.SIGCONT))
}
