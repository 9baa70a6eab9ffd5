package recovery

import "github.com/lifeboat-dr/lifeboat/connect/control"

// Summary is a stream as GET /streams shows it.
type Summary struct {
	Topic  string   `json:"topic"`
	Source string   `json:"source,omitempty"`
	Mirror string   `json:"mirror,omitempty"`
	Sinks  []string `json:"sinks"`
	// Following is true where a sink is not stopped. A promotion stops the
	// sink, so this tells which site is the standby now.
	Following bool `json:"following"`
}

// Summary names the stream's connectors.
func (s Stream) Summary() Summary {
	summary := Summary{Topic: s.Topic, Sinks: []string{}}
	if s.Source != nil {
		summary.Source = s.Source.Name
	}
	if s.Mirror != nil {
		summary.Mirror = s.Mirror.Name
	}
	for _, c := range s.Sinks {
		summary.Sinks = append(summary.Sinks, c.Name)
		summary.Following = summary.Following || c.Target != control.Stopped
	}
	return summary
}

// Halted reports whether the stream has sinks here and all are stopped, as after a promotion.
func (s Summary) Halted() bool { return len(s.Sinks) > 0 && !s.Following }
