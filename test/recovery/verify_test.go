package recovery

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/recovery"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

func item(id int32, fields ...bson.E) bson.D {
	return append(bson.D{{Key: "_id", Value: id}}, fields...)
}

// stocked has collections that no load touches, to plant differences in.
func stocked(t *testing.T) *sites {
	t.Helper()
	s := newSites(t, stacktest.Options{})
	var items []any
	for id := range int32(3000) {
		items = append(items, item(id, bson.E{Key: "text", Value: "abc"}, bson.E{Key: "n", Value: int64(7)}))
	}
	s.insert(s.Prod, "items", items...)
	s.insert(s.Prod, "small", item(1))
	s.command(s.Prod, `{"createIndexes": "items", "indexes": [{"name": "by_n", "key": {"n": 1}}, {"name": "ttl", "key": {"at": 1}, "expireAfterSeconds": 60}]}`)
	s.command(s.Prod, `{"create": "log", "capped": true, "size": 100000}`)
	s.insert(s.Prod, "log", item(2), item(1))
	s.command(s.Prod, `{"create": "view", "viewOn": "items", "pipeline": []}`)
	s.command(s.Prod, `{"create": "series", "timeseries": {"timeField": "at"}, "expireAfterSeconds": 100000}`)
	s.insert(s.Prod, "series", bson.M{"at": time.Now()})
	s.Create()
	s.RequireEqual()
	return s
}

func (s *sites) plant() {
	s.t.Helper()
	s.command(s.DR, `{"update": "items", "updates": [
		{"q": {"_id": 10}, "u": {"text": "abd", "n": {"$numberLong": "7"}}},
		{"q": {"_id": 1100}, "u": {"text": "abc", "n": 7.0}},
		{"q": {"_id": 2900}, "u": {"n": {"$numberLong": "7"}, "text": "abc"}}]}`)
	s.command(s.DR, `{"delete": "items", "deletes": [{"q": {"_id": 1500}, "limit": 1}]}`)
	s.insert(s.DR, "items", bson.M{"_id": "stray"})
	s.command(s.DR, `{"dropIndexes": "items", "index": "by_n"}`)
	s.command(s.DR, `{"drop": "small"}`)
}

func requirePlanted(t *testing.T, verdicts ...recovery.Verdict) {
	t.Helper()
	found := findings(verdicts...)
	require.Len(t, found, 7, "%q", found)
	require.Subset(t, found, []string{
		`changed items {"$numberInt":"10"}`, `changed items {"$numberInt":"1100"}`, `changed items {"$numberInt":"2900"}`,
		`missing items {"$numberInt":"1500"}`, `extra items "stray"`,
	})
	require.Regexp(t, `(?m)^indexes items .*by_n`, strings.Join(found, "\n"))
	require.Regexp(t, `(?m)^missing small`, strings.Join(found, "\n"))
}

