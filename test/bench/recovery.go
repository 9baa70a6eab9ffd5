package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/recovery"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/workload"
)

const recoveryTitle = "Recovery"

// recovery makes a measure that only lifeboat has, of a pipeline that has caught up.
func (r *round) recovery(do func(*turn, context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		alone := *r
		alone.turns = slices.DeleteFunc(slices.Clone(r.turns), func(t *turn) bool { return t.contender.sites == nil })
		return alone.running(do)(ctx)
	}
}

// operate times an operation from the request to the reply.
func operate(ctx context.Context, at, peer stack.Site, kind recovery.Kind, order recovery.Order) (op recovery.Operation, took time.Duration, err error) {
	order.Peer = peer.API.URL
	began := time.Now()
	err = at.API.Call(ctx, http.MethodPost, "/"+string(kind)+"?wait=true", order, &op)
	return op, time.Since(began), err
}

// verify follows the first copy, so that both read the same documents.
func (t *turn) verify(ctx context.Context) error {
	sites := t.contender.sites
	op, took, err := operate(ctx, sites.DR, sites.Prod, recovery.Verify, recovery.Order{})
	if err != nil {
		return err
	}
	verdict := op.Verdicts[0]
	if verdict.Documents != t.shop.Orders() {
		return fmt.Errorf("%d of %d documents were compared", verdict.Documents, t.shop.Orders())
	}
	rate := float64(verdict.Documents) / verdict.Ended.Sub(verdict.Began).Seconds()
	progress("%s: verification, %.0f documents/s", t.label(), rate)
	t.record(recoveryTitle, "verification, documents/s, first digest to last", rate)
	t.record(recoveryTitle, "verification, documents/s, start-up included", float64(verdict.Documents)/took.Seconds())
	return nil
}

// repair mends a standby that lacks one document in a thousand of one collection.
func (t *turn) repair(ctx context.Context) error {
	_, err := t.dr.Collection(workload.ShopCollections[0]).DeleteMany(ctx, bson.M{"_id": bson.M{"$mod": bson.A{4000, 0}}})
	if err != nil {
		return err
	}
	sites := t.contender.sites
	_, took, err := operate(ctx, sites.DR, sites.Prod, recovery.Repair, recovery.Order{})
	if err != nil {
		return err
	}
	progress("%s: repair in %.2f s", t.label(), took.Seconds())
	t.record(recoveryTitle, "repair, with its verifications, ms", took.Seconds()*1000)
	return t.compare(ctx)
}

// switchover goes to DR and back, each time under a writer that stops at its first refusal.
func (t *turn) switchover(ctx context.Context) error {
	// A copy, so that the reverse workers end with this measure and count in no other.
	sites := *t.contender.sites
	defer func(own int) { sites.Processes[own:].Kill() }(len(sites.Processes))
	if err := sites.AddReverseWorkers(ctx); err != nil {
		return err
	}
	for _, way := range [][2]stack.Site{{sites.Prod, sites.DR}, {sites.DR, sites.Prod}} {
		from, to := way[0], way[1]
		refused := make(chan error, 1)
		go func() { refused <- writeUntilRefused(ctx, from.Client.Database(t.prod.Name()).Collection("ledger")) }()
		op, _, err := operate(ctx, to, from, recovery.Switchover, recovery.Order{})
		if err != nil {
			return err
		}
		if err := <-refused; err != nil {
			return err
		}
		progress("%s: switchover, writes blocked for %.2f s", t.label(), op.BlockedSeconds)
		t.record(recoveryTitle, "switchover, writes blocked, ms", op.BlockedSeconds*1000)
	}
	if err := t.awaitEqual(ctx); err != nil {
		return err
	}
	// The next turn needs DR without the block that it has kept.
	return sites.DR.Client.Database("admin").RunCommand(ctx, bson.D{{Key: "setUserWriteBlockMode", Value: 1}, {Key: "global", Value: false}}).Err()
}

func writeUntilRefused(ctx context.Context, ledger *mongo.Collection) error {
	const userWritesBlocked = 371
	for ; ; time.Sleep(lagTick) {
		_, err := ledger.InsertOne(ctx, bson.M{"at": time.Now()})
		if refusal, ok := errors.AsType[mongo.ServerError](err); ok && refusal.HasErrorCode(userWritesBlocked) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// failover promotes a standby that has caught up. It ends the stream, so it comes last.
func (t *turn) failover(ctx context.Context) error {
	sites := t.contender.sites
	_, took, err := operate(ctx, sites.DR, sites.Prod, recovery.Failover, recovery.Order{KeepWritable: true})
	if err != nil {
		return err
	}
	t.promoted = true
	progress("%s: failover in %.2f s", t.label(), took.Seconds())
	t.record(recoveryTitle, "failover, ms", took.Seconds()*1000)
	return t.awaitEqual(ctx)
}
