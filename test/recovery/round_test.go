package recovery

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/recovery"
	"github.com/lifeboat-dr/lifeboat/test/compare"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

const codeWritesBlocked = 371

func blocked(err error) bool {
	return mongo.ErrorCodes(err) != nil && mongo.ErrorCodes(err)[0] == codeWritesBlocked
}

// takesWrites tries a write that no stream carries.
func (s *sites) takesWrites(client *mongo.Client) bool {
	s.t.Helper()
	_, err := client.Database("__lifeboat").Collection("probe").InsertOne(s.t.Context(), bson.D{})
	if !blocked(err) {
		require.NoError(s.t, err)
	}
	return err == nil
}

// ledger inserts numbered entries, and remembers each that was acknowledged.
type ledger struct {
	*sites
	acknowledged []string
}

func (l *ledger) write(site stack.Site, label string, count int) {
	l.t.Helper()
	for range count {
		id := fmt.Sprint(label, "-", len(l.acknowledged))
		l.insert(site, "ledger", bson.M{"_id": id})
		l.acknowledged = append(l.acknowledged, id)
	}
}

// writeUntilBlocked is an application that stops at its first refusal.
func (l *ledger) writeUntilBlocked(site stack.Site) (wait func()) {
	done := make(chan error, 1)
	go func() {
		for {
			id := fmt.Sprint("live-", len(l.acknowledged))
			if _, err := l.collection(site, "ledger").InsertOne(l.t.Context(), bson.M{"_id": id}); err != nil {
				done <- err
				return
			}
			l.acknowledged = append(l.acknowledged, id)
			time.Sleep(2 * time.Millisecond)
		}
	}()
	return func() {
		l.t.Helper()
		err := <-done
		require.True(l.t, blocked(err), "%v", err)
	}
}

type strandedLine struct {
	Operation string                `bson:"operationType"`
	Key       bson.M                `bson:"documentKey"`
	Document  bson.Raw              `bson:"fullDocument"`
	Namespace struct{ Coll string } `bson:"ns"`
}

