package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/lifeboat-dr/lifeboat/internal/fault"
)

// Table follows a compacted topic from its start, and hands each committed
// record to a function that keeps the state. It rides out any outage.
type Table struct {
	cluster *Cluster
	apply   func(Record) error
	cancel  context.CancelFunc
	done    chan struct{}

	mu        sync.Mutex
	positions []Position
	// moved is closed and replaced whenever positions or err change.
	moved chan struct{}
	// err is why the table has stopped for good.
	err error
}

// OpenTable replays a topic to its end and then follows it until Close. ctx
// bounds only the replay. Calls to apply come from one goroutine, in each
// partition's order. An error from apply stops the table, and Sync returns it.
func (c *Cluster) OpenTable(ctx context.Context, topic string, apply func(Record) error) (*Table, error) {
	described, err := c.Topic(ctx, topic)
	if err != nil {
		return nil, err
	}
	t := &Table{cluster: c, apply: apply, done: make(chan struct{}), moved: make(chan struct{})}
	for index := range described.Partitions {
		p := Partition{topic, index}
		start, err := c.offset(ctx, p, oldest)
		if err != nil {
			return nil, err
		}
		t.positions = append(t.positions, Position{Partition: p, Offset: start, TopicID: described.ID})
	}
	var following context.Context
	following, t.cancel = context.WithCancel(context.WithoutCancel(ctx))
	go t.run(following)
	if err := t.Sync(ctx); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// Close stops the table. apply is not called after it returns.
func (t *Table) Close() {
	t.cancel()
	<-t.done
}

// Sync returns once all that was written before the call has been applied. It
// waits for transactions that are open to end, which a dead producer's does
// within 20 seconds.
func (t *Table) Sync(ctx context.Context) error {
	positions, _, err := t.state()
	if err != nil {
		return err
	}
	for i, at := range positions {
		end, err := t.cluster.offset(ctx, at.Partition, newest)
		if err != nil {
			return err
		}
		if end < at.Offset {
			return lostState(at.Topic, &OutOfRangeError{Partition: at.Partition, Offset: at.Offset, End: end})
		}
		if err := t.await(ctx, i, end); err != nil {
			return err
		}
	}
	return nil
}

// await waits for a partition to reach end, as long as the table keeps moving.
func (t *Table) await(ctx context.Context, index int, end int64) error {
	const stuck = 4 * transactionTimeout
	for {
		positions, moved, err := t.state()
		if err != nil || positions[index].Offset >= end {
			return err
		}
		select {
		case <-moved:
		case <-time.After(stuck):
			return positions[index].wrap("read", fmt.Errorf("no progress for %s: a broker is away or a transaction stays open", stuck))
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (t *Table) state() ([]Position, <-chan struct{}, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.positions), t.moved, t.err
}

func (t *Table) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	close(t.moved)
	t.moved = make(chan struct{})
}

func (t *Table) run(ctx context.Context) {
	defer close(t.done)
	for {
		final, err := t.follow(ctx)
		if !final {
			select {
			case <-time.After(time.Second):
				continue
			case <-ctx.Done():
				err = ErrClosed
			}
		}
		t.update(func() { t.err = err })
		return
	}
}

// follow applies records until an error, and says whether that is final.
func (t *Table) follow(ctx context.Context) (final bool, err error) {
	positions, _, _ := t.state()
	reader, err := t.cluster.NewReader(ctx, positions)
	if err == nil {
		defer reader.Close()
	}
	for err == nil {
		var results []Fetched
		results, err = reader.Poll(ctx, time.Hour)
		for _, fetched := range results {
			for _, record := range fetched.Records {
				if err := t.apply(record); err != nil {
					return true, err
				}
			}
			t.update(func() { t.positions[fetched.Index].Offset = fetched.Next })
		}
	}
	_, outOfRange := errors.AsType[*OutOfRangeError](err)
	if _, changed := errors.AsType[*TopicChangedError](err); changed || outOfRange {
		err = lostState(positions[0].Topic, err)
	}
	return fault.Is(err), err
}

func lostState(topic string, cause error) error {
	return &fault.Error{
		Code: "kafka.state_lost", Msg: "topic " + topic + " no longer holds the state that was read from it", Err: cause,
		Remedy: "restart this process, so that it reads what the topic holds now",
	}
}
