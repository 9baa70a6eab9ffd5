package chaos

import (
	"context"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"time"
)

// limits are some times what a process needs, and far below what a backlog or a leak would come to.
var limits = map[string]float64{
	"go_goroutines":                400,
	"process_open_fds":             150,
	"go_memstats_heap_inuse_bytes": 256 << 20,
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
				if t.tally.peak(match[1], value); value > limit {
					return violation("bounded", "%s has %s of %.0f, and may have %.0f", name, match[1], value, limit)
				}
			}
		}
		return nil
	})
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
