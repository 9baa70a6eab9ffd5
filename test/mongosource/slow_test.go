//go:build java

package mongosource

import (
	"fmt"
	"strings"
	"testing"

	"github.com/IBM/sarama"
	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/workload"
)

func ownMongo(t *testing.T, shape servers.MongoOptions) (*mongo.Client, settings) {
	server, err := servers.StartMongo(t.Context(), t.TempDir(), shape)
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	client, err := mongo.Connect(options.Client().ApplyURI(server.URI))
	require.NoError(t, err)
	t.Cleanup(func() { client.Disconnect(t.Context()) })
	return client, settings{"connection.uri": server.URI}
}

func TestShardedCopyHasTheKeysOfTheStream(t *testing.T) {
	client, uri := ownMongo(t, servers.MongoOptions{Shards: 2})
	db := client.Database("spread")
	command(t, client.Database("admin"), "shardCollection", "spread.c", "key", doc("home.city", "hashed", "n", 1))
	var documents []any
	for i := range 40 {
		documents = append(documents, doc("_id", i, "n", i%3, "home", doc("city", fmt.Sprint("city ", i))))
	}
	documents = append(documents, doc("_id", 40, "n", 1))
	insert(t, db, "c", documents...)
	s := ours.create(t, "spread", uri, copying, settings{"database": "spread", "collection": "c", "poll.max.batch.size": "8"})
	s.pass(bson.Timestamp{})
	command(t, db, "update", "c", "updates", bson.A{doc("q", doc(), "u", doc("$set", doc("seen", true)), "multi", true)})
	command(t, db, "drop", "c")
	s.pass(insert(t, db, "c", doc("_id", "again")))

	uses := map[string]int{}
	records := s.read()["spread.c/0"]
	for _, r := range records {
		uses[string(r.Key)]++
	}
	for _, r := range records[:len(documents)] {
		require.Equal(t, 2, uses[string(r.Key)], "a copy and an update have the key %s", r.Key)
	}
	require.Equal(t, `{"_id": "again"}`, string(records[len(records)-1].Key))
}

func TestOplogThatHasMovedOnStopsTheSource(t *testing.T) {
	client, uri := ownMongo(t, servers.MongoOptions{OplogMB: 5})
	s := ours.create(t, "behind", uri, settings{"errors.tolerance": "all"})
	s.reach(stack.Running)
	s.stop()
	db := client.Database("busy")
	first := insert(t, db, "c", doc())
	s.await(func() error {
		insert(t, db, "c", doc("text", strings.Repeat("x", 2<<20)))
		// The server keeps the oplog since its last checkpoint.
		command(t, client.Database("admin"), "fsync", 1)
		var oldest struct{ TS bson.Timestamp }
		require.NoError(t, client.Database("local").Collection("oplog.rs").FindOne(t.Context(), doc()).Decode(&oldest))
		if !oldest.TS.After(first) {
			return fmt.Errorf("the oplog still starts at %v", oldest.TS)
		}
		return nil
	})
	s.resume()
	require.Contains(t, s.reach(stack.Failed), "source.history_lost")
}

// BenchmarkRecordsPerCPUSecond has each source drain the same backlog, and
// counts the CPU time of its whole process. The first rounds warm the JVM.
func BenchmarkRecordsPerCPUSecond(b *testing.B) {
	const events, warmUps = 100_000, 2
	db, began := site.Client.Database("backlog"), now(b)
	require.NoError(b, workload.NewShop(db, 1).Write(b.Context(), workload.Inserts, events-1))
	ended := insert(b, db, workload.ShopCollections[0], doc())
	round := 0
	drain := func(b *testing.B, r *runtime, format settings) float64 {
		round++
		s := r.prepare(b, fmt.Sprint("backlog", round), from(began), format, settings{"database": "backlog", "topic.namespace.map": oneTopic, "poll.max.batch.size": "10000"})
		if r == java {
			s.Config["producer.override.max.in.flight.requests.per.connection"] = "5"
		}
		require.NoError(b, site.WithKafka(func(_ sarama.Client, admin sarama.ClusterAdmin) error {
			return admin.CreateTopic(s.Name+".all", &sarama.TopicDetail{NumPartitions: 6, ReplicationFactor: 1}, false)
		}))
		s.awaitWritten(0)
		before := r.cpuSeconds(b)
		s.put()
		s.awaitWritten(events)
		s.pass(ended)
		spent := r.cpuSeconds(b) - before
		require.NoError(b, s.Delete(b.Context()))
		return spent
	}
	for _, format := range []struct {
		name string
		settings
	}{{"json", nil}, {"bson", asBSON}, {"schema", asSchema}, {"inferred", merged(asSchema, settings{"output.schema.infer.value": "true"})}} {
		b.Run(format.name, func(b *testing.B) {
			for range warmUps {
				drain(b, java, format.settings)
			}
			var theirs, mine float64
			for b.Loop() {
				theirs += drain(b, java, format.settings)
				mine += drain(b, ours, format.settings)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(events*b.N)/theirs, "java-records/cpu-s")
			b.ReportMetric(float64(events*b.N)/mine, "lifeboat-records/cpu-s")
			b.ReportMetric(theirs/mine, "ratio")
		})
	}
}

// awaitWritten asks Kafka, so that waiting costs the source nothing.
func (s source) awaitWritten(count int64) {
	s.await(func() error {
		ends, err := site.TopicEnds(s.Name + ".all")
		var written int64
		for _, end := range ends {
			written += end
		}
		if written < count {
			return fmt.Errorf("%d are written", written)
		}
		return err
	})
}

func (r *runtime) cpuSeconds(b *testing.B) float64 {
	times, err := (&process.Process{Pid: int32(r.process.PID())}).Times()
	require.NoError(b, err)
	return times.User + times.System
}
