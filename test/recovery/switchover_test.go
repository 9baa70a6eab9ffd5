package recovery

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/recovery"
	"github.com/lifeboat-dr/lifeboat/sink"
	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

// holdDrain starts a switchover that blocks PROD and cannot drain until release is called.
func (s *sites) holdDrain(application *mongo.Client, timeoutSeconds int) (op recovery.Operation, release func()) {
	s.t.Helper()
	ctx := s.t.Context()
	// An open transaction keeps the block waiting, and its write then lies before the block.
	session, err := s.Prod.Client.StartSession()
	require.NoError(s.t, err)
	defer session.EndSession(ctx)
	require.NoError(s.t, session.StartTransaction())
	_, err = s.collection(s.Prod, "orders_east").InsertOne(mongo.NewSessionContext(ctx, session), bson.D{})
	require.NoError(s.t, err)

	order := recovery.Order{Peer: s.Prod.API.URL, TimeoutSeconds: float64(timeoutSeconds)}
	require.NoError(s.t, s.DR.API.Call(ctx, http.MethodPost, "/switchover", order, &op))
	s.await("it asks for the block", func() bool {
		require.NoError(s.t, s.DR.API.Call(ctx, http.MethodGet, "/operations/"+op.ID, nil, &op))
		require.Equal(s.t, recovery.Running, op.State, "%+v", op)
		return !op.Steps[0].Done.IsZero()
	})
	worker := s.Process(stack.Mirror)
	require.NoError(s.t, worker.Signal(syscall.SIGSTOP))
	require.NoError(s.t, session.CommitTransaction(ctx))
	s.await("PROD is blocked", func() bool { return !s.takesWrites(application) })
	return op, func() { require.NoError(s.t, worker.Signal(syscall.SIGCONT)) }
}

func (s *sites) awaitEnd(op recovery.Operation) recovery.Operation {
	s.t.Helper()
	s.await("it has ended", func() bool {
		return s.DR.API.Call(s.t.Context(), http.MethodGet, "/operations/"+op.ID+"?wait=1s", nil, &op) == nil && op.State != recovery.Running
	})
	return op
}

func TestASwitchoverThatCannotFinishGivesPRODItsWritesBack(t *testing.T) {
	s := replicated(t, ownMongo)
	ctx := t.Context()
	require.Contains(t, strings.Join(s.operate(unfavourable, "switchover").Objections, "\n"), "lifeboat worker --role sink")
	require.NoError(t, s.AddReverseWorkers(ctx))

	op, release := s.holdDrain(s.Prod.Client, 120)
	s.lifeboat(failure, "failover", "--yes", "--at", "soon")
	require.NoError(t, s.DR.API.Call(ctx, http.MethodGet, "/operations/"+op.ID+"?wait=200ms", nil, &op))
	require.Equal(t, recovery.Running, op.State, "a failover that is not valid cancels nothing")
	s.lifeboat(success, "cancel", op.ID)
	require.True(t, s.takesWrites(s.Prod.Client))
	release()
	s.RequireEqual()

	// PROD's API ends the block by itself when DR's is gone, even if it was restarted meanwhile.
	op, release = s.holdDrain(s.Prod.Client, 120)
	s.Process(stack.DRAPI).Kill()
	s.Process(stack.ProdAPI).Kill()
	require.NoError(t, s.Process(stack.ProdAPI).Start(ctx))
	s.await("PROD has its writes back", func() bool { return s.takesWrites(s.Prod.Client) })
	release()
	require.NoError(t, s.Process(stack.DRAPI).Start(ctx))
	require.Equal(t, recovery.Interrupted, s.awaitEnd(op).State)
	s.requireFlowing()

	op, release = s.holdDrain(s.Prod.Client, 5)
	require.Contains(t, s.awaitEnd(op).Error, "has not caught up")
	require.True(t, s.takesWrites(s.Prod.Client))
	release()
	s.requireFlowing()

	// A failover takes over, and its block outlasts the switchover's giving back.
	op, release = s.holdDrain(s.Prod.Client, 120)
	s.operate(success, "failover")
	require.Equal(t, recovery.Interrupted, s.awaitEnd(op).State)
	s.await("PROD is blocked", func() bool { all := s.history(); return !all[len(all)-1].Fence.Pending })
	require.False(t, s.takesWrites(s.Prod.Client))
	release()
}

