package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/internal/units"
	"github.com/lifeboat-dr/lifeboat/mirror"
	"github.com/lifeboat-dr/lifeboat/recovery"
	"github.com/lifeboat-dr/lifeboat/schemas"
	"github.com/lifeboat-dr/lifeboat/sink"
)

var now = time.Date(2030, 1, 1, 3, 0, 0, 0, time.UTC)

func ago(seconds float64) time.Time { return now.Add(-units.Seconds(seconds).Duration()) }

func clusterTime(at time.Time) mongodb.Time { return mongodb.Time(at.Unix()) << 32 }

// markOf was sent some seconds ago, and holds all writes up to some seconds before that.
func markOf(sent, before float64) *schemas.Mark {
	captured := ago(sent + before)
	return &schemas.Mark{
		Position: schemas.Position{Place: schemas.Place{Run: 1, Seq: captured.Unix()}, Time: clusterTime(captured)},
		Vitals: schemas.Vitals{
			Captured: captured, Sent: ago(sent), Oplog: mongodb.Oplog{Start: clusterTime(ago(sent + 20*3600)), Bytes: 100e9, MaxBytes: 100e9},
		},
	}
}

func viewOf(mark *schemas.Mark) topicView {
	return topicView{
		at: now, moved: now, advanced: now, tail: tailOf(mark), starts: []int64{0}, ends: []int64{1000}, sizes: []int64{1e6},
		layout: kafka.Layout{Replicas: 3, InSync: 3},
		policy: kafka.Policy{MinInSync: 2, Settings: kafka.Settings{Retention: 24 * time.Hour, RetentionBytes: -1}},
	}
}

func running(role connect.Role) *control.Connector {
	return &control.Connector{
		Name: string(role), Class: connect.Class{Role: role}, Config: config.Values{},
		Tasks: []control.TaskStatus{{State: heartbeat.Running}},
	}
}

// flowingWith has the given lags at the source, Kafka PROD, the mirror and the sink.
func flowingWith(source, kafkaProd, mirror, sunk float64) *evidence {
	e := newEvidence(route{recovery.Stream{Topic: "t", Mirror: running(connect.RoleMirror)}, running(connect.RoleSink)})
	newest := markOf(kafkaProd, source)
	newest.Vitals.CommitMillis = int64(1000 * kafkaProd)
	e.prod, e.dr = viewOf(newest), viewOf(markOf(kafkaProd+mirror, source))
	e.standby = standbyView{at: now, moved: now, checkpoint: sink.Checkpoint{
		Cursor: sink.Cursor{Place: schemas.Place{Run: 1}, Offsets: []int64{900}}, Mark: *markOf(kafkaProd+mirror+sunk, source), Written: now,
	}}
	return e
}

// stillFor has nothing new anywhere for some seconds.
func stillFor(seconds float64) *evidence {
	e := flowingWith(0, seconds, 0, 0)
	e.prod.tail.mark.Vitals.CommitMillis = 0
	e.prod.moved, e.dr.moved, e.standby.moved = ago(seconds), ago(seconds), ago(seconds)
	e.sink.Tasks[0].Trace = "no whole frame has arrived"
	return e
}

func judged(e *evidence) Stream {
	e.settle(now)
	return e.judge()
}

func lags(s Stream) [4]units.Seconds {
	return [4]units.Seconds{s.Hops[0].Lag, s.Hops[1].Lag, s.Hops[2].Lag, s.Hops[3].Lag}
}

func TestHopsAddUpToTheRPO(t *testing.T) {
	report := newReport(now, []Stream{judged(flowingWith(5, 2, 10, 8))})
	require.True(t, report.Healthy)
	var text strings.Builder
	report.Print(&text)
	require.Contains(t, text.String(), "5 s + 2 s + 10 s + 8 s = 25 s, within the target of 5 min")
	encoded, err := json.Marshal(report)
	require.NoError(t, err)
	require.Contains(t, string(encoded), `"healthy":true,"state":"healthy","rpo_seconds":25,"target_seconds":300,"cause":""`)

	late := judged(flowingWith(5, 2, 290, 8))
	require.Equal(t, []any{Behind, Mirror, false}, []any{late.State, late.Cause, late.Healthy})
	require.Equal(t, Mirror, newReport(now, []Stream{report.Streams[0], late, report.Streams[0]}).Cause)
}

