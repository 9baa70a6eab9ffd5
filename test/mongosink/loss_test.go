package mongosink

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

func insertOf(id int) string {
	return fmt.Sprintf(`{operationType: "insert", documentKey: {_id: %d}, fullDocument: {_id: %[1]d}}`, id)
}

func updateOf(id int, more string) string {
	return fmt.Sprintf(`{operationType: "update", documentKey: {_id: %d}, updateDescription: {updatedFields: {a: 1}, removedFields: []} %s}`, id, more)
}

func TestAnUpdateWithoutItsDocumentIsNeverSilent(t *testing.T) {
	t.Parallel()
	fill(t, "missing",
		insertOf(1), updateOf(1, "fullDocument: null"),
		updateOf(2, "fullDocument: {_id: 2, a: 1}"),
		updateOf(3, ""), `{operationType: "delete", documentKey: {_id: 3}}`,
		updateOf(4, ""), insertOf(5))
	s := ours.sink(t, "missing", "topics=missing"+changeEvents)
	const unexplained = 5
	s.await(func() error {
		if s.offsets("missing") < unexplained {
			return errors.New("the records are not yet taken")
		}
		return nil
	})
	requireHolds(t, s.database().Collection("missing"), `{"_id": 1, "a": 1}`, `{"_id": 2, "a": 1}`, `{"_id": 5}`)
	produce(t, "missing", updateOf(1, fmt.Sprintf("clusterTime: Timestamp(%d, 1)", time.Now().Add(time.Hour).Unix())))
	s.requireFailure("mongosink.diverged")
	require.EqualValues(t, unexplained, s.offsets("missing"))

	_, err := s.database().Collection("missing").InsertOne(t.Context(), raw(t, `{"_id": 4}`))
	require.NoError(t, err)
	s.restart()
	s.drain()
	requireHolds(t, s.database().Collection("missing"), `{"_id": 1, "a": 1}`, `{"_id": 2, "a": 1}`, `{"_id": 4, "a": 1}`, `{"_id": 5}`)
}

func (s sink) restart() {
	require.NoError(s.t, s.Restart(s.t.Context()))
	require.Eventually(s.t, func() bool {
		tasks, err := s.Tasks(s.t.Context())
		return err == nil && len(tasks) > 0 && tasks[0].State == "RUNNING"
	}, time.Minute, 20*time.Millisecond)
}

func TestADropStopsTheSinkUntilTheTargetFollows(t *testing.T) {
	t.Parallel()
	fill(t, "dropped", insertOf(1), `{operationType: "drop"}`, insertOf(2))
	s := ours.sink(t, "dropped", "topics=dropped"+changeEvents)
	keeping := ours.sink(t, "kept", "topics=dropped change.data.capture.handler.skip.drops=true"+changeEvents)
	s.requireFailure("mongosink.collection_gone")
	requireHolds(t, s.database().Collection("dropped"), `{"_id": 1}`)
	require.NoError(t, s.database().Collection("dropped").Drop(t.Context()))
	s.restart()
	s.drain()
	requireHolds(t, s.database().Collection("dropped"), `{"_id": 2}`)
	keeping.drain()
	requireHolds(t, keeping.database().Collection("dropped"), `{"_id": 1}`, `{"_id": 2}`)
}

func TestARepeatThatMeetsAUniqueKeyPasses(t *testing.T) {
	t.Parallel()
	const taking = `{operationType: "insert", documentKey: {_id: %d}, fullDocument: {_id: %[1]d, email: "x"}}`
	fill(t, "unique", fmt.Sprintf(taking, 1), `{operationType: "delete", documentKey: {_id: 1}}`, fmt.Sprintf(taking, 2))
	s := ours.sink(t, "unique", "topics=unique"+changeEvents)
	s.drain()
	_, err := s.database().Collection("unique").Indexes().CreateOne(t.Context(), mongo.IndexModel{Keys: bson.M{"email": 1}, Options: options.Index().SetUnique(true)})
	require.NoError(t, err)
	s.rewind()
	s.drain()
	requireHolds(t, s.database().Collection("unique"), `{"_id": 2, "email": "x"}`)
}

