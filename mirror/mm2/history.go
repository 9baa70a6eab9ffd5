package mm2

import (
	"slices"
	"sort"
	"sync"

	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

// maxSyncs is how many syncs are kept of each partition.
const maxSyncs = 512

// history is the offset syncs read so far, thinner the older they are.
type history struct {
	mu         sync.Mutex
	partitions map[kafka.Partition]trail
}

type trail struct {
	// syncs rise on both sides.
	syncs []pair
	// era changes when the copy starts over, which voids earlier translations.
	era int
}

// apply takes a record of the syncs topic.
func (h *history) apply(r kafka.Record) error {
	p, at, ok := parseSync(r)
	if !ok {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.partitions[p]
	keep := sort.Search(len(t.syncs), func(i int) bool { return t.syncs[i].up >= at.up || t.syncs[i].down >= at.down })
	if keep < len(t.syncs) {
		if t.syncs[keep] == at {
			return nil
		}
		t.syncs = t.syncs[:keep]
		t.era++
	}
	if t.syncs = append(t.syncs, at); len(t.syncs) > maxSyncs {
		t.thin()
	}
	h.partitions[p] = t
	return nil
}

// thin drops the syncs whose neighbours are closest for their age, and keeps the oldest.
func (t *trail) thin() {
	// Gaps of a sixteenth of their age cover a trillion offsets with fewer than maxSyncs.
	const ratio = 16
	last := len(t.syncs) - 1
	kept := []pair{t.syncs[last]}
	for i := last - 1; i >= 0; i-- {
		if newer := kept[len(kept)-1]; i == 0 || newer.up-t.syncs[i-1].up > (t.syncs[last].up-newer.up)/ratio {
			kept = append(kept, t.syncs[i])
		}
	}
	slices.Reverse(kept)
	t.syncs = kept
}

// bracket is what the syncs tell about a source offset.
type bracket struct {
	// from is a pair of positions at or before it, with no record between them on one side only.
	from pair
	// anchored is false if all syncs are later, and from is zero.
	anchored bool
	// until is a target offset that its counterpart cannot be after, or -1.
	until int64
	era   int
}

// around reports false for a partition that nothing was copied from.
func (h *history) around(at kafka.Position) (bracket, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.partitions[at.Partition]
	b := bracket{until: -1, era: t.era}
	i := sort.Search(len(t.syncs), func(i int) bool { return t.syncs[i].up >= at.Offset })
	if i > 0 {
		b.from, b.anchored = pair{t.syncs[i-1].up + 1, t.syncs[i-1].down + 1}, true
	}
	if i < len(t.syncs) {
		b.until = t.syncs[i].down
		if t.syncs[i].up == at.Offset {
			b.from, b.anchored = t.syncs[i], true
		}
	}
	return b, len(t.syncs) > 0
}
