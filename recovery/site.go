package recovery

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
	"github.com/lifeboat-dr/lifeboat/connect/provider"
)

// Options describes a site.
type Options struct {
	Plane    *control.Plane
	Settings heartbeat.Settings
	// Resolve fills in the placeholders of a connector's keys.
	Resolve func(c control.Connector, keys ...string) (provider.Resolved, error)
	// Tasks is what the site's tasks are given.
	Tasks *connect.Site
	// Self reaches this site's own API. Peer, which may be nil, reaches the other site's.
	Self, Peer *client.Client
	Log        *slog.Logger
}

// Site runs a site's operations, and does for the other site's what only it can.
type Site struct {
	Options
	ctx  context.Context //nolint:containedctx // An operation outlives the request that starts it.
	work sync.WaitGroup

	// starting lets one operation be planned at a time.
	starting sync.Mutex
	mu       sync.Mutex
	runs     []*run
	asked    map[string]asked
	// sending lets one request be stored at a time, since a second producer would fence the first.
	sending sync.Mutex

	// blocking orders all changes to the write block, and guards leases.
	blocking sync.Mutex
	// leases says when each topic's PROD gets its writes back.
	leases map[string]time.Time
}

// NewSite makes a site whose operations end with ctx. The caller must call Run.
func NewSite(ctx context.Context, options Options) *Site {
	return &Site{Options: options, ctx: ctx, asked: map[string]asked{}, leases: map[string]time.Time{}}
}

var planners = map[Kind]func(*run, context.Context) error{
	Verify: (*run).planVerify, Repair: (*run).planRepair, Rewind: (*run).planRewind,
	Quarantine: (*run).planQuarantine, Release: (*run).planRelease,
	Failover: (*run).planFailover, Switchover: (*run).planSwitchover,
	Failback: (*run).planFailback, Reinstate: (*run).planReinstate,
}

// Start plans an operation and, unless it is a dry run, starts it. If the same
// one is running already, it returns that.
func (s *Site) Start(ctx context.Context, kind Kind, order Order, caller string) (Operation, error) {
	// A failover waits for no other plan, which may hang on a PROD that is gone.
	if kind != Failover && !order.DryRun {
		s.starting.Lock()
		defer s.starting.Unlock()
	}
	streams, err := s.choose(order.Stream)
	if err != nil {
		return Operation{}, err
	}
	r := newRun(kind, order, caller)
	r.site, r.streams, r.log = s, streams, s.Log
	for _, stream := range streams {
		r.op.Streams = append(r.op.Streams, stream.Topic)
	}
	if r.peer, err = s.peerFor(order, streams); err != nil {
		return Operation{}, err
	}
	if same, err := s.makeRoom(r); err != nil || same != nil {
		return same.snapshot(), err
	}
	if err := planners[kind](r, ctx); err != nil {
		r.close()
		return Operation{}, err
	}
	if order.DryRun {
		return r.rehearse(), nil
	}
	for _, other := range r.displaced {
		other.cancel()
	}
	s.launch(r)
	return r.snapshot(), nil
}

func (s *Site) launch(r *run) {
	const remembered = 100
	var ctx context.Context
	ctx, r.cancel = context.WithCancel(s.ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.runs, (*run).ended); i >= 0 && len(s.runs) >= remembered {
		s.runs = slices.Delete(s.runs, i, i+1)
	}
	s.runs = append(s.runs, r)
	s.work.Go(func() {
		defer r.cancel()
		r.execute(ctx)
	})
}

// makeRoom lets a stream have one operation at a time. A failover displaces any other.
func (s *Site) makeRoom(r *run) (same *run, err error) {
	if r.order.DryRun {
		return nil, nil
	}
	for _, other := range s.remembered() {
		op := other.snapshot()
		switch {
		case other.ended() || !slices.ContainsFunc(op.Streams, func(topic string) bool { return r.covers(topic) }):
		case other.repeatedBy(r):
			return other, nil
		case r.op.Kind == Failover && op.Kind != Failover:
			r.displaced = append(r.displaced, other)
		default:
			return nil, refuse(control.Conflict, "%s %s is running; wait for it, or end it with `lifeboat cancel %[2]s`", op.Kind, op.ID)
		}
	}
	return nil, nil
}

func (s *Site) remembered() []*run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.runs)
}

// lastRun gives the latest operation on a stream, and says whether any has yet to end.
func (s *Site) lastRun(topic string) (last *run, busy bool) {
	for _, r := range s.remembered() {
		if r.covers(topic) {
			last, busy = r, busy || !r.ended()
		}
	}
	return last, busy
}

func (s *Site) running(id string) *run {
	for _, r := range s.remembered() {
		if r.id == id {
			return r
		}
	}
	return nil
}

// Await returns an operation once it has ended, or as it stands when wait has passed.
func (s *Site) Await(ctx context.Context, id string, wait time.Duration) (Operation, error) {
	if r := s.running(id); r != nil {
		select {
		case <-r.done:
		case <-ctx.Done():
		case <-time.After(wait):
		}
		return r.snapshot(), nil
	}
	for _, op := range s.History(ctx).Operations {
		if op.ID == id {
			return op, nil
		}
	}
	return Operation{}, refuse(control.NotFound, "this site has no record of operation %q", id)
}

// Cancel ends an operation, and returns once it has undone what it must.
func (s *Site) Cancel(ctx context.Context, id string) (Operation, error) {
	if r := s.running(id); r != nil {
		r.cancel()
	}
	return s.Await(ctx, id, time.Minute)
}

func (s *Site) streams() []Stream { return Streams(s.Plane.List()) }

func (s *Site) choose(names string) ([]Stream, error) {
	all := s.streams()
	if len(all) == 0 {
		return nil, refuse(control.NotFound, "this site has no source and no sink; is this the right site's API?")
	}
	return Choose(all, names)
}
