package sink

import (
	"context"
	"log/slog"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/go-chi/chi/v5"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
	"github.com/lifeboat-dr/lifeboat/schemas/registry"
)

// script writes a stream by hand, as a faulty Kafka or mirror could deliver it, for a real sink.
type script struct {
	t          *testing.T
	name       string
	site       *connect.Site
	producer   *kafka.Producer
	schemaID   uint32
	partitions int32
	place      schemas.Place
	ended      chan error
}

// newScript starts a sink on a run of two partitions that has made one collection.
func newScript(t *testing.T) *script {
	t.Parallel()
	ctx := t.Context()
	s := &script{t: t, name: t.Name()[:min(len(t.Name()), 60)], ended: make(chan error, 1)}
	server, err := registry.OpenServer(ctx, testCluster, s.name+"-schemas")
	require.NoError(t, err)
	t.Cleanup(server.Close)
	routes := chi.NewRouter()
	server.Routes(routes)
	listener := httptest.NewServer(routes)
	t.Cleanup(listener.Close)
	s.site = &connect.Site{Kafka: testCluster, GroupID: s.name}
	s.site.Registry, err = registry.NewClient(listener.URL)
	require.NoError(t, err)
	id, err := s.site.Registry.Register(ctx, s.name+"-value", schemas.Stream)
	require.NoError(t, err)
	s.schemaID = uint32(id)
	_, err = testCluster.EnsureTopic(ctx, kafka.TopicSpec{Name: s.name, Partitions: 2})
	require.NoError(t, err)
	s.producer, err = testCluster.NewProducer(ctx, s.name)
	require.NoError(t, err)

	s.open(schemas.Place{}, 2)
	s.send(0, s.next(schemas.Create, nil, mongodb.Spec{}))
	s.closeFrame()
	go s.runSink(ctx)
	return s
}

func (s *script) runSink(ctx context.Context) {
	s.ended <- s.sink(ctx, 1, testURI)
}

func (s *script) sink(ctx context.Context, generation int64, uri string) error {
	return Connector{}.Run(ctx, &connect.Task{
		Connector: s.name, Count: 1, Generation: generation, Site: s.site, Log: slog.New(slog.DiscardHandler),
		Config: config.Values{"connection.uri": uri, "topics": s.name},
	})
}

func (s *script) encode(value any) []byte {
	encoded, err := bson.Marshal(value)
	require.NoError(s.t, err)
	return encoded
}

func (s *script) record(kind schemas.Kind, body any) schemas.Record {
	return schemas.Record{
		Kind: kind, Run: s.place.Run, Seq: s.place.Seq, Time: mongodb.Time(s.place.Run<<32 + s.place.Seq),
		Namespace: mongodb.NamespaceOf(s.name, "c"), Body: s.encode(body),
	}
}

// next numbers a record without sending it.
func (s *script) next(kind schemas.Kind, key bson.Raw, body any) schemas.Record {
	s.place.Seq++
	record := s.record(kind, body)
	record.Key = key
	return record
}

func (s *script) insert(id int32) schemas.Record {
	return s.next(schemas.Insert, s.encode(bson.M{"_id": id}), bson.M{"_id": id})
}

func (s *script) remove(id int32) schemas.Record {
	return s.next(schemas.Delete, s.encode(bson.M{"_id": id}), bson.M{})
}

func (s *script) send(partition int32, records ...schemas.Record) {
	batch := kafka.Batch{Topic: s.name, Index: partition}
	for _, record := range records {
		batch.Records = append(batch.Records, kafka.Record{Value: record.Append(nil, s.schemaID)})
	}
	require.NoError(s.t, s.producer.Commit(s.t.Context(), []kafka.Batch{batch}))
}

func (s *script) mark() schemas.Mark {
	return schemas.Mark{Reader: 1, Partitions: s.partitions, Position: schemas.Position{Version: 1, Place: s.place}}
}

func (s *script) broadcast(record schemas.Record) {
	for partition := range s.partitions {
		s.send(partition, record)
	}
}

func (s *script) open(parent schemas.Place, partitions int32) {
	s.place, s.partitions = schemas.Place{Run: s.place.Run + 1}, partitions
	mark := s.mark()
	if mark.Parent, mark.Start = parent, schemas.StartResume; parent.Run == 0 {
		mark.Start = schemas.StartCopy
	}
	s.broadcast(s.record(schemas.Open, mark))
}

func (s *script) closeFrame() {
	s.place.Seq++
	s.send(0, s.record(schemas.Close, s.mark()))
	s.broadcast(s.record(schemas.Watermark, s.mark()))
}

// requireReached waits for the sink to apply all that was sent.
func (s *script) requireReached(ids ...int32) {
	s.t.Helper()
	require.Eventually(s.t, func() bool {
		checkpoint, err := NewStandby(testClient, s.name).Checkpoint(s.t.Context())
		return len(s.ended) > 0 || err == nil && checkpoint.Place == s.place
	}, 2*time.Minute, 10*time.Millisecond)
	if len(s.ended) > 0 {
		s.t.Fatal(<-s.ended)
	}
	s.requireHolds(ids)
}

