package chaos

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"
)

// Promised is how soon after a fault the pipeline must have resumed.
const Promised = 30 * time.Second

// Tally counts what trials have done. A fault counts only if it met its target.
type Tally struct {
	mu                               sync.Mutex
	Faults, Phases, Remedies, Checks map[string]int
	Peaks                            map[string]float64
	Missed                           int
	Resumes                          []time.Duration
	// Late describes the resumes that took longer than Promised.
	Late []string
	// Seeds are those that the counts come from, and Failed those that then failed.
	Seeds, Failed []uint64
}

// NewTally starts at nothing.
func NewTally() *Tally {
	return &Tally{Faults: map[string]int{}, Phases: map[string]int{}, Remedies: map[string]int{}, Checks: map[string]int{}, Peaks: map[string]float64{}}
}

func (t *Tally) locked(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}

func (t *Tally) check(what string) { t.locked(func() { t.Checks[what]++ }) }

func (t *Tally) fault(name, phase string) { t.locked(func() { t.Faults[name]++; t.Phases[phase]++ }) }

func (t *Tally) remedy(code, done string) {
	t.locked(func() { t.Remedies["`"+code+"`, then "+done]++ })
}

func (t *Tally) peak(metric string, value float64) {
	t.locked(func() { t.Peaks[metric] = max(t.Peaks[metric], value) })
}

func (t *Tally) resumed(seed uint64, took time.Duration) {
	t.locked(func() {
		if t.Resumes = append(t.Resumes, took); took > Promised {
			t.Late = append(t.Late, fmt.Sprintf("seed %d took %.0f s, %s", seed, took.Seconds(), machineLoad()))
		}
	})
}

// take gives the counts away, and starts again at nothing.
func (t *Tally) take() *Tally {
	counts := NewTally()
	t.locked(func() {
		counts.Add(t)
		clear(t.Faults)
		clear(t.Phases)
		clear(t.Remedies)
		clear(t.Checks)
		t.Missed, t.Resumes, t.Late = 0, nil, nil
	})
	return counts
}

// Total is the number of faults.
func (t *Tally) Total() (total int) {
	for _, count := range t.Faults {
		total += count
	}
	return total
}

// Add counts another's in.
func (t *Tally) Add(other *Tally) {
	for _, pair := range [][2]map[string]int{{t.Faults, other.Faults}, {t.Phases, other.Phases}, {t.Remedies, other.Remedies}, {t.Checks, other.Checks}} {
		for key, count := range pair[1] {
			pair[0][key] += count
		}
	}
	for metric, value := range other.Peaks {
		t.peak(metric, value)
	}
	t.Missed += other.Missed
	t.Resumes, t.Late = append(t.Resumes, other.Resumes...), append(t.Late, other.Late...)
	t.Seeds, t.Failed = slices.Compact(append(t.Seeds, other.Seeds...)), append(t.Failed, other.Failed...)
}

// Print writes the counts as Markdown.
func (t *Tally) Print(w io.Writer) {
	table(w, "Fault", "Count", "%d", t.Faults)
	table(w, "During", "Faults", "%d", t.Phases)
	table(w, "Stop and remedy", "Followed", "%d", t.Remedies)
	table(w, "Check", "Passed", "%d", t.Checks)
	table(w, "Metric", "Highest in any process", "%.0f", t.Peaks)
	fmt.Fprintf(w, "%d faults. %d more missed their target and are not counted.\n", t.Total(), t.Missed)
	fmt.Fprintf(w, "Seeds: %v. Failed: %v.\n", t.Seeds, t.Failed)
	if times := slices.Sorted(slices.Values(t.Resumes)); len(times) > 0 {
		fmt.Fprintf(w, "Caught up %d times: median %.1f s, slowest %.1f s.\n", len(times), times[len(times)/2].Seconds(), times[len(times)-1].Seconds())
	}
	for _, late := range t.Late {
		fmt.Fprintln(w, "Late:", late)
	}
}

func table[T any](w io.Writer, name, unit, format string, rows map[string]T) {
	fmt.Fprintf(w, "| %s | %s |\n|---|---:|\n", name, unit)
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		fmt.Fprintf(w, "| %s | "+format+" |\n", key, rows[key])
	}
	fmt.Fprintln(w)
}
