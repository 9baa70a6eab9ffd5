package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/IBM/sarama"
	"github.com/cenkalti/backoff/v7"
)

// transactionTimeout bounds how long a dead producer's open transaction holds
// up readers. Brokers look for such transactions every 10 seconds more.
const transactionTimeout = 10 * time.Second

// Producer writes transactions. Calls must not overlap.
type Producer struct {
	cluster         *Cluster
	transactionalID string
	coordinator     string
	id              int64
	epoch           int16
	sequences       map[Partition]int32
	// limits holds each topic's max.message.bytes.
	limits map[string]int
	landed []Span
	// err, once set, is the answer to every later Commit.
	err error
}

// NewProducer takes over a transactional id. It fences earlier holders, and
// returns once the transaction that they left open has ended.
func (c *Cluster) NewProducer(ctx context.Context, transactionalID string) (*Producer, error) {
	p := &Producer{cluster: c, transactionalID: transactionalID, sequences: map[Partition]int32{}, limits: map[string]int{}}
	request := &sarama.InitProducerIDRequest{
		Version: 4, TransactionalID: &transactionalID, TransactionTimeout: transactionTimeout, ProducerID: -1, ProducerEpoch: -1,
	}
	err := p.coordinate(ctx, func(addr string) error {
		reply, err := ask(ctx, c, addr, (*sarama.Broker).InitProducerID, request)
		if err != nil {
			return err
		}
		p.id, p.epoch = reply.ProducerID, reply.ProducerEpoch
		return check(reply.Err)
	})
	if err != nil {
		return nil, fmt.Errorf("start producer %s: %w", transactionalID, err)
	}
	return p, nil
}

// Commit writes the batches in one transaction. Batches of one partition keep
// their order, and the caller may reuse their memory when Commit returns.
// After an error the producer is dead, and the transaction may or may not have
// committed: make a new producer, then read back what is stored.
func (p *Producer) Commit(ctx context.Context, batches []Batch) error {
	if p.err != nil {
		return p.err
	}
	err := p.transact(ctx, batches)
	if errors.Is(err, sarama.ErrProducerFenced) || errors.Is(err, sarama.ErrInvalidProducerEpoch) {
		err = ErrFenced
	}
	if err != nil {
		p.err = fmt.Errorf("transaction of producer %s: %w", p.transactionalID, err)
	}
	return p.err
}

// Span is a number of records at consecutive offsets.
type Span struct {
	Offset int64
	Count  int
}

// Landed says where the last Commit put its records, in the order in which it
// was given them. No span reaches across two batches.
func (p *Producer) Landed() []Span { return p.landed }

// Close ends the producer. No transaction is open between calls to Commit.
func (p *Producer) Close() { p.err = ErrClosed }

func (p *Producer) transact(ctx context.Context, batches []Batch) error {
	p.landed = p.landed[:0]
	parcels, err := p.pack(ctx, batches)
	if err != nil || len(parcels) == 0 {
		return err
	}
	if err = p.begin(ctx, parcels); err == nil {
		err = p.deliver(ctx, slices.Clone(parcels))
	}
	if err == nil {
		p.cluster.countWritten(parcels)
		for _, parcel := range parcels {
			p.landed = append(p.landed, Span{parcel.offset, int(parcel.batch.LastOffsetDelta) + 1})
		}
		err = p.end(ctx, true)
	}
	if err != nil {
		// Aborting spares readers the wait for the timeout. Kafka refuses it if
		// the commit went through, and either outcome is safe.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = p.end(ctx, false)
	}
	return err
}

// begin opens the transaction on all its partitions with one request.
func (p *Producer) begin(ctx context.Context, parcels []*parcel) error {
	partitions := map[string][]int32{}
	for _, parcel := range parcels {
		if !slices.Contains(partitions[parcel.Topic], parcel.Index) {
			partitions[parcel.Topic] = append(partitions[parcel.Topic], parcel.Index)
		}
	}
	request := &sarama.AddPartitionsToTxnRequest{
		Version: 2, TransactionalID: p.transactionalID, ProducerID: p.id, ProducerEpoch: p.epoch, TopicPartitions: partitions,
	}
	return p.coordinate(ctx, func(addr string) error {
		reply, err := ask(ctx, p.cluster, addr, (*sarama.Broker).AddPartitionsToTxn, request)
		if err != nil {
			return err
		}
		for topic, results := range reply.Errors {
			for _, result := range results {
				// That code only says that another partition has the real one.
				if result.Err != sarama.ErrNoError && result.Err != sarama.ErrOperationNotAttempted {
					return Partition{topic, result.Partition}.wrap("write to", result.Err)
				}
			}
		}
		return nil
	})
}

func (p *Producer) end(ctx context.Context, commit bool) error {
	request := &sarama.EndTxnRequest{
		Version: 2, TransactionalID: p.transactionalID, ProducerID: p.id, ProducerEpoch: p.epoch, TransactionResult: commit,
	}
	return p.coordinate(ctx, func(addr string) error {
		reply, err := ask(ctx, p.cluster, addr, (*sarama.Broker).EndTxn, request)
		if err != nil {
			// The request may still be on its way, and would end the next
			// transaction of this epoch. So there must be no next one.
			return backoff.Permanent(err)
		}
		return check(reply.Err)
	})
}

// coordinate runs a request against the transaction coordinator, following it
// when it moves.
func (p *Producer) coordinate(ctx context.Context, request func(addr string) error) error {
	return retry(ctx, func() (err error) {
		if p.coordinator == "" {
			if p.coordinator, err = p.cluster.coordinator(ctx, sarama.CoordinatorTransaction, p.transactionalID); err != nil {
				return err
			}
		}
		err = request(p.coordinator)
		if err != nil && !errors.Is(err, sarama.ErrConcurrentTransactions) {
			p.coordinator = ""
		}
		return err
	})
}
