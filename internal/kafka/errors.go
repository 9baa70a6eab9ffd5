package kafka

import (
	"errors"
	"fmt"
)

var (
	// ErrUnknownTopic means that the cluster has no topic of that name.
	ErrUnknownTopic = errors.New("no such topic")
	// ErrFenced means that another producer took the transactional id, or that
	// the transaction timed out. Kafka does not tell the two apart.
	ErrFenced = errors.New("fenced by another producer, or the transaction timed out")
	// ErrClosed is returned by a Reader, Producer or Table after Close.
	ErrClosed = errors.New("closed")
)

// OutOfRangeError means that a partition does not hold Offset. Below Start,
// records were deleted before they were read. Above End, the log lost records
// that were read.
type OutOfRangeError struct {
	Partition
	Offset, Start, End int64
}

func (e *OutOfRangeError) Error() string {
	return fmt.Sprintf("offset %d is outside partition %d of topic %s, which starts at %d and ends at %d",
		e.Offset, e.Index, e.Topic, e.Start, e.End)
}

// TopicChangedError means that a topic was deleted and made again.
type TopicChangedError struct {
	Topic, OldID, NewID string
}

func (e *TopicChangedError) Error() string {
	return fmt.Sprintf("topic %s was re-created: its id was %s and is now %s", e.Topic, e.OldID, e.NewID)
}

// errLoginLapsed is worth a retry: a new connection logs in with the secret as it is now.
var errLoginLapsed = errors.New("the broker no longer takes the secret that this connection was opened with")

var errNoAnswer = errors.New("the broker's reply leaves out what was asked for")

func (p Partition) wrap(action string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s partition %d of topic %s: %w", action, p.Index, p.Topic, err)
}