func (s *sites) readStranded() (lines []strandedLine) {
	s.t.Helper()
	file, err := os.Open(filepath.Join(s.dir, "stranded.jsonl"))
	require.NoError(s.t, err)
	defer file.Close()
	for text := bufio.NewScanner(file); text.Scan(); {
		var line strandedLine
		require.NoError(s.t, bson.UnmarshalExtJSON(text.Bytes(), true, &line))
		if line.Operation != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

func (l *ledger) requireNoneLost(site stack.Site, stranded []strandedLine) {
	l.t.Helper()
	var found []string
	require.NoError(l.t, l.collection(site, "ledger").Distinct(l.t.Context(), "_id", bson.D{}).Decode(&found))
	for _, line := range stranded {
		if line.Namespace.Coll == "ledger" && line.Document != nil {
			found = append(found, line.Document.Lookup("_id").StringValue())
		}
	}
	require.ElementsMatch(l.t, l.acknowledged, found)
}

func TestFailoverFailbackAndSwitchoverLoseNoAcknowledgedWrite(t *testing.T) {
	s := newSites(t, ownMongo)
	ctx, l := t.Context(), &ledger{sites: s}
	l.write(s.Prod, "early", 20)
	s.command(s.Prod, `{"createIndexes": "ledger", "indexes": [{"name": "ttl", "key": {"at": 1}, "expireAfterSeconds": 3600}]}`)
	s.Create()
	s.RequireEqual()
	require.NoError(t, s.AddReverseWorkers(ctx))

	s.runbook(true, "drill")
	require.Equal(t, failure, s.shell("no\n", s.binary(), "failover").code)
	require.Empty(t, s.history(), "a drill and a declined question change nothing")

	// Kafka DR holds changes that the sink has not applied, and PROD some that never left it.
	require.NoError(t, s.Chain.Sink.Pause(ctx))
	l.write(s.Prod, "in-kafka", 20)
	s.changeAsFarAs(s.DR)
	require.NoError(t, s.Chain.Mirror.Pause(ctx))
	l.write(s.Prod, "stranded", 5)
	prodAPI := s.Process(stack.ProdAPI)
	prodAPI.Kill()

	op := s.operate(success, "failover")
	require.True(t, op.Fence.Pending)
	require.NotZero(t, op.Reached[0].Time)
	require.Positive(t, op.Reached[0].WindowSeconds)
	require.Equal(t, 40, s.count(s.DR, "ledger", bson.D{}))
	_, err := compare.Deployments(ctx, s.Prod.Client, s.DR.Client, compare.Options{Include: func(_, name string) bool { return strings.HasPrefix(name, "orders") }})
	require.NoError(t, err)
	s.operate(success, "failover")

	// Both sides take writes, until PROD's site is back.
	l.write(s.DR, "promoted", 10)
	l.write(s.Prod, "split", 3)
	require.NoError(t, s.Chain.Mirror.Resume(ctx))
	require.NoError(t, prodAPI.Start(ctx))
	s.await("the old PROD is blocked", func() bool { op = s.history()[0]; return !op.Fence.Pending })
	require.EqualValues(t, 8, op.Fence.Stranded.Count)
	require.False(t, s.takesWrites(s.Prod.Client))
	require.Equal(t, 50, s.count(s.DR, "ledger", bson.D{}), "a PROD that returns cannot write to the promoted DR")

	require.Contains(t, s.operate(unfavourable, "switchover", "--to", "prod").Objections[0], "failback")
	taken := filepath.Join(s.dir, "taken.jsonl")
	require.NoError(t, os.WriteFile(taken, []byte("{}\n"), 0o600))
	require.Contains(t, s.lifeboat(failure, "failback", "--yes", "--stranded-file", taken).stderr, "never overwritten")
	// This attempt ends once it has saved the file, since the mirror cannot be made.
	require.NoError(t, os.WriteFile(taken, []byte("tasks.max=none\n"), 0o600))
	s.operate(failure, "failback", "--stranded-file", "stranded.jsonl", "--mirror-config", taken)
	require.Len(t, s.readStranded(), 8)

	op = s.operate(success, "failback", "--stranded-file", "stranded.jsonl")
	require.Less(t, op.Repaired[0].Total, int64(30), "only what differs is sent")
	stranded := s.readStranded()
	require.Len(t, stranded, 8)
	s.requireFollows(s.Prod, s.DR)
	s.operate(success, "failback", "--stranded-file", "stranded.jsonl")
	require.Len(t, s.readStranded(), 8)

	// The same --prod and --dr keep working, for any number of turns.
	for _, turn := range []struct{ from, to stack.Site }{{s.DR, s.Prod}, {s.Prod, s.DR}} {
		wait := l.writeUntilBlocked(turn.from)
		op = s.operate(success, "switchover")
		wait()
		t.Logf("writes were blocked for %.2f s", op.BlockedSeconds)
		if !strings.Contains(strings.Join(op.Warnings, "\n"), "NOT protected") {
			s.operate(success, "failover", "--dry-run")
		}
		l.write(turn.to, "switched", 5)
		s.requireFollows(turn.from, turn.to)
		l.requireNoneLost(turn.to, stranded)
		require.False(t, s.takesWrites(turn.from.Client), "the old PROD stays blocked")
	}
	require.Empty(t, s.operate(success, "switchover", "--to", "dr").Steps)
	s.operate(success, "verify")
	indexes, err := s.collection(s.DR, "ledger").Indexes().ListSpecifications(ctx)
	require.NoError(t, err)
	require.EqualValues(t, 3600, *indexes[1].ExpireAfterSeconds)

	var kinds []recovery.Kind
	for _, op := range s.history() {
		require.Contains(t, op.By, "@")
		kinds = append(kinds, op.Kind)
	}
	require.Subset(t, kinds, []recovery.Kind{recovery.Failover, recovery.Failback, recovery.Switchover, recovery.Verify})
}

func TestSlowTheRunbooksGoRoundWhenTheOplogHasLostTheStrandedWrites(t *testing.T) {
	s := newSites(t, smallOplog)
	ctx, l := t.Context(), &ledger{sites: s}
	l.write(s.Prod, "early", 5)
	s.insert(s.Prod, "notes", bson.M{"_id": 1, "text": "first"})
	s.Create()
	s.RequireEqual()
	require.NoError(t, s.AddReverseWorkers(ctx))
	require.NoError(t, s.Chain.Source.Pause(ctx))
	l.write(s.Prod, "stranded", 3)
	s.command(s.Prod, `{"update": "notes", "updates": [{"q": {}, "u": {"text": "second"}}]}`)
	s.insert(s.Prod, "drafts", bson.M{"_id": 2})
	s.rollOplog()

	s.runbook(true, "failover")
	l.write(s.DR, "promoted", 4)
	s.runbook(true, "failback", "stranded.jsonl")
	s.requireFollows(s.Prod, s.DR)
	stranded := s.readStranded()
	var others []string
	for _, line := range stranded {
		if line.Namespace.Coll != "ledger" && line.Document != nil {
			others = append(others, line.Document.String())
		}
	}
	require.ElementsMatch(t, []string{`{"_id": {"$numberInt":"1"},"text": "second"}`, `{"_id": {"$numberInt":"2"}}`}, others)

	s.runbook(true, "switchover", s.Prod.API.URL, s.DR.API.URL)
	l.write(s.Prod, "back", 2)
	s.requireFollows(s.DR, s.Prod)
	l.requireNoneLost(s.Prod, stranded)
}
