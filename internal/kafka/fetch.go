package kafka

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"github.com/cenkalti/backoff/v7"
)

const (
	longPoll      = 2 * time.Second
	minFetchBytes = 64 << 10
	maxFetchBytes = 32 << 20
	// unwatched is the longest break between two fetches that cannot hide a
	// topic being deleted and made again. A fetch names its topic without the
	// id, but one that is waiting at the broker fails when the topic goes.
	unwatched = 10 * time.Millisecond
)

// cursor is where a partition is fetched from, and how.
type cursor struct {
	Position
	fetchBytes int
	// end is the last stable offset, or -1 before the first answer.
	end int64
	// trusted is when the topic was last known to be the one in TopicID.
	trusted time.Time
	// pauses is set while fetches fail.
	pauses       *backoff.ExponentialBackOff
	failingSince time.Time
}

// resize aims the next fetch at budget bytes in memory. Kafka counts compressed
// bytes, and how well the records compress shows only afterwards.
func (c *cursor) resize(got result, budget int) {
	switch {
	case got.size > 2*budget:
		c.fetchBytes = max(minFetchBytes, c.fetchBytes/2)
	case got.Next < got.End && got.Next == c.Offset:
		c.fetchBytes = min(maxFetchBytes, c.fetchBytes*2)
	case got.Next < got.End && got.size < budget/2 && c.fetchBytes < budget:
		c.fetchBytes = min(budget, c.fetchBytes*2)
	}
}

type outcome struct {
	result
	err error
}

func newFetchRequest(wait time.Duration) *sarama.FetchRequest {
	return &sarama.FetchRequest{
		Version: 11, Isolation: sarama.ReadCommitted, SessionEpoch: -1,
		MinBytes: 1, MaxBytes: maxFetchBytes, MaxWaitTime: int32(wait.Milliseconds()),
	}
}

// fetch asks one broker for a group of partitions, and gives an outcome for each.
func (r *Reader) fetch(addr string, group []*queue) []outcome {
	request := newFetchRequest(longPoll)
	var doubted []*queue
	for _, q := range group {
		request.AddBlock(q.Topic, q.Index, q.Offset, int32(q.fetchBytes), -1)
		if q.end < 0 || q.pauses != nil {
			request.MaxWaitTime = 0
		}
		if time.Since(q.trusted) > unwatched {
			doubted = append(doubted, q)
		}
	}
	// The check travels beside the fetch, so that it costs no round trip.
	var checking sync.WaitGroup
	var impostors map[string]error
	if len(doubted) > 0 {
		checking.Go(func() { impostors = r.checkTopics(doubted) })
	}
	sent := time.Now()
	reply, err := ask(r.ctx, r.cluster, addr, (*sarama.Broker).Fetch, request)
	checking.Wait()
	if err == nil && time.Since(sent) > longPoll+time.Second {
		// The request may have been held up on its way to the broker.
		impostors = r.checkTopics(group)
	}
	outcomes := make([]outcome, len(group))
	for i, q := range group {
		got := &outcomes[i]
		if got.err = cmp.Or(err, impostors[q.Topic]); got.err == nil {
			got.result, got.err = r.cluster.open(r.ctx, q.Position, reply)
		}
		if _, outOfRange := errors.AsType[*OutOfRangeError](got.err); outOfRange {
			got.err = cmp.Or(r.checkTopics(group[i : i+1])[q.Topic], got.err)
		}
	}
	return outcomes
}

// checkTopics says, for each topic, why it may not be the one that was read so far.
func (r *Reader) checkTopics(group []*queue) map[string]error {
	verdicts := map[string]error{}
	for _, q := range group {
		if _, asked := verdicts[q.Topic]; !asked {
			topic, err := r.cluster.describe(r.ctx, q.Topic)
			verdicts[q.Topic] = cmp.Or(err, q.checkTopic(topic))
		}
	}
	return verdicts
}

// open takes one partition's part out of a reply.
func (c *Cluster) open(ctx context.Context, at Position, reply *sarama.FetchResponse) (result, error) {
	block := reply.GetBlock(at.Topic, at.Index)
	switch {
	case block == nil:
		return result{}, cmp.Or(check(sarama.KError(reply.ErrorCode)), errNoAnswer)
	case block.Err == sarama.ErrOffsetOutOfRange:
		start, end, err := c.Bounds(ctx, at.Partition)
		return result{}, cmp.Or[error](err, &OutOfRangeError{Partition: at.Partition, Offset: at.Offset, Start: start, End: end})
	case block.Err != sarama.ErrNoError:
		return result{}, block.Err
	}
	fetched, size, err := unpack(at, block)
	return result{fetched, size}, err
}

// RecordAt reads the committed record at an offset. There is none if the offset
// holds a marker or aborted data, or was compacted away.
func (c *Cluster) RecordAt(ctx context.Context, at Position) (record Record, found bool, err error) {
	var got result
	err = retry(ctx, func() (err error) {
		// A broker sends the first batch whole, however little is asked for.
		got, err = c.fetchOnce(ctx, at, 1)
		if err == nil && got.Next == at.Offset {
			// A new leader takes a moment to learn how much is committed.
			err = sarama.ErrOffsetNotAvailable
		}
		if err != nil {
			c.forgetLeader(at.Partition)
		}
		return err
	})
	if err != nil || len(got.Records) == 0 || got.Records[0].Offset != at.Offset {
		return Record{}, false, at.wrap("read", err)
	}
	return got.Records[0], true, nil
}

// fetchOnce asks a partition's leader for what it has now.
func (c *Cluster) fetchOnce(ctx context.Context, at Position, bytes int) (result, error) {
	addr, err := c.leader(ctx, at.Partition)
	if err != nil {
		return result{}, err
	}
	request := newFetchRequest(0)
	request.AddBlock(at.Topic, at.Index, at.Offset, int32(bytes), -1)
	reply, err := ask(ctx, c, addr, (*sarama.Broker).Fetch, request)
	if err != nil {
		return result{}, err
	}
	return c.open(ctx, at, reply)
}

// Scan hands visit the committed records from a position on, until it returns
// false or there are no more. Unlike a Reader, it starts with a small fetch and reads nothing ahead.
func (c *Cluster) Scan(ctx context.Context, at Position, visit func(*Record) bool) error {
	for bytes := minFetchBytes; ; {
		var got result
		err := retry(ctx, func() (err error) {
			if got, err = c.fetchOnce(ctx, at, bytes); err != nil {
				c.forgetLeader(at.Partition)
			}
			return err
		})
		if err != nil {
			return at.wrap("read", err)
		}
		for i := range got.Records {
			if !visit(&got.Records[i]) {
				return nil
			}
		}
		switch {
		case got.Next >= got.End:
			return nil
		case got.Next == at.Offset && bytes == maxFetchBytes:
			return at.wrap("read", errNoAnswer)
		case got.Next == at.Offset || bytes < queueBytes:
			bytes = min(2*bytes, maxFetchBytes)
		}
		at.Offset = got.Next
	}
}
