package connect

import (
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/lifeboat-dr/lifeboat/connect/config"
)

// Task is one share of a connector's work. Its methods may be called from any goroutine.
type Task struct {
	Connector    string
	Index, Count int
	// Generation rises with every new assignment. Where two owners of a task
	// meet, the higher one wins. It stays the same when Run is called again.
	Generation int64
	// Config has passed the class's validation.
	Config config.Values
	Site   *Site
	Log    *slog.Logger
	// OnHealth, if set, is told when the task turns healthy (nil) and each
	// time that it stalls. It must not block.
	OnHealth func(cause error)

	mu       sync.Mutex // keeps calls of OnHealth in the order of changes to healthy
	healthy  atomic.Bool
	progress atomic.Pointer[any]

	using sync.Mutex // guards uses
	uses  map[string]int64
}

// Healthy says that the task made progress, which clears the error in its
// status and resets the backoff. It is cheap enough to call for every batch.
func (t *Task) Healthy() {
	if !t.healthy.Load() {
		t.setHealth(nil)
	}
}

// Stalled says that the task makes no progress although it has no error to
// return. Its status shows cause until the next Healthy.
func (t *Task) Stalled(cause error) { t.setHealth(cause) }

func (t *Task) setHealth(cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.healthy.Store(cause == nil)
	if t.OnHealth != nil {
		t.OnHealth(cause)
	}
}

// Report publishes the task's position. The latest value is marshalled to JSON
// at the next heartbeat, on another goroutine, so it must not be changed afterwards.
func (t *Task) Report(progress any) { t.progress.Store(&progress) }

// Uses says that the task has read from a topic, which REST then lists. A Writer calls it for what it writes.
func (t *Task) Uses(topic string) {
	t.using.Lock()
	defer t.using.Unlock()
	if t.uses == nil {
		t.uses = map[string]int64{}
	}
	t.uses[topic]++
}

// Topics counts the calls of Uses by topic.
func (t *Task) Topics() map[string]int64 {
	t.using.Lock()
	defer t.using.Unlock()
	return maps.Clone(t.uses)
}

// Progress returns the value last given to Report, or nil.
func (t *Task) Progress() any {
	if progress := t.progress.Load(); progress != nil {
		return *progress
	}
	return nil
}