// Each case gives partitions' events in the order in which the sink meets them.
func TestEventsThatOvertakeOthersLoseNothing(t *testing.T) {
	t.Parallel()
	event := func(operation string, at int, rest string) string {
		return fmt.Sprintf(`{operationType: %q, clusterTime: Timestamp(%d, 1), ns: {db: "a", coll: "b"}, %s}`, operation, at, rest)
	}
	inZone := func(zone int) string {
		return fmt.Sprintf("documentKey: {zone: %d, _id: 1}, fullDocument: {_id: 1, zone: %[1]d}", zone)
	}
	born, left, arrived := event("insert", 1, inZone(1)), event("delete", 2, inZone(1)), event("insert", 2, inZone(2))
	type step struct {
		partition int32
		event     string
	}
	for name, c := range map[string]struct {
		steps []step
		want  string
	}{
		"moved.first":  {[]step{{1, arrived}, {0, born}, {0, left}}, `{"_id": 1, "zone": 2}`},
		"moved.second": {[]step{{0, born}, {1, arrived}, {0, left}}, `{"_id": 1, "zone": 2}`},
		"update.first": {[]step{{1, updateOf(1, "clusterTime: Timestamp(2, 1)")}, {0, born}}, `{"_id": 1, "zone": 1, "a": 1}`},
		"drop.first":   {[]step{{1, event("drop", 2, "")}, {0, born}, {0, event("insert", 3, "documentKey: {_id: 2}, fullDocument: {_id: 2}")}}, `{"_id": 2}`},
	} {
		createTopic(t, name, 2)
		s := ours.sink(t, strings.ReplaceAll(name, ".", ""), "topics="+name+changeEvents)
		for i, step := range c.steps {
			produceAt(t, name, step.partition, step.event)
			if i < len(c.steps)-1 {
				s.awaitTaken(i + 1)
			}
		}
		s.drain()
		requireHolds(t, s.database().Collection(name), c.want)
	}
}

func produceAt(t *testing.T, topic string, partition int32, value string) {
	config := sarama.NewConfig()
	config.Producer.Partitioner, config.Producer.Return.Successes = sarama.NewManualPartitioner, true
	manual, err := sarama.NewSyncProducer(site.Kafka.Addresses, config)
	require.NoError(t, err)
	defer manual.Close()
	_, _, err = manual.SendMessage(&sarama.ProducerMessage{Topic: topic, Partition: partition, Value: sarama.StringEncoder(value)})
	require.NoError(t, err)
}

func (s sink) awaitTaken(count int) {
	s.await(func() error {
		var progress struct{ Records int }
		if err := s.Progress(s.t.Context(), &progress); err != nil || progress.Records < count {
			return errors.Join(err, errors.New("the record is not yet taken"))
		}
		return nil
	})
}

func TestRecordsThatComeAgainAreStoredOnce(t *testing.T) {
	t.Parallel()
	topics := map[string]string{
		"again.oid": "", "again.uuid": idBy + "UuidStrategy", "again.insert": writeBy + "InsertOneDefaultStrategy", "again.series": series,
	}
	config := []string{"topics=again.oid,again.uuid,again.insert,again.series"}
	for topic, text := range topics {
		fill(t, topic, `{t: 1000}`, `{t: 1000}`)
		for word := range strings.FieldsSeq(text) {
			config = append(config, "topic.override."+topic+"."+word)
		}
	}
	s := ours.sink(t, "again", strings.Join(config, " "))
	s.drain()
	s.rewind()
	for topic := range topics {
		produce(t, topic, `{t: 1000}`)
	}
	s.drain()
	for topic := range topics {
		require.Len(t, read(t, s.database().Collection(topic), "_id"), 3, topic)
	}
}

