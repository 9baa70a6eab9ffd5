package main

import (
	"context"
	"errors"
	"time"

	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/workload"
)

const hopsTitle = "Each hop alone, inserts per CPU second"

// hops moves one backlog a hop at a time.
func (r *round) hops(ctx context.Context) error {
	events := r.plan.events / 2
	if err := r.shop.Write(ctx, workload.Inserts, events); err != nil {
		return err
	}
	return r.each(ctx, func(t *turn, ctx context.Context) error {
		if err := errors.Join(t.chain.Mirror.Pause(ctx), t.chain.Sink.Pause(ctx)); err != nil {
			return err
		}
		time.Sleep(t.contender.lingers)
		if err := t.fillTopic(ctx, "source", t.chain.Source, r.on.Prod, events); err != nil {
			return err
		}
		if err := t.fillTopic(ctx, "mirror", t.chain.Mirror, r.on.DR, events); err != nil {
			return err
		}
		got, err := t.drain(ctx, t.chain.Sink.Resume)
		if err == nil {
			t.record(hopsTitle, "sink", float64(events)/chainCPU(got.usages))
		}
		return err
	})
}

func (t *turn) fillTopic(ctx context.Context, hop string, connector *stack.Connector, site stack.Backend, events int) error {
	before, err := t.topicSize(site)
	if err != nil {
		return err
	}
	usages, err := t.metered(ctx, func() error {
		if err := connector.Resume(ctx); err != nil {
			return err
		}
		return t.chain.Await(ctx, func() error {
			time.Sleep(quietFor / 4)
			if size, err := t.topicSize(site); err != nil || size-before < int64(events) {
				return errors.Join(err, errors.New("the backlog has not passed the "+hop))
			}
			return nil
		})
	})
	if err == nil {
		t.record(hopsTitle, hop, float64(events)/chainCPU(usages))
	}
	return err
}

func (t *turn) topicSize(site stack.Backend) (size int64, err error) {
	ends, err := site.TopicEnds(t.chain.Topic)
	for _, end := range ends {
		size += end
	}
	return size, err
}
