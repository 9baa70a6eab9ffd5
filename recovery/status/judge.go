package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/internal/units"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// judge turns settled evidence into a stream's status. It reads no clock.
func (e *evidence) judge() Stream {
	s := Stream{Topic: e.Topic, Target: units.Of(e.target), Delay: units.Of(e.delay), Writes: e.applied.Writes}
	problems := e.blame()
	for i, name := range []HopName{Source, KafkaProd, Mirror, Sink} {
		s.Hops[i] = Hop{Name: name, Problem: problems[i]}
		if c := []*control.Connector{e.Source, nil, e.Mirror, e.sink}[i]; c != nil {
			s.Hops[i].Connector = c.Name
		}
	}
	if e.skewKnown {
		s.Skew = new(units.Of(e.skew))
	}
	e.split(&s)
	e.locate(&s)
	e.countDown(&s)
	if mark := e.inProd.mark; mark != nil {
		s.Prod, s.Copy, s.Verifying, s.Notes = prodOf(&mark.Vitals), mark.Copy, mark.Verify, slices.Clone(mark.Caveats)
	}
	if e.sink != nil || e.alone {
		s.Standby = cmp.Or(s.Hops[atSink].Connector, "MongoDB DR")
		e.expose(&s)
	}
	s.corroborate(&e.peer)
	s.conclude()
	return s
}

func (e *evidence) vitals() schemas.Vitals {
	if e.inProd.mark == nil {
		return schemas.Vitals{}
	}
	return e.inProd.mark.Vitals
}

func prodOf(v *schemas.Vitals) *Prod {
	prod := &Prod{Oplog: v.Oplog, ReplicaLag: units.Seconds(v.MajorityLagSeconds)}
	if v.Start != 0 {
		prod.OplogWindow, prod.ChangeRate = units.Seconds(int64(v.Window(v.Sent))), units.Rate(v.Rate(v.Sent))
	}
	return prod
}

// split divides the time from what DR holds to now among the hops.
func (e *evidence) split(s *Stream) {
	if e.inProd.place.Run == 0 {
		return
	}
	gap := func(from, to time.Time) time.Duration {
		if from.IsZero() {
			return 0
		}
		return max(0, to.Truncate(time.Millisecond).Sub(from.Truncate(time.Millisecond)))
	}
	now := e.prodNow()
	var lags [4]time.Duration
	lags[atSink], lags[atMirror] = gap(e.held.captured, e.inDR.captured), gap(e.inDR.captured, e.inProd.captured)
	lags[atSource] = gap(e.inProd.captured, e.inProd.sent)
	// The time since the newest mark belongs to the first hop that cannot be seen past.
	switch silence := gap(latest(e.inProd.sent, e.inProd.captured), now); {
	case e.alone:
		lags[atSink] += silence
	case s.Hops[atKafkaProd].State.troubled():
		lags[atKafkaProd] = silence
	case s.Hops[atKafkaProd].State == Unknown:
		lags[atMirror] += silence
	default:
		lags[atKafkaProd] = min(silence, time.Duration(e.vitals().CommitMillis)*time.Millisecond)
		lags[atSource] += silence - lags[atKafkaProd]
	}
	if e.held.place.Run != 0 {
		s.StandbyLag = units.Of(gap(e.held.captured, now))
		if e.delay > 0 && e.dr.answers() && s.Hops[atSink].State != Failed && !e.overtaken() {
			// A promotion applies all that Kafka DR holds, so none of that is at risk.
			lags[atSink] = 0
		}
		s.RPO = new(units.Of(lags[0] + lags[1] + lags[2] + lags[3]))
	}
	for i, lag := range lags {
		s.Hops[i].Lag = units.Of(lag)
	}
}

// overtaken reports whether Kafka DR has dropped records that the standby has yet to apply.
func (e *evidence) overtaken() bool {
	offsets := e.standby.checkpoint.Offsets
	for i := range min(len(offsets), len(e.dr.starts)) {
		if offsets[i] >= 0 && offsets[i] < e.dr.starts[i] {
			return true
		}
	}
	return false
}

// conclude draws the verdict from the hops and the exposures.
func (s *Stream) conclude() {
	culprit, slowest := s.culprit(), slices.MaxFunc(s.Hops[:], func(a, b Hop) int { return cmp.Compare(a.Lag, b.Lag) })
	var verdict Problem
	s.Cause = ""
	switch {
	case len(s.Exposures) > 0 && s.Exposures[0].State == Promoted:
		verdict = s.Exposures[0]
	case culprit != nil:
		verdict, s.Cause = culprit.Problem, culprit.Name
	case s.Standby == "":
		verdict = problem(Sending, askAgain, "This site sends the stream. Only the standby's site knows the RPO.")
	case len(s.Exposures) > 0:
		verdict = s.Exposures[0]
	case *s.RPO > s.Target:
		s.Cause = slowest.Name
		verdict = problem(Behind, `lifeboat plan --measure --dr "$DR_API"`, "DR is %s behind, past the target of %s. Most of it, %s, is in the hop %s.", *s.RPO, s.Target, slowest.Lag, slowest.Name)
	case s.Hops[atSource].State == Unknown:
		verdict = problem(Stalled, askAgain, "Nothing is arriving, and it is not yet clear why.")
	default:
		verdict = problem(Healthy, "", "DR is protected and within target.")
	}
	if verdict.Next == rewind && s.pastOplog() {
		verdict.Next = repair
	}
	s.State, s.Detail, s.Next, s.Healthy = verdict.State, verdict.Detail, verdict.Next, verdict.State == Healthy
	if s.Standby != "" {
		s.Answers = s.answers()
	}
}

// culprit is the first hop that has failed, or else the troubled one with the most lag.
func (s *Stream) culprit() (worst *Hop) {
	for i := range s.Hops {
		switch hop := &s.Hops[i]; {
		case hop.State == Failed:
			return hop
		case hop.State.troubled() && (worst == nil || hop.Lag > worst.Lag):
			worst = hop
		}
	}
	return worst
}

// list names the first few.
func list(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
