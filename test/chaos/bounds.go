package chaos

import (
	"context"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"
)

const heap = "go_memstats_heap_inuse_bytes"

// limits are some times what a process needs, and far below what a backlog or a leak would come to.
var limits = map[string]float64{
	"go_goroutines":    400,
	"process_open_fds": 150,
	heap:               256 << 20,
}

var sample = regexp.MustCompile(`(?m)^(\w+) (\S+)$`)

// watchBounds reads every process's metrics. One that is dead or frozen has none.
func (t *trial) watchBounds(ctx context.Context) error {
	return every(ctx, 2*time.Second, func(ctx context.Context) error {
		for name, url := range t.metrics {
			for _, match := range sample.FindAllStringSubmatch(scrape(ctx, url), -1) {
				limit, limited := limits[match[1]]
				if !limited {
					continue
				}
				value, _ := strconv.ParseFloat(match[2], 64)
				t.readings.add(series{name, match[1]}, value)
				if t.tally.peak(match[1], value); value > limit {
					return violation("bounded", "%s has %s of %.0f, and may have %.0f", name, match[1], value, limit)
				}
			}
		}
		return nil
	})
}

// series is one metric of one process.
type series struct{ process, metric string }

type reading struct {
	at    time.Time
	value float64
}

type readings struct {
	mu  sync.Mutex
	all map[series][]reading
}

func (r *readings) add(of series, value float64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.all == nil {
		r.all = map[series][]reading{}
	}
	r.all[of] = append(r.all[of], reading{time.Now(), value})
}

// requireLevel looks for a slow leak: the least of a count in the last third of
// a time must not be well above its median in the first third.
func (r *readings) requireLevel(since time.Time) error {
	const slack = 5
	r.mu.Lock()
	defer r.mu.Unlock()
	for of, all := range r.all {
		var values []float64
		for _, one := range all {
			if one.at.After(since) {
				values = append(values, one.value)
			}
		}
		third := len(values) / 3
		if third == 0 {
			return violation("bounded", "%w: %s has hardly answered for its metrics", errLate, of.process)
		}
		early, late := slices.Sorted(slices.Values(values[:third]))[third/2], slices.Min(values[len(values)-third:])
		if of.metric != heap && late > early+slack {
			return violation("bounded", "%s of %s has grown from %.0f to %.0f", of.metric, of.process, early, late)
		}
	}
	return nil
}

func scrape(ctx context.Context, url string) string {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/metrics", nil)
	if err != nil {
		return ""
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return string(text)
}
