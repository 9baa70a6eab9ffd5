package status

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/mirror"
	"github.com/lifeboat-dr/lifeboat/sink"
	"github.com/lifeboat-dr/lifeboat/source"
)

// stallAfter is how long a stream, which has a watermark every second, may stand still.
const stallAfter = 5 * time.Second

// evidence is all that is known of one stream and standby at one moment.
type evidence struct {
	route
	// alone says that only MongoDB DR was asked.
	alone         bool
	target, delay time.Duration
	// prod and dr are the topic on the two clusters. Where this site has the source, they are one.
	prod, dr topicView
	standby  standbyView
	peer     Report

	// The rest is filled in by settle.
	now       time.Time
	skew      time.Duration
	skewKnown bool
	// held, inDR and inProd are the newest known at the standby and in the two
	// clusters. Each is at least as new as the one before.
	held, inDR, inProd tail
	applied            sink.Progress
	copied             []mirror.PartitionProgress
}

func newEvidence(r route) *evidence {
	e := &evidence{route: r, target: sink.Target.Get(nil)}
	if r.sink != nil {
		e.target, e.delay = sink.Target.Get(r.sink.Config), sink.Delay.Get(r.sink.Config)
	}
	return e
}

func (e *evidence) settle(now time.Time) {
	e.now = now.Truncate(time.Millisecond)
	if e.Source != nil {
		e.prod = e.dr
	}
	e.readProgress()
	e.settleSkew()
	checkpoint := &e.standby.checkpoint
	if checkpoint.Run != 0 {
		e.held = tailOf(&checkpoint.Mark)
	}
	e.inDR = newer(e.held, e.dr.tail)
	e.inProd = newer(e.inDR, e.prod.tail)
	for _, sent := range progressOf[source.Progress](e.Source) {
		e.inProd = newer(e.inProd, tailOf(&sent.Mark))
	}
}

func (e *evidence) readProgress() {
	for _, applied := range progressOf[sink.Progress](e.sink) {
		e.applied = applied
		// The sink may reach MongoDB DR where this process cannot.
		if applied.Stream == e.Topic && !e.standby.answers() && applied.Written.After(e.standby.checkpoint.Written) {
			e.standby.checkpoint, e.standby.moved = applied.Checkpoint, earliest(applied.Written, e.now)
		}
	}
	for _, task := range progressOf[mirror.Progress](e.Mirror) {
		e.copied = append(e.copied, task.Partitions...)
	}
	e.copied = slices.DeleteFunc(e.copied, func(p mirror.PartitionProgress) bool { return p.Topic != e.Topic })
}

func (e *evidence) settleSkew() {
	if e.skew, e.skewKnown = e.prod.clock.skew(); e.skewKnown {
		return
	}
	e.skew, e.skewKnown = e.standby.memo.Skew, e.standby.memo.Skew != 0
	// Marks in Kafka DR may come out of a backlog, so they can only show that the skew is less.
	if most, known := e.dr.clock.skew(); known && most <= e.skew {
		e.skew, e.skewKnown = most, true
	}
}

// progressOf leaves out what a worker of another version words differently.
func progressOf[Progress any](c *control.Connector) (all []Progress) {
	if c == nil {
		return nil
	}
	for _, task := range c.Progress {
		var progress Progress
		if json.Unmarshal(task.Value, &progress) == nil {
			all = append(all, progress)
		}
	}
	return all
}

func newer(a, b tail) tail {
	if b.captured.Before(a.captured) || b.place.Run == 0 || b.captured.Equal(a.captured) && b.sent.Before(a.sent) {
		return a
	}
	if b.mark == nil {
		b.mark = a.mark
	}
	return b
}

func (v *topicView) answers() bool   { return v.err == nil && !v.at.IsZero() }
func (v *standbyView) answers() bool { return v.err == nil && !v.at.IsZero() }

// prodNow is the time by PROD's clock.
func (e *evidence) prodNow() time.Time { return latest(e.now.Add(-e.skew), e.inProd.sent) }

// silent reports whether nothing new had reached the topic for a while when it was last seen.
func (v *topicView) silent() bool { return v.at.Sub(v.moved) > stallAfter }

// stuck reports whether the checkpoint stands still.
func (e *evidence) stuck() bool { return e.now.Sub(e.standby.moved) > stallAfter }
