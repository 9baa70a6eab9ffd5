// Package worker runs the tasks that the control plane hands to it, and keeps
// them running while the control plane is away.
package worker

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
	"github.com/lifeboat-dr/lifeboat/connect/logs"
	"github.com/lifeboat-dr/lifeboat/connect/provider"
	"github.com/lifeboat-dr/lifeboat/internal/kafka/security"
	"github.com/lifeboat-dr/lifeboat/internal/wait"
)

const (
	// pollRetry is shorter than the control plane's patience with a broken poll.
	pollRetry   = 200 * time.Millisecond
	beatTimeout = 5 * time.Second
)

// Options configures Run.
type Options struct {
	Role       connect.Role
	Connectors connect.Catalog
	// API hands out the tasks, and serves the built-in schema registry.
	API *client.Client
	// Version is shown in the status of the worker's tasks.
	Version string
	// Embedded says that the control plane runs in this process.
	Embedded bool
	// Security is how to log in to Kafka, or nil. The API hands out no credentials.
	Security *security.Source
	// Providers fill in the placeholders of connectors' configurations.
	Providers provider.Set
	// Converters become those of connect.Site.
	Converters config.Values
	Log        *slog.Logger
	// Observe, if set, is told of each heartbeat and the error that it met.
	Observe func(heartbeat.Beat, error)
}

type worker struct {
	Options
	self   heartbeat.Worker
	levels *logs.Levels
	// changed wakes sendUpdates.
	changed chan struct{}

	mu       sync.Mutex // guards the rest
	sequence int64
	known    string
	// levelled is the time of the last change of a log level.
	levelled time.Time
	runners  map[heartbeat.TaskID]*runner
}

// Run works until ctx is cancelled, then stops its tasks and hands them back.
func Run(ctx context.Context, options Options) {
	host, _ := os.Hostname() // only decorates an id that is unique without it
	id := fmt.Sprintf("%s-%s@%s:%d", options.Role, strings.ToLower(rand.Text()[:6]), host, os.Getpid())
	w := &worker{
		Options: options,
		self:    heartbeat.Worker{ID: id, Role: options.Role, Version: options.Version, Embedded: options.Embedded},
		changed: make(chan struct{}, 1),
		runners: map[heartbeat.TaskID]*runner{},
	}
	w.Log, w.levels = logs.Control(w.Log)
	var updates sync.WaitGroup
	updates.Go(func() { w.sendUpdates(ctx) })
	w.poll(ctx)
	updates.Wait()
	w.awaitRunners()

	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_, _ = w.send(leaving, heartbeat.Leave) // otherwise the lease runs out
}

func (w *worker) poll(ctx context.Context) {
	registered, warned := false, ""
	for ctx.Err() == nil {
		orders, err := w.send(ctx, heartbeat.Poll)
		if err == nil {
			if !registered {
				w.Log.Info("registered with the API", "worker", w.self.ID)
			}
			registered, warned = true, ""
			w.follow(ctx, orders)
			continue
		}
		if ctx.Err() == nil && err.Error() != warned && !w.Embedded {
			w.Log.Warn("no orders from the API; tasks keep running while the worker tries again", "error", err)
		}
		registered, warned = false, err.Error()
		wait.Sleep(ctx, pollRetry)
	}
}

// sendUpdates reports changes at once, instead of with the next poll.
func (w *worker) sendUpdates(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.changed:
			_, _ = w.send(ctx, heartbeat.Update) // the next poll carries the same reports
		}
	}
}

func (w *worker) notify() {
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

func (w *worker) send(ctx context.Context, kind heartbeat.Kind) (orders heartbeat.Orders, err error) {
	w.mu.Lock()
	w.sequence++
	beat := heartbeat.Beat{Version: heartbeat.Version, Kind: kind, Worker: w.self, Sequence: w.sequence, Known: w.known}
	for _, r := range w.runners {
		beat.Reports = append(beat.Reports, r.report())
	}
	w.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, beatTimeout)
	defer cancel()
	err = w.API.Call(ctx, http.MethodPost, heartbeat.Path, beat, &orders)
	if w.Observe != nil {
		w.Observe(beat, err)
	}
	return orders, err
}
