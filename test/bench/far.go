package main

import (
	"context"
	"time"

	"github.com/lifeboat-dr/lifeboat/test/proxy"
	"github.com/lifeboat-dr/lifeboat/test/workload"
)

const (
	farTitle     = "Inserts through a proxy between the sites"
	farRoundTrip = 100 * time.Millisecond
	mirrorSource = "source.cluster.bootstrap.servers"
)

// far drains one backlog with no delay and one with. Both go through the proxy, which costs CPU.
func (t *turn) far(ctx context.Context) error {
	near := t.chain.Mirror.Config[mirrorSource]
	var rates [2]float64
	for i, roundTrip := range []time.Duration{0, farRoundTrip} {
		end := t.on.link.Begin(&proxy.Harm{Delay: roundTrip / 2})
		defer end()
		// A mirror measures the distance when it starts.
		if err := t.mirrorFrom(ctx, t.on.farKafka); err != nil {
			return err
		}
		if err := t.shop.Write(ctx, workload.Inserts, t.plan.events); err != nil {
			return err
		}
		got, err := t.drain(ctx, t.chain.Source.Resume)
		if err != nil {
			return err
		}
		end()
		rates[i] = float64(t.plan.events) * steadyRate(got.samples)
		progress("%s: %s of delay, %.0f events/s", t.label(), roundTrip, rates[i])
		t.record(farTitle, "events/s, "+roundTrip.String()+" of delay", rates[i])
	}
	t.record(farTitle, "share that is kept, %", 100*rates[1]/rates[0])
	return t.mirrorFrom(ctx, near)
}

func (t *turn) mirrorFrom(ctx context.Context, bootstrap string) error {
	if err := t.pause(ctx); err != nil {
		return err
	}
	if err := t.chain.Mirror.Pause(ctx); err != nil {
		return err
	}
	t.chain.Mirror.Config[mirrorSource] = bootstrap
	if err := t.chain.Mirror.Put(ctx); err != nil {
		return err
	}
	return t.chain.Mirror.Resume(ctx)
}
