package main

import (
	"context"
	"net/http"
	"time"

	"github.com/lifeboat-dr/lifeboat/test/workload"
)

const controlTitle = "Control plane"

// calls times the REST calls that people and monitors make most.
func (t *turn) calls(ctx context.Context) error {
	const repeats = 21
	for _, call := range [][2]string{
		{"a connector's status", "/connectors/" + t.chain.Sink.Name + "/status"}, {"the standby's status", "/status"}, {"metrics", "/metrics"},
	} {
		millis := make([]float64, repeats)
		for i := range millis {
			start := time.Now()
			if err := t.contender.sites.DR.API.Call(ctx, http.MethodGet, call[1], nil, nil); err != nil {
				return err
			}
			millis[i] = time.Since(start).Seconds() * 1000
		}
		t.record(controlTitle, call[0]+", ms", median(millis))
	}
	return nil
}

// restart ends all five processes, and times them from their start until a waiting backlog begins to reach DR.
func (t *turn) restart(ctx context.Context) error {
	processes := t.contender.processes
	for i := range processes {
		processes[len(processes)-1-i].Terminate(ctx)
	}
	if err := t.shop.Write(ctx, workload.Inserts, minEvents); err != nil {
		return err
	}
	start := time.Now()
	if err := processes.Start(ctx); err != nil {
		return err
	}
	if err := t.awaitQuiet(ctx); err != nil {
		return err
	}
	samples, err := arrivals(ctx, t.dr, start)
	if err != nil {
		return err
	}
	progress("%s: flowing %.2f s after a restart", t.label(), samples[1].at.Seconds())
	t.record(controlTitle, "from starting every process to a write on DR, ms", samples[1].at.Seconds()*1000)
	return t.awaitEqual(ctx)
}
