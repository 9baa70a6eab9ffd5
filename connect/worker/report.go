package worker

import (
	"encoding/json"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
)

// maxTrace keeps beats and status records small whatever an error quotes.
const maxTrace = 8 << 10

// onHealth shows or clears the trace of a task that still runs.
func (r *runner) onHealth(cause error) {
	trace := ""
	if cause != nil {
		trace = clip(r.describe(cause))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state != heartbeat.Running || r.trace == trace {
		return
	}
	if cause == nil {
		r.retry.Reset()
		r.task.Log.Info("task running")
	} else {
		r.task.Log.Warn("task makes no progress", "cause", trace)
	}
	r.trace = trace
	r.notify()
}

func (r *runner) set(state heartbeat.State, trace string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state, r.trace = state, clip(trace)
	r.notify()
}

// clip cuts from the middle, since the cause is at the start and the remedy at the end.
func clip(trace string) string {
	if len(trace) <= maxTrace {
		return trace
	}
	return trace[:maxTrace/2] + " ... " + trace[len(trace)-maxTrace/2:]
}

func (r *runner) failed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state == heartbeat.Failed
}

func (r *runner) nextDelay() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.retry.NextBackOff()
}

func (r *runner) report() heartbeat.Report {
	r.mu.Lock()
	report := heartbeat.Report{Task: r.order.Task, Generation: r.order.Generation, State: r.state, Trace: r.trace}
	r.mu.Unlock()
	report.Topics = map[string]int64{}
	for topic, uses := range r.task.Topics() {
		report.Topics[r.secrets().Hide(topic)] += uses
	}
	if progress := r.task.Progress(); progress != nil {
		var err error
		if report.Progress, err = json.Marshal(progress); err != nil {
			r.task.Log.Warn("cannot report progress", "error", err)
		}
		report.Progress = r.secrets().HideJSON(report.Progress)
	}
	return report
}
