// Package control is a site's control plane: it stores connectors, hands their
// tasks to workers, and knows their status. Package api puts it on HTTP.
package control

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
	"github.com/lifeboat-dr/lifeboat/connect/logs"
	"github.com/lifeboat-dr/lifeboat/internal/fault"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/wait"
)

const (
	// queueTimeout is how long a change waits for Kafka to come back.
	queueTimeout = 10 * time.Second
	// kafkaTimeout outlasts the open transaction of a dead producer.
	kafkaTimeout = 30 * time.Second
	tick         = time.Second
)

// Options configures NewElection.
type Options struct {
	Kafka      *kafka.Cluster
	Settings   heartbeat.Settings
	Connectors connect.Catalog
	// URL is where other replicas reach this one.
	URL     string
	Version string
	Log     *slog.Logger
}

// Plane is the control plane. Its methods may be called from any goroutine.
// Reads come from memory, and changes are stored one at a time by Run.
type Plane struct {
	options  Options
	store    store // belongs to Run
	requests chan request
	wakeup   chan struct{}
	// ended is closed when Run returns.
	ended chan struct{}

	// mu guards the rest. It is never held while waiting for Kafka.
	mu       sync.Mutex
	state    *state
	members  map[string]*member
	progress map[heartbeat.TaskID]Progress
	// discovered holds the topics in use that are not stored yet.
	discovered map[string]topicRecord
	levels     []logs.Change
	// outage is why nothing can be stored now.
	outage error
	// changed is closed and replaced whenever the state or a worker's tasks change.
	changed chan struct{}
}

// request is a change waiting for its turn. plan runs with Plane.mu held.
type request struct {
	plan func(*change) error
	done chan error
}

// open takes the site over from any earlier API and replays its state. The caller must call Run.
func open(ctx context.Context, options Options) (*Plane, error) {
	p := &Plane{
		options: options, store: store{cluster: options.Kafka, group: options.Settings.GroupID, url: options.URL, key: rand.Text()},
		requests: make(chan request), wakeup: make(chan struct{}, 1), changed: make(chan struct{}), ended: make(chan struct{}),
		members: map[string]*member{}, progress: map[heartbeat.TaskID]Progress{}, discovered: map[string]topicRecord{},
	}
	var err error
	if p.state, err = p.store.open(ctx); err != nil {
		return nil, err
	}
	p.awaitOwners(time.Now())
	return p, nil
}

// Run stores changes and assigns tasks until ctx is cancelled, riding out any
// outage of Kafka. It returns an error if another replica takes the site over.
func (p *Plane) Run(ctx context.Context) error {
	defer close(p.ended)
	for err := p.lead(ctx); ctx.Err() == nil; {
		if fault.Is(err) || errors.Is(err, errDeposed) {
			return err
		}
		p.setOutage(err)
		if !errors.Is(err, kafka.ErrFenced) {
			wait.Sleep(ctx, tick/2)
		}
		if err = p.reopen(ctx); err == nil {
			err = p.lead(ctx)
		}
	}
	return nil
}

// Key is what other replicas present when they forward a request.
func (p *Plane) Key() string { return p.store.key }

// Health returns why changes cannot be stored now, or nil.
func (p *Plane) Health() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.outage
}

func (p *Plane) setOutage(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.outage == nil || p.outage.Error() != err.Error() {
		p.options.Log.Warn("cannot use Kafka; tasks keep their workers and changes wait", "error", err)
	}
	p.outage = err
}

// reopen replays the topics, since a commit that failed may have taken effect.
func (p *Plane) reopen(ctx context.Context) error {
	replayed, err := p.store.open(ctx)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, name := range p.state.names() {
		if replayed.require(name) != nil {
			p.options.Log.Error("the config topic no longer holds a connector; unless it was deleted, create it again", "connector", name)
		}
	}
	replayed.generation = max(replayed.generation, p.state.generation)
	p.state, p.outage = replayed, nil
	p.broadcast()
	p.options.Log.Info("Kafka is back")
	return nil
}

// lead works with the open store until that fails.
func (p *Plane) lead(ctx context.Context) error {
	defer p.store.close()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for ctx.Err() == nil {
		if err := p.store.verify(); err != nil {
			return err
		}
		if err := p.reconcile(ctx); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		case <-p.wakeup:
		case <-p.store.configs.Arrived():
		case r := <-p.requests:
			if err := p.serve(ctx, r); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// serve answers a request, and returns an error only if the store has failed.
func (p *Plane) serve(ctx context.Context, r request) error {
	var refusal error
	err := p.commit(ctx, func(c *change) {
		if refusal = r.plan(c); refusal != nil {
			c.entries = nil
		}
	})
	if err != nil {
		r.done <- refuse(Unavailable, "Kafka did not confirm the change, which may or may not take effect; check and repeat it: %v", err)
		return err
	}
	// Placing new tasks first lets the caller see them in the next status.
	err = p.reconcile(ctx)
	r.done <- refusal
	return err
}

// commit plans a change, stores it, and only then applies it to memory.
func (p *Plane) commit(ctx context.Context, plan func(*change)) error {
	p.mu.Lock()
	c := &change{generation: p.state.generation}
	plan(c)
	p.mu.Unlock()
	if len(c.entries) == 0 {
		return nil
	}
	if err := p.store.commit(ctx, c); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.broadcast()
	for _, e := range c.entries {
		if err := p.state.apply(e.key, e.value); err != nil {
			return fmt.Errorf("apply %s: %w", e.key, err)
		}
	}
	return nil
}

// submit has Run carry out a plan, and waits for the outcome.
func (p *Plane) submit(ctx context.Context, plan func(*change) error) error {
	r := request{plan: plan, done: make(chan error, 1)}
	select {
	case p.requests <- r:
		return <-r.done
	case <-ctx.Done():
		return refuse(Unavailable, "nothing was changed: %v", ctx.Err())
	case <-p.ended:
		return refuse(Unavailable, "nothing was changed, because the lead has passed to another replica; try again")
	case <-time.After(queueTimeout):
		return refuse(Unavailable, "nothing was changed, because Kafka does not answer; try again when GET /health is 200")
	}
}

func (p *Plane) wake() {
	select {
	case p.wakeup <- struct{}{}:
	default:
	}
}

func (p *Plane) broadcast() {
	close(p.changed)
	p.changed = make(chan struct{})
}

// await returns once done, which runs with mu held, is true, or when ctx ends.
func (p *Plane) await(ctx context.Context, done func() bool) {
	for {
		p.mu.Lock()
		finished, changed := done(), p.changed
		p.mu.Unlock()
		if finished {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}
