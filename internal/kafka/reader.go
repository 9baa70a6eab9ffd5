package kafka

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// queueBytes is how far each partition of a near cluster is read ahead.
	// A queue may pass it
	// by one fetch, which aims for the same size.
	queueBytes = 2 << 20
	// readerBytes shrinks the queues of a reader with many partitions.
	readerBytes = 48 << 20
	// farRate is the rate, in bytes a second, that a distant cluster is read ahead
	// for. A partition has one fetch on its way, which may come half full and
	// takes time to decode, so this is four times what must arrive.
	farRate = 400 << 20
)

// readAhead is the size of each queue. It grows with the distance to the cluster.
func (c *Cluster) readAhead(partitions int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	wanted := max(queueBytes*partitions, int(c.roundTrip.Seconds()*farRate))
	return max(minFetchBytes, min(wanted, readerBytes)/max(1, partitions))
}

// Reader reads committed records, ahead of its caller, into one bounded queue
// for each partition. The first result of each partition comes at once, even if
// it is empty. One goroutine at a time may take results.
//
// An error ends the reader. It is returned once the records before it are taken.
type Reader struct {
	cluster *Cluster
	// ctx ends with the reader, and its cause is the reader's error.
	ctx     context.Context
	fail    context.CancelCauseFunc
	fetches sync.WaitGroup
	ready   chan struct{}
	budget  int
	byName  map[Partition]*queue
	queues  []*queue

	// mu guards the queues and all below.
	mu sync.Mutex
	// polls counts the fetches on their way to each broker.
	polls map[string]int
}

// queue is the state of one partition.
type queue struct {
	// cursor belongs to the fetch while busy is set.
	cursor
	busy    bool
	results []result
	bytes   int
	// answered is when the partition's leader last answered a fetch.
	answered time.Time
}

type result struct {
	Fetched
	size int
}

// NewReader starts to read at the positions. ctx bounds only the start.
func (c *Cluster) NewReader(ctx context.Context, positions []Position) (*Reader, error) {
	r := &Reader{
		cluster: c, ready: make(chan struct{}, 1), byName: map[Partition]*queue{}, polls: map[string]int{},
		budget: c.readAhead(len(positions)),
	}
	topics := map[string]Topic{}
	for _, at := range positions {
		topic, known := topics[at.Topic]
		if !known {
			var err error
			if topic, err = c.Topic(ctx, at.Topic); err != nil {
				return nil, err
			}
			topics[at.Topic] = topic
		}
		if err := at.checkTopic(topic); err != nil {
			return nil, err
		}
		at.TopicID = topic.ID
		q := &queue{Position: at, fetchBytes: max(minFetchBytes, r.budget/2), end: -1}
		r.byName[at.Partition] = q
		r.queues = append(r.queues, q)
	}
	r.ctx, r.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dispatch()
	return r, nil
}

func (p Position) checkTopic(now Topic) error {
	if p.TopicID != "" && p.TopicID != now.ID {
		return &TopicChangedError{Topic: p.Topic, OldID: p.TopicID, NewID: now.ID}
	}
	return nil
}

// Close stops the fetches and waits for them.
func (r *Reader) Close() {
	r.mu.Lock()
	r.stop(ErrClosed)
	r.mu.Unlock()
	r.fetches.Wait()
}

// Ready is signalled whenever a result or an error arrives on any partition.
// Next and Poll use the signal up.
func (r *Reader) Ready() <-chan struct{} { return r.ready }

// Answered is the time since which every partition's leader has answered a
// fetch, or zero before they all have. An idle partition is answered every two
// seconds. A full queue is not fetched and does not count.
func (r *Reader) Answered() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	var since time.Time
	for _, q := range r.queues {
		if q.answered.After(since) {
			since = q.answered
		}
	}
	for _, q := range r.queues {
		if q.bytes < r.budget && q.answered.Before(since) {
			since = q.answered
		}
	}
	return since
}

// Take gives a partition's next result, if one is waiting.
func (r *Reader) Take(p Partition) (Fetched, bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	q := r.byName[p]
	if q == nil {
		return Fetched{}, false, fmt.Errorf("the reader was not given partition %d of topic %s", p.Index, p.Topic)
	}
	if len(q.results) == 0 {
		return Fetched{}, false, context.Cause(r.ctx)
	}
	first := q.results[0]
	q.results[0] = result{}
	q.results = q.results[1:]
	wasFull := q.bytes >= r.budget
	q.bytes -= first.size
	if wasFull {
		r.dispatch()
	}
	return first.Fetched, true, nil
}

// Next waits for a partition's next result.
func (r *Reader) Next(ctx context.Context, p Partition) (Fetched, error) {
	for {
		if fetched, ok, err := r.Take(p); ok || err != nil {
			return fetched, err
		}
		select {
		case <-r.ready:
		case <-ctx.Done():
			return Fetched{}, ctx.Err()
		}
	}
}

// Poll gives all results that are waiting, each partition's in order. If there
// are none it waits for some, and gives none when wait is over.
func (r *Reader) Poll(ctx context.Context, wait time.Duration) ([]Fetched, error) {
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	for {
		if all, err := r.takeAll(); len(all) > 0 || err != nil {
			return all, err
		}
		select {
		case <-r.ready:
		case <-timeout.C:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (r *Reader) takeAll() (all []Fetched, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	wasFull := false
	for _, q := range r.queues {
		for _, waiting := range q.results {
			all = append(all, waiting.Fetched)
		}
		wasFull = wasFull || q.bytes >= r.budget
		q.results, q.bytes = nil, 0
	}
	if len(all) == 0 {
		return nil, context.Cause(r.ctx)
	}
	if wasFull {
		r.dispatch()
	}
	return all, nil
}

func (r *Reader) stop(err error) {
	r.fail(err)
	r.signal()
}

func (r *Reader) signal() {
	select {
	case r.ready <- struct{}{}:
	default:
	}
}
