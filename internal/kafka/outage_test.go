package kafka

import (
	"context"
	"net"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/servers"
)

func TestSilentLink(t *testing.T) {
	t.Parallel()
	// The kernel accepts connections for a listener that never reads them.
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	config := Config{Brokers: []string{listener.Addr().String()}}

	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = Connect(brief, config)
	require.ErrorIs(t, err, context.DeadlineExceeded)

	_, err = Connect(deadline(t), config)
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
}

func TestDeadProducersTransactionTimesOut(t *testing.T) {
	t.Parallel()
	p := newTopic(t, shared, TopicSpec{})[0]
	dead := newProducer(t, shared)
	leaveOpen(t, dead, p, "abandoned")
	other, err := shared.NewProducer(deadline(t), t.Name()+"-other")
	require.NoError(t, err)
	write(t, other, p, "a")
	require.Equal(t, []string{"a"}, values(read(t, newReader(t, shared, p), p, 1)))
	require.ErrorIs(t, dead.Commit(deadline(t), texts(p, "late")), ErrFenced)
}

func requireThreeReplicas(t *testing.T, brokers []string, topic string) {
	admin, err := sarama.NewClusterAdmin(brokers, sarama.NewConfig())
	require.NoError(t, err)
	defer admin.Close()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		topics, err := admin.ListTopics()
		require.NoError(t, err)
		require.EqualValues(t, 3, topics[topic].ReplicationFactor)
		require.Equal(t, new("2"), topics[topic].ConfigEntries["min.insync.replicas"])
	}, time.Minute, 50*time.Millisecond)
}

func TestLeadersAndCoordinatorMove(t *testing.T) {
	t.Parallel()
	three, err := servers.StartKafka(t.Context(), t.TempDir(), servers.KafkaOptions{Brokers: 3})
	require.NoError(t, err)
	defer three.Stop()
	c, err := Connect(deadline(t), Config{Brokers: three.Addresses})
	require.NoError(t, err)
	defer c.Close()
	partitions := newTopic(t, c, TopicSpec{Partitions: 3})
	requireThreeReplicas(t, three.Addresses, partitions[0].Topic)
	producer, reader := newProducer(t, c), newReader(t, c, partitions...)

	var want []string
	round := func() {
		want = append(want, strconv.Itoa(len(want)))
		var batches []Batch
		for _, p := range partitions {
			batches = append(batches, texts(p, want[len(want)-1])...)
		}
		require.NoError(t, producer.Commit(deadline(t), batches))
	}
	round()
	for i, addr := range three.Addresses {
		if addr == producer.coordinator {
			three.Brokers[i].Terminate(deadline(t))
		}
	}
	round()
	round()
	for _, p := range partitions {
		require.Equal(t, want, values(read(t, reader, p, len(want))))
	}
}
