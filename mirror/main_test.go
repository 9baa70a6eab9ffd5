package mirror

import (
	"context"
	"errors"
	"log"
	"log/slog"
	"maps"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/go-chi/chi/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/fault"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/schemas/registry"
	"github.com/lifeboat-dr/lifeboat/test/servers"
)

const (
	groupID  = "test"
	patience = 2 * time.Minute
	pause    = 10 * time.Millisecond
)

// site is a broker with a schema registry.
type site struct {
	*kafka.Cluster
	server   *servers.Kafka
	registry *registry.Client
	url      string
}

var (
	prod, dr    site
	generations atomic.Int64
)

func TestMain(m *testing.M) {
	var starting sync.WaitGroup
	var stopProd, stopDR func()
	starting.Go(func() { stopProd = prod.start() })
	starting.Go(func() { stopDR = dr.start() })
	starting.Wait()
	defer stopProd()
	defer stopDR()
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

func (s *site) start() (stop func()) {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "lifeboat-mirror"))
	s.server = must(servers.StartKafka(ctx, dir, servers.KafkaOptions{}))
	s.Cluster = must(kafka.Connect(ctx, kafka.Config{Brokers: s.server.Addresses}))
	schemas := must(registry.OpenServer(ctx, s.Cluster, groupID+"-schemas"))
	router := chi.NewRouter()
	schemas.Routes(router)
	web := httptest.NewServer(router)
	s.url, s.registry = web.URL, must(registry.NewClient(web.URL))
	return func() {
		web.Close()
		schemas.Close()
		s.Close()
		s.server.Stop()
		_ = os.RemoveAll(dir)
	}
}

func (s *site) create(t *testing.T, topic string, partitions int32) {
	_, err := s.EnsureTopic(t.Context(), kafka.TopicSpec{Name: topic, Partitions: partitions})
	require.NoError(t, err)
}

func (s *site) admin(t *testing.T) sarama.ClusterAdmin {
	admin, err := sarama.NewClusterAdmin(s.server.Addresses, sarama.NewConfig())
	require.NoError(t, err)
	t.Cleanup(func() { _ = admin.Close() })
	return admin
}

func (s *site) remove(t *testing.T, topic string) {
	old, err := s.Topic(t.Context(), topic)
	require.NoError(t, err)
	require.NoError(t, s.admin(t).DeleteTopic(topic))
	require.Eventually(t, func() bool {
		now, _ := s.Topic(t.Context(), topic)
		return now.ID != old.ID
	}, patience, pause)
}

func (s *site) commit(t *testing.T, batches ...kafka.Batch) {
	producer, err := s.NewProducer(t.Context(), t.Name()+"-writer")
	require.NoError(t, err)
	require.NoError(t, producer.Commit(t.Context(), batches))
}

func (s *site) write(t *testing.T, topic string, index int32, values ...string) {
	batch := kafka.Batch{Topic: topic, Index: index}
	for _, value := range values {
		batch.Records = append(batch.Records, kafka.Record{Value: []byte(value)})
	}
	s.commit(t, batch)
}

// records waits until a partition holds at least count records, and gives all
// that it holds then, without their offsets.
func (s *site) records(t *testing.T, p kafka.Partition, count int) (records []kafka.Record) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	require.Eventually(t, func() bool {
		topic, _ := s.Topic(ctx, p.Topic)
		return topic.Partitions > p.Index
	}, patience, pause)
	reader, err := s.NewReader(ctx, []kafka.Position{{Partition: p}})
	require.NoError(t, err)
	defer reader.Close()
	for {
		fetched, err := reader.Next(ctx, p)
		require.NoError(t, err)
		for _, r := range fetched.Records {
			r.Offset = 0
			records = append(records, r)
		}
		if len(records) >= count && fetched.Next >= fetched.End {
			return records
		}
	}
}

func (s *site) expect(t *testing.T, topic string, index int32, want ...string) {
	t.Helper()
	var got []string
	for _, r := range s.records(t, kafka.Partition{Topic: topic, Index: index}, len(want)) {
		got = append(got, string(r.Value))
	}
	require.Equal(t, want, got)
}

// running is a task that is run again after transient errors, as a worker does.
type running struct {
	*connect.Task
	cancel context.CancelFunc
	done   chan struct{}
	err    error
	health atomic.Pointer[string]
}

// start runs a mirror of the topic that is named after the test.
func start(t *testing.T, overrides config.Values) *running { return startTask(t, overrides, 0, 1) }

func startTask(t testing.TB, overrides config.Values, index, count int) *running {
	values := config.Values{sourceBrokers.Name(): prod.server.Bootstrap, topics.Name(): t.Name()}
	maps.Copy(values, overrides)
	ctx, cancel := context.WithCancel(t.Context())
	r := &running{cancel: cancel, done: make(chan struct{})}
	r.health.Store(new("starting"))
	r.Task = &connect.Task{
		Connector: strings.ReplaceAll(t.Name(), "/", "."), Index: index, Count: count, Generation: generations.Add(1), Config: values, Log: slog.New(slog.DiscardHandler),
		Site: &connect.Site{Kafka: dr.Cluster, Registry: dr.registry, GroupID: groupID, Retention: time.Hour},
		OnHealth: func(cause error) {
			r.health.Store(new(describe(cause)))
		},
	}
	go func() {
		defer close(r.done)
		for {
			r.err = Connector{}.Run(ctx, r.Task)
			if ctx.Err() != nil || fault.Is(r.err) || errors.Is(r.err, connect.ErrSuperseded) {
				return
			}
			r.Stalled(r.err)
			time.Sleep(pause)
		}
	}()
	t.Cleanup(r.stop)
	return r
}

func describe(cause error) string {
	if cause == nil {
		return "healthy"
	}
	return "stalled: " + cause.Error()
}

func (r *running) stop() {
	r.cancel()
	<-r.done
}

func (r *running) awaitHealth(t *testing.T, pattern string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.Regexp(c, pattern, *r.health.Load()) }, patience, pause)
}

func (r *running) ended(t *testing.T) error {
	t.Helper()
	select {
	case <-r.done:
	case <-time.After(patience):
		require.Fail(t, "the task goes on", *r.health.Load())
	}
	return r.err
}

// fails waits for a fault, and gives the config that its remedy asks for.
func (r *running) fails(t *testing.T, code, cause string) config.Values {
	t.Helper()
	var failure *connect.Error
	require.ErrorAs(t, r.ended(t), &failure)
	require.Equal(t, code, failure.Code, failure.Msg)
	require.Contains(t, failure.Msg, cause)
	return config.Values{acceptLoss.Name(): regexp.MustCompile(`loss-\w+`).FindString(failure.Remedy)}
}
