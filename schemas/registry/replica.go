package registry

import (
	"context"
	"errors"
	"sync"

	"github.com/lifeboat-dr/lifeboat/internal/fault"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

// replica keeps the state of a schema topic in memory.
type replica struct {
	cluster *kafka.Cluster
	topic   string
	// owned says to create the topic when it is missing.
	owned bool

	opening turn // guards table and closed
	table   *kafka.Table
	closed  bool

	mu    sync.RWMutex // guards state and all that it holds
	state *state
}

// turn is a mutex that a caller can stop waiting for.
type turn chan struct{}

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turn) give() { <-t }

func newReplica(cluster *kafka.Cluster, topic string, owned bool) *replica {
	return &replica{cluster: cluster, topic: topic, owned: owned, opening: make(turn, 1), state: newState()}
}

// sync reads the topic to its end. If the table has stopped, as it does when
// the topic is replaced, the topic is read again from its start.
func (r *replica) sync(ctx context.Context) error {
	table, err := r.open(ctx, nil)
	if err != nil {
		return err
	}
	if err = table.Sync(ctx); fault.Is(err) {
		_, err = r.open(ctx, table)
	}
	r.view(func(current *state) {
		for _, damage := range current.unreadable {
			err = damage
		}
	})
	return err
}

// open returns the current table, or a new one if that is the stopped one.
func (r *replica) open(ctx context.Context, stopped *kafka.Table) (*kafka.Table, error) {
	if err := r.opening.take(ctx); err != nil {
		return nil, err
	}
	defer r.opening.give()
	if r.closed {
		return nil, kafka.ErrClosed
	}
	if r.table != stopped {
		return r.table, nil
	}
	r.closeTable()
	if r.owned {
		if _, err := r.cluster.EnsureTopic(ctx, kafka.TopicSpec{Name: r.topic, Partitions: 1, Compact: true}); err != nil {
			return nil, err
		}
	}
	fresh := newState()
	table, err := r.cluster.OpenTable(ctx, r.topic, func(record kafka.Record) error {
		c, err := decodeChange(r.topic, record)
		r.mu.Lock()
		defer r.mu.Unlock()
		// A later record of the key mends a damaged one, long before compaction would.
		if damage, ok := errors.AsType[*fault.Error](err); ok && damage.Code == codeBadRecord {
			fresh.unreadable[c.key] = damage
			return nil
		}
		if err == nil {
			delete(fresh.unreadable, c.key)
			fresh.apply(c)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.table, r.state = table, fresh
	return table, nil
}

// view holds the state still while look runs.
func (r *replica) view(look func(*state)) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	look(r.state)
}

func (r *replica) close() {
	r.opening <- struct{}{}
	defer r.opening.give()
	r.closed = true
	r.closeTable()
}

func (r *replica) closeTable() {
	if r.table != nil {
		r.table.Close()
		r.table = nil
	}
}
