package kafka

import (
	"cmp"
	"errors"
	"time"

	"github.com/IBM/sarama"
)

// regroup is how long partitions that are up to date wait for the broker's
// other fetches to return, so that all share the next one. A transaction ends
// on all its partitions at once, so those fetches return together.
const regroup = time.Millisecond

// dispatch starts a fetch, one for each broker, for every partition that has
// room and none on its way. It does not wait for earlier fetches, so no
// partition sits out a long poll that was sent without it. r.mu is held.
func (r *Reader) dispatch() {
	if r.ctx.Err() != nil {
		return
	}
	var groups map[string][]*queue
	for _, q := range r.queues {
		if q.busy || q.bytes >= r.budget {
			continue
		}
		if groups == nil {
			groups = map[string][]*queue{}
		}
		q.busy = true
		addr := r.cluster.knownLeader(q.Partition)
		groups[addr] = append(groups[addr], q)
	}
	for addr, group := range groups {
		r.polls[addr]++
		r.fetches.Go(func() { r.serve(addr, group) })
	}
}

// serve runs one fetch and queues what it brings. With no address, it looks
// for the group's leaders.
func (r *Reader) serve(addr string, group []*queue) {
	var outcomes []outcome
	if addr == "" {
		outcomes = r.findLeaders(group)
	} else {
		outcomes = r.fetch(addr, group)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.polls[addr]--
	var troubled []*queue
	var failure error
	behind := false
	for i, q := range group {
		if err := outcomes[i].err; err != nil {
			troubled = append(troubled, q)
			failure = cmp.Or(failure, r.trouble(q, err))
			continue
		}
		if addr != "" {
			q.accept(outcomes[i].result, r.budget)
		}
		q.busy = false
		behind = behind || q.Offset < q.end
		if len(q.results) > 0 {
			r.signal()
		}
	}
	if failure != nil {
		r.stop(failure)
	}
	if len(troubled) > 0 {
		r.dispatchAfter(troubled[0].pauses.NextBackOff(), troubled)
	}
	if !behind && r.polls[addr] > 0 {
		r.dispatchAfter(regroup, nil)
	} else {
		r.dispatch()
	}
}

// dispatchAfter holds some queues back for a while, and then dispatches.
func (r *Reader) dispatchAfter(pause time.Duration, held []*queue) {
	time.AfterFunc(pause, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, q := range held {
			q.busy = false
		}
		r.dispatch()
	})
}

func (r *Reader) findLeaders(group []*queue) []outcome {
	outcomes := make([]outcome, len(group))
	failed := map[string]error{}
	for i, q := range group {
		if r.cluster.knownLeader(q.Partition) != "" {
			continue
		}
		if failed[q.Topic] == nil {
			_, failed[q.Topic] = r.cluster.leader(r.ctx, q.Partition)
		}
		outcomes[i].err = failed[q.Topic]
	}
	return outcomes
}

// trouble notes a failed fetch. It returns an error if the reader must end.
func (r *Reader) trouble(q *queue, err error) error {
	r.cluster.forgetLeader(q.Partition)
	q.trusted = time.Time{}
	if q.pauses == nil {
		q.pauses, q.failingSince = newBackOff(), time.Now()
	}
	if retriable(err) && time.Since(q.failingSince) < patience {
		return nil
	}
	if errors.Is(err, sarama.ErrUnknownTopicOrPartition) {
		err = ErrUnknownTopic
	}
	return q.wrap("read", err)
}

// accept queues a result, unless it says nothing new, and moves the cursor.
func (q *queue) accept(got result, budget int) {
	q.answered = time.Now()
	q.trusted = q.answered
	got.Reconnected = q.pauses != nil
	q.pauses = nil
	if got.Next != q.Offset || got.End != q.end || got.Reconnected {
		q.results = append(q.results, got)
		q.bytes += got.size
	}
	q.resize(got, budget)
	q.Offset, q.end = got.Next, got.End
}