func TestBlameForSilence(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*evidence)
		cause  HopName
		lags   [4]units.Seconds
	}{
		"source":          {func(*evidence) {}, Source, [4]units.Seconds{60, 0, 0, 0}},
		"too few in sync": {func(e *evidence) { e.prod.layout.InSync = 1 }, KafkaProd, [4]units.Seconds{0, 60, 0, 0}},
		"refused":         {func(e *evidence) { e.prod.err = fmt.Errorf("dial: %w", syscall.ECONNREFUSED) }, KafkaProd, [4]units.Seconds{0, 60, 0, 0}},
		"link":            {func(e *evidence) { e.prod.err = context.DeadlineExceeded }, Mirror, [4]units.Seconds{0, 0, 60, 0}},
		"never seen":      {func(e *evidence) { e.prod = topicView{err: context.DeadlineExceeded} }, Mirror, [4]units.Seconds{0, 0, 60, 0}},
		"mirror":          {func(e *evidence) { e.prod = viewOf(markOf(1, 0)) }, Mirror, [4]units.Seconds{1, 0, 59, 0}},
		"Kafka DR":        {func(e *evidence) { e.prod, e.dr.err = viewOf(markOf(1, 0)), errors.New("down") }, Mirror, [4]units.Seconds{1, 0, 59, 0}},
		"sink":            {func(e *evidence) { e.prod, e.dr = viewOf(markOf(1, 0)), viewOf(markOf(1, 0)) }, Sink, [4]units.Seconds{1, 0, 0, 59}},
		"MongoDB DR": {func(e *evidence) {
			e.prod, e.dr, e.standby.err = viewOf(markOf(1, 0)), viewOf(markOf(1, 0)), errors.New("mongodb://ann:hunter2@dr is down")
		}, Sink, [4]units.Seconds{1, 0, 0, 59}},
	} {
		t.Run(name, func(t *testing.T) {
			e := stillFor(60)
			c.change(e)
			s := judged(e)
			require.Equal(t, c.cause, s.Cause, s.Detail)
			require.Equal(t, c.lags, lags(s))
			require.Equal(t, units.Minute, *s.RPO)
			require.NotContains(t, s.Detail, "hunter2")
			for _, hop := range s.Hops {
				require.Equal(t, hop.Name == c.cause, hop.State.troubled(), hop)
			}
		})
	}
}

func TestNeverHealthyWhile(t *testing.T) {
	for state, change := range map[State]func(*evidence, *sink.Checkpoint){
		Paused:      func(e *evidence, _ *sink.Checkpoint) { e.Mirror.Target = control.Paused },
		Failed:      func(e *evidence, _ *sink.Checkpoint) { e.sink.Tasks[0].State = heartbeat.Failed },
		Stalled:     func(e *evidence, _ *sink.Checkpoint) { e.Mirror.Tasks[0].Trace = "retrying" },
		Starting:    func(_ *evidence, c *sink.Checkpoint) { *c = sink.Checkpoint{} },
		Copying:     func(_ *evidence, c *sink.Checkpoint) { c.Mark.Copy = &schemas.CopyProgress{} },
		Torn:        func(_ *evidence, c *sink.Checkpoint) { c.Torn = true },
		Repairing:   func(_ *evidence, c *sink.Checkpoint) { c.Repair = &sink.Repair{} },
		Quarantined: func(_ *evidence, c *sink.Checkpoint) { c.Unprotected = []mongodb.Namespace{"shop.orders"} },
		Diverged:    func(_ *evidence, c *sink.Checkpoint) { c.Differs = true },
		Unverified:  func(_ *evidence, c *sink.Checkpoint) { c.Unverified = true },
		Promoted:    func(e *evidence, c *sink.Checkpoint) { c.Promoted, e.sink.Target = &sink.Promotion{}, control.Stopped },
	} {
		e := flowingWith(0.5, 0, 0, 0)
		change(e, &e.standby.checkpoint)
		s := judged(e)
		require.Equal(t, state, s.State)
		require.False(t, s.Healthy, state)
		require.NotEmpty(t, s.Next, state)
	}
}

