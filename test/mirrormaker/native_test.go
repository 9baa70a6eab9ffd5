//go:build java

package mirrormaker

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
	"github.com/lifeboat-dr/lifeboat/test/workload"
)

func TestNativeStreamOverMirrorMaker(t *testing.T) {
	ctx := t.Context()
	p := stacktest.New(t, stacktest.Options{})
	prod, dr := open(t, p.Prod.Kafka), open(t, p.DR.Kafka)
	shop := workload.NewShop(p.Prod.Client.Database(p.Database("shop")), 1)
	require.NoError(t, shop.Write(ctx, workload.Inserts, 2000))
	require.NoError(t, p.Chain.Source.Put(ctx))
	require.NoError(t, p.Chain.Sink.Put(ctx))
	prod.await(p.Chain.Topic, 0)
	java, file, err := servers.NewMirrorMaker(ctx, t.TempDir(), map[string]string{
		"clusters":                              "prod, dr",
		"prod.bootstrap.servers":                p.Prod.Kafka.Bootstrap,
		"dr.bootstrap.servers":                  p.DR.Kafka.Bootstrap,
		"prod->dr.enabled":                      "true",
		"prod->dr.topics":                       p.Chain.Topic + ", " + strings.TrimSuffix(p.Database(""), "_") + "-schemas",
		"replication.policy.class":              javaPackage + "IdentityReplicationPolicy",
		"prod.consumer.isolation.level":         "read_committed",
		"dr.producer.max.request.size":          "2000000",
		"emit.heartbeats.enabled":               "false",
		"replication.factor":                    "1",
		"offset-syncs.topic.replication.factor": "1",
		"checkpoints.topic.replication.factor":  "1",
		"heartbeats.topic.replication.factor":   "1",
		"offset.storage.replication.factor":     "1",
		"status.storage.replication.factor":     "1",
		"config.storage.replication.factor":     "1",
		"offset.storage.partitions":             "2",
		"dr.offset.flush.interval.ms":           "5000",
		"dr.scheduled.rebalance.max.delay.ms":   "0",
	})
	require.NoError(t, err)
	start(t, java)
	p.RequireEqual()
	trade := func(ctx context.Context, _ int) error { return shop.Write(ctx, workload.EveryKind, 50) }

	stop := load(t, trade)
	awaitGrowth(dr, p.Chain.Topic)
	// A killed source may leave an aborted transaction, and a killed MirrorMaker repeats records.
	for _, victim := range []*servers.Process{p.Process(stack.Source), java} {
		victim.Kill()
		require.NoError(t, victim.Start(ctx))
		awaitGrowth(dr, p.Chain.Topic)
	}
	stop()
	p.RequireEqual()

	// The same file then runs in lifeboat, which goes on from MirrorMaker's offsets.
	copied, err := p.Prod.TopicEnds(p.Chain.Topic)
	require.NoError(t, err)
	stop = load(t, trade)
	awaitGrowth(dr, p.Chain.Topic)
	java.Terminate(ctx)
	_, api := startMirrorMaker(t, p, file)
	awaitGrowth(dr, p.Chain.Topic)
	stop()
	p.RequireEqual()
	var progress struct {
		Records    int64
		Partitions []struct {
			Topic     string
			Partition int32
			Position  int64
		}
	}
	eventually(t, func(c *assert.CollectT) {
		require.NoError(c, (&stack.Connector{API: api, Name: "prod->dr.MirrorSourceConnector"}).Progress(ctx, &progress))
		require.NotZero(c, progress.Records)
	})
	var since int64
	for _, partition := range progress.Partitions {
		if partition.Topic == p.Chain.Topic {
			since += partition.Position - copied[partition.Partition]
		}
	}
	require.LessOrEqual(t, progress.Records, since, "it began again")
}
