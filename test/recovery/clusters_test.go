//go:build matrix

package recovery

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

func TestClustersFailOverFailBackAndSwitchOver(t *testing.T) {
	s := newSites(t, stacktest.Options{OwnMongo: &servers.MongoOptions{Shards: 2}})
	ctx, l := t.Context(), &ledger{sites: s}
	shard := bson.D{{Key: "shardCollection", Value: s.Database("shop") + ".ledger"}, {Key: "key", Value: bson.M{"_id": "hashed"}}}
	require.NoError(t, s.Prod.Client.Database("admin").RunCommand(ctx, shard).Err())
	l.write(s.Prod, "early", 20)
	s.Create()
	s.RequireEqual()
	require.NoError(t, s.AddReverseWorkers(ctx))
	s.operate(success, "verify")

	require.NoError(t, s.Chain.Mirror.Pause(ctx))
	l.write(s.Prod, "stranded", 5)
	s.operate(success, "failover")
	require.False(t, s.takesWrites(s.Prod.Client))
	l.write(s.DR, "promoted", 10)

	s.operate(success, "failback", "--stranded-file", "stranded.jsonl")
	stranded := s.readStranded()
	require.Len(t, stranded, 5)
	s.requireFollows(s.Prod, s.DR)

	for _, turn := range []struct{ from, to stack.Site }{{s.DR, s.Prod}, {s.Prod, s.DR}} {
		wait := l.writeUntilBlocked(turn.from)
		s.operate(success, "switchover")
		wait()
		l.write(turn.to, "switched", 5)
		s.requireFollows(turn.from, turn.to)
		l.requireNoneLost(turn.to, stranded)
	}
}
