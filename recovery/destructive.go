package recovery

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
	"github.com/lifeboat-dr/lifeboat/sink"
)

// massDeletes is how many deletes in one collection, within a second, are worth listing.
const massDeletes = 100

// Destruction is a change in the stream that removes data.
type Destruction struct {
	Stream    string            `json:"stream"`
	Sink      string            `json:"sink"`
	What      string            `json:"what"`
	Namespace mongodb.Namespace `json:"namespace"`
	At        mongodb.Time      `json:"at"`
	// Before is the time to fail over to, so as to stop just short of it.
	Before mongodb.Time `json:"before"`
	// Applied says that it is too late for that.
	Applied bool `json:"applied"`
}

var destructiveKinds = map[schemas.Kind]string{
	schemas.Drop: "drop", schemas.DropDatabase: "dropDatabase", schemas.Rename: "rename", schemas.DropIndexes: "dropIndexes", schemas.Delete: "deletes",
}

// harm is one destructive record, or the deletes of one second or of several in a row.
type harm struct {
	kind        schemas.Kind
	ns          mongodb.Namespace
	first, last mongodb.Time
	count       int
}

// Destructive lists what the standbys have yet to apply, and what is no older than since.
func (s *Site) Destructive(ctx context.Context, names string, since time.Duration) ([]Destruction, error) {
	found := []Destruction{}
	err := s.eachStandby(ctx, names, func(l *leg) error {
		harms := map[harm]harm{}
		err := sink.Browse(ctx, s.Tasks, &l.at, time.Now().Add(-since), func(record *schemas.Record) {
			if destructiveKinds[record.Kind] == "" {
				return
			}
			key := harm{kind: record.Kind, ns: record.Namespace, last: record.Time}
			if record.Kind == schemas.Delete {
				key.last |= 1<<32 - 1
			}
			h, known := harms[key]
			if !known {
				h = key
			}
			h.first, h.count = min(cmp.Or(h.first, record.Time), record.Time), h.count+1
			harms[key] = h
		})
		for _, h := range joinHarms(slices.Collect(maps.Values(harms))) {
			d := Destruction{l.topic, l.sink.Name, destructiveKinds[h.kind], h.ns.Visible(), h.first, h.first - 1, h.first <= l.at.Time}
			if h.kind == schemas.Delete {
				d.What = fmt.Sprint(h.count, " deletes")
			}
			found = append(found, d)
		}
		return err
	})
	return found, err
}

// joinHarms makes one of a run of deletes, and of a dropDatabase and the drops that PROD makes ahead of it.
func joinHarms(harms []harm) (joined []harm) {
	const gap = 2 * time.Second
	slices.SortFunc(harms, func(a, b harm) int { return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(a.ns, b.ns)) })
	// A mass delete that begins late in a second has only a few deletes in that one.
	few := map[mongodb.Namespace]harm{}
	for _, h := range harms {
		if h.kind == schemas.Delete && h.count < massDeletes {
			few[h.ns] = h
			continue
		}
		if start := few[h.ns]; h.kind == schemas.Delete && h.first.Wall().Sub(start.last.Wall()) == time.Second {
			h.first, h.count = start.first, h.count+start.count
		}
		for i, earlier := range slices.Backward(joined) {
			sameRun := h.kind == schemas.Delete && earlier.kind == schemas.Delete && earlier.ns == h.ns
			partOfIt := h.kind == schemas.DropDatabase && earlier.kind == schemas.Drop && earlier.ns.Database() == h.ns.Database()
			if (sameRun || partOfIt) && h.first.Wall().Sub(earlier.last.Wall()) <= gap {
				h.first, h.count, joined = earlier.first, h.count+earlier.count, slices.Delete(joined, i, i+1)
			}
		}
		joined = append(joined, h)
	}
	slices.SortStableFunc(joined, func(a, b harm) int { return cmp.Compare(a.first, b.first) })
	return joined
}
