package source

import (
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// scope knows, at the stream's position, whose changes DR can take. The changes
// of a collection whose copy has not begun are left out: its copy will hold them.
type scope struct {
	state
	filter, covered *mongodb.Filter
	// waiting are the collections that the sweep has yet to reach, in its order.
	// It starts as a listing, and is exact once the stream has passed that.
	waiting []waiter
	notices []notice
	names   map[string]name
	sharded bool
}

type waiter struct {
	ns   mongodb.Namespace
	uuid mongodb.UUID
	// mend is its place in a repair's request.
	mend int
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

// isNew reports whether the sweep is to copy a name.
func (s *scope) isNew(ns mongodb.Namespace) bool { return s.covered == nil || !s.covered.Has(ns) }

func (s *scope) aheadOfSweep(ns mongodb.Namespace, id mongodb.UUID) bool {
	return s.sweeping(forCopy) && id.Compare(s.Sweep.After) > 0 && s.isNew(ns)
}

// live reports whether DR has a chosen collection, whole or in part.
func (s *scope) live(ns mongodb.Namespace, id mongodb.UUID) bool {
	if s.aheadOfSweep(ns, id) {
		return false
	}
	j := s.job(id)
	return j == nil || j.Begun || j.Purpose != forCopy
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
	s.waiting = slices.Insert(s.waiting, at, waiter{ns: ns, uuid: id})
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
	if at, ok := s.findWaiter(id); ok {
		s.waiting[at].ns = to
	}
}

// overtake drops the notices that DDL on a name has outdated.
func (s *scope) overtake(ns mongodb.Namespace) {
	s.notices = slices.DeleteFunc(s.notices, func(n notice) bool {
		return n.ns == ns || ns.IsViewList() && n.kind != schemas.Drop && n.ns.Database() == ns.Database()
	})
}

func (s *scope) forget(id mongodb.UUID) {
	s.Jobs = slices.DeleteFunc(s.Jobs, func(j *job) bool { return j.UUID == id })
	if at, ok := s.findWaiter(id); ok {
		s.waiting = slices.Delete(s.waiting, at, at+1)
	}
}

// admitNext gives the first waiting collection a job.
func (s *scope) admitNext() {
	next := s.waiting[0]
	s.waiting, s.Sweep.After = s.waiting[1:], next.uuid
	j := &job{Purpose: s.Sweep.Purpose, Namespace: next.ns, UUID: next.uuid, Mend: next.mend}
	if j.Purpose == forRepair {
		if mend := s.request.Repair[j.Mend]; mend.Whole {
			j.Purpose = forCopy
		} else {
			j.Read = len(mend.Ranges) == 0
		}
	}
	s.Jobs = append(s.Jobs, j)
}
