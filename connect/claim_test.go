package connect_test

import (
	"context"
	"errors"
	"log"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/test/servers"
)

var site = &connect.Site{GroupID: "test"}

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "lifeboat-connect-")
	must(err)
	defer func() { must(os.RemoveAll(dir)) }()
	broker, err := servers.StartKafka(context.Background(), dir, servers.KafkaOptions{})
	must(err)
	defer broker.Stop()
	site.Kafka, err = kafka.Connect(context.Background(), kafka.Config{Brokers: broker.Addresses})
	must(err)
	defer site.Kafka.Close()
	m.Run()
}

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}

type share struct {
	Topic     string `json:"topic"`
	Partition int    `json:"partition"`
}

type mark struct {
	N int `json:"n"`
}

var orders = share{"orders", 3}

func task(t *testing.T, index, count int, generation int64) *connect.Task {
	return &connect.Task{Connector: t.Name(), Index: index, Count: count, Generation: generation, Site: site}
}

func claim(t *testing.T, task *connect.Task) *connect.Writer {
	writer, err := task.Claim(t.Context())
	require.NoError(t, err)
	return writer
}

// advance adds one to the offset that the writer knows.
func advance(ctx context.Context, writer *connect.Writer) error {
	var at mark
	if _, err := writer.Offset(orders, &at); err != nil {
		return err
	}
	return writer.Commit(ctx, nil, connect.Offset{Partition: orders, Value: mark{at.N + 1}})
}

func requireStored(t *testing.T, want string) {
	stored, err := site.Offsets(t.Context(), t.Name())
	require.NoError(t, err)
	require.Equal(t, []connect.StoredOffset{{Partition: []byte(`{"partition":3,"topic":"orders"}`), Value: []byte(want)}}, stored)
}

func TestHigherGenerationWins(t *testing.T) {
	old := claim(t, task(t, 0, 1, 1))
	require.NoError(t, advance(t.Context(), old))
	current := claim(t, task(t, 0, 1, 2))
	require.Error(t, advance(t.Context(), old))
	_, err := task(t, 0, 1, 1).Claim(t.Context())
	require.ErrorIs(t, err, connect.ErrSuperseded)
	require.NoError(t, advance(t.Context(), current), "the stale claim must not fence the owner")
	require.NoError(t, advance(t.Context(), claim(t, task(t, 0, 1, 2))), "the owner may claim again")
	requireStored(t, `{"n":3}`)
}

func TestSiblingsDoNotFenceEachOther(t *testing.T) {
	later := claim(t, task(t, 1, 2, 9))
	earlier := claim(t, task(t, 0, 2, 1))
	require.NoError(t, advance(t.Context(), later))
	require.NoError(t, advance(t.Context(), earlier))
}

func TestNewLayoutFencesEveryOldTask(t *testing.T) {
	removed := claim(t, task(t, 2, 3, 1))
	require.NoError(t, advance(t.Context(), removed))
	sibling := claim(t, task(t, 1, 2, 2))
	require.Error(t, advance(t.Context(), removed))
	_, err := task(t, 0, 3, 1).Claim(t.Context())
	require.ErrorIs(t, err, connect.ErrSuperseded, "an old task that starts late")
	require.NoError(t, advance(t.Context(), sibling))

	reconfigured := task(t, 0, 2, 3)
	reconfigured.Config = config.Values{"topics": "orders"}
	writer := claim(t, reconfigured)
	require.Error(t, advance(t.Context(), sibling))
	require.NoError(t, advance(t.Context(), writer))
	requireStored(t, `{"n":3}`)
}

// Each owner retries as a worker would, and the highest must be the one left standing.
func TestRacingOwners(t *testing.T) {
	const owners = 4
	writers := make([]*connect.Writer, owners)
	var racing sync.WaitGroup
	for i := range owners {
		racing.Go(func() {
			for range 200 {
				var err error
				if writers[i], err = task(t, i%2, 2+i, int64(1+i)).Claim(t.Context()); err == nil || errors.Is(err, connect.ErrSuperseded) {
					return
				}
			}
		})
	}
	racing.Wait()
	require.NotNil(t, writers[owners-1])
	for i, writer := range writers[:owners-1] {
		if writer != nil {
			require.Error(t, advance(t.Context(), writer), "owner %d can still write", i)
		}
	}
	require.NoError(t, advance(t.Context(), claim(t, task(t, 1, 1+owners, owners))))
	requireStored(t, `{"n":1}`)
}

func TestNewerFormatStops(t *testing.T) {
	claim(t, task(t, 0, 1, 1))
	producer, err := site.Kafka.NewProducer(t.Context(), t.Name())
	require.NoError(t, err)
	require.NoError(t, producer.Commit(t.Context(), []kafka.Batch{{
		Topic: "test-offsets",
		Records: []kafka.Record{{
			Key: []byte(`["` + t.Name() + `",{}]`), Value: []byte(`{}`),
			Headers: []kafka.Header{{Key: []byte("lifeboat.format"), Value: []byte("2")}},
		}},
	}}))
	_, err = task(t, 0, 1, 2).Claim(t.Context())
	require.ErrorContains(t, err, "connect.newer_format")
}