// Whatever the other servers say, or said before they hung.
func TestNeverHealthyWhileNothingMoves(t *testing.T) {
	views := []func(*topicView){
		func(*topicView) {},
		func(v *topicView) { *v = topicView{} },
		func(v *topicView) { *v = viewOf(markOf(1, 0)) },
		func(v *topicView) { *v = viewOf(markOf(1, 59)) },
		func(v *topicView) { v.at = v.moved },
		func(v *topicView) { v.err = context.DeadlineExceeded },
		func(v *topicView) { v.err = kafka.ErrUnknownTopic },
	}
	shapes := []func(*evidence){
		func(*evidence) {},
		func(e *evidence) { e.Mirror = nil },
		func(e *evidence) { e.Mirror, e.Source = nil, running(connect.RoleSource) },
		func(e *evidence) { e.Mirror.Tasks, e.sink.Tasks = nil, nil },
	}
	for i := range len(views) * len(views) * len(shapes) {
		e := stillFor(60)
		e.sink.Tasks[0].Trace = ""
		views[i%len(views)](&e.prod)
		views[i/len(views)%len(views)](&e.dr)
		shapes[i/len(views)/len(views)](e)
		s := judged(e)
		require.False(t, s.Healthy, i)
		require.Equal(t, units.Minute, *s.RPO, i)
	}
}

func TestNoHopIsBlamedBeforeTheLooksAgree(t *testing.T) {
	e := stillFor(5.5)
	e.sink.Tasks[0].Trace, e.prod.moved, e.dr.moved = "", ago(4.8), ago(4.8)
	s := judged(e)
	require.Equal(t, []any{Stalled, HopName("")}, []any{s.State, s.Cause})
}

func TestACheckpointThatIsOnlyRewrittenHasNotMoved(t *testing.T) {
	e := stillFor(60)
	e.prod, e.dr, e.sink.Tasks[0].Trace = viewOf(markOf(1, 0)), viewOf(markOf(1, 0)), ""
	claimed := e.standby.checkpoint
	claimed.Written = now.Add(time.Hour)
	require.False(t, advanced(&e.standby.checkpoint, &claimed))
	e.standby.note(now, claimed)
	s := judged(e)
	require.Equal(t, []any{Stalled, Sink}, []any{s.State, s.Cause})
}

func TestAChangeStreamThatHangsShowsWithoutKafkaPROD(t *testing.T) {
	e := flowingWith(60, 0, 0, 0)
	e.prod, e.dr.advanced = topicView{err: context.DeadlineExceeded}, ago(60)
	s := judged(e)
	require.Equal(t, []any{Stalled, Source}, []any{s.State, s.Cause})
	require.False(t, advanced(&sink.Checkpoint{Mark: *markOf(1, 59)}, &sink.Checkpoint{Mark: *markOf(0, 60)}))
}

func TestAClusterTimeAheadOfTheClockHidesNoLag(t *testing.T) {
	s := judged(flowingWith(-3600, 0, 0, 400))
	require.Equal(t, []any{Behind, Sink, units.Seconds(400)}, []any{s.State, s.Cause, *s.RPO})
}