func TestVerifyFindsExactlyWhatWasPlantedUnderLoadAndRepairRemovesIt(t *testing.T) {
	s := stocked(t)
	s.lifeboat(unfavourable, "verify", "--last")
	stop := s.load()
	for _, method := range []string{"checksum", "keys", "count", "sample", "newest"} {
		verdict := s.operate(success, "verify", "--method", method).Verdicts[0]
		require.True(t, verdict.Equal, method)
		require.GreaterOrEqual(t, verdict.Collections, int64(8), method)
	}

	s.plant()
	requirePlanted(t, s.operate(unfavourable, "verify").Verdicts...)
	requirePlanted(t, decode[[]recovery.Verdict](t, s.lifeboat(unfavourable, "verify", "--last", "--json"))...)
	require.Contains(t, s.lifeboat(unfavourable, "verify", "--last").stdout, `extra      `+s.Database("shop")+`.items  _id "stray"`)
	s.operate(success, "verify", "--namespaces", s.Database("shop")+".orders_*")
	require.Contains(t, strings.Join(s.operate(unfavourable, "switchover").Objections, "\n"), "differs", "a narrower check does not clear a finding")
	misspelt := s.operate(unfavourable, "verify", "--namespaces", s.Database("shop")+".view,shop.tpyo").Verdicts[0]
	require.Equal(t, []mongodb.Namespace{"shop.tpyo"}, misspelt.Unverified)
	s.lifeboat(success, "verify", "--repair", "--dry-run")
	s.lifeboat(failure, "verify", "--repair")
	require.Equal(t, 1, s.count(s.DR, "items", bson.M{"_id": "stray"}), "neither a dry run nor an unanswered question repairs")

	op := decode[recovery.Operation](t, s.shell("Yes\r\n", s.binary(), "verify", "--repair", "--json"))
	require.Equal(t, recovery.Succeeded, op.State, op.Error)
	requirePlanted(t, op.Repaired...)
	stop()
	s.RequireEqual()

	s.insert(s.DR, "log", item(3))
	s.command(s.DR, `{"collMod": "items", "validator": {"n": 7}}`)
	s.command(s.DR, `{"collMod": "view", "viewOn": "small", "pipeline": []}`)
	s.command(s.DR, `{"delete": "series", "deletes": [{"q": {}, "limit": 0}]}`)
	s.runbook(false, "dr-differs")
	s.runbook(true, "dr-differs", "repair")
	s.RequireEqual()
	require.NotContains(t, s.lifeboat(success, "failover", "--dry-run").stdout, "differs")

	s.insert(s.DR, "theirs", item(1))
	require.Contains(t, s.lifeboat(unfavourable, "verify", "--repair", "--yes").stdout, "not proven equal")
	require.Equal(t, 1, s.count(s.DR, "theirs", bson.D{}), "what lifeboat did not make is left alone")
}

func TestDirectChecksNeedNoStreamAndRaiseNoFalseAlarm(t *testing.T) {
	s := stocked(t)
	settle := "1m"
	direct := func(code int, method string) recovery.Verdict {
		return decode[recovery.Verdict](t, s.lifeboat(code, "verify", "--json", "--method", method, "--sample", "5000", "--settle", settle,
			"--namespaces", s.Database("shop"), "--prod-mongo", s.Prod.Mongo.URI, "--dr-mongo", s.DR.Mongo.URI))
	}
	stop := s.load()
	for _, method := range []string{"checksum", "keys", "count", "sample", "newest"} {
		require.True(t, direct(success, method).Equal, method)
	}
	stop()
	s.RequireEqual()
	require.NoError(t, s.Chain.Delete(t.Context()))

	s.plant()
	settle = "50ms"
	s.insert(s.DR, "items", bson.M{"_id": "stray too"})
	for _, method := range []string{"count", "newest"} {
		require.Contains(t, findings(direct(unfavourable, method)), `extra items "stray too"`, method)
	}
	s.command(s.DR, `{"delete": "items", "deletes": [{"q": {"_id": "stray too"}, "limit": 1}]}`)
	requirePlanted(t, direct(unfavourable, "checksum"))
	require.Len(t, findings(direct(unfavourable, "keys")), 4)
	require.Contains(t, findings(direct(unfavourable, "sample")), `changed items {"$numberInt":"10"}`)

	s.lifeboat(unfavourable, "verify", "--namespaces", s.Database("shop")+".log,shop.tpyo", "--prod-mongo", s.Prod.Mongo.URI, "--dr-mongo", s.DR.Mongo.URI)
	out := s.lifeboat(failure, "verify", "--prod-mongo", s.Prod.Mongo.URI, "--dr-mongo", s.Prod.Mongo.URI)
	require.Contains(t, out.stderr, "same deployment")
}

func TestAScheduledVerificationKeepsItsResult(t *testing.T) {
	s := stocked(t)
	s.insert(s.DR, "small", item(2))
	require.NoError(t, s.Chain.Source.Call(t.Context(), http.MethodPatch, "/config",
		map[string]string{"verify.interval.ms": "2000", "verify.max.bytes.per.second": "2000000"}, nil))
	s.await("the schedule has found it", func() bool {
		var verdicts []recovery.Verdict
		require.NoError(t, s.DR.API.Call(t.Context(), http.MethodGet, "/verification", nil, &verdicts))
		return len(findings(verdicts...)) == 1
	})
}
