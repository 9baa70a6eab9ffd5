package status

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
	"github.com/lifeboat-dr/lifeboat/internal/fault"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/units"
)

// A hop is blamed only for what it could have done: one that waits for the hop
// before it flows, whatever its task says.

const (
	prodAPI = "$PROD_API"
	drAPI   = "$DR_API"

	askProd  = `lifeboat status --dr "$DR_API" --prod "$PROD_API"`
	askAgain = `lifeboat status --dr "$DR_API"`
	doctor   = `lifeboat doctor --dr "$DR_API"`
	rewind   = `lifeboat rewind --dr "$DR_API" --prod "$PROD_API"`
	verify   = `lifeboat verify --dr "$DR_API" --prod "$PROD_API"`
	repair   = `lifeboat verify --repair --dr "$DR_API" --prod "$PROD_API"`

	// backlog is more than two looks at different moments can differ by.
	backlog = 2500 * time.Millisecond
)

var flowing = Problem{State: Flowing}

func problem(state State, next, format string, args ...any) Problem {
	return Problem{State: state, Detail: config.Redact(fmt.Sprintf(format, args...)), Next: next}
}

func curl(method, api string, c *control.Connector, path string) string {
	// QueryEscape leaves nothing that a shell reads.
	name := strings.ReplaceAll(url.QueryEscape(c.Name), "+", "%20")
	return fmt.Sprintf(`curl -X %s "%s/connectors/%s/%s"`, method, api, name, path)
}

// remedies finds the command that a fault's remedy names first.
var remedies = regexp.MustCompile("(?s).*Remedy: [^`]*`(lifeboat (?:rewind|verify --repair))`")

// halted says why a connector does not run at all. If it does, trouble is the error that a task is retrying.
func halted(c *control.Connector, api string) (why Problem, trouble Problem) {
	why, trouble = flowing, flowing
	restart := curl("POST", api, c, "restart?includeTasks=true")
	if c.Target == control.Paused || c.Target == control.Stopped {
		why = problem(Paused, curl("PUT", api, c, "resume"), "Connector %s is %s.", c.Name, strings.ToLower(string(c.Target)))
	}
	for _, task := range c.Tasks {
		switch {
		case task.State == heartbeat.Failed:
			if named := remedies.FindStringSubmatch(task.Trace); named != nil {
				restart = named[1] + ` --dr "$DR_API" --prod "$PROD_API"`
			}
			return problem(Failed, restart, "Connector %s has failed: %s", c.Name, task.Trace), trouble
		case why.State != Flowing:
		case task.State != heartbeat.Running:
			why = problem(Stalled, fmt.Sprintf(`lifeboat worker --role %s --api "%s"`, c.Class.Role, api),
				"Connector %s is %s: %s", c.Name, strings.ToLower(string(task.State)), task.Trace)
		case task.Trace != "":
			trouble = problem(Stalled, curl("GET", api, c, "status"), "Connector %s makes no progress: %s", c.Name, task.Trace)
		}
	}
	return why, trouble
}

// unwritable says why a topic that can be read takes no records, if it does not.
func unwritable(v *topicView) string {
	switch {
	case v.layout.Leaderless > 0:
		return fmt.Sprintf("%d partitions have no leader", v.layout.Leaderless)
	case v.answers() && v.layout.InSync < min(v.policy.MinInSync, v.layout.Replicas):
		return fmt.Sprintf("a partition has %d replicas in sync and needs %d", v.layout.InSync, v.policy.MinInSync)
	}
	return ""
}

func (e *evidence) since(at time.Time) units.Seconds { return units.Of(e.now.Sub(at)) }

// arriving reports whether the stream is reaching this site.
func (e *evidence) arriving() bool {
	if e.dr.answers() {
		return !e.dr.silent()
	}
	return !e.stuck()
}

func (e *evidence) blameKafkaProd() Problem {
	if why := unwritable(&e.prod); why != "" {
		return problem(Stalled, askProd, "Kafka PROD takes no writes: %s.", why)
	}
	switch err := e.prod.err; {
	case e.prod.answers() || errors.Is(err, kafka.ErrUnknownTopic):
		return flowing
	case errors.Is(err, syscall.ECONNREFUSED) && !e.arriving(), err != nil && e.Source != nil && e.prodNow().Sub(e.inProd.sent) > stallAfter:
		// A refusal comes from the far end, so the link is up.
		return problem(Unreachable, `curl "$PROD_API/health"`, "Kafka PROD is down: %v", err)
	}
	return Problem{State: Unknown}
}

