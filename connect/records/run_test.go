package records

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/schemas/registry"
	"github.com/lifeboat-dr/lifeboat/test/servers"
)

var errDone = errors.New("the test has seen enough")

type fixture struct {
	site         *connect.Site
	generation   int64
	registryAway atomic.Bool
}

func TestAgainstKafka(t *testing.T) {
	broker, err := servers.StartKafka(t.Context(), t.TempDir(), servers.KafkaOptions{})
	require.NoError(t, err)
	defer broker.Stop()
	cluster, err := kafka.Connect(t.Context(), kafka.Config{Brokers: []string{broker.Bootstrap}})
	require.NoError(t, err)
	defer cluster.Close()
	schemas, err := registry.OpenServer(t.Context(), cluster, "site-schemas")
	require.NoError(t, err)
	defer schemas.Close()
	f, routes := &fixture{site: &connect.Site{Kafka: cluster, GroupID: "site"}}, chi.NewRouter()
	schemas.Routes(routes)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if f.registryAway.Load() {
			http.Error(w, "away", http.StatusServiceUnavailable)
			return
		}
		routes.ServeHTTP(w, r)
	}))
	defer web.Close()
	f.site.Registry, err = registry.NewClient(web.URL)
	require.NoError(t, err)

	t.Run("exactly once through Avro, over two tasks", f.exactlyOnce)
	t.Run("bad records", f.badRecords)
	t.Run("an offset out of range, or expired", f.outOfRange)
}

func (f *fixture) run(t *testing.T, connector connect.Connector, text string, index, count int) error {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	f.generation++
	values := settings(text)
	require.Empty(t, connector.Class().Review(values).Errors)
	return connector.Run(ctx, &connect.Task{
		Connector: values["name"], Index: index, Count: count, Generation: f.generation, Config: values, Site: f.site, Log: slog.Default(),
	})
}

type position struct{ Next int64 }

// counting gives the numbers below end, five at a time, as keys and values.
type counting struct {
	topic string
	at    position
	end   int64
}

func countTo(topic string, end int64) Source {
	return Source{Open: func(_ context.Context, _ *connect.Task, offsets Offsets) (SourceTask, error) {
		c := &counting{topic: topic, end: end}
		_, err := offsets.Offset(position{}, &c.at)
		return c, err
	}}
}

func (c *counting) Poll(context.Context) (batch Batch, err error) {
	if c.at.Next >= c.end {
		return batch, errDone
	}
	for range 5 {
		number := data.Typed{Schema: &data.Schema{Type: data.TypeInt64}, Value: c.at.Next}
		batch.Records = append(batch.Records, data.Record{Topic: c.topic, Key: number, Value: number})
		c.at.Next++
	}
	batch.Offsets = []connect.Offset{{Partition: position{}, Value: c.at}}
	return batch, nil
}

func (*counting) Close() {}

type putFunc func([]data.Record) error

func (p putFunc) Put(_ context.Context, batch []data.Record) error { return p(batch) }
func (putFunc) Close()                                             {}

func sinkOf(put func(*connect.Task, Reject, []data.Record) error) Sink {
	return Sink{Open: func(_ context.Context, task *connect.Task, reject Reject) (SinkTask, error) {
		return putFunc(func(batch []data.Record) error { return put(task, reject, batch) }), nil
	}}
}

// drain runs a sink until its group has reached the end of the partitions.
func (f *fixture) drain(t *testing.T, sink Sink, text string, index, count int, partitions ...kafka.Partition) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	done := make(chan error, 1)
	go func() { done <- f.run(t, cancellable{sink, ctx}, text, index, count) }()
	for _, p := range partitions {
		_, end, err := f.site.Kafka.Bounds(ctx, p)
		require.NoError(t, err)
		for committed := map[kafka.Partition]int64{}; committed[p] < end; {
			select {
			case err := <-done:
				require.FailNow(t, "the sink ended", "%v", err)
			case <-time.After(20 * time.Millisecond):
			}
			committed, err = f.site.Kafka.Committed(ctx, "connect-"+settings(text)["name"])
			require.NoError(t, err)
		}
	}
	stop()
	<-done //nolint:errcheck // It was cancelled.
}

// cancellable also ends when its own context does.
type cancellable struct {
	Sink
	ctx context.Context
}

func (c cancellable) Run(ctx context.Context, task *connect.Task) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	return c.Sink.Run(ctx, task)
}

