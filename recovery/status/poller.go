package status

import (
	"context"
	"sync"
	"time"
)

const (
	// period is not a whole second, so that looks and watermarks do not keep step.
	period = 900 * time.Millisecond
	// lookTimeout ends a look at a server that does not answer.
	lookTimeout = 4 * time.Second
)

// probe looks at one server. Calls never overlap, and a view is not changed once returned.
type probe[View any] interface {
	look(context.Context) View
	close()
}

// poller keeps a probe's latest view, so that a report never waits for a server that is away.
type poller[View any] struct {
	stop  context.CancelFunc
	nudge chan struct{}

	mu   sync.Mutex
	view View
	// begun is when the look that gave view began.
	begun   time.Time
	changed chan struct{}
}

func startPoller[View any](ctx context.Context, running *sync.WaitGroup, probe probe[View]) *poller[View] {
	ctx, stop := context.WithCancel(ctx)
	p := &poller[View]{stop: stop, nudge: make(chan struct{}, 1), changed: make(chan struct{})}
	running.Go(func() {
		defer probe.close()
		for ctx.Err() == nil {
			p.look(ctx, probe)
			select {
			case <-time.After(period):
			case <-p.nudge:
			case <-ctx.Done():
			}
		}
	})
	return p
}

func (p *poller[View]) look(ctx context.Context, probe probe[View]) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	begun := time.Now()
	view := probe.look(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.changed)
	p.view, p.begun, p.changed = view, begun, make(chan struct{})
}

func (p *poller[View]) halt() {
	if p != nil {
		p.stop()
	}
}

// since gives a view from a look that began after a time, or the latest once
// ctx ends. A nil poller has seen nothing.
func (p *poller[View]) since(ctx context.Context, after time.Time) (none View) {
	for p != nil {
		p.mu.Lock()
		view, begun, changed := p.view, p.begun, p.changed
		p.mu.Unlock()
		if !begun.Before(after) {
			return view
		}
		select {
		case p.nudge <- struct{}{}:
		default:
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return view
		}
	}
	return none
}

// meter turns readings of a counter into a rate.
type meter struct {
	at    time.Time
	epoch int64
	count int64
	rate  float64
}

// note takes a reading. The rate is renewed once a span has passed, and
// readings of different epochs are not compared.
func (m *meter) note(at time.Time, epoch, count int64, span time.Duration) {
	passed := at.Sub(m.at)
	switch {
	case m.at.IsZero() || epoch != m.epoch || count < m.count:
		*m = meter{at: at, epoch: epoch, count: count, rate: m.rate}
	case passed >= span:
		*m = meter{at, epoch, count, float64(count-m.count) / passed.Seconds()}
	}
}
