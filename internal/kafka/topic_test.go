package kafka

import (
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/internal/fault"
)

func TestEnsureTopic(t *testing.T) {
	ctx := deadline(t)
	_, err := shared.Topic(ctx, t.Name())
	require.ErrorIs(t, err, ErrUnknownTopic)

	made, err := shared.EnsureTopic(ctx, TopicSpec{Name: t.Name(), Partitions: 3, Retention: time.Hour, RetentionBytes: 1 << 30})
	require.NoError(t, err)
	reply, err := askAny(ctx, shared, (*sarama.Broker).DescribeConfigs, &sarama.DescribeConfigsRequest{
		Version: 2, Resources: []*sarama.ConfigResource{{Type: sarama.TopicResource, Name: t.Name()}},
	})
	require.NoError(t, err)
	configs := map[string]string{}
	for _, entry := range reply.Resources[0].Configs {
		configs[entry.Name] = entry.Value
	}
	require.Subset(t, configs, map[string]string{"retention.ms": "3600000", "retention.bytes": "1073741824", "segment.bytes": "268435456"})

	kept, err := shared.EnsureTopic(ctx, TopicSpec{Name: t.Name(), Partitions: 9})
	require.NoError(t, err)
	require.Equal(t, made, kept)

	require.NoError(t, shared.GrowTopic(ctx, t.Name(), 5))
	all, err := shared.Topics(ctx)
	require.NoError(t, err)
	require.Contains(t, all, Topic{Name: t.Name(), ID: made.ID, Partitions: 5})

	for _, bad := range []TopicSpec{{Name: t.Name(), Compact: true}, {Name: "no spaces"}} {
		_, err = shared.EnsureTopic(ctx, bad)
		require.True(t, fault.Is(err), "%v", err)
	}
}

func TestCommitGroupOffsets(t *testing.T) {
	p := newTopic(t, shared, TopicSpec{})[0]
	require.NoError(t, shared.CommitGroupOffsets(deadline(t), "watchers", []Position{{Partition: p, Offset: 7}}))
	offsets, err := newAdmin(t).ListConsumerGroupOffsets("watchers", map[string][]int32{p.Topic: {0}})
	require.NoError(t, err)
	require.EqualValues(t, 7, offsets.GetBlock(p.Topic, 0).Offset)
}
