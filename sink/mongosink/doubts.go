package mongosink

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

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

// doubts are writes that did not fit. That is no fault if the target is ahead
// of the stream, as after a copy or a crash: a later event then deletes or overwrites
// what the write was for. Until one does, the write's offset is not stored.
type doubts struct {
	open       map[documentName][]doubt
	partitions map[partition]*watch
	// overtook is a doubt whose document has since had an earlier event, from another partition.
	// It is read again once that event's offset is stored.
	overtook *data.Origin
	stored   bool
}

type documentName struct {
	ns       mongodb.Namespace
	identity string
}

type doubt struct {
	at   data.Origin
	time mongodb.Time
	path string
	// shardKey is the filter of an insert.
	shardKey bson.Raw
	cause    error
	since    time.Time
}

func (d doubt) partition() partition { return partition{d.at.Topic, d.at.Partition} }

// overwrittenBy reports whether a later write has made the doubt moot.
func (d doubt) overwrittenBy(w *write) bool {
	return w.delta == nil || slices.ContainsFunc(w.delta.changes, func(c change) bool {
		return (leadsThrough(d.path, c.path) || !field(d.shardKey, c.path).IsZero()) && !slices.Contains(w.misfits, c.path)
	})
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
	active bool
	heard  time.Time
	time   mongodb.Time
}

func misfitError(ns mongodb.Namespace, w *write) error {
	if w.clash != nil {
		return w.clash
	}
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
			next := doubt{at: *w.record.Origin, time: w.time, path: path, cause: misfitError(ns, w), since: time.Now()}
			if w.inserts {
				next.shardKey = slices.Clone(w.filter)
			}
			d.open[name] = append(d.open[name], next)
		}
	}
	d.partitions[partitionOf(w.record)] = &watch{active: true, time: w.time}
}

// clear ends the doubts that a write has made moot.
func (d *doubts) clear(ns mongodb.Namespace, w *write) {
	if len(d.open) == 0 {
		return
	}
	if watch := d.partitions[partitionOf(w.record)]; watch != nil {
		watch.active, watch.time = true, w.time
	}
	name := documentName{ns, w.identity}
	left := slices.DeleteFunc(d.open[name], func(old doubt) bool {
		later := old.partition() == partitionOf(w.record) || old.time != 0 && w.time > old.time
		if !later && len(w.misfits) == 0 && d.overtook == nil {
			d.overtook = new(old.at)
		}
		return later && old.overwrittenBy(w)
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
	if d.stored {
		return nil, fmt.Errorf("%s overtook an event of another partition, and is read again", records.Describe(*d.overtook))
	}
	d.stored = d.overtook != nil
	now := time.Now()
	for _, watch := range d.partitions {
		if watch.active {
			watch.active, watch.heard = false, now
		}
	}
	oldest := map[partition]doubt{}
	for _, list := range d.open {
		for _, one := range list {
			if old, known := oldest[one.partition()]; !known || one.at.Offset < old.at.Offset {
				oldest[one.partition()] = one
			}
		}
	}
	for p, first := range oldest {
		watch := d.partitions[p]
		if now.Sub(watch.heard) > patience || watch.time.Wall().Sub(first.since) > patience || len(d.open) > mostDoubts {
			return nil, &connect.Error{
				Code: "mongosink.diverged", Msg: "no later event explains " + records.Describe(first.at), Err: first.cause,
				Remedy: "copy that document from the source, or remove the one that has its key, and restart the task; if a name in it has a dot, set change.stream.show.expanded.events " +
					"on the source; or " + skipRemedy,
			}
		}
		held = append(held, first.at)
	}
	return held, nil
}
