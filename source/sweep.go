package source

import (
	"context"
	"slices"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// notice is a record that a sweep sends about a name with no documents: a view,
// or something to drop. It comes from the listing, and holds once the stream has
// passed that, unless the stream has by then said what became of the name.
type notice struct {
	kind schemas.Kind
	ns   mongodb.Namespace
	spec mongodb.Spec
}

// prepare lists what the sweep has yet to visit.
func (c *copier) prepare(ctx context.Context) error {
	s := c.scope
	if s.Sweep == nil {
		return nil
	}
	listed, err := c.client.List(ctx, s.filter)
	if err != nil {
		return err
	}
	mends := map[mongodb.Namespace]int{}
	wanted, viewKind := s.isNew, schemas.Create
	switch s.Sweep.Purpose {
	case forVerify:
		wanted, viewKind = s.request.Verify.Namespaces.Compile().Has, schemas.Check
	case forRepair:
		for i, mend := range s.request.Repair {
			mends[mend.Namespace] = i
		}
		wanted = func(ns mongodb.Namespace) bool { _, ok := mends[ns]; return ok }
	}
	for _, entry := range listed {
		entry.UUID = s.identity(entry.Namespace, entry.UUID)
		switch {
		case !wanted(entry.Namespace):
		case entry.Spec.IsView():
			s.notices = append(s.notices, notice{viewKind, entry.Namespace, entry.Spec})
		case entry.UUID.Compare(s.Sweep.After) > 0:
			s.waiting = append(s.waiting, waiter{entry.Namespace, entry.UUID, mends[entry.Namespace]})
		}
		delete(mends, entry.Namespace)
	}
	for ns := range mends {
		if s.filter.Has(ns) {
			s.notices = append(s.notices, notice{kind: schemas.Drop, ns: ns})
		}
	}
	slices.SortFunc(s.waiting, func(a, b waiter) int { return a.uuid.Compare(b.uuid) })
	hello, err := c.client.Hello(ctx)
	if c.listedAt = hello.Latest(); err != nil || s.Sweep.Announced {
		return err
	}
	return c.estimate(ctx)
}

// advance gives waiting collections jobs until the lanes are full, and ends the
// sweep when it has nothing left to do.
func (c *copier) advance(frames *framer, position mongodb.Time) error {
	s := c.scope
	if s.Sweep == nil || position < c.listedAt {
		return nil
	}
	if err := c.announce(frames, position); err != nil {
		return err
	}
	for len(s.Jobs) < c.lanes && len(s.waiting) > 0 {
		s.admitNext()
	}
	// A copy ends at once, so that a collection made from now on is simply followed.
	if len(s.waiting) > 0 || len(s.Jobs) > 0 && !s.sweeping(forCopy) {
		return nil
	}
	err := c.bracket(schemas.VerifyEnd, frames, position)
	s.Sweep = nil
	return err
}

// begin opens a verification ahead of its listing, so that the sink expects no
// check of a collection that is made after that.
func (c *copier) begin(frames *framer, position mongodb.Time) error {
	if c.scope.Sweep == nil || c.scope.Sweep.Announced {
		return nil
	}
	return c.bracket(schemas.VerifyBegin, frames, position)
}

func (c *copier) announce(frames *framer, position mongodb.Time) error {
	s := c.scope
	if s.Sweep.Announced {
		return nil
	}
	for _, n := range s.notices {
		if err := frames.describe(n.kind, position, n.ns, n.spec); err != nil {
			return err
		}
	}
	s.notices, s.Sweep.Announced = nil, true
	return nil
}

func (c *copier) bracket(kind schemas.Kind, frames *framer, position mongodb.Time) error {
	if !c.scope.sweeping(forVerify) {
		return nil
	}
	request := c.scope.request
	return frames.describe(kind, position, "", schemas.Verification{ID: request.ID, Check: request.Verify.Check, Namespaces: request.Verify.Namespaces})
}
