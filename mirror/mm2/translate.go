package mm2

import (
	"context"
	"hash/maphash"
	"slices"

	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/mirror"
)

// lookBack is how many source offsets before a group's position are read to recognize it on the target.
const lookBack = 256

// translation is where a group would go on in a copy. Reading from there may
// repeat records, but never leaves out one at or after the group's offset.
type translation struct {
	pair
	// found is false if nothing is known of the place.
	found bool
	// final is false while more copying could give a later place.
	final bool
	era   int
}

// translate finds the place by content. Offsets alone cannot: transaction
// markers, aborted records and compaction leave other holes on each side.
func (l link) translate(ctx context.Context, at kafka.Position, b bracket, earlier translation) (translation, error) {
	if earlier.found && earlier.era == b.era {
		if earlier.final && earlier.up == at.Offset {
			return earlier, nil
		}
		if earlier.final && earlier.up < at.Offset && earlier.up > b.from.up {
			b.from, b.anchored = earlier.pair, true
		}
	}
	t := translation{pair: pair{at.Offset, b.from.down}, found: b.anchored, final: true, era: b.era}
	if b.anchored && b.from.up == at.Offset {
		return t, nil
	}
	m, err := l.surroundings(ctx, at, b.from.up)
	if err != nil {
		return t, mirror.Source.Wrap(err)
	}
	target := kafka.Position{Topic: l.policy.rename(at.Topic), Index: at.Index}
	start, end, err := l.target.Bounds(ctx, target.Partition)
	if target.Offset = max(start, b.from.down); err == nil && target.Offset < end && (len(m.before) > 0 || m.hasNext) {
		err = l.target.Scan(ctx, target, func(r *kafka.Record) bool { return (b.until < 0 || r.Offset <= b.until) && m.see(r) })
	}
	if m.matched {
		t.down, t.found = m.place, true
	}
	t.found = t.found && t.down <= end
	t.final = m.done || b.until >= 0
	return t, mirror.Target.Wrap(err)
}

// surroundings reads the source's records just before an offset, but not before floor, and the one after.
func (l link) surroundings(ctx context.Context, at kafka.Position, floor int64) (*matcher, error) {
	start, end, err := l.source.Bounds(ctx, at.Partition)
	// A group outside the log is left where the syncs put it.
	if err != nil || at.Offset < start || at.Offset > end {
		return &matcher{}, err
	}
	floor = max(floor, start)
	for back := int64(lookBack); ; back *= 8 {
		m := &matcher{}
		from := kafka.Position{Partition: at.Partition, Offset: max(floor, at.Offset-back)}
		err := l.source.Scan(ctx, from, func(r *kafka.Record) bool {
			if r.Offset < at.Offset {
				m.before = append(m.before, fingerprint(r))
			} else {
				m.next, m.hasNext = fingerprint(r), true
			}
			return !m.hasNext
		})
		if err != nil || len(m.before) > 0 || from.Offset == floor {
			return m, err
		}
	}
}

// matcher follows the source's records through the target's. It takes the
// earliest match of each, so among equal records it errs towards repeating.
type matcher struct {
	// before are the records that the group has read and that are not matched yet.
	before []uint64
	// next is the first record that it has not read.
	next    uint64
	hasNext bool

	place         int64
	matched, done bool
}

// see takes the target's next record, and reports whether it wants more.
func (m *matcher) see(r *kafka.Record) bool {
	sum := fingerprint(r)
	switch i := slices.Index(m.before, sum); {
	case i != 0 && m.hasNext && sum == m.next:
		m.place, m.matched, m.done = r.Offset, true, true
	case i >= 0:
		m.before = m.before[i+1:]
		m.place, m.matched, m.done = r.Offset+1, true, len(m.before) == 0
	}
	return !m.done
}

var seed = maphash.MakeSeed()

func fingerprint(r *kafka.Record) uint64 {
	sum := uint64(r.Time.UnixMilli())
	add := func(part []byte) { sum = maphash.Comparable(seed, [2]uint64{sum, maphash.Bytes(seed, part)}) }
	add(r.Key)
	add(r.Value)
	for _, h := range r.Headers {
		add(h.Key)
		add(h.Value)
	}
	return sum
}
