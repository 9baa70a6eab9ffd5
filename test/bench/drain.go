package main

import (
	"context"
	"fmt"
	"time"

	"github.com/lifeboat-dr/lifeboat/test/workload"
)

const (
	sampleEvery = 40 * time.Millisecond
	stallLimit  = 2 * time.Minute
)

// sample says what share of a backlog had reached DR, how long after its release.
type sample struct {
	at    time.Duration
	share float64
}

// drain times a backlog from release until DR has it. DR holds before orders at first.
func (t *turn) drain(ctx context.Context, title string, before int64, release func(context.Context) error) error {
	meter, err := startMeter(ctx, t.contender.processes, t.on.Processes)
	if err != nil {
		return err
	}
	defer meter.stop()
	start := time.Now()
	if err := release(ctx); err != nil {
		return err
	}
	samples, err := t.follow(ctx, before, start)
	if err != nil {
		return err
	}
	usages, err := t.conclude(ctx, meter)
	if err != nil {
		return err
	}
	events := float64(t.plan.events)
	rate := events * steadyRate(samples)
	progress("%s: %s, %.0f events/s", t.label(), title, rate)
	t.record(title, "events/s, from 2% to 98%", rate)
	t.record(title, "events/s, start-up included", events/samples[len(samples)-1].at.Seconds())
	t.recordUsage(title, usages, events)
	return nil
}

// follow samples DR's count of orders until it reaches PROD's. The count is the one
// sign of progress that is cheap and means the same for both chains. It rises evenly
// in a mixed backlog too, since inserts and deletes are spread evenly through it.
func (t *turn) follow(ctx context.Context, before int64, start time.Time) ([]sample, error) {
	samples := []sample{{}}
	for checked := start; ; time.Sleep(sampleEvery) {
		count, err := workload.CountOrders(ctx, t.dr)
		if err != nil {
			return nil, err
		}
		now, last := sample{time.Since(start), float64(count-before) / float64(t.shop.Orders()-before)}, samples[len(samples)-1]
		switch {
		case now.share >= 1:
			return append(samples, now), nil
		case now.share != last.share:
			samples, checked = append(samples, now), time.Now()
		case now.at-last.at > stallLimit:
			return nil, fmt.Errorf("DR has stood at %d of %d orders for %s", count, t.shop.Orders(), stallLimit)
		case time.Since(checked) > 2*time.Second:
			if err := t.chain.Failure(ctx); err != nil {
				return nil, err
			}
			checked = time.Now()
		}
	}
}

// steadyRate is the share drained per second between the first samples to reach 2% and 98%.
// If those are one sample, the backlog came in one piece, and the whole time counts.
func steadyRate(samples []sample) float64 {
	reaching := func(share float64) sample {
		for _, s := range samples {
			if s.share >= share {
				return s
			}
		}
		return samples[len(samples)-1]
	}
	from, to := reaching(0.02), reaching(0.98)
	if from == to {
		from = sample{}
	}
	return (to.share - from.share) / (to.at - from.at).Seconds()
}
