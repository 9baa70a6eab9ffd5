package worker

import (
	"context"
	"reflect"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
)

// stopTimeout is how long a cancelled task may hold up its successor, or the process's exit.
const stopTimeout = 5 * time.Second

// follow starts and stops runners to match orders. It never waits for one.
func (w *worker) follow(ctx context.Context, orders heartbeat.Orders) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if orders.Digest == w.known {
		return
	}
	w.known = orders.Digest
	settings := orders.Settings
	for _, change := range orders.Levels {
		if change.At.After(w.levelled) {
			w.levelled = change.At
			_, _ = w.levels.Apply(change) // the API has checked it
		}
	}

	wanted := map[heartbeat.TaskID]bool{}
	for _, order := range orders.Tasks {
		wanted[order.Task] = true
		previous := w.runners[order.Task]
		if previous != nil && previous.serves(order, settings) {
			continue
		}
		w.runners[order.Task] = w.start(ctx, order, settings, previous)
	}
	for id, r := range w.runners {
		if !wanted[id] && !r.revoked {
			r.revoked = true
			r.cancel()
			go w.forget(r)
		}
	}
}

// serves reports whether r can be left as it is. Only a new generation revives a failed task.
func (r *runner) serves(order heartbeat.Order, settings heartbeat.Settings) bool {
	if r.revoked || r.order.Generation != order.Generation {
		return false
	}
	return r.failed() || r.order.Paused == order.Paused && reflect.DeepEqual(r.settings, settings)
}

// forget stops reporting a revoked task once it has ended, which is how the
// control plane knows that it has.
func (w *worker) forget(r *runner) {
	<-r.done
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.runners[r.order.Task] == r {
		delete(w.runners, r.order.Task)
		w.notify()
	}
}

func (w *worker) awaitRunners() {
	w.mu.Lock()
	defer w.mu.Unlock()
	deadline, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	for _, r := range w.runners {
		select {
		case <-r.done:
		case <-deadline.Done():
			r.task.Log.Warn("task did not stop in time")
		}
	}
}
