package status

import (
	"fmt"
	"strings"
	"time"
)

// answers answers the six questions of an incident.
func (s *Stream) answers() []Answer {
	return []Answer{
		{"Where did it fail?", s.whereFailed()},
		{"What was the last good position?", s.lastGood()},
		{"Are the events still retained?", s.retained()},
		{"Can they be replayed?", s.replayable()},
		{"Are duplicates safe?", "Yes. Records are numbered, and the sink's checkpoint commits with its writes, so a repeat is dropped."},
		{"Does DR equal PROD?", s.equal()},
	}
}

func (s *Stream) whereFailed() string {
	if s.Cause == "" && s.State == Stalled {
		return "That is not yet clear."
	}
	if s.Cause == "" {
		return "No hop has failed."
	}
	return fmt.Sprintf("At the hop %s (%s).", s.Cause, s.State)
}

func (s *Stream) lastGood() string {
	at := s.Hops[atSink].Position
	if at == nil {
		return "None is known."
	}
	return fmt.Sprintf("DR holds PROD up to cluster time %s (%s), record %d of run %d.", at.Time, at.Time.Wall().Format(time.RFC3339), at.Seq, at.Run)
}

var stores = [4]string{atSource: "PROD's oplog", atMirror: "Kafka PROD", atSink: "Kafka DR"}

// dropped finds the first hop whose next events are gone. A fault that says so outranks the estimate.
func (s *Stream) dropped() (at int, found bool) {
	for i, hop := range s.Hops {
		if hop.Countdown != nil && hop.Countdown.Passed || hop.failedWith("history_lost", "retention_passed", "topic_recreated", "topic_truncated", "gap") {
			return i, true
		}
	}
	return 0, false
}

func (h *Hop) failedWith(codes ...string) bool {
	for _, code := range codes {
		if h.State == Failed && strings.Contains(h.Detail, fmt.Sprintf(": %s.%s: ", h.Name, code)) {
			return true
		}
	}
	return false
}

func (s *Stream) retained() string {
	if at, found := s.dropped(); found {
		return fmt.Sprintf("No. %s lacks events that the %s needs.", stores[at], s.Hops[at].Name)
	}
	verdict, parts := "Yes", []string(nil)
	for i, hop := range s.Hops {
		if hop.Countdown == nil {
			continue
		}
		parts = append(parts, fmt.Sprintf("in %s for %s", stores[i], hop.Countdown.Left))
		if hop.Countdown.Left == 0 {
			verdict = "Perhaps not"
		} else if verdict == "Yes" && s.Hops[atKafkaProd].State != Flowing {
			verdict = "Yes, as last seen"
		}
	}
	if len(parts) == 0 {
		return "Unknown: neither the oplog nor a topic could be measured."
	}
	return verdict + ": " + strings.Join(parts, ", ") + "."
}

func (s *Stream) replayable() string {
	at, dropped := s.dropped()
	switch {
	case s.State == Promoted:
		return "No. A promoted standby takes no more of the stream."
	case dropped && at == atSource, s.Hops[atSource].failedWith("restored", "other_cluster"), s.Hops[atSink].failedWith("diverged"):
		return "No. `lifeboat verify --repair` sends what differs."
	case !dropped && !s.Hops[atSink].failedWith("fork"):
		return "Yes, while they are retained. Each hop goes on by itself from its stored position once the cause is cleared."
	case s.Prod == nil || s.Prod.OplogWindow == 0:
		return "Not from Kafka. `lifeboat rewind` replays them if PROD's oplog reaches the checkpoint; otherwise `lifeboat verify --repair`."
	case !s.pastOplog():
		return fmt.Sprintf("Not from Kafka, but from PROD's oplog with `lifeboat rewind`, for about %s more.", s.Prod.OplogWindow-s.StandbyLag)
	}
	return "No: PROD's oplog has passed the checkpoint too. `lifeboat verify --repair` sends what differs."
}

// pastOplog reports whether PROD's oplog is known not to reach the checkpoint.
func (s *Stream) pastOplog() bool {
	return s.Prod != nil && s.Prod.OplogWindow > 0 && s.StandbyLag >= s.Prod.OplogWindow
}

func (s *Stream) equal() string {
	switch v := s.Verification; {
	case v == nil:
		return "It has not been verified. `lifeboat verify` does that."
	case v.Equal && v.Full:
		return fmt.Sprintf("It did %s ago, byte for byte.", v.Age)
	case v.Equal:
		return fmt.Sprintf("The partial check %s found no difference, %s ago.", v.Method, v.Age)
	default:
		return fmt.Sprintf("No. The check %s found %d differences, %s ago.", v.Method, v.Differences, v.Age)
	}
}
