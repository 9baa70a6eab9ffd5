package mirror

import (
	"encoding/binary"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

func TestCopiesRecordsAndSettings(t *testing.T) {
	t.Parallel()
	settings := kafka.Settings{CleanupPolicy: "compact,delete", MaxMessageBytes: 4 << 20}
	_, err := prod.EnsureTopic(t.Context(), kafka.TopicSpec{Name: t.Name(), Partitions: 2, Settings: settings})
	require.NoError(t, err)
	large := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large)
	at := time.UnixMilli(time.Now().Add(-time.Minute).UnixMilli())
	batch := kafka.Batch{Topic: t.Name(), Index: 1, Records: []kafka.Record{
		{Key: []byte("a"), Value: large, Time: at, Headers: []kafka.Header{{Key: []byte("h"), Value: []byte{255}}}},
		{Key: []byte("b"), Time: at.Add(time.Second)},
	}}
	prod.commit(t, batch)

	task := start(t, nil)
	require.Equal(t, batch.Records, dr.records(t, batch.Partition, 2))
	copied, err := dr.Settings(t.Context(), t.Name())
	require.NoError(t, err)
	settings.Retention, settings.RetentionBytes = time.Hour, -1 // the target site's own
	require.Equal(t, settings, copied)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		progress, _ := task.Progress().(Progress)
		require.EqualValues(c, 2, progress.Records)
		require.EqualValues(c, len(large)+4, progress.Bytes)
		require.Equal(c, PartitionProgress{Topic: t.Name(), Partition: 1, Position: 3, SourceEnd: 3, LastRecordTime: at.Add(time.Second)},
			progress.Partitions[1])
	}, patience, pause)
}

func TestWaitsForTopicsAndFindsNewPartitions(t *testing.T) {
	t.Parallel()
	first, second := t.Name()+"-1", t.Name()+"-2"
	task := start(t, config.Values{topics.Name(): t.Name() + `-\d`})
	task.awaitHealth(t, "waiting for the source cluster to have a topic")
	prod.create(t, first, 1)
	prod.write(t, first, 0, "a")
	dr.expect(t, first, 0, "a")
	task.awaitHealth(t, "^healthy")

	prod.create(t, second, 1)
	prod.write(t, second, 0, "b")
	require.NoError(t, prod.GrowTopic(t.Context(), first, 2))
	prod.write(t, first, 1, "c")
	dr.expect(t, second, 0, "b")
	dr.expect(t, first, 1, "c")
	dr.expect(t, first, 0, "a")
}

// The old tasks are left running, as they are on a worker that has lost touch.
func TestOnceWhileTheTaskCountChanges(t *testing.T) {
	t.Parallel()
	const partitions = 4
	prod.create(t, t.Name(), partitions)
	var want []string
	var tasks []*running
	for _, count := range []int{1, 3, 2, 2, 1} {
		for index := range count {
			tasks = append(tasks, startTask(t, nil, index, count))
		}
		for range 5 {
			want = append(want, strconv.Itoa(len(want)))
			for index := range int32(partitions) {
				prod.write(t, t.Name(), index, want[len(want)-1])
			}
		}
		for index := range int32(partitions) {
			dr.expect(t, t.Name(), index, want...)
		}
	}
	tasks[len(tasks)-1].awaitHealth(t, "^healthy")
	want = append(want, "last")
	for index := range int32(partitions) {
		prod.write(t, t.Name(), index, "last")
	}
	for _, old := range tasks[:len(tasks)-1] {
		require.ErrorIs(t, old.ended(t), connect.ErrSuperseded)
	}
	for index := range int32(partitions) {
		dr.expect(t, t.Name(), index, want...)
	}
}

func TestTaskWithoutPartitionsIsHealthy(t *testing.T) {
	t.Parallel()
	prod.create(t, t.Name(), 1)
	task := startTask(t, nil, 1-owner(kafka.Partition{Topic: t.Name()}, 2), 2)
	task.awaitHealth(t, "^healthy")
}

func TestSchemasArriveFirst(t *testing.T) {
	for name, values := range map[string]config.Values{"topic": {}, "url": {registryURL.Name(): prod.url}} {
		t.Run(name, func(t *testing.T) {
			topic := "schemas-by-" + name
			schema := `{"type":"fixed","name":"` + name + `","size":1}`
			id, err := prod.registry.Register(t.Context(), topic+"-value", schema)
			require.NoError(t, err)
			value := string(binary.BigEndian.AppendUint32([]byte{0}, uint32(id))) + "x"
			prod.create(t, topic, 1)
			prod.write(t, topic, 0, value)
			values[topics.Name()] = topic
			start(t, values)
			dr.expect(t, topic, 0, value)
			carried, err := dr.registry.Schema(t.Context(), id)
			require.NoError(t, err)
			require.JSONEq(t, schema, carried)
		})
	}
}

func TestRefusesToHarmItsOwnSite(t *testing.T) {
	t.Parallel()
	start(t, config.Values{sourceBrokers.Name(): dr.server.Bootstrap}).fails(t, "mirror.same_cluster", dr.ID())
	start(t, config.Values{topics.Name(): groupID + "-offsets"}).fails(t, "mirror.internal_topic", "test-offsets")
}

func TestSelection(t *testing.T) {
	all := []kafka.Topic{{Name: "a.b"}, {Name: "a-b"}, {Name: "a.bc"}, {Name: "test-offsets"}, {Name: "__x"}}
	s, err := newSelection([]string{"a.b", "x|y"}, groupID)
	require.NoError(t, err)
	picked, missing := s.pick(all)
	require.Equal(t, all[:1], picked)
	require.Equal(t, []string{"x|y"}, missing)

	s, err = newSelection([]string{".*"}, groupID)
	require.NoError(t, err)
	picked, _ = s.pick(all)
	require.Equal(t, all[:3], picked)
}

func TestBadConfigIsRefused(t *testing.T) {
	for key, bad := range map[string]string{sourceBrokers.Name(): "kafka", topics.Name(): "a)(b", registryURL.Name(): "ftp://x"} {
		values := config.Values{"name": "m", "connector.class": "Mirror", sourceBrokers.Name(): "kafka:9092", topics.Name(): "a"}
		require.Empty(t, Connector{}.Class().Review(values).Errors)
		values[key] = bad
		require.Len(t, Connector{}.Class().Review(values).Errors, 1, key)
	}
}
