package chaos

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"
)

// Tally counts what trials have done. A fault counts only if it met its target.
type Tally struct {
	mu                               sync.Mutex
	faults, phases, remedies, checks map[string]int
	peaks                            map[string]float64
	missed                           int
	resumes                          []time.Duration
}

// NewTally starts at nothing.
func NewTally() *Tally {
	return &Tally{faults: map[string]int{}, phases: map[string]int{}, remedies: map[string]int{}, checks: map[string]int{}, peaks: map[string]float64{}}
}

func (t *Tally) locked(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}

func (t *Tally) check(what string) { t.locked(func() { t.checks[what]++ }) }

func (t *Tally) peak(metric string, value float64) {
	t.locked(func() { t.peaks[metric] = max(t.peaks[metric], value) })
}

// Faults is the number of faults.
func (t *Tally) Faults() (total int) {
	t.locked(func() {
		for _, count := range t.faults {
			total += count
		}
	})
	return total
}

// Checks counts the passes of each check that was made at all.
func (t *Tally) Checks() (checks map[string]int) {
	t.locked(func() { checks = maps.Clone(t.checks) })
	return checks
}

// Print writes the counts as Markdown.
func (t *Tally) Print(w io.Writer) {
	total := t.Faults()
	t.mu.Lock()
	defer t.mu.Unlock()
	table(w, "Fault", "Count", "%d", t.faults)
	table(w, "During", "Faults", "%d", t.phases)
	table(w, "Stop and remedy", "Followed", "%d", t.remedies)
	table(w, "Check", "Passed", "%d", t.checks)
	table(w, "Metric", "Highest in any process", "%.0f", t.peaks)
	fmt.Fprintf(w, "%d faults. %d more missed their target and are not counted.\n", total, t.missed)
	if times := slices.Sorted(slices.Values(t.resumes)); len(times) > 0 {
		fmt.Fprintf(w, "Caught up after %d rounds: median %.1f s, slowest %.1f s.\n", len(times), times[len(times)/2].Seconds(), times[len(times)-1].Seconds())
	}
}

func table[T any](w io.Writer, name, unit, format string, rows map[string]T) {
	fmt.Fprintf(w, "| %s | %s |\n|---|---:|\n", name, unit)
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		fmt.Fprintf(w, "| %s | "+format+" |\n", key, rows[key])
	}
	fmt.Fprintln(w)
}
