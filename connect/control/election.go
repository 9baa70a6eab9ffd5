package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/internal/journal"
	"github.com/lifeboat-dr/lifeboat/internal/fault"
	"github.com/lifeboat-dr/lifeboat/internal/wait"
)

const (
	beatInterval = 250 * time.Millisecond
	// doubtInterval spaces the rebalances that an unreachable leader causes.
	doubtInterval = 3 * time.Second
)

var (
	errDeposed  = errors.New("another replica has taken the lead")
	errNoLeader = errors.New("no replica has taken the lead yet")
)

// Election is one replica's part in choosing a leader. The config topic names
// the leader, and a Kafka group says who is alive: when the leader is not a
// member, the first member takes over. A wrong choice costs only time, since
// taking over fences the one before.
type Election struct {
	options Options
	// rolls holds the latest list of members, if it has not been acted on.
	rolls   chan []string
	doubted atomic.Bool

	mu        sync.Mutex // guards the rest
	leader    Leader
	outage    error
	tenure    context.Context
	endTenure context.CancelFunc
}

// NewElection contacts nothing. The caller must call Run.
func NewElection(options Options) *Election {
	e := &Election{options: options, rolls: make(chan []string, 1), outage: errNoLeader}
	e.tenure, e.endTenure = context.WithCancel(context.Background())
	return e
}

// Leader returns the other replica that was last known to lead, or a zero one,
// and a context that ends when it has a successor. An error says why that may be out of date.
func (e *Election) Leader() (Leader, context.Context, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.leader, e.tenure, e.outage
}

// Doubt says that the leader could not be reached.
func (e *Election) Doubt() { e.doubted.Store(true) }

// Run takes part until ctx is cancelled or a person must act. Whenever this
// replica takes over it calls lead, which must return what Plane.Run returns.
func (e *Election) Run(ctx context.Context, lead func(context.Context, *Plane) error) error {
	attending, leave := context.WithCancel(context.WithoutCancel(ctx))
	var attendance sync.WaitGroup
	attendance.Go(func() { e.attend(attending) })
	defer attendance.Wait()
	defer leave()
	for warned := ""; ctx.Err() == nil; {
		err := e.serveTerm(ctx, lead)
		switch {
		case ctx.Err() != nil:
		case fault.Is(err):
			return err
		case errors.Is(err, errDeposed):
			e.options.Log.Info("no longer leading", "because", err)
			e.takeRoll() // it may date from before this replica was dropped
		case err != nil:
			if err.Error() != warned {
				warned = err.Error()
				e.options.Log.Warn("waiting for Kafka", "error", err)
			}
			last, _, _ := e.Leader()
			e.publish(last, err)
			wait.Sleep(ctx, beatInterval)
		}
	}
	return nil
}

func (e *Election) serveTerm(ctx context.Context, lead func(context.Context, *Plane) error) error {
	if err := e.follow(ctx); err != nil {
		return err
	}
	plane, err := open(ctx, e.options)
	if err != nil {
		return err
	}
	e.publish(Leader{}, errNoLeader)
	e.options.Log.Info("leading", "term", plane.store.term)
	return lead(ctx, plane)
}

// follow keeps track of the leader, and returns nil when this replica should take over.
func (e *Election) follow(ctx context.Context) error {
	configs, err := journal.Open(ctx, e.options.Kafka, e.options.Settings.GroupID+connect.ConfigsTopic, leaderKey)
	if err != nil {
		return err
	}
	defer configs.Close()
	for roll := e.takeRoll(); ; {
		if err := drain(configs); err != nil {
			return err
		}
		leader, err := leaderIn(configs)
		if err != nil {
			return err
		}
		if succeeds(e.options.URL, leader.URL, roll) {
			return nil
		}
		e.publish(leader, nil)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-configs.Arrived():
			roll = nil
		case roll = <-e.rolls:
		}
	}
}

// succeeds decides whether self takes over. A leader at its own URL is its earlier run.
func succeeds(self, leader string, roll []string) bool {
	return leader == "" || leader == self || len(roll) > 0 && roll[0] == self && !slices.Contains(roll, leader)
}

func (e *Election) publish(leader Leader, outage error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if leader != e.leader {
		e.endTenure()
		e.tenure, e.endTenure = context.WithCancel(context.Background())
		if outage == nil {
			e.options.Log.Info("following", "leader", leader.URL)
		}
	}
	e.leader, e.outage = leader, outage
}

// attend keeps this replica in the group until ctx is cancelled.
func (e *Election) attend(ctx context.Context) {
	membership := e.options.Kafka.NewMembership(e.options.Settings.GroupID, e.options.URL)
	// A broker makes the first member wait 3 s for others, and a lone API need not.
	if vacant, _ := membership.Vacant(ctx); vacant { // Beat reports the same error
		e.rolls <- []string{e.options.URL}
	}
	var called time.Time
	for warned := ""; ctx.Err() == nil; wait.Sleep(ctx, beatInterval) {
		if e.doubted.Swap(false) && time.Since(called) > doubtInterval {
			called = time.Now()
			membership.CallRoll()
		}
		roll, err := membership.Beat(ctx)
		e.takeRoll()
		if err == nil {
			e.rolls <- roll
		} else if ctx.Err() == nil && err.Error() != warned {
			warned = err.Error()
			e.options.Log.Warn("this replica cannot tell whether others are alive", "error", err)
		}
	}
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	membership.Leave(leaving)
}

func (e *Election) takeRoll() []string {
	select {
	case roll := <-e.rolls:
		return roll
	default:
		return nil
	}
}

// drain does not wrap its error: a topic that was rebuilt is read afresh, not a reason to stop.
func drain(configs *journal.Journal) error {
	if err := configs.Drain(); err != nil {
		return fmt.Errorf("follow the config topic: %s", err.Error())
	}
	return nil
}
