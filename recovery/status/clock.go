package status

import "time"

const (
	// clockSpan is how long a sample counts: from one to two of these.
	clockSpan = 2 * time.Minute
	// leastSamples keeps one slow commit from passing for skew.
	leastSamples = 5
	// transit is the most that the quickest mark is taken to spend on its way.
	transit = 2 * time.Second
)

// clock estimates how far this site's clock is ahead of PROD's. A mark seen
// here at t, and sent at s by PROD's clock, shows that it is at most t − s.
// The least of these is the skew plus the quickest transit, provided that the
// marks were read where they are written and not out of a backlog.
type clock struct {
	samples int
	// least covers the span that began at since, and before the one that ended there.
	least, before time.Duration
	since         time.Time
}

func (c *clock) note(seen, sent time.Time) {
	bound := seen.Sub(sent)
	switch {
	case c.samples == 0:
		c.least, c.before, c.since = bound, bound, seen
	case seen.Sub(c.since) > clockSpan:
		c.least, c.before, c.since = bound, c.least, seen
	}
	c.least = min(c.least, bound)
	c.samples++
}

// skew errs towards a larger RPO: what could be transit is not excused as skew.
func (c *clock) skew() (skew time.Duration, known bool) {
	skew = min(c.least, c.before).Round(time.Millisecond)
	switch {
	case skew < 0:
		return skew, true
	case skew < transit:
		return 0, c.samples >= leastSamples
	}
	return skew - transit/4, c.samples >= leastSamples
}