func TestASwitchoverOfSeveralStreamsGoesOnFromHalfWay(t *testing.T) {
	s := newSites(t, ownMongo)
	ctx, l, second := t.Context(), &ledger{sites: s}, s.splitOffBilling()
	l.write(s.Prod, "early", 1)
	s.Create()
	require.NoError(t, second.Create(ctx))
	require.NoError(t, s.AddReverseWorkers(ctx))
	s.await("both are ready", func() bool { return s.shell("", s.binary(), "switchover", "--dry-run").code == success })
	require.Contains(t, s.operate(unfavourable, "switchover", "--stream", second.Topic).Objections[0], "all of its streams")

	// One stream is as an API leaves it that dies just after the promotion.
	require.NoError(t, second.Source.Call(ctx, http.MethodPut, "/stop", nil, nil))
	dr, err := mongodb.Connect(ctx, s.DR.Mongo.URI)
	require.NoError(t, err)
	defer dr.Close()
	hello, err := dr.Hello(ctx)
	require.NoError(t, err)
	require.NoError(t, sink.NewStandby(dr, second.Topic).Promote(ctx, sink.Promotion{At: time.Now(), Handover: hello.Latest()}))

	wait := l.writeUntilBlocked(s.Prod)
	require.Positive(t, s.operate(success, "switchover").BlockedSeconds)
	wait()
	l.requireNoneLost(s.DR, nil)
	_, err = s.DR.Client.Database("billing").Collection("invoices").InsertOne(ctx, item(2))
	require.NoError(t, err)
	l.write(s.DR, "switched", 1)
	s.requireFollows(s.Prod, s.DR)

	// A reversed stream can be reinstated after Kafka has deleted its start.
	s.await("both are ready", func() bool { return s.shell("", s.binary(), "failover", "--dry-run").code == success })
	for _, topic := range s.operate(success, "failover", "--keep-prod-writable").Streams {
		require.NoError(t, s.Prod.ExpireTopic(topic))
	}
	s.insert(s.Prod, "ledger", item(1))
	s.operate(success, "reinstate")
	s.requireFollows(s.Prod, s.DR)
}

func TestTheOtherSiteIsNotToldTheRegistrysPassword(t *testing.T) {
	registry := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(registry.Close)
	s := newSites(t, stacktest.Options{APIArgs: []string{"--schema-registry-url", "user:hunter2@" + registry.Listener.Addr().String()}})
	var described json.RawMessage
	require.NoError(t, s.DR.API.Call(t.Context(), http.MethodPost, "/peer/describe", struct{}{}, &described))
	require.Contains(t, string(described), "registry_url")
	require.NotContains(t, string(described), "hunter2")
}

func TestASwitchoverWithPasswordsStopsForAPrivilegedWriter(t *testing.T) {
	s := newSites(t, stacktest.Options{OwnMongo: &servers.MongoOptions{Secure: true}})
	ctx := t.Context()
	user := func(site stack.Site, name string, roles ...string) string {
		uri, err := site.Mongo.AddUser(ctx, name, roles...)
		require.NoError(t, err)
		return uri
	}
	application, err := mongo.Connect(options.Client().ApplyURI(user(s.Prod, "application", "readWriteAnyDatabase")))
	require.NoError(t, err)
	defer application.Disconnect(ctx)
	s.Chain.Source.Config["connection.uri"] = user(s.Prod, "source", "readAnyDatabase", "clusterMonitor")
	s.Chain.Sink.Config["connection.uri"] = user(s.DR, "sink", "readWriteAnyDatabase", "dbAdminAnyDatabase")
	s.Create()
	s.RequireEqual()
	require.NoError(t, s.AddReverseWorkers(ctx))
	s.operate(success, "verify")
	require.Contains(t, s.operate(unfavourable, "switchover").Objections[0], "recovery.connection.uri")

	roles := []string{"readWriteAnyDatabase", "dbAdminAnyDatabase", "clusterAdmin", "restore"}
	s.Chain.Source.Config["recovery.connection.uri"] = user(s.Prod, "recovery", roles...)
	s.Chain.Sink.Config["recovery.connection.uri"] = user(s.DR, "recovery", roles...)
	s.Create()
	s.requireFlowing()
	op, release := s.holdDrain(application, 120)
	s.insert(s.Prod, "orders_east", bson.M{"_id": "by root"})
	release()
	require.Contains(t, s.awaitEnd(op).Error, "privileged user")
	require.True(t, s.takesWrites(application))

	s.operate(success, "switchover")
	s.insert(s.DR, "fresh", item(1))
	s.command(s.DR, `{"createIndexes": "fresh", "indexes": [{"name": "n", "key": {"n": 1}}]}`)
	s.requireFollows(s.Prod, s.DR)
	require.False(t, s.takesWrites(application))
	s.operate(success, "switchover")
	require.True(t, s.takesWrites(application))
	require.Equal(t, 1, s.count(s.Prod, "orders_east", bson.M{"_id": "by root"}))
}
