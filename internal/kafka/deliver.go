package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/IBM/sarama"

	"github.com/lifeboat-dr/lifeboat/internal/fault"
)

// requestBytes keeps requests small enough that the broker stores one while
// the next is compressed.
const requestBytes = 1 << 20

// deliver gets every parcel into its partition. Sequence numbers make it safe
// to send again whatever was not acknowledged.
func (p *Producer) deliver(ctx context.Context, parcels []*parcel) error {
	return retry(ctx, func() error {
		routes := map[string][]*parcel{}
		leaders := map[Partition]string{}
		for _, parcel := range parcels {
			// One look-up each, or a partition's parcels could take two routes.
			if leaders[parcel.Partition] == "" {
				addr, err := p.cluster.leader(ctx, parcel.Partition)
				if err != nil {
					return parcel.wrap("write to", err)
				}
				leaders[parcel.Partition] = addr
			}
			addr := leaders[parcel.Partition]
			routes[addr] = append(routes[addr], parcel)
		}
		var brokers sync.WaitGroup
		for addr, route := range routes {
			brokers.Go(func() { p.send(ctx, addr, route) })
		}
		brokers.Wait()
		parcels = slices.DeleteFunc(parcels, func(parcel *parcel) bool { return parcel.delivered })
		return p.firstFailure(parcels)
	})
}

// firstFailure says why parcels are left. Only the first of each partition
// counts, since the broker refuses those after it as out of order.
func (p *Producer) firstFailure(left []*parcel) (err error) {
	seen := map[Partition]bool{}
	for _, parcel := range left {
		if seen[parcel.Partition] {
			continue
		}
		seen[parcel.Partition] = true
		p.cluster.forgetLeader(parcel.Partition)
		if parcel.err != nil && (err == nil || !retriable(parcel.err)) {
			err = parcel.failure()
		}
	}
	if len(left) > 0 {
		return cmp.Or(err, errNoAnswer)
	}
	return nil
}

func (p *parcel) failure() error {
	switch {
	case errors.Is(p.err, sarama.ErrMessageSizeTooLarge), errors.Is(p.err, sarama.ErrMessageSetSizeTooLarge):
		return &fault.Error{
			Code: "kafka.record_too_large", Msg: fmt.Sprintf("topic %s refuses a batch of %d bytes", p.Topic, p.size),
			Remedy: "raise max.message.bytes on the topic, and segment.bytes if it is smaller, then restart the task",
		}
	case errors.Is(p.err, sarama.ErrInvalidRecord), errors.Is(p.err, sarama.ErrInvalidTimestamp):
		return &fault.Error{
			Code: "kafka.record_refused", Msg: "topic " + p.Topic + " refuses a record", Err: p.err,
			Remedy: "change the topic's cleanup.policy or message.timestamp settings so that it takes the record, then restart the task",
		}
	default:
		return p.wrap("write to", p.err)
	}
}

// send pipelines parcels to one broker until one fails, and notes the answers.
func (p *Producer) send(ctx context.Context, addr string, parcels []*parcel) {
	for _, parcel := range parcels {
		parcel.err = nil
	}
	err := p.cluster.pool.call(ctx, addr, func(b *sarama.Broker) error {
		var (
			answers         sync.WaitGroup
			failed          atomic.Bool
			sendErr, ackErr error
		)
		for rest := parcels; len(rest) > 0 && sendErr == nil && !failed.Load(); {
			var load []*parcel
			load, rest = nextLoad(rest)
			answers.Add(1)
			sendErr = b.AsyncProduce(p.request(load), func(reply *sarama.ProduceResponse, err error) {
				defer answers.Done()
				ackErr = cmp.Or(ackErr, err)
				if err != nil || !noteAnswers(load, reply) {
					failed.Store(true)
				}
			})
			if sendErr != nil {
				answers.Done()
			}
		}
		answers.Wait()
		return cmp.Or(ackErr, sendErr)
	})
	for _, parcel := range parcels {
		parcel.err = cmp.Or(parcel.err, err)
	}
}

// nextLoad picks the parcels of one request, which holds at most one batch for
// each partition. The rest keep their order.
func nextLoad(parcels []*parcel) (load, rest []*parcel) {
	size := 0
	taken := map[Partition]bool{}
	for _, parcel := range parcels {
		if size >= requestBytes || taken[parcel.Partition] {
			rest = append(rest, parcel)
			continue
		}
		taken[parcel.Partition] = true
		size += parcel.size
		load = append(load, parcel)
	}
	return load, rest
}

func (p *Producer) request(load []*parcel) *sarama.ProduceRequest {
	request := &sarama.ProduceRequest{
		Version: 8, TransactionalID: &p.transactionalID, RequiredAcks: sarama.WaitForAll, Timeout: int32(brokerTimeout.Milliseconds()),
	}
	for _, parcel := range load {
		request.AddBatch(parcel.Topic, parcel.Index, parcel.encoded())
	}
	return request
}

// noteAnswers reports whether the whole load was stored.
func noteAnswers(load []*parcel, reply *sarama.ProduceResponse) bool {
	all := true
	for _, parcel := range load {
		parcel.err = errNoAnswer
		if block := reply.GetBlock(parcel.Topic, parcel.Index); block != nil {
			parcel.offset, parcel.err = block.Offset, explain("the broker answered", block.Err, block.ErrorMessage)
		}
		parcel.delivered = parcel.err == nil
		all = all && parcel.delivered
	}
	return all
}
