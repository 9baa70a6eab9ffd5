package recovery

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/recovery"
	"github.com/lifeboat-dr/lifeboat/test/compare"
	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

func TestFailoverRefusesAnUnfinishedCopyUnlessForced(t *testing.T) {
	s := newSites(t, stacktest.Options{})
	s.Chain.Source.Config["copy.max.bytes.per.second"] = "2000"
	s.Create()
	require.NoError(t, s.Chain.AwaitRunning(t.Context()))

	s.runbook(false, "drill")
	err := s.DR.API.Call(t.Context(), http.MethodPost, "/failover?dry_run=true", nil, nil)
	require.ErrorContains(t, err, "JSON body")
	op := s.operate(unfavourable, "failover", "--keep-prod-writable")
	require.Contains(t, op.Objections[0], "copy is unfinished")
	require.NoError(t, s.Chain.AwaitRunning(t.Context()), "a refusal leaves the stream running")

	require.True(t, s.operate(success, "failover", "--keep-prod-writable", "--force").Forced)
	require.True(t, s.takesWrites(s.Prod.Client))
}

func TestADelayedStandbyOutrunsADroppedDatabase(t *testing.T) {
	s := replicated(t, stacktest.Options{})
	require.NoError(t, s.Chain.Sink.Call(t.Context(), http.MethodPatch, "/config", map[string]string{"delay.ms": "3600000"}, nil))
	s.await("the delay is in force", func() bool {
		tasks, _ := s.Chain.Sink.Tasks(t.Context())
		return len(tasks) == 1 && tasks[0].State == stack.Running
	})
	s.insert(s.Prod, "last", item(1))
	database := s.Prod.Client.Database(s.Database("shop"))
	hash := func(site stack.Site) string {
		reply, err := site.Client.Database(database.Name()).RunCommand(t.Context(), bson.M{"dbHash": 1}).Raw()
		require.NoError(t, err)
		return reply.Lookup("md5").StringValue()
	}
	before := hash(s.Prod)
	require.NoError(t, database.Drop(t.Context()))
	s.insert(s.Prod, "after", item(1))
	s.reach(s.DR)
	require.Zero(t, s.count(s.DR, "last", bson.D{}))

	found := decode[[]recovery.Destruction](t, s.lifeboat(success, "destructive", "--json"))
	require.Len(t, found, 1, "the drops of its collections are part of it")
	require.Equal(t, "dropDatabase", found[0].What)
	require.False(t, found[0].Applied)
	require.Contains(t, s.lifeboat(failure, "failover", "--yes").stderr, "--at latest")
	require.Contains(t, s.lifeboat(failure, "failover", "--yes", "--at", "2020-01-01T00:00:00Z").stderr, "cannot go back")
	s.await("the checkpoint alone tells of the delay", func() bool {
		return strings.Contains(s.withoutAPI("failover", "--dry-run", "--stream", s.Chain.Topic).stderr, "--at latest")
	})
	require.Equal(t, unfavourable, s.withoutAPI("failover", "--yes", "--at", "latest", "--stream", s.Chain.Topic).code, "the delayed changes would be lost")

	s.operate(success, "failover", "--keep-prod-writable", "--at", found[0].Before.String())
	require.Equal(t, before, hash(s.DR))
}

func TestSlowSeveralStreamsFailOverFromMongoDBAloneWithBothKafkasGone(t *testing.T) {
	s := newSites(t, stacktest.Options{OwnKafka: &servers.KafkaOptions{}})
	s.command(s.Prod, `{"createIndexes": "sessions", "indexes": [{"name": "ttl", "key": {"at": 1}, "expireAfterSeconds": 60}]}`)
	second := s.splitOffBilling()
	s.Create()
	require.NoError(t, second.Create(t.Context()))
	s.RequireEqual()
	s.await("both are ready", func() bool { return s.shell("", s.binary(), "failover", "--dry-run").code == success })
	require.Len(t, s.operate(success, "failover", "--dry-run").Reached, 2)

	s.Prod.Kafka.Stop()
	s.DR.Kafka.Stop()
	s.Process(stack.ProdAPI).Kill()
	require.Contains(t, strings.Join(s.operate(success, "failover", "--stream", second.Topic).Warnings, "\n"), s.Chain.Topic+" is not failed over")
	s.Process(stack.DRAPI).Kill()
	require.Contains(t, s.lifeboat(failure, "failover", "--yes").stderr, "--dr-mongo")

	op := s.operate(success, "failover", "--dr-mongo", s.DR.Mongo.URI)
	require.Len(t, op.Reached, 2)
	_, err := compare.Deployments(t.Context(), s.Prod.Client, s.DR.Client, compare.Options{TTL: compare.TTLRestored})
	require.NoError(t, err)
	require.Len(t, decode[recovery.History](t, s.withoutAPI("history", "--json")).Operations, 2)
}

func TestAPRODThatReturnsWithoutItsSourceIsBlockedUntilItIsReinstated(t *testing.T) {
	s := replicated(t, ownMongo)
	// No frame comes that would tell the running sink of its promotion.
	s.Process(stack.ProdAPI).Kill()
	s.Process(stack.Source).Kill()
	out := s.lifeboat(success, "failover", "--yes").stdout
	require.Contains(t, out, "NOT blocked yet")
	require.Contains(t, out, "Point the applications at the DR site")
	s.insert(s.Prod, "cut off", slices.Repeat([]any{bson.D{}}, 10_001)...)
	require.NoError(t, s.Process(stack.ProdAPI).Start(t.Context()))
	s.await("PROD is blocked", func() bool { return !s.takesWrites(s.Prod.Client) })
	require.NoError(t, s.Process(stack.Source).Start(t.Context()))
	s.await("the block is on record", func() bool { return !s.history()[0].Fence.Pending })
	require.Contains(t, s.lifeboat(success, "history").stdout, "it took over 10000 writes")
	s.insert(s.DR, "orders_east", bson.M{"_id": "tried out"})
	s.lifeboat(failure, "verify")
	s.operate(unfavourable, "verify", "--repair")

	s.operate(success, "reinstate")
	s.requireFlowing()
}
