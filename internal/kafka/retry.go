package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/IBM/sarama"
	"github.com/cenkalti/backoff/v7"

	"github.com/lifeboat-dr/lifeboat/internal/fault"
)

// patience is how long a call rides out trouble before it reports it. It
// covers the 9 seconds that a controller takes to replace a dead leader.
const patience = 12 * time.Second

// newBackOff starts below a millisecond, because a transaction that follows
// another at once is nearly always told to wait for that one's markers.
func newBackOff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval: 500 * time.Microsecond, RandomizationFactor: 0.2, Multiplier: 1.5, MaxInterval: 500 * time.Millisecond,
	}
}

// retry calls try until it succeeds, fails for good, or patience runs out.
func retry(ctx context.Context, try func() error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := try()
		if err != nil && !retriable(err) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(newBackOff()), backoff.WithMaxElapsedTime(patience))
	return backoff.LastError(err)
}

// retriable reports whether the same request may succeed in a moment.
func retriable(err error) bool {
	if code, ok := errors.AsType[sarama.KError](err); ok {
		return passing[code]
	}
	_, outOfRange := errors.AsType[*OutOfRangeError](err)
	_, changed := errors.AsType[*TopicChangedError](err)
	return !outOfRange && !changed && !fault.Is(err) && !errors.Is(err, ErrClosed)
}

// passing lists the codes that elections, restarts and new topics cause.
var passing = map[sarama.KError]bool{
	sarama.ErrUnknownTopicOrPartition:         true,
	sarama.ErrLeaderNotAvailable:              true,
	sarama.ErrNotLeaderForPartition:           true,
	sarama.ErrRequestTimedOut:                 true,
	sarama.ErrBrokerNotAvailable:              true,
	sarama.ErrReplicaNotAvailable:             true,
	sarama.ErrNetworkException:                true,
	sarama.ErrOffsetsLoadInProgress:           true,
	sarama.ErrConsumerCoordinatorNotAvailable: true,
	sarama.ErrNotCoordinatorForConsumer:       true,
	sarama.ErrNotEnoughReplicas:               true,
	sarama.ErrNotEnoughReplicasAfterAppend:    true,
	sarama.ErrNotController:                   true,
	sarama.ErrConcurrentTransactions:          true,
	sarama.ErrKafkaStorageError:               true,
	sarama.ErrFencedLeaderEpoch:               true,
	sarama.ErrUnknownLeaderEpoch:              true,
	sarama.ErrOffsetNotAvailable:              true,
}

// check turns a reply's code into an error, or nil.
func check(code sarama.KError) error {
	if code == sarama.ErrNoError {
		return nil
	}
	return code
}
