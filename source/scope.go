package source

import (
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// state is the part of the source's offset that says which collections DR has.
// It stays small however many there are.
type state struct {
	Patterns mongodb.Patterns     `bson:"patterns"`
	Sweep    *sweep               `bson:"sweep,omitempty"`
	Jobs     []*job               `bson:"jobs,omitempty"`
	Progress schemas.CopyProgress `bson:"progress,omitempty"`
}

// sweep visits collections in UUID order, which a rename does not disturb.
type sweep struct {
	// After is the last collection that was given a job.
	After mongodb.UUID `bson:"after"`
	// Covered is what DR had before the filter was widened.
	Covered   *mongodb.Patterns `bson:"covered,omitempty"`
	ViewsSent bool              `bson:"viewsSent"`
}

// job is the copy of one collection.
type job struct {
	Namespace mongodb.Namespace `bson:"ns"`
	UUID      mongodb.UUID      `bson:"uuid"`
	// Begun says that DR has the collection, and takes its changes.
	Begun bool `bson:"begun"`
	// Resume is where a new run goes on. It trails `after` if that _id is huge.
	Resume bson.Raw `bson:"after,omitempty"`
	// Read says that all documents were sent, and only the indexes remain.
	Read bool `bson:"read"`

	after    bson.Raw
	limit    int
	failures int
}

func decodeState(raw []byte) (decoded state, err error) {
	err = bson.Unmarshal(raw, &decoded)
	for _, j := range decoded.Jobs {
		j.after = j.Resume
	}
	return decoded, err
}

// refilter plans the copy of what new patterns add.
func (s *state) refilter(patterns mongodb.Patterns) {
	covered := new(s.Patterns)
	if s.Sweep != nil {
		// Two filters and two cursors would be needed to say what DR has.
		covered, s.Jobs = nil, nil
	}
	filter := patterns.Compile()
	s.Jobs = slices.DeleteFunc(s.Jobs, func(j *job) bool { return !filter.Has(j.Namespace) })
	s.Patterns, s.Sweep, s.Progress = patterns, &sweep{Covered: covered}, schemas.CopyProgress{}
}

// scope knows, at the stream's position, whose changes DR can take. The changes
// of a collection whose copy has not begun are left out: its copy will hold them.
type scope struct {
	state
	filter, covered *mongodb.Filter
	// waiting are the collections that the sweep has yet to reach, in its order.
	// It starts as a listing, and is exact once the stream has passed that.
	waiting []waiter
	names   map[string]name
}

type waiter struct {
	ns   mongodb.Namespace
	uuid mongodb.UUID
}

type name struct {
	ns     mongodb.Namespace
	chosen bool
}

func newScope(from state) *scope {
	s := &scope{state: from, filter: from.Patterns.Compile(), names: map[string]name{}}
	if from.Sweep != nil && from.Sweep.Covered != nil {
		s.covered = from.Sweep.Covered.Compile()
	}
	return s
}

// name reads an event's {db, coll}, and says whether the filter chooses it.
func (s *scope) name(raw bson.Raw) (ns mongodb.Namespace, chosen bool) {
	known, ok := s.names[string(raw)]
	if !ok {
		const mostNames = 1 << 16
		if len(s.names) >= mostNames {
			clear(s.names)
		}
		known.ns = namespaceIn(raw)
		known.chosen = s.filter.Has(known.ns)
		s.names[string(raw)] = known
	}
	return known.ns, known.chosen
}

func (s *scope) copying() bool { return s.Sweep != nil || len(s.Jobs) > 0 }

// isNew reports whether the sweep is to copy a name.
func (s *scope) isNew(ns mongodb.Namespace) bool { return s.covered == nil || !s.covered.Has(ns) }

func (s *scope) aheadOfSweep(ns mongodb.Namespace, id mongodb.UUID) bool {
	return s.Sweep != nil && id.Compare(s.Sweep.After) > 0 && s.isNew(ns)
}

// live reports whether DR has a chosen collection, whole or in part.
func (s *scope) live(ns mongodb.Namespace, id mongodb.UUID) bool {
	if s.aheadOfSweep(ns, id) {
		return false
	}
	j := s.job(id)
	return j == nil || j.Begun
}

func (s *scope) job(id mongodb.UUID) *job {
	for _, j := range s.Jobs {
		if j.UUID == id {
			return j
		}
	}
	return nil
}

func (s *scope) findWaiter(id mongodb.UUID) (int, bool) {
	return slices.BinarySearchFunc(s.waiting, id, func(w waiter, id mongodb.UUID) int { return w.uuid.Compare(id) })
}

// found plans the copy of a collection that DR lacks.
func (s *scope) found(ns mongodb.Namespace, id mongodb.UUID) {
	if !s.aheadOfSweep(ns, id) {
		s.copyAgain(ns, id)
		return
	}
	s.forget(id)
	at, _ := s.findWaiter(id)
	s.waiting = slices.Insert(s.waiting, at, waiter{ns, id})
}

// copyAgain gives a collection a job, from its start.
func (s *scope) copyAgain(ns mongodb.Namespace, id mongodb.UUID) {
	s.forget(id)
	s.Jobs = append(s.Jobs, &job{Namespace: ns, UUID: id})
}

func (s *scope) renamed(to mongodb.Namespace, id mongodb.UUID) {
	if j := s.job(id); j != nil {
		j.Namespace = to
	}
}

func (s *scope) forget(id mongodb.UUID) {
	s.Jobs = slices.DeleteFunc(s.Jobs, func(j *job) bool { return j.UUID == id })
	if at, ok := s.findWaiter(id); ok {
		s.waiting = slices.Delete(s.waiting, at, at+1)
	}
}

// admit gives jobs to waiting collections until there are enough, and ends the
// sweep when none waits.
func (s *scope) admit(lanes int) {
	for len(s.Jobs) < lanes && len(s.waiting) > 0 {
		next := s.waiting[0]
		s.waiting, s.Sweep.After = s.waiting[1:], next.uuid
		s.Jobs = append(s.Jobs, &job{Namespace: next.ns, UUID: next.uuid})
	}
	if len(s.waiting) == 0 {
		s.Sweep = nil
	}
}