func (s *script) requireStop(code string, ids ...int32) {
	s.t.Helper()
	require.Eventually(s.t, func() bool { return len(s.ended) > 0 }, 2*time.Minute, 10*time.Millisecond)
	var stopped *connect.Error
	require.ErrorAs(s.t, <-s.ended, &stopped)
	require.Equal(s.t, code, stopped.Code, stopped)
	s.requireHolds(ids)
}

func (s *script) requireHolds(ids []int32) {
	s.t.Helper()
	var held []int32
	for _, document := range readAll(s.t, testClient.Database(s.name).Collection("c"), bson.D{}) {
		held = append(held, mongodb.ID(document).Int32())
	}
	require.ElementsMatch(s.t, ids, held)
}

func TestMergeRestoresOrderAndDropsRepeats(t *testing.T) {
	s := newScript(t)
	first, removal, again, other := s.insert(1), s.remove(1), s.insert(1), s.insert(2)
	s.send(1, removal, other, removal, other)
	s.send(0, first, first, again)
	s.closeFrame()
	s.requireReached(1, 2)

	s.open(s.place, 2)
	s.send(1, removal)
	s.send(1, s.remove(2))
	s.closeFrame()
	s.requireReached(1)
}

func TestMergeWaitsForAPartitionThatIsLate(t *testing.T) {
	s := newScript(t)
	s.requireReached()
	late := s.insert(1)
	s.send(0, s.insert(2))
	s.place.Seq++
	s.send(0, s.record(schemas.Close, s.mark()), s.record(schemas.Watermark, s.mark()))
	require.Never(t, func() bool { return len(s.ended) > 0 }, time.Second, 50*time.Millisecond)
	s.requireHolds(nil)
	s.send(1, late)
	s.requireReached(1, 2)
}

func TestMergeStopsAtALostRecordAndAppliesNoneOfItsFrame(t *testing.T) {
	s := newScript(t)
	s.send(1, s.insert(1))
	s.closeFrame()
	s.send(1, s.insert(2))
	s.insert(3)
	s.send(1, s.insert(4))
	s.closeFrame()
	s.requireStop("sink.gap", 1)
}

func TestMergeStopsAtARunWhoseParentIsAhead(t *testing.T) {
	s := newScript(t)
	s.open(schemas.Place{Run: s.place.Run, Seq: s.place.Seq + 2}, 2)
	s.send(1, s.insert(1))
	s.closeFrame()
	s.requireStop("sink.gap")
}

func TestMergeStopsAtARunWhoseParentIsBehind(t *testing.T) {
	s := newScript(t)
	earlier := s.place
	s.send(1, s.insert(1))
	s.closeFrame()
	s.open(earlier, 2)
	s.send(1, s.insert(2))
	s.closeFrame()
	s.requireStop("sink.fork", 1)
}

func TestMergeDropsAFrameThatItsRunNeverClosed(t *testing.T) {
	s := newScript(t)
	closed := s.place
	s.send(1, s.insert(1))
	s.open(closed, 2)
	s.send(1, s.insert(2))
	s.closeFrame()
	s.requireReached(2)
}

func TestMergeReadsPartitionsThatARunAdds(t *testing.T) {
	s := newScript(t)
	s.requireReached()
	admin, err := sarama.NewClusterAdmin(testBrokers, sarama.NewConfig())
	require.NoError(t, err)
	defer admin.Close()
	require.NoError(t, admin.CreatePartitions(s.name, 4, nil, false))
	require.Eventually(t, func() bool {
		topic, err := testCluster.Topic(t.Context(), s.name)
		return err == nil && topic.Partitions == 4
	}, 2*time.Minute, 10*time.Millisecond)

	s.open(s.place, 4)
	s.send(3, s.insert(1))
	s.send(2, s.insert(2))
	s.closeFrame()
	s.requireReached(1, 2)
}

// rewind starts a run from a place that the sink has reached.
func (s *script) rewind(parent schemas.Place) {
	s.place = schemas.Place{Run: s.place.Run + 1}
	mark := s.mark()
	mark.Parent, mark.Start = parent, schemas.StartRewind
	s.broadcast(s.record(schemas.Open, mark))
}

func TestARewindIsFoundPastRecordsThatClaimALaterRun(t *testing.T) {
	s := newScript(t)
	s.requireReached()
	reached := s.place
	marker, write := s.record(schemas.Watermark, s.mark()), s.insert(1)
	marker.Run, write.Run = 1<<60, 1<<60
	s.send(1, marker, write)
	s.closeFrame()
	s.requireStop("sink.gap")

	s.rewind(reached)
	s.send(1, s.insert(1))
	s.closeFrame()
	go s.runSink(t.Context())
	s.requireReached(1)
}

func TestMergeStopsWhenARunLeavesAPartitionSilentForGood(t *testing.T) {
	s := newScript(t)
	s.requireReached()
	reached := s.place
	s.insert(1)
	s.send(0, s.insert(2))
	s.open(s.place, 1)
	s.closeFrame()
	s.requireStop("sink.gap")

	s.rewind(reached)
	s.send(0, s.insert(1), s.insert(2))
	s.closeFrame()
	go s.runSink(t.Context())
	s.requireReached(1, 2)
}