func TestOnlyTheBadRecordsBecomeDeadLetters(t *testing.T) {
	t.Parallel()
	deep := strings.Repeat("{a:", 199) + "1" + strings.Repeat("}", 199)
	records := []string{`{_id: 1}`, `{_id: [2]}`, `{_id: 3}`, `broken`, `{_id: 5, a: ` + deep + `}`, `{_id: 6}`}
	fill(t, "bad", records...)
	ours.sink(t, "strict", "topics=bad").requireFailure("connect.bad_record")
	s := ours.sink(t, "bad", "topics=bad mongo.errors.tolerance=data errors.deadletterqueue.topic.name=letters errors.deadletterqueue.context.headers.enable=true")
	s.drain()
	requireHolds(t, s.database().Collection("bad"), `{"_id": 1}`, `{"_id": 3}`, `{"_id": 6}`)

	consumer, err := sarama.NewConsumer(site.Kafka.Addresses, nil)
	require.NoError(t, err)
	defer consumer.Close()
	letters, err := consumer.ConsumePartition("letters", 0, sarama.OffsetOldest)
	require.NoError(t, err)
	defer letters.Close()
	headers := map[string]string{}
	for range 3 {
		select {
		case letter := <-letters.Messages():
			for _, header := range letter.Headers {
				headers[string(letter.Value)] += string(header.Value) + "\n"
			}
		case <-time.After(time.Minute):
			require.FailNow(t, "a dead letter is missing")
		}
	}
	require.Contains(t, headers[records[1]], javaPackage+"sink.dlq.WriteException\nv=1, code=")
	require.Contains(t, headers[records[3]], "not JSON")
	require.Contains(t, headers, records[4])
}

func TestToleranceSkipsNothingInAnOutage(t *testing.T) {
	t.Parallel()
	const notWritablePrimary = 10107
	require.NoError(t, site.Client.Database("admin").RunCommand(t.Context(), bson.D{
		{Key: "configureFailPoint", Value: "failCommand"}, {Key: "mode", Value: bson.M{"times": 2}},
		{Key: "data", Value: bson.M{"failCommands": bson.A{"update"}, "errorCode": notWritablePrimary, "appName": "outage"}},
	}).Err())
	fill(t, "outage", `{_id: 1}`, `{_id: 2}`)
	s := ours.sink(t, "outage", "topics=outage errors.tolerance=all connection.uri="+site.Mongo.URI+"&appName=outage")
	s.drain()
	requireHolds(t, s.database().Collection("outage"), `{"_id": 1}`, `{"_id": 2}`)
	require.Contains(t, ours.process.LogTail(10_000), "NotWritablePrimary")

	ours.sink(t, "unmet", "topics=outage errors.tolerance=all connection.uri="+site.Mongo.URI+"&w=5").requireFailure("mongosink.refused")
}

func TestARecordTouchesOnlyItsOwnDocument(t *testing.T) {
	t.Parallel()
	fill(t, "own", `{k: 1, a: 1, b: 2}`, `{k: {$ne: 0}, a: 3}`, `{k: /./, a: 4}`, `{a: 5}`)
	s := ours.sink(t, "own", "topics=own errors.tolerance=all value.projection.type=allowlist value.projection.list=k*"+idBy+"PartialValueStrategy"+
		writeBy+"ReplaceOneBusinessKeyStrategy"+chain+`field.renaming.RenameByMapping field.renamer.mapping=[{oldName:"value.a",newName:"b"}]`)
	s.drain()
	var first struct{ A, B int }
	require.NoError(t, s.database().Collection("own").FindOne(t.Context(), bson.M{"k": 1}).Decode(&first))
	require.Equal(t, struct{ A, B int }{1, 2}, first, "no query and no rename may overwrite a value")
	require.Len(t, read(t, s.database().Collection("own"), "_id"), 3)
}
