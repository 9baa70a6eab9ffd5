package mongosink

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/connect/records"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

const (
	// patience is how long a partition may be silent, or how far its events may
	// pass the moment of a doubt, before nothing more can come that explains it.
	patience   = 30 * time.Second
	mostDoubts = 100_000
	// wholeDocument stands for a path where the document itself is missing. No name holds this character.
	wholeDocument = "\x00"
)

// doubts are updates that did not fit. That is no fault if the target is ahead
// of the stream, as after a copy or a crash: a later event then deletes or overwrites
// what the update was for. Until one does, the update's offset is not stored.
type doubts struct {
	open       map[documentName][]doubt
	partitions map[partition]*watch
}

type documentName struct {
	ns       mongodb.Namespace
	identity string
}

type doubt struct {
	at    data.Origin
	path  string
	cause error
	since time.Time
}

type partition struct {
	topic string
	index int32
}

func partitionOf(record *data.Record) partition {
	return partition{record.Origin.Topic, record.Origin.Partition}
}

// watch follows a partition that has doubts.
type watch struct {
	active  bool
	heard   time.Time
	seconds int64
}

func misfitError(ns mongodb.Namespace, w *write) error {
	if w.misfits[0] == wholeDocument {
		return fmt.Errorf("%q has no document with the _id %s to update", ns, mongodb.ShowID(w.id))
	}
	return fmt.Errorf("in %q, the document with the _id %s has no one place for the path %.200q", ns, mongodb.ShowID(w.id), w.misfits[0])
}

func (d *doubts) raise(ns mongodb.Namespace, w *write) {
	if d.open == nil {
		d.open, d.partitions = map[documentName][]doubt{}, map[partition]*watch{}
	}
	name := documentName{ns, w.identity}
	for _, path := range w.misfits {
		if !slices.ContainsFunc(d.open[name], func(old doubt) bool { return old.path == path }) {
			d.open[name] = append(d.open[name], doubt{*w.record.Origin, path, misfitError(ns, w), time.Now()})
		}
	}
	d.partitions[partitionOf(w.record)] = &watch{active: true, seconds: w.seconds}
}

// clear ends the doubts that a write has made moot.
func (d *doubts) clear(ns mongodb.Namespace, w *write) {
	if len(d.open) == 0 {
		return
	}
	if watch := d.partitions[partitionOf(w.record)]; watch != nil {
		watch.active, watch.seconds = true, w.seconds
	}
	name := documentName{ns, w.identity}
	left := slices.DeleteFunc(d.open[name], func(old doubt) bool {
		return w.delta == nil || slices.ContainsFunc(w.delta.changes, func(c change) bool {
			return leadsThrough(old.path, c.path) && !slices.Contains(w.misfits, c.path)
		})
	})
	if d.open[name] = left; len(left) == 0 {
		delete(d.open, name)
	}
}

// forget ends the doubts about a collection that the source no longer has.
func (d *doubts) forget(ns mongodb.Namespace) {
	maps.DeleteFunc(d.open, func(name documentName, _ []doubt) bool { return name.ns == ns })
}

// Held implements records.Holder.
func (d *doubts) Held() (held []data.Origin, err error) {
	now := time.Now()
	for _, watch := range d.partitions {
		if watch.active {
			watch.active, watch.heard = false, now
		}
	}
	oldest := map[partition]doubt{}
	for _, list := range d.open {
		p := partition{list[0].at.Topic, list[0].at.Partition}
		if old, known := oldest[p]; !known || list[0].at.Offset < old.at.Offset {
			oldest[p] = list[0]
		}
	}
	for p, first := range oldest {
		watch := d.partitions[p]
		if now.Sub(watch.heard) > patience || time.Unix(watch.seconds, 0).Sub(first.since) > patience || len(d.open) > mostDoubts {
			return nil, &connect.Error{
				Code: "mongosink.diverged", Msg: "no later event explains " + records.Describe(first.at), Err: first.cause,
				Remedy: "copy that document from the source and restart the task; if a name in it has a dot, set change.stream.show.expanded.events " +
					"on the source; or " + skipRemedy,
			}
		}
		held = append(held, first.at)
	}
	return held, nil
}
