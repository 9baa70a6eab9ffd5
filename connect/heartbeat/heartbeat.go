// Package heartbeat is the protocol between workers and the control plane. A
// worker sends what it is running, and is answered with what it should run.
// Both messages hold the whole state, so either side may restart at any time.
package heartbeat

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/logs"
)

const (
	// Path is where the API takes beats.
	Path = "/workers/heartbeat"
	// Version is the protocol's version, on which both sides must agree.
	Version = 1
	// Interval is the longest that the control plane holds a Poll.
	Interval = time.Second
)

// Kind says what a beat asks for.
type Kind string

const (
	// Poll registers the worker, renews its lease and waits for new orders.
	Poll Kind = "poll"
	// Update only brings the reports up to date, beside a waiting Poll.
	Update Kind = "update"
	// Leave gives up every task.
	Leave Kind = "leave"
)

// State is a connector's or a task's state, as Kafka Connect names it.
type State string

// The states.
const (
	Unassigned State = "UNASSIGNED"
	Running    State = "RUNNING"
	Paused     State = "PAUSED"
	Failed     State = "FAILED"
	Restarting State = "RESTARTING"
	Stopped    State = "STOPPED"
)

// Shown tells a task that runs with an error from one that makes progress, which Connect's states do not.
func (s State) Shown(trace string) string {
	if s == Running && trace != "" {
		return "STALLED"
	}
	return string(s)
}

// TaskID names a task.
type TaskID struct {
	Connector string `json:"connector"`
	Index     int    `json:"task"`
}

func (id TaskID) String() string { return fmt.Sprintf("%s-%d", id.Connector, id.Index) }

// Worker identifies one run of a worker.
type Worker struct {
	ID   string       `json:"id"`
	Role connect.Role `json:"role"`
	// Version is that of the worker's build.
	Version string `json:"version"`
	// Embedded workers share the API's process, so they never outlive it.
	Embedded bool `json:"embedded,omitempty"`
}

// Beat is a worker's message.
type Beat struct {
	Version int    `json:"version"`
	Kind    Kind   `json:"kind"`
	Worker  Worker `json:"worker"`
	// Sequence orders the beats of one worker, which may overtake each other.
	Sequence int64 `json:"sequence"`
	// Known is the digest of the orders that the worker follows.
	Known   string   `json:"known"`
	Reports []Report `json:"reports"`
}

// Report is the condition of one task on a worker.
type Report struct {
	Task       TaskID          `json:"task"`
	Generation int64           `json:"generation"`
	State      State           `json:"state"`
	Trace      string          `json:"trace,omitempty"`
	Progress   json.RawMessage `json:"progress,omitempty"`
	// Topics counts the uses of each topic.
	Topics map[string]int64 `json:"topics,omitempty"`
}

// Orders is the answer to a Poll. It holds only the digest if that is the known one.
type Orders struct {
	Digest   string   `json:"digest"`
	Settings Settings `json:"settings,omitzero"`
	Tasks    []Order  `json:"tasks,omitempty"`
	// Levels are the changes of log levels under this leader, oldest first.
	Levels []logs.Change `json:"levels,omitempty"`
}

// Order hands a task to a worker. Count and Config never change within a generation.
type Order struct {
	Task       TaskID        `json:"task"`
	Count      int           `json:"count"`
	Generation int64         `json:"generation"`
	Paused     bool          `json:"paused"`
	Config     config.Values `json:"config"`
}

// Settings is what a worker needs to know about its site.
type Settings struct {
	Brokers []string `json:"brokers"`
	GroupID string   `json:"group_id"`
	// RegistryURL is empty if the API itself serves the registry.
	RegistryURL    string        `json:"registry_url,omitempty"`
	Retention      time.Duration `json:"retention_ns"`
	RetentionBytes int64         `json:"retention_bytes"`
}