func (f *fixture) exactlyOnce(t *testing.T) {
	const formats = " key.converter=LongConverter value.converter=io.confluent.connect.avro.AvroConverter errors.tolerance=all"
	const source = "name=numbers transforms=h transforms.h.type=HoistField$Value transforms.h.field=n topic.creation.default.partitions=2 " +
		"topic.creation.groups=g topic.creation.g.include=num.* topic.creation.g.cleanup.policy=compact" + formats
	f.registryAway.Store(true)
	err := f.run(t, countTo("numbers", 10), source+" errors.retry.timeout=50 errors.retry.delay.max.ms=5", 0, 1)
	require.ErrorContains(t, err, "registry", "an outage skips nothing, whatever the tolerance")
	f.registryAway.Store(false)
	require.ErrorContains(t, f.run(t, countTo("site-offsets", 10), "name=stray", 0, 1), "connect.bad_topic")
	require.ErrorIs(t, f.run(t, countTo("numbers", 10), source, 0, 1), errDone)
	require.ErrorIs(t, f.run(t, countTo("numbers", 20), source, 0, 1), errDone)
	topic, err := f.site.Kafka.Settings(t.Context(), "numbers")
	require.NoError(t, err)
	require.Equal(t, "compact", topic.CleanupPolicy)

	const sink = "name=reader topics=numbers consumer.override.max.poll.records=3" + formats
	require.ErrorIs(t, f.run(t, sinkOf(func(*connect.Task, Reject, []data.Record) error { return errDone }), sink, 0, 2), errDone)
	var got, want []any
	collect := sinkOf(func(task *connect.Task, _ Reject, batch []data.Record) error {
		for _, record := range batch {
			if len(batch) > 3 || int(record.Origin.Partition) != task.Index {
				return fmt.Errorf("task %d got a batch of %d with %+v", task.Index, len(batch), record.Origin)
			}
			got = append(got, record.Value.Value.(*data.Struct).Values[0])
		}
		return nil
	})
	for _, index := range []int{0, 1, 0} {
		f.drain(t, collect, sink, index, 2, kafka.Partition{Topic: "numbers", Index: int32(index)})
	}
	for n := range int64(20) {
		want = append(want, n)
	}
	require.ElementsMatch(t, want, got)
}

func (f *fixture) write(t *testing.T, topic string, values ...string) kafka.Partition {
	_, err := f.site.Kafka.EnsureTopic(t.Context(), kafka.TopicSpec{Name: topic})
	require.NoError(t, err)
	producer, err := f.site.Kafka.NewProducer(t.Context(), "test")
	require.NoError(t, err)
	batch := kafka.Batch{Topic: topic}
	for _, value := range values {
		batch.Records = append(batch.Records, kafka.Record{Value: []byte(value)})
	}
	require.NoError(t, producer.Commit(t.Context(), []kafka.Batch{batch}))
	return batch.Partition
}

func (f *fixture) badRecords(t *testing.T) {
	input := f.write(t, "mixed", "1", "{", "13", "2")
	var got []any
	picky := sinkOf(func(_ *connect.Task, reject Reject, batch []data.Record) (err error) {
		for _, record := range batch {
			if record.Value.Value == int64(13) {
				err = reject(record, errors.New("unlucky"))
			} else {
				got = append(got, record.Value.Value)
			}
		}
		return err
	})
	// The pattern also covers the site's own topics, which no sink may read.
	const sink = "name=picky topics.regex=mix.*|site-.* value.converter.schemas.enable=false " +
		"errors.deadletterqueue.topic.name=letters errors.deadletterqueue.context.headers.enable=true"
	require.ErrorContains(t, f.run(t, picky, sink, 0, 1), "connect.bad_record: cannot handle the record at offset 1 of partition 0 of topic mixed")
	f.drain(t, picky, sink+" errors.tolerance=all", 0, 1, input)
	require.Equal(t, []any{int64(1), int64(2)}, got)

	var letters []string
	f.drain(t, sinkOf(func(_ *connect.Task, _ Reject, batch []data.Record) error {
		for _, record := range batch {
			headers := map[string]any{}
			for _, header := range record.Headers {
				headers[header.Name] = header.Value
			}
			letters = append(letters, fmt.Sprintln(record.Value.Value, headers["__connect.errors.offset"], headers["__connect.errors.stage"], len(headers)))
		}
		return nil
	}), "name=letters topics=letters value.converter=StringConverter", 0, 1, kafka.Partition{Topic: "letters"})
	require.Equal(t, []string{"{ 1 VALUE_CONVERTER 10\n", "13 2 TASK_PUT 10\n"}, letters)
}

func (f *fixture) outOfRange(t *testing.T) {
	at := kafka.Position{Partition: f.write(t, "short", "1"), Offset: 99}
	require.NoError(t, f.site.Kafka.CommitGroupOffsets(t.Context(), "own", []kafka.Position{at}))
	sink := sinkOf(func(*connect.Task, Reject, []data.Record) error { return errDone })
	require.ErrorContains(t, f.run(t, sink, "topics=short errors.tolerance=all consumer.override.group.id=own", 0, 1), "connect.offset_out_of_range")
	require.NoError(t, f.site.Kafka.DeleteGroupOffsets(t.Context(), "own", []kafka.Partition{at.Partition}))
	const latest = "topics=short consumer.override.group.id=own consumer.override.auto.offset.reset=latest"
	require.ErrorContains(t, f.run(t, sink, latest, 0, 1), "connect.offset_lost")
}
