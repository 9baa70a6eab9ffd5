package status

import (
	"slices"
	"time"

	"github.com/lifeboat-dr/lifeboat/internal/units"
	"github.com/lifeboat-dr/lifeboat/recovery"
)

const (
	historyStep = 2 * time.Second
	historySpan = 15 * time.Minute
)

// Series is the recent past of one stream and standby. It is kept in memory only.
type Series struct {
	Topic   string  `json:"stream"`
	Standby string  `json:"standby,omitempty"`
	Points  []Point `json:"points"`
}

// Point has each hop's lag and rate at one time, in the order of the hops.
type Point struct {
	At    time.Time        `json:"at"`
	Lags  [4]units.Seconds `json:"lag_seconds"`
	Rates [4]float32       `json:"records_per_second"`
}

// record adds a point to each series, from what the pollers have at hand.
func (w *Watcher) record() {
	current := map[watchKey]bool{}
	for _, r := range routes(recovery.Streams(w.site.Connectors())) {
		watch := w.watchOf(r)
		if watch == nil {
			return
		}
		current[r.key()] = true
		e := watch.gather(w.ctx, r, watch.began)
		point := Point{At: e.now.UTC()}
		for i, hop := range e.judge().Hops {
			point.Lags[i], point.Rates[i] = hop.Lag, float32(hop.Rate)
		}
		w.mu.Lock()
		points := append(watch.history.Points, point) //nolint:gocritic // It is stored on the next line.
		watch.history.Points = points[max(0, len(points)-int(historySpan/historyStep)):]
		w.mu.Unlock()
	}
	w.forget(current)
}

// History gives the last quarter of an hour of the streams.
func (w *Watcher) History(streams []recovery.Stream) []Series {
	w.mu.Lock()
	defer w.mu.Unlock()
	all := []Series{}
	for _, r := range routes(streams) {
		if watch := w.watches[r.key()]; watch != nil {
			series := watch.history
			series.Points = slices.Clone(series.Points)
			all = append(all, series)
		}
	}
	return all
}
