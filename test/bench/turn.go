package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/test/compare"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/workload"
)

// turn is one contender's part of a round. Round 0 is the warm-up.
type turn struct {
	contender contender
	on        *stack.Servers
	plan      plan
	round     int
	results   *table

	chain    stack.Chain
	prod, dr *mongo.Database
	shop     *workload.Shop
	promoted bool
}

func (t *turn) label() string {
	if t.round == 0 {
		return "warm-up, " + t.contender.name
	}
	return fmt.Sprintf("round %d, %s", t.round, t.contender.name)
}

func (t *turn) run(ctx context.Context) (err error) {
	database := fmt.Sprint(t.contender.name, t.round)
	t.prod, t.dr = t.on.Prod.Client.Database(database), t.on.DR.Client.Database(database)
	t.shop = workload.NewShop(t.prod, uint64(t.round))
	if t.chain, err = t.contender.chain(database); err != nil {
		return err
	}
	if err := t.firstCopy(ctx); err != nil {
		return fmt.Errorf("%s: %w", measureCopy, err)
	}
	for _, measure := range t.plan.measures {
		switch measure {
		case measureInserts:
			err = t.backlog(ctx, "Backlog of inserts", workload.Inserts)
		case measureMixed:
			err = t.backlog(ctx, "Mixed backlog", workload.Mixed)
		case measureLag:
			err = t.lag(ctx)
		case measureVerify:
			err = t.recoverBy(ctx, t.verify)
		case measureSwitchover:
			err = t.recoverBy(ctx, t.switchover)
		case measureFailover:
			err = t.recoverBy(ctx, t.failover)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", measure, err)
		}
	}
	return t.cleanUp(ctx)
}

// firstCopy also creates the connectors, so it runs even when it is not measured.
func (t *turn) firstCopy(ctx context.Context) error {
	documents := t.plan.events
	if !t.plan.wants(measureCopy) && !t.plan.wants(measureMixed) && !t.plan.wants(measureVerify) {
		documents = minEvents
	}
	if err := t.shop.Write(ctx, workload.Inserts, documents); err != nil {
		return err
	}
	if t.plan.wants(measureCopy) {
		return t.drain(ctx, "First copy", 0, t.chain.Create)
	}
	if err := t.chain.Create(ctx); err != nil {
		return err
	}
	if _, err := t.follow(ctx, 0, time.Now()); err != nil {
		return err
	}
	return t.awaitEqual(ctx)
}

func (t *turn) backlog(ctx context.Context, title string, mix workload.Mix) error {
	if err := t.chain.Source.Pause(ctx); err != nil {
		return err
	}
	time.Sleep(time.Second) // A paused Java task first finishes the poll that it is in.
	before := t.shop.Orders()
	if err := t.shop.Write(ctx, mix, t.plan.events); err != nil {
		return err
	}
	if now, err := workload.CountOrders(ctx, t.dr); err != nil || now != before {
		return errors.Join(err, errors.New("the backlog did not wait for the paused source"))
	}
	return t.drain(ctx, title, before, t.chain.Source.Resume)
}

// conclude ends a measure. It reads the meter first, since the comparison costs the servers CPU.
func (t *turn) conclude(ctx context.Context, meter *meter) ([]usage, error) {
	usages, err := meter.read(ctx)
	if err != nil {
		return nil, err
	}
	return usages, t.awaitEqual(ctx)
}

func (t *turn) awaitEqual(ctx context.Context) error {
	await := t.chain.Await
	if t.promoted {
		await = stack.Await // The sink has ended, as it should.
	}
	return await(ctx, func() error {
		_, err := compare.Deployments(ctx, t.prod.Client(), t.dr.Client(), compare.Options{
			Include: func(database, _ string) bool { return database == t.prod.Name() },
		})
		return err
	})
}

func (t *turn) cleanUp(ctx context.Context) error {
	// Unlike deleting, pausing tells when the tasks have stopped writing.
	for _, connector := range t.chain.Connectors() {
		if t.promoted && connector == t.chain.Sink {
			continue
		}
		if err := connector.Pause(ctx); err != nil {
			return err
		}
	}
	return errors.Join(t.chain.Delete(ctx), t.prod.Drop(ctx), t.dr.Drop(ctx))
}

func (t *turn) record(section, name string, value float64) {
	t.results.add(row{section, name}, t.contender.name, value)
}