func (e *evidence) blameSource(kafkaProd Problem) Problem {
	trouble := flowing
	if e.Source != nil {
		var why Problem
		if why, trouble = halted(e.Source, prodAPI); why.State != Flowing {
			return why
		}
	}
	quiet := e.prod.answers() && e.prod.silent()
	vitals, nearest := e.vitals(), &e.prod
	if !nearest.answers() {
		nearest = &e.dr
	}
	switch {
	case kafkaProd.State.troubled():
		return Problem{State: Unknown}
	case trouble.State != Flowing:
		return trouble
	case errors.Is(e.prod.err, kafka.ErrUnknownTopic):
		return problem(Stalled, askProd, "Kafka PROD has no topic %s: the source has not started, or writes another topic.", e.Topic)
	case quiet && e.inProd.sent.IsZero():
		return problem(Stalled, askProd, "The source has written nothing to %s.", e.Topic)
	case quiet:
		return problem(Stalled, askProd, "Kafka PROD answers, and the source has written nothing to it for %s: the source is down or paused, or MongoDB PROD is.",
			units.Of(e.prodNow().Sub(e.inProd.sent)))
	case time.Duration(vitals.MajorityLagSeconds)*time.Second > stallAfter && e.inProd.sent.Sub(e.inProd.captured) > stallAfter &&
		(!nearest.answers() || nearest.moved.Sub(nearest.advanced) > stallAfter):
		return problem(Stalled, `mongosh "$PROD_MONGO" --eval 'rs.printSecondaryReplicationInfo()'`,
			"A majority of MongoDB PROD is %d s behind its primary, and only what a majority holds is sent.", vitals.MajorityLagSeconds)
	case nearest.answers() && nearest.moved.Sub(nearest.advanced) > 2*stallAfter && e.inProd.mark != nil && e.inProd.mark.Copy == nil:
		return problem(Stalled, askProd, "The source runs, but its change stream has not moved for %s.", e.since(nearest.advanced))
	case e.prod.answers() || e.arriving():
		return flowing
	}
	return Problem{State: Unknown}
}

func (e *evidence) blameMirror(upstream bool) Problem {
	if e.Source != nil {
		return flowing
	}
	trouble := flowing
	if e.Mirror != nil {
		var why Problem
		if why, trouble = halted(e.Mirror, drAPI); why.State != Flowing {
			return why
		}
	}
	missing := errors.Is(e.dr.err, kafka.ErrUnknownTopic)
	switch why := unwritable(&e.dr); {
	case why != "":
		return problem(Stalled, doctor, "Kafka DR takes no writes: %s.", why)
	case e.dr.err != nil && !missing && e.stuck():
		return problem(Stalled, `lifeboat status --dr-mongo "$DR_MONGO"`, "Kafka DR does not answer, so the mirror cannot write nor the sink read: %v", e.dr.err)
	case upstream:
		return flowing
	case e.arriving() || e.prod.answers() && trouble.State != Flowing:
		return trouble
	case e.Mirror == nil:
		return problem(Stalled, "docs/runbooks/set-up.sh", "Nothing arrives in %s, and no mirror at this site copies it.", e.Topic)
	case !e.prod.answers():
		return problem(Unreachable, askProd, "Kafka PROD is silent: the link between the sites is down, or Kafka PROD or its whole site is. "+
			"If the site is lost, run `lifeboat failover`. Last error: %v", e.prod.err)
	case e.inProd.captured.Sub(e.inDR.captured) > backlog:
		return problem(Stalled, curl("POST", drAPI, e.Mirror, "restart?includeTasks=true"), "Kafka PROD holds newer changes, and the mirror is not copying them.")
	}
	return flowing
}

func (e *evidence) blameSink(upstream bool) Problem {
	why, trouble := halted(e.sink, drAPI)
	begun := e.held.place.Run != 0
	waiting := begun && e.inDR.captured.Sub(e.held.captured) > e.delay+backlog
	switch {
	case why.State != Flowing:
		return why
	case e.standby.err != nil && !fault.Is(e.standby.err) && e.stuck():
		return problem(Unreachable, `mongosh "$DR_MONGO" --eval 'rs.status()'`, "MongoDB DR does not answer: %v", e.standby.err)
	case trouble.State != Flowing && (waiting || !upstream):
		return trouble
	case e.stuck() && waiting:
		return problem(Stalled, curl("GET", drAPI, e.sink, "status"), "The sink has applied nothing to MongoDB DR for %s.", e.since(e.standby.moved))
	}
	return flowing
}

// blame gives each hop its state.
func (e *evidence) blame() (hops [4]Problem) {
	unknown := Problem{State: Unknown}
	if e.alone {
		hops = [4]Problem{e.blameSource(unknown), unknown, unknown, flowing}
		if e.stuck() {
			hops[atSink] = problem(Stalled, askAgain, "Nothing newer has reached MongoDB DR for %s. The sink, Kafka DR or a hop before them has stopped; MongoDB DR alone cannot tell which.",
				e.since(e.standby.moved))
		}
		return hops
	}
	hops[atKafkaProd] = e.blameKafkaProd()
	hops[atSource] = e.blameSource(hops[atKafkaProd])
	if e.sink == nil {
		hops[atMirror], hops[atSink] = unknown, unknown
		return hops
	}
	upstream := hops[atSource].State.troubled() || hops[atKafkaProd].State.troubled()
	hops[atMirror] = e.blameMirror(upstream)
	// While nothing arrives, the fault lies before the sink even if it is not yet clear where.
	upstream = upstream || hops[atMirror].State.troubled()
	hops[atSink] = e.blameSink(upstream || !e.arriving())
	// A stream that stands still is never called flowing for want of a culprit.
	still := !e.arriving() || e.stuck() && e.delay == 0
	if still && !upstream && !hops[atSink].State.troubled() {
		hops[atSource] = unknown
	}
	return hops
}