func TestADelayExcusesOnlyWhatKafkaDRStillHolds(t *testing.T) {
	e := flowingWith(1, 0, 0, 3600)
	e.delay = time.Hour
	require.True(t, judged(e).Healthy)
	e.dr.starts = []int64{950}
	s := judged(e)
	require.Equal(t, []any{false, Sink, units.Seconds(3601)}, []any{s.Healthy, s.Cause, *s.RPO})

	// A promotion would apply a quarantine that the standby has not reached.
	e.dr.starts, e.prod.tail.mark.Quarantined = []int64{0}, []string{"shop.orders"}
	require.Equal(t, Quarantined, judged(e).State)
}

func TestNotesHoldTheCaveatsOfBothEndsAndTheFilter(t *testing.T) {
	e := flowingWith(1, 0, 0, 1)
	held := &e.standby.checkpoint.Mark
	e.prod.tail.mark.Caveats, held.Caveats, held.Patterns.Include = []string{"of PROD"}, []string{"of PROD", "of DR"}, []string{"shop"}
	require.Equal(t, []string{"of PROD", "of DR", "The stream covers only: shop."}, judged(e).Notes)
}

func TestAMarkThatCameDuringAnOutageSaysNothingOfSkew(t *testing.T) {
	v := viewOf(markOf(4000, 0))
	v.at = ago(4000)
	v.note(now, tailOf(markOf(3000, 0)))
	require.Zero(t, v.clock.samples)
	v.note(now.Add(period), tailOf(markOf(0, 0)))
	require.Equal(t, 1, v.clock.samples)
}

func TestASlowCommitSaysNothingOfSkew(t *testing.T) {
	v, slow := viewOf(markOf(5, 0)), markOf(4, 0)
	slow.Vitals.CommitMillis = 4000
	v.note(now, tailOf(slow))
	require.Zero(t, v.clock.samples)
}

func TestAMajorityThatLagsStallsTheSourceOnlyIfItStandsStill(t *testing.T) {
	e := flowingWith(40, 0, 0, 0)
	e.prod.tail.mark.Vitals.MajorityLagSeconds = 40
	require.True(t, judged(e).Healthy)
	e.prod.advanced = ago(6)
	s := judged(e)
	require.Equal(t, []any{Stalled, Source, units.Seconds(40)}, []any{s.State, s.Cause, *s.RPO})
}

func TestRPOAllowsForClockSkew(t *testing.T) {
	for _, skew := range []time.Duration{-time.Hour, -10 * time.Second, 0, 10 * time.Second, time.Hour} {
		e, here := flowingWith(5, 2, 10, 8), now.Add(skew)
		for i, transit := range []int{4000, 900, 300, 700, 50, 6000} {
			sent := ago(float64(100 - 10*i))
			e.prod.clock.note(sent.Add(skew+time.Duration(transit)*time.Millisecond), sent)
		}
		for _, v := range []*topicView{&e.prod, &e.dr} {
			v.at, v.moved, v.advanced = here, here, here
		}
		e.standby.moved = here
		e.settle(here)
		require.InDelta(t, 25, float64(*e.judge().RPO), 0.5, skew)

		// With PROD gone and the API restarted, the skew comes from the memo on DR.
		e.standby.memo.Skew, e.prod = e.skew, topicView{err: context.DeadlineExceeded}
		e.settle(here)
		require.InDelta(t, 25, float64(*e.judge().RPO), 0.5, skew)
	}
}

func TestABacklogIsNotTakenForSkew(t *testing.T) {
	e := flowingWith(0, 0, 400, 0)
	e.prod = topicView{err: context.DeadlineExceeded}
	for i := range 20 {
		e.dr.clock.note(ago(float64(20-i)), ago(float64(420-i)))
	}
	s := judged(e)
	require.Equal(t, []any{Behind, Mirror, units.Seconds(400)}, []any{s.State, s.Cause, *s.RPO})
}

