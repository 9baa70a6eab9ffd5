// Package status says how far DR is behind PROD, which hop is to blame, and how
// long recovery by replay stays possible. It needs nothing of the PROD site.
//
// A Watcher keeps looking at the ends of the stream's topics and at the sink's
// checkpoint. What it has seen is evidence, which pure functions turn into a Report.
package status

import (
	"cmp"
	"slices"
	"time"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/internal/units"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// State is the condition of a stream or of one hop.
type State string

// The states of a hop, which a stream takes from the hop at fault.
const (
	Flowing     State = "flowing"
	Unknown     State = "unknown"
	Stalled     State = "stalled"
	Unreachable State = "unreachable"
	Paused      State = "paused"
	Failed      State = "failed"
)

// The states of a stream whose hops all flow.
const (
	Healthy     State = "healthy"
	Behind      State = "behind"
	Starting    State = "starting"
	Copying     State = "copying"
	Repairing   State = "repairing"
	Torn        State = "torn"
	Quarantined State = "quarantined"
	Diverged    State = "diverged"
	Unverified  State = "unverified"
	Promoted    State = "promoted"
	// Sending is the best that a site can say of a stream that it only sends.
	Sending State = "sending"
	// Unconfigured is the state of a site that has no stream.
	Unconfigured State = "unconfigured"
)

func (s State) troubled() bool { return s != Flowing && s != Unknown }

// HopName names a hop.
type HopName string

// The hops, from PROD to DR.
const (
	Source    HopName = "source"
	KafkaProd HopName = "kafka_prod"
	Mirror    HopName = "mirror"
	Sink      HopName = "sink"
)

// Report is a site's status. Its verdict is that of its worst stream.
type Report struct {
	Verdict
	At      time.Time `json:"at"`
	Streams []Stream  `json:"streams"`
}

// Verdict is what the on-call engineer reads first.
type Verdict struct {
	Topic string `json:"stream,omitempty"`
	// Standby is the sink's name.
	Standby string `json:"standby,omitempty"`
	// Healthy says that DR is protected and within target.
	Healthy bool  `json:"healthy"`
	State   State `json:"state"`
	// RPO is nil until DR holds something, and at a site that only sends.
	RPO    *units.Seconds `json:"rpo_seconds"`
	Target units.Seconds  `json:"target_seconds"`
	// Cause is empty when no hop is at fault.
	Cause  HopName `json:"cause"`
	Detail string  `json:"detail"`
	// Next is the command to run.
	Next string `json:"next_command,omitempty"`
}

// Stream is the status of one stream on its way to one standby.
type Stream struct {
	Verdict
	// Hops are source, kafka_prod, mirror and sink. Their lags add up to the RPO.
	Hops [4]Hop `json:"hops"`
	// Exposures are the reasons why DR is not protected even if every hop flows.
	Exposures []Problem `json:"exposures,omitempty"`
	// Skew is how far DR's clock is ahead of PROD's, or nil until it is measured.
	Skew *units.Seconds `json:"clock_skew_seconds"`
	// Delay is how far the standby is meant to stay behind, and StandbyLag how far it is.
	Delay      units.Seconds `json:"delay_seconds,omitempty"`
	StandbyLag units.Seconds `json:"standby_lag_seconds"`

	Prod         *Prod                 `json:"prod,omitempty"`
	Copy         *schemas.CopyProgress `json:"copy,omitempty"`
	Verifying    *schemas.CopyProgress `json:"verifying,omitempty"`
	Verification *Verification         `json:"last_verification,omitempty"`
	// Writes counts the changes that the sink has applied since it started.
	Writes  int64    `json:"writes"`
	Notes   []string `json:"notes,omitempty"`
	Answers []Answer `json:"answers,omitempty"`
}

// Problem is a state, in words too, and what to run about it.
type Problem struct {
	State  State  `json:"state"`
	Detail string `json:"detail,omitempty"`
	Next   string `json:"next_command,omitempty"`
}

// Hop is one stage of the chain.
type Hop struct {
	Name      HopName `json:"name"`
	Connector string  `json:"connector,omitempty"`
	Problem
	Lag units.Seconds `json:"lag_seconds"`
	// Rate is the stream's records that pass in a second.
	Rate     float64   `json:"records_per_second"`
	Position *Position `json:"position,omitempty"`
	// Topic is the topic that the hop reads or, for kafka_prod, holds.
	Topic     *Topic     `json:"topic,omitempty"`
	Countdown *Countdown `json:"countdown,omitempty"`
}

// Position is how far a hop has come.
type Position struct {
	schemas.Place
	Time  mongodb.Time `json:"cluster_time"`
	Token string       `json:"resume_token,omitempty"`
	// Offsets are the next to read in each partition of Topic, or -1 where unknown.
	Offsets []int64 `json:"offsets,omitempty"`
	// Behind counts the offsets from there to the end of Topic.
	Behind int64 `json:"offsets_behind"`
}

// Topic is the stream's topic on one cluster, as last seen.
type Topic struct {
	Seen   time.Time `json:"seen_at"`
	Starts []int64   `json:"start_offsets"`
	Ends   []int64   `json:"end_offsets"`
	// Bytes is its size on one replica, or zero if the broker does not tell.
	Bytes    units.Bytes `json:"bytes"`
	Inflow   units.Rate  `json:"inflow_bytes_per_second"`
	Replicas int         `json:"replicas"`
	// Retention and RetentionBytes, which is for each partition, are negative if they set no bound.
	Retention      units.Seconds `json:"retention_seconds"`
	RetentionBytes int64         `json:"retention_bytes"`
}

// Countdown is how long a hop could stand still before what it needs next is dropped.
type Countdown struct {
	Left units.Seconds `json:"seconds_left"`
	// Limit is "oplog", "retention.ms" or "retention.bytes".
	Limit string `json:"limit"`
	// Passed says that it is known to be dropped. Kafka often keeps records past their time.
	Passed bool `json:"passed"`
}

// Prod is PROD's vital signs, from the newest mark at hand.
type Prod struct {
	mongodb.Oplog
	OplogWindow units.Seconds `json:"oplog_window_seconds,omitempty"`
	ChangeRate  units.Rate    `json:"change_bytes_per_second"`
	ReplicaLag  units.Seconds `json:"replica_lag_seconds"`
}

// Verification is the outcome of the last comparison of DR with PROD.
type Verification struct {
	Method   string        `json:"method"`
	Finished time.Time     `json:"finished_at"`
	Age      units.Seconds `json:"age_seconds"`
	// Full says that it compared every byte of every collection.
	Full        bool  `json:"full"`
	Equal       bool  `json:"equal"`
	Differences int64 `json:"differences"`
}

// Answer answers one of the questions of an incident.
type Answer struct {
	Question string `json:"question"`
	Answer   string `json:"answer"`
}

// The indexes of Stream.Hops.
const (
	atSource = iota
	atKafkaProd
	atMirror
	atSink
)

func newReport(at time.Time, streams []Stream) Report {
	report := Report{At: at.UTC(), Streams: append([]Stream{}, streams...)}
	if len(streams) == 0 {
		report.Verdict = Verdict{State: Unconfigured, Detail: "There is no stream here, so nothing is protected.", Next: "docs/runbooks/set-up.sh"}
		return report
	}
	report.Verdict = slices.MaxFunc(streams, func(a, b Stream) int {
		return cmp.Or(cmp.Compare(a.gravity(), b.gravity()), cmp.Compare(*cmp.Or(a.RPO, new(units.Day)), *cmp.Or(b.RPO, new(units.Day))))
	}).Verdict
	return report
}

// gravity ranks streams for the site's verdict. One that has ended, or whose
// standby is elsewhere, speaks for the site only where there is no other.
func (s *Stream) gravity() int {
	switch {
	case s.State == Promoted:
		return 0
	case s.State == Sending:
		return 1
	case s.State == Unconfigured:
		return 4
	case s.Standby == "":
		return 2
	case s.Healthy:
		return 3
	case s.Hops[atSink].State.troubled() || s.Hops[atMirror].State.troubled() || s.Hops[atKafkaProd].State.troubled() || s.Hops[atSource].State.troubled():
		return 5
	}
	return 4
}
