package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
	"github.com/lifeboat-dr/lifeboat/connect/provider"
	"github.com/lifeboat-dr/lifeboat/internal/fault"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/kafka/security"
	"github.com/lifeboat-dr/lifeboat/internal/metrics"
	"github.com/lifeboat-dr/lifeboat/internal/wait"
	"github.com/lifeboat-dr/lifeboat/schemas/registry"
)

// runner carries out one order.
type runner struct {
	security   *security.Source
	providers  provider.Set
	converters config.Values
	resolved   atomic.Pointer[provider.Resolved]
	order      heartbeat.Order
	settings   heartbeat.Settings
	// connector is nil if this build lacks the order's class.
	connector connect.Connector
	task      *connect.Task
	api       *client.Client
	notify    func()
	cancel    context.CancelFunc
	done      chan struct{}
	revoked   bool // guarded by worker.mu

	mu    sync.Mutex // guards the rest
	state heartbeat.State
	trace string
	retry *backoff.ExponentialBackOff
}

func (w *worker) start(ctx context.Context, order heartbeat.Order, settings heartbeat.Settings, previous *runner) *runner {
	r := &runner{
		order: order, settings: settings, security: w.Security, providers: w.Providers, converters: w.Converters,
		api: w.API, notify: w.notify, done: make(chan struct{}),
		state: heartbeat.Running, trace: "starting",
		retry: &backoff.ExponentialBackOff{
			InitialInterval: 100 * time.Millisecond, MaxInterval: 3 * time.Second,
			Multiplier: 2, RandomizationFactor: 0.3,
		},
	}
	if order.Paused {
		r.trace = "pausing"
	}
	r.connector, _ = w.Connectors.Find(connect.ClassName.Get(order.Config))
	r.task = &connect.Task{
		Connector: order.Task.Connector, Index: order.Task.Index, Count: order.Count,
		Generation: order.Generation, Config: order.Config, OnHealth: r.onHealth,
		Log: slog.New(discreet{w.Log.With("connector", order.Task.Connector, "task", order.Task.Index).Handler(), r}),
	}
	ctx, r.cancel = context.WithCancel(ctx)
	go func() {
		defer close(r.done)
		if previous != nil {
			r.succeed(previous)
		}
		if order.Paused {
			r.set(heartbeat.Paused, "")
			return
		}
		r.run(ctx)
	}()
	return r
}

// succeed ends the task's previous runner. A new generation fences one that
// hangs, so it need not wait for ever; within a generation nothing else would.
func (r *runner) succeed(previous *runner) {
	previous.cancel()
	var impatience <-chan time.Time
	if previous.order.Generation != r.order.Generation {
		impatience = time.After(stopTimeout)
	}
	select {
	case <-previous.done:
	case <-impatience:
	}
}

func (r *runner) run(ctx context.Context) {
	r.task.Log.Info("task starting", "generation", r.order.Generation)
	failures := metrics.TaskErrors.WithLabelValues(r.order.Task.Connector)
	for ctx.Err() == nil {
		err := r.attempt(ctx)
		if ctx.Err() == nil {
			failures.Inc()
		}
		switch {
		case ctx.Err() != nil:
		case errors.Is(err, connect.ErrSuperseded):
			r.task.Log.Info("task superseded")
			r.set(heartbeat.Unassigned, err.Error()+"; if no other site runs this task, restart it")
			return
		case fault.Is(err):
			r.task.Log.Error("task failed", "error", r.describe(err))
			r.set(heartbeat.Failed, r.describe(err))
			return
		default:
			r.task.Stalled(fmt.Errorf("retrying: %w", err))
			wait.Sleep(ctx, r.nextDelay())
		}
	}
	r.task.Log.Info("task stopped")
}

// attempt calls Run once, on connections of its own, so that a retry inherits nothing broken.
func (r *runner) attempt(ctx context.Context) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &connect.Error{
				Code: "task.panic", Msg: fmt.Sprintf("%v\n%s", cause, debug.Stack()),
				Remedy: "report this bug with its trace, then restart the task",
			}
		}
	}()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer func() {
		if errors.Is(context.Cause(ctx), errSecretsChanged) {
			err = errSecretsChanged
		}
	}()
	if err := r.resolve(ctx, cancel); err != nil {
		return err
	}
	if err := r.checkOrder(); err != nil {
		return err
	}
	schemas, err := r.registry()
	if err != nil {
		return err
	}
	cluster, err := kafka.Connect(ctx, kafka.Config{Brokers: r.settings.Brokers, ClientID: "lifeboat-" + r.order.Task.String(), Security: r.security})
	if err != nil {
		return err
	}
	defer cluster.Close()
	r.task.Site = &connect.Site{
		Kafka: cluster, Security: r.security, Registry: schemas, GroupID: r.settings.GroupID,
		Retention: r.settings.Retention, RetentionBytes: r.settings.RetentionBytes, Converters: r.converters,
	}
	if err := r.connector.Run(ctx, r.task); err != nil {
		return err
	}
	return errors.New("the task ended without being asked to")
}

// registry gives the worker's credential to the built-in registry only.
func (r *runner) registry() (*registry.Client, error) {
	if r.settings.RegistryURL != "" {
		return registry.NewClient(r.settings.RegistryURL)
	}
	return registry.NewClientOver(r.api.Transport, r.api.URL)
}

// checkOrder catches a configuration that the API could not judge, or judged as another version.
func (r *runner) checkOrder() error {
	problem := "this worker has no class " + connect.ClassName.Get(r.order.Config)
	if r.connector != nil {
		review := r.connector.Class().Review(r.task.Config)
		if len(review.Errors) == 0 {
			return nil
		}
		problem = r.withhold(review).Summary()
	}
	return &connect.Error{
		Code: "task.invalid_config", Msg: problem,
		Remedy: "correct the configuration or what its placeholders stand for, or run the API's version of lifeboat; then restart the task",
	}
}

func (r *runner) describe(err error) string {
	var keys []config.Definition
	if r.connector != nil {
		keys = r.connector.Class().Keys
	}
	secrets := r.secrets()
	return config.RedactValues(keys, secrets.Values, secrets.Hide(err.Error()))
}