func TestCountdowns(t *testing.T) {
	e := stillFor(3600)
	s := judged(e)
	require.Equal(t, &Countdown{Left: 19 * units.Hour, Limit: "oplog"}, s.Hops[atSource].Countdown)
	require.Equal(t, &Countdown{Left: 23 * units.Hour, Limit: "retention.ms"}, s.Hops[atMirror].Countdown)

	// 100 unread offsets of 1 kB leave 900 kB, which 10 offsets a second fill in 90 s.
	e.dr.policy.RetentionBytes, e.dr.offsets.rate = 1e6, 10
	require.Equal(t, &Countdown{Left: 90, Limit: "retention.bytes"}, judged(e).Hops[atSink].Countdown)

	// The mirror has not reported, and its next record is an hour old.
	e.prod.policy.RetentionBytes, e.prod.offsets.rate = 72e6, 10
	require.Equal(t, &Countdown{Left: units.Hour, Limit: "retention.bytes"}, judged(e).Hops[atMirror].Countdown)

	// Kafka PROD goes on filling while the link is cut.
	e.copied, e.prod.at = []mirror.PartitionProgress{{Topic: "t", Position: 1000}}, ago(1800)
	require.Equal(t, &Countdown{Left: 90 * units.Minute, Limit: "retention.bytes"}, judged(e).Hops[atMirror].Countdown)

	e.prod.tail.mark.Vitals.Bytes = 50e9
	require.Equal(t, 39*units.Hour, judged(e).Hops[atSource].Countdown.Left, "an oplog that is half full")
}

func TestNamesStayOutOfTheShellAndTheTerminal(t *testing.T) {
	e := flowingWith(0, 0, 0, 0)
	e.sink.Name = "a\"; $(b) `c`"
	e.sink.Tasks[0].Condition = control.Condition{State: heartbeat.Failed, Trace: "sink.refused: \x1b[2J"}
	report := newReport(now, []Stream{judged(e)})
	require.Equal(t, `curl -X POST "$DR_API/connectors/a%22%3B%20%24%28b%29%20%60c%60/restart?includeTasks=true"`, report.Next)
	var text strings.Builder
	report.Print(&text)
	require.NotContains(t, text.String(), "\x1b")
}

func sending(topic string) *evidence {
	e := newEvidence(route{Topic: topic, Source: running(connect.RoleSource)})
	e.dr = viewOf(markOf(1, 0))
	return e
}

func TestAStreamWithNoSinkIsNotProtected(t *testing.T) {
	report := newReport(now, []Stream{judged(flowingWith(1, 0, 0, 0))})
	report.AddUnfollowed(new(newReport(now, []Stream{judged(sending("t"))})))
	require.True(t, report.Healthy)
	report.AddUnfollowed(new(newReport(now, []Stream{judged(sending("t")), judged(sending("other"))})))
	require.Equal(t, []any{false, Unconfigured, "other"}, []any{report.Healthy, report.State, report.Topic})
}

func TestPRODTellsItsKafkaFromTheLink(t *testing.T) {
	for cause, kafkaErr := range map[HopName]error{KafkaProd: context.DeadlineExceeded, Mirror: nil} {
		there := sending("t")
		if kafkaErr != nil {
			there.dr.err = kafkaErr
			require.Equal(t, Sending, judged(there).State, "one look that fails is no outage")
			there.dr.tail = tailOf(markOf(60, 0))
		}
		here := stillFor(60)
		here.prod.err, here.peer = context.DeadlineExceeded, newReport(now, []Stream{judged(there)})
		s := judged(here)
		require.Equal(t, cause, s.Cause)
		require.Equal(t, units.Minute, s.culprit().Lag)
	}
}

func TestARewindIsAdvisedOnlyWhileTheOplogReaches(t *testing.T) {
	for hours, next := range map[float64]string{19: rewind, 21: repair} {
		e := flowingWith(0, 0, 0, hours*3600)
		e.sink.Tasks[0].Condition = control.Condition{State: heartbeat.Failed, Trace: "sink.gap: lost. Remedy: run `lifeboat rewind`, or `lifeboat verify --repair`"}
		require.Equal(t, next, judged(e).Next)
	}
}
