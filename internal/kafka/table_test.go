package kafka

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"
)

// openTable collects a topic's values. They may be read after a Sync.
func openTable(t *testing.T, topic string) (*Table, *[]string) {
	var seen []string
	table, err := shared.OpenTable(deadline(t), topic, func(r Record) error {
		seen = append(seen, string(r.Value))
		return nil
	})
	require.NoError(t, err)
	t.Cleanup(table.Close)
	return table, &seen
}

func TestSyncWaitsForOpenTransactionsAndPassesMarkers(t *testing.T) {
	p := newTopic(t, shared, TopicSpec{Compact: true})[0]
	table, seen := openTable(t, p.Topic)
	producer := newProducer(t, shared)
	write(t, producer, p, "a")
	require.NoError(t, table.Sync(deadline(t)))
	require.Equal(t, []string{"a"}, *seen)

	leaveOpen(t, producer, p, "aborted")
	brief, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, table.Sync(brief), context.DeadlineExceeded)
	newProducer(t, shared)
	require.NoError(t, table.Sync(deadline(t)))
	require.Equal(t, []string{"a"}, *seen)
}

func TestReplayAfterCompaction(t *testing.T) {
	p := newTopic(t, shared, TopicSpec{Compact: true})[0]
	require.NoError(t, newAdmin(t).IncrementalAlterConfig(sarama.TopicResource, p.Topic, map[string]sarama.IncrementalAlterConfigsEntry{
		"segment.ms": {Value: new("1")}, "min.cleanable.dirty.ratio": {Value: new("0")},
	}, false))
	// The last batch of a live producer is emptied, not removed.
	first, err := shared.NewProducer(deadline(t), t.Name()+"-first")
	require.NoError(t, err)
	write(t, first, p, "same")
	second := newProducer(t, shared)
	require.Eventually(t, func() bool {
		write(t, second, p, "same")
		_, found, err := shared.RecordAt(deadline(t), Position{Partition: p})
		return err == nil && !found
	}, time.Minute, 100*time.Millisecond)

	write(t, second, p, "last")
	_, seen := openTable(t, p.Topic)
	require.Equal(t, []string{"same", "last"}, (*seen)[len(*seen)-2:])
}

func TestErrorFromApplyStopsTheTable(t *testing.T) {
	p := newTopic(t, shared, TopicSpec{Compact: true})[0]
	write(t, newProducer(t, shared), p, "a")
	refusal := errors.New("refused")
	_, err := shared.OpenTable(deadline(t), p.Topic, func(Record) error { return refusal })
	require.ErrorIs(t, err, refusal)
}
