package api

import (
	"context"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"

	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
	"github.com/lifeboat-dr/lifeboat/internal/metrics"
)

var (
	registeredMetric = metrics.Gauge("lifeboat_worker_registered", "1 while the worker's heartbeats reach the API.", "role")
	workerTaskMetric = metrics.Gauge("lifeboat_worker_task_state", "Always 1. The label is a task's state as its worker knows it, also while the API is down.",
		"connector", "role", "task", "state")
)

// WorkerMonitor serves a worker's metrics, liveness and readiness.
type WorkerMonitor struct {
	Version string
	last    atomic.Pointer[sentBeat]
}

type sentBeat struct {
	heartbeat.Beat
	answered bool
}

// Observe takes each heartbeat, and the error that it met.
func (m *WorkerMonitor) Observe(beat heartbeat.Beat, err error) {
	m.last.Store(&sentBeat{beat, err == nil})
}

// Serve answers on listener until ctx is cancelled. Nothing that it shows is
// secret, so whoever protection lets reach it needs no credential.
func (m *WorkerMonitor) Serve(ctx context.Context, listener net.Listener, protection Protection) error {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /live", live)
	routes.Handle("GET /ready", serve(m.ready))
	routes.Handle("GET /metrics", metrics.Handler(m.Version, m.collect))
	return serveHTTP(ctx, listener, protection.guard(routes))
}

func (m *WorkerMonitor) ready(*http.Request) (reply, error) {
	if last := m.last.Load(); last == nil || !last.answered {
		return reply{status: http.StatusServiceUnavailable, body: healthBody{"unregistered", "The API does not answer. Tasks that run keep running."}}, nil
	}
	return ok(healthBody{"healthy", "The worker is registered with the API."})
}

func (m *WorkerMonitor) collect(scrape metrics.Scrape) {
	last := m.last.Load()
	if last == nil {
		return
	}
	role := string(last.Worker.Role)
	scrape.Add(registeredMetric, metrics.Bit(last.answered), role)
	for _, report := range last.Reports {
		scrape.Add(workerTaskMetric, 1, report.Task.Connector, role, strconv.Itoa(report.Task.Index), report.State.Shown(report.Trace))
	}
}
