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

// round is a new database of PROD with new connectors. Round 0 is the warm-up.
// Between measures every source is paused.
type round struct {
	on      *ground
	plan    plan
	number  int
	results *table

	prod  *mongo.Database
	shop  *workload.Shop
	turns []*turn
	// only, if set, picks the collections to compare.
	only func(collection string) bool
}

// turn is one contender's part of a round.
type turn struct {
	*round
	contender contender
	chain     stack.Chain
	dr        *mongo.Database
	promoted  bool
}

func (r *round) run(ctx context.Context, database string, contenders []contender, measure func(context.Context) error) error {
	r.prod = r.on.Prod.Client.Database(database)
	for _, c := range contenders {
		t := &turn{round: r, contender: c, dr: r.on.DR.Client.Database(database + c.suffix)}
		var err error
		if t.chain, err = c.chain(database); err != nil {
			return err
		}
		r.turns = append(r.turns, t)
	}
	if err := measure(ctx); err != nil {
		return err
	}
	if err := r.each(ctx, (*turn).cleanUp); err != nil {
		return err
	}
	return r.prod.Drop(ctx)
}

// each lets the contenders take turns. Who goes first alternates from round to round.
func (r *round) each(ctx context.Context, do func(*turn, context.Context) error) error {
	for i := range r.turns {
		t := r.turns[(i+r.number)%len(r.turns)]
		if err := do(t, ctx); err != nil {
			return fmt.Errorf("%s: %w", t.label(), err)
		}
	}
	return nil
}

// running makes a measure of a pipeline that has caught up.
func (r *round) running(do func(*turn, context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		return r.each(ctx, func(t *turn, ctx context.Context) error {
			if err := t.catchUp(ctx); err != nil {
				return err
			}
			if err := t.on.flush(ctx); err != nil {
				return err
			}
			if err := do(t, ctx); err != nil {
				return err
			}
			return t.pause(ctx)
		})
	}
}

func (t *turn) label() string {
	if t.number == 0 {
		return "warm-up, " + t.contender.name
	}
	return fmt.Sprintf("round %d, %s", t.number, t.contender.name)
}

func (t *turn) catchUp(ctx context.Context) error {
	if err := t.chain.Source.Resume(ctx); err != nil {
		return err
	}
	if _, err := t.chain.Source.Await(ctx, stack.Running); err != nil {
		return err
	}
	return t.awaitEqual(ctx)
}

func (t *turn) pause(ctx context.Context) error {
	if t.promoted {
		return nil
	}
	err := t.chain.Source.Pause(ctx)
	time.Sleep(t.contender.lingers)
	return err
}

func (t *turn) compare(ctx context.Context) error {
	_, err := compare.Deployments(ctx, t.prod.Client(), t.dr.Client(), compare.Options{
		OnDR: map[string]string{t.prod.Name(): t.dr.Name()},
		Include: func(database, collection string) bool {
			return database == t.prod.Name() && (t.only == nil || t.only(collection))
		},
	})
	return err
}

func (t *turn) awaitEqual(ctx context.Context) error {
	await := t.chain.Await
	if t.promoted {
		await = stack.Await // The sink has ended, as it should.
	}
	return await(ctx, func() error { return t.compare(ctx) })
}

// index gives DR the indexes that a contender does not replicate.
func (t *turn) index(ctx context.Context, collection string, indexes []mongo.IndexModel) error {
	if t.contender.sites != nil || len(indexes) == 0 {
		return nil
	}
	_, err := t.dr.Collection(collection).Indexes().CreateMany(ctx, indexes)
	return err
}

func (t *turn) cleanUp(ctx context.Context) error {
	// Unlike deleting, pausing tells when the tasks have stopped writing.
	for _, connector := range t.chain.Connectors() {
		if t.promoted && connector != t.chain.Mirror {
			continue
		}
		if err := connector.Pause(ctx); err != nil {
			return err
		}
	}
	return errors.Join(t.chain.Delete(ctx), t.dr.Drop(ctx))
}

func (t *turn) record(section, name string, value float64) {
	t.results.add(row{section, name}, t.contender.name, value)
}
