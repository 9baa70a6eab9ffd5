package kafka

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func waitUntilFull(t *testing.T, reader *Reader, p Partition) {
	require.Eventually(t, func() bool {
		reader.mu.Lock()
		defer reader.mu.Unlock()
		return reader.byName[p].bytes >= reader.budget
	}, time.Minute, 5*time.Millisecond)
}

func TestFullQueueHoldsUpNoOther(t *testing.T) {
	partitions := newTopic(t, shared, TopicSpec{Partitions: 2})
	busy, quiet := partitions[0], partitions[1]
	producer := newProducer(t, shared)
	require.NoError(t, producer.Commit(deadline(t), []Batch{noisy(busy, 1200, 10_000)}))
	reader := newReader(t, shared, partitions...)
	waitUntilFull(t, reader, busy)

	write(t, producer, quiet, "a")
	require.Equal(t, []string{"a"}, values(read(t, reader, quiet, 1)))
	reader.mu.Lock()
	queued := reader.byName[busy].bytes
	reader.mu.Unlock()
	require.Less(t, queued, 3*queueBytes)
	require.Len(t, read(t, reader, busy, 1200), 1200)
}

func TestFirstResultGivesTheEndOfAnEmptyPartition(t *testing.T) {
	p := newTopic(t, shared, TopicSpec{})[0]
	reader := newReader(t, shared, p)
	fetched, err := reader.Next(deadline(t), p)
	require.NoError(t, err)
	require.Empty(t, fetched.Records)
	require.Zero(t, fetched.End)
	reader.Close()
	_, err = reader.Poll(deadline(t), time.Minute)
	require.ErrorIs(t, err, ErrClosed)
}

func TestOutOfRangeIsNeverSkipped(t *testing.T) {
	p := newTopic(t, shared, TopicSpec{})[0]
	write(t, newProducer(t, shared), p, "a", "b", "c")
	read(t, newReader(t, shared, p), p, 3)
	require.NoError(t, newAdmin(t).DeleteRecords(p.Topic, map[int32]int64{0: 2}))
	for _, offset := range []int64{1, 99} {
		reader, err := shared.NewReader(deadline(t), []Position{{Partition: p, Offset: offset}})
		require.NoError(t, err)
		_, err = reader.Next(deadline(t), p)
		reader.Close()
		var got *OutOfRangeError
		require.ErrorAs(t, err, &got)
		require.Equal(t, OutOfRangeError{Partition: p, Offset: offset, Start: 2, End: 4}, *got)
	}
}

func TestTopicMadeAgainUnderAPausedReader(t *testing.T) {
	p := newTopic(t, shared, TopicSpec{})[0]
	require.NoError(t, newProducer(t, shared).Commit(deadline(t), []Batch{noisy(p, 500, 10_000)}))
	reader := newReader(t, shared, p)
	waitUntilFull(t, reader, p)

	time.Sleep(unwatched)
	require.NoError(t, newAdmin(t).DeleteTopic(p.Topic))
	require.Eventually(t, func() bool {
		_, err := shared.Topic(deadline(t), p.Topic)
		return err != nil
	}, time.Minute, 5*time.Millisecond)
	newTopic(t, shared, TopicSpec{})
	require.NoError(t, newProducer(t, shared).Commit(deadline(t), []Batch{noisy(p, 1000, 1)}))
	for {
		fetched, err := reader.Next(deadline(t), p)
		if err != nil {
			require.ErrorAs(t, err, new(*TopicChangedError))
			return
		}
		for _, r := range fetched.Records {
			require.Len(t, r.Value, 10_000, "a record of the new topic got through")
		}
	}
}
