package mirror

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/test/servers"
)

// copying starts a mirror, and returns once it has copied "a" from the source.
func copying(t *testing.T, source *site, values config.Values) *running {
	source.create(t, t.Name(), 1)
	source.write(t, t.Name(), 0, "a")
	task := start(t, values)
	dr.expect(t, t.Name(), 0, "a")
	return task
}

// lose writes a record to a partition and deletes it.
func lose(t *testing.T, index int32) {
	prod.write(t, t.Name(), index, "lost")
	p := kafka.Partition{Topic: t.Name(), Index: index}
	var end int64
	require.Eventually(t, func() bool {
		_, end, _ = prod.Bounds(t.Context(), p)
		return end%2 == 0 // each record is followed by its marker
	}, patience, pause)
	require.NoError(t, prod.admin(t).DeleteRecords(p.Topic, map[int32]int64{index: end}))
}

func TestRetentionPassedIsAcceptedOnce(t *testing.T) {
	t.Parallel()
	copying(t, &prod, nil).stop()
	lose(t, 0)
	prod.write(t, t.Name(), 0, "b")
	accept := start(t, nil).fails(t, "mirror.retention_passed", "to 3 before they were copied")
	require.Equal(t, accept, start(t, config.Values{acceptLoss.Name(): "true"}).fails(t, "mirror.retention_passed", ""))
	dr.expect(t, t.Name(), 0, "a")

	task := start(t, accept)
	dr.expect(t, t.Name(), 0, "a", "b")
	task.stop()
	lose(t, 0)
	require.NotEqual(t, accept, start(t, accept).fails(t, "mirror.retention_passed", ""))
}

func TestRetentionPassedOnAPartitionNeverSeen(t *testing.T) {
	t.Parallel()
	copying(t, &prod, nil).stop()
	require.NoError(t, prod.GrowTopic(t.Context(), t.Name(), 2))
	lose(t, 1)
	start(t, nil).fails(t, "mirror.retention_passed", "partition 1")
}

func TestSourceTopicMadeAgain(t *testing.T) {
	t.Parallel()
	task := copying(t, &prod, nil)
	prod.remove(t, t.Name())
	prod.create(t, t.Name(), 1)
	prod.write(t, t.Name(), 0, "b", "c", "d")
	accept := task.fails(t, "mirror.topic_recreated", "source topic")
	dr.expect(t, t.Name(), 0, "a")
	start(t, accept)
	dr.expect(t, t.Name(), 0, "a", "b", "c", "d")
}

func TestTargetTopicDeleted(t *testing.T) {
	t.Parallel()
	task := copying(t, &prod, nil)
	dr.remove(t, t.Name())
	start(t, task.fails(t, "mirror.topic_recreated", "target topic"))
	dr.expect(t, t.Name(), 0, "a")
}

func TestSourceAwayThenRestoredFromABackup(t *testing.T) {
	t.Parallel()
	dir, backup := t.TempDir(), filepath.Join(t.TempDir(), "backup")
	server, err := servers.StartKafka(t.Context(), dir, servers.KafkaOptions{})
	require.NoError(t, err)
	defer server.Stop()
	source := &site{server: server, Cluster: must(kafka.Connect(t.Context(), kafka.Config{Brokers: server.Addresses}))}
	defer source.Close()
	values := config.Values{sourceBrokers.Name(): server.Bootstrap}
	task := copying(t, source, values)

	server.Brokers[0].Terminate(t.Context())
	task.awaitHealth(t, "^stalled: .*source cluster")
	require.NoError(t, os.CopyFS(backup, os.DirFS(dir)))
	require.NoError(t, server.Brokers.Start(t.Context()))
	source.write(t, t.Name(), 0, "b")
	dr.expect(t, t.Name(), 0, "a", "b")
	task.awaitHealth(t, "^healthy")

	server.Brokers[0].Terminate(t.Context())
	require.NoError(t, os.RemoveAll(dir))
	require.NoError(t, os.Rename(backup, dir))
	require.NoError(t, server.Brokers.Start(t.Context()))
	task.fails(t, "mirror.topic_truncated", "ends at offset 2")

	// Once the log has grown past the position, only the checksum tells.
	source.write(t, t.Name(), 0, "x", "y", "z", "w")
	values[acceptLoss.Name()] = start(t, values).fails(t, "mirror.topic_truncated", "no longer holds")[acceptLoss.Name()]
	start(t, values)
	dr.expect(t, t.Name(), 0, "a", "b", "a", "x", "y", "z", "w")
}
