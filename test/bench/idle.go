package main

import (
	"context"
	"strings"
	"time"
)

const idleTitle = "Idle, % of a core"

// idle counts the chain's processes in full, and of the servers what they take more than with the source paused.
func (t *turn) idle(ctx context.Context) error {
	wait := func() error { time.Sleep(t.plan.idleFor); return nil }
	time.Sleep(quietFor)
	running, err := t.metered(ctx, wait)
	if err != nil {
		return err
	}
	if err := t.pause(ctx); err != nil {
		return err
	}
	paused, err := t.metered(ctx, wait)
	if err != nil {
		return err
	}
	var brokers, databases float64
	for i, u := range running {
		if extra := u.cpuSeconds - paused[i].cpuSeconds; strings.HasSuffix(u.name, "-kafka") {
			brokers += extra
		} else if u.isServer {
			databases += extra
		}
	}
	percent := 100 / t.plan.idleFor.Seconds()
	progress("%s: idle, ms of CPU a second: %s", t.label(), cpuPerEvent(running, int(t.plan.idleFor.Milliseconds())))
	t.record(idleTitle, "the chain's processes and the brokers' extra", (chainCPU(running)+brokers)*percent)
	t.record(idleTitle, "  the chain's processes", chainCPU(running)*percent)
	t.record(idleTitle, "  the brokers' extra", brokers*percent)
	t.record(idleTitle, "MongoDB's extra", databases*percent)
	return nil
}
