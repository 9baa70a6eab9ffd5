package recovery

import (
	"net/http"
	"testing"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/test/compare"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

// Each test stops the stream as a fault would, and follows the remedy in its text.

func (s *sites) requireRemedy(connector *stack.Connector, code, remedy string) {
	s.t.Helper()
	require.Contains(s.t, s.RequireFault(connector, code), remedy)
}

// requireFlowing demands that DR is equal, goes on being so, and could be promoted.
func (s *sites) requireFlowing() {
	s.t.Helper()
	s.change()
	s.requireFollows(s.DR, s.Prod)
	require.NoError(s.t, s.Chain.AwaitRunning(s.t.Context()))
	s.operate(success, "failover", "--dry-run", "--stream", s.Chain.Sink.Name)
}

func TestRepairAfterTheOplogWasLostSendsOnlyWhatChanged(t *testing.T) {
	s := newSites(t, smallOplog)
	s.insert(s.Prod, "doomed", item(1))
	s.insert(s.Prod, "users", item(1, bson.E{Key: "mail", Value: "a"}), item(2, bson.E{Key: "mail", Value: "b"}))
	s.command(s.Prod, `{"createIndexes": "users", "indexes": [{"name": "mail", "key": {"mail": 1}, "unique": true}]}`)
	s.Create()
	s.RequireEqual()
	require.NoError(t, s.Chain.Source.Pause(t.Context()))
	s.change()
	s.command(s.Prod, `{"drop": "doomed"}`)
	s.insert(s.Prod, "fresh", item(1))
	s.command(s.Prod, `{"update": "users", "updates": [{"q": {"_id": 1}, "u": {"mail": "c"}}, {"q": {"_id": 2}, "u": {"mail": "a"}}, {"q": {"_id": 1}, "u": {"mail": "b"}}]}`)
	s.rollOplog()
	require.NoError(t, s.Chain.Source.Resume(t.Context()))
	s.requireRemedy(s.Chain.Source, "source.history_lost", "lifeboat verify --repair")

	require.Contains(t, s.operate(unfavourable, "rewind").Objections[0], "oplog")
	require.Contains(t, s.lifeboat(failure, "verify").stderr, "source.history_lost")
	stop := s.load()
	s.runbook(true, "oplog-lost")
	stop()
	s.requireFlowing()
}

func TestRewindAfterRetentionPassedAReader(t *testing.T) {
	s := replicated(t, stacktest.Options{})
	for _, role := range []string{stack.Mirror, stack.Sink} {
		reader, site := s.Chain.Mirror, s.Prod
		if role == stack.Sink {
			reader, site = s.Chain.Sink, s.DR
		}
		require.NoError(t, reader.Pause(t.Context()))
		s.changeAsFarAs(site)
		require.NoError(t, site.ExpireTopic(s.Chain.Topic))
		s.changeAsFarAs(site)
		require.NoError(t, reader.Resume(t.Context()))
		s.RequireFault(reader, role+".retention_passed")

		s.runbook(true, "retention-passed")
		s.requireFlowing()
	}
}

func TestRepairAfterAGap(t *testing.T) {
	s := replicated(t, stacktest.Options{})
	require.NoError(t, s.Chain.Sink.Pause(t.Context()))
	s.changeAsFarAs(s.DR)
	require.NoError(t, s.DR.WithKafka(func(_ sarama.Client, admin sarama.ClusterAdmin) error { return admin.DeleteTopic(s.Chain.Topic) }))
	s.RequireFault(s.Chain.Mirror, "mirror.topic_recreated")
	require.NoError(t, s.Chain.Sink.Resume(t.Context()))

	s.operate(success, "verify", "--repair")
	s.requireFlowing()
}

func TestRewindAfterAFork(t *testing.T) {
	s := replicated(t, stacktest.Options{})
	require.NoError(t, s.Chain.Source.Call(t.Context(), http.MethodPut, "/stop", nil, nil))
	require.NoError(t, s.Chain.Source.Call(t.Context(), http.MethodDelete, "/offsets", nil, nil))
	s.change()
	require.NoError(t, s.Chain.Source.Resume(t.Context()))
	s.requireRemedy(s.Chain.Sink, "sink.fork", "lifeboat rewind")

	s.operate(success, "rewind")
	s.requireFlowing()
	s.operate(success, "rewind")
	s.requireFlowing()
}

func TestRepairAfterDRDiverged(t *testing.T) {
	s := newSites(t, stacktest.Options{})
	s.insert(s.Prod, "items", item(1), item(2))
	s.Create()
	s.RequireEqual()
	s.command(s.DR, `{"delete": "items", "deletes": [{"q": {"_id": 1}, "limit": 1}]}`)
	s.command(s.DR, `{"drop": "orders_east"}`)
	s.insert(s.DR, "items", item(3, bson.E{Key: "by", Value: "DR"}))
	s.command(s.Prod, `{"update": "items", "updates": [{"q": {"_id": 1}, "u": {"$set": {"n": 1}}}]}`)
	s.insert(s.Prod, "items", item(3))
	s.change()
	s.requireRemedy(s.Chain.Sink, "sink.diverged", "lifeboat verify --repair")
	s.operate(unfavourable, "failover", "--keep-prod-writable")

	s.operate(success, "verify", "--repair")
	s.requireFlowing()
}

func TestQuarantineLetsTheRestFlowUntilItIsReleased(t *testing.T) {
	s := replicated(t, stacktest.Options{})
	name := s.Database("shop") + ".taken"
	s.insert(s.DR, "taken", item(1))
	s.insert(s.Prod, "taken", item(2))
	s.change()
	s.RequireFault(s.Chain.Sink, "sink.collection_exists")

	s.lifeboat(failure, "quarantine", "--yes", "elsewhere.taken")
	s.operate(success, "quarantine", name)
	s.insert(s.Prod, "taken", item(3))
	s.change()
	whole := s.Compare
	s.Compare = compare.Options{Include: func(database, collection string) bool {
		return whole.Include(database, collection) && collection != "taken"
	}}
	s.requireFollows(s.DR, s.Prod)
	verdict := s.operate(unfavourable, "verify").Verdicts[0]
	require.Empty(t, verdict.Differences)
	require.EqualValues(t, name, verdict.Unverified[0], "what was not compared is not called equal")
	require.Contains(t, s.lifeboat(success, "failover", "--dry-run").stdout, name)

	s.command(s.DR, `{"drop": "taken"}`)
	s.operate(success, "release", name)
	s.Compare = whole
	s.requireFlowing()
	require.NotContains(t, s.lifeboat(success, "failover", "--dry-run").stdout, name)
}

func TestSlowASecondStandbyJoinsARunningStream(t *testing.T) {
	s := replicated(t, stacktest.Options{})
	other := stacktest.New(t, ownMongo).DR
	s.changeAsFarAs(s.DR)
	s.RequireEqual()
	require.NoError(t, s.DR.ExpireTopic(s.Chain.Topic))
	second := &stack.Connector{API: s.DR.API, Name: "second", Config: map[string]string{
		"connector.class": "lifeboat.SinkConnector", "connection.uri": other.Mongo.URI, "topics": s.Chain.Topic,
	}}
	require.NoError(t, second.Put(t.Context()))
	s.requireRemedy(second, `sink.\w+`, "lifeboat verify --repair")

	stop := s.load()
	s.operate(success, "verify", "--repair", "--stream", "second")
	stop()
	s.requireFollows(other, s.Prod)
	s.requireFlowing()
	require.Len(t, s.operate(success, "verify").Verdicts, 2)
	require.Contains(t, s.lifeboat(failure, "failover", "--yes").stderr, "several standbys")
}
