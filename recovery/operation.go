package recovery

import (
	"time"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// Kind names an operation. It is also its command and its path.
type Kind string

// The operations. Each runs at the site of the standby; a failback runs at the
// site that is to become it.
const (
	Verify     Kind = "verify"
	Repair     Kind = "repair"
	Rewind     Kind = "rewind"
	Quarantine Kind = "quarantine"
	Release    Kind = "release"
	Failover   Kind = "failover"
	Switchover Kind = "switchover"
	Failback   Kind = "failback"
	Reinstate  Kind = "reinstate"
)

// MovesProd reports whether the operation changes which site takes writes.
func (k Kind) MovesProd() bool {
	return k == Failover || k == Switchover || k == Failback || k == Reinstate
}

// Order asks for an operation. Each kind reads only the fields that concern it.
type Order struct {
	// Stream is as for Select, or several such names with commas between them.
	Stream string `json:"stream,omitempty"`
	// By is added to the caller's name in the record.
	By     string `json:"by,omitempty"`
	DryRun bool   `json:"dry_run,omitempty"`
	// Peer is the other site's API, and PeerToken what to present to it. An API
	// that was started with a peer uses neither.
	Peer      string `json:"peer,omitempty"`
	PeerToken string `json:"peer_token,omitempty"`

	Check
	// Adopt lets a repair take over collections that lifeboat did not make.
	Adopt bool `json:"adopt,omitempty"`
	// Namespace is the collection to quarantine or release.
	Namespace mongodb.Namespace `json:"namespace,omitempty"`

	// At is the cluster time to fail over to, or "latest".
	At    string `json:"at,omitempty"`
	Force bool   `json:"force,omitempty"`
	// KeepWritable spares a returning PROD the write block.
	KeepWritable bool `json:"keep_prod_writable,omitempty"`
	// TimeoutSeconds is the longest that a switchover may block writes.
	TimeoutSeconds float64 `json:"timeout_seconds,omitempty"`
	// Receipt is from the last line of the stranded writes.
	Receipt string `json:"receipt,omitempty"`
	// Mirror adds keys to the reversed mirror. They are never recorded.
	Mirror config.Values `json:"mirror,omitempty"`
}

// State says how an operation stands or ended.
type State string

// The states.
const (
	Running   State = "running"
	Succeeded State = "succeeded"
	// Differs means that all steps are done, and a verdict is not "equal".
	Differs State = "differs"
	// Refused means that Objections stood in the way.
	Refused State = "refused"
	Failed  State = "failed"
	// Interrupted means that it was cancelled, or that its API stopped.
	Interrupted State = "interrupted"
)

// Operation is the record of an operation, or the plan of a dry run.
type Operation struct {
	ID      string    `bson:"_id" json:"id"`
	Version int       `bson:"version" json:"-"`
	Kind    Kind      `bson:"kind" json:"kind"`
	Streams []string  `bson:"streams" json:"streams"`
	By      string    `bson:"by" json:"by"`
	DryRun  bool      `bson:"-" json:"dry_run,omitempty"`
	Forced  bool      `bson:"forced,omitempty" json:"forced,omitempty"`
	State   State     `bson:"state" json:"state"`
	Started time.Time `bson:"started" json:"started_at"`
	Ended   time.Time `bson:"ended,omitempty" json:"ended_at,omitzero"`

	Steps []Step `bson:"steps" json:"steps"`
	// Progress says how far the current step has come.
	Progress   string   `bson:"-" json:"progress,omitempty"`
	Objections []string `bson:"objections,omitempty" json:"objections,omitempty"`
	Warnings   []string `bson:"warnings,omitempty" json:"warnings,omitempty"`
	Error      string   `bson:"error,omitempty" json:"error,omitempty"`

	// Verdicts has the latest verdict on each standby, and Repaired what a repair found at first.
	Verdicts []Verdict `bson:"verdicts,omitempty" json:"verdicts,omitempty"`
	Repaired []Verdict `bson:"repaired,omitempty" json:"repaired,omitempty"`
	Reached  []Reached `bson:"reached,omitempty" json:"reached,omitempty"`
	Fence    *Fence    `bson:"fence,omitempty" json:"prod_block,omitempty"`
	// BlockedSeconds is how long a switchover left neither site open to writes.
	BlockedSeconds float64 `bson:"blocked,omitempty" json:"writes_blocked_seconds,omitempty"`
}

// Step is one step of an operation.
type Step struct {
	Title string    `bson:"title" json:"title"`
	Done  time.Time `bson:"done,omitempty" json:"done_at,omitzero"`
}

// Reached is how much of a stream a standby holds.
type Reached struct {
	Stream string       `bson:"stream" json:"stream"`
	Time   mongodb.Time `bson:"time" json:"cluster_time"`
	// LostAfter is the time, by PROD's clock, after which its writes may be missing.
	LostAfter time.Time `bson:"lostAfter" json:"may_lack_writes_after,omitzero"`
	// WindowSeconds runs from then to the operation.
	WindowSeconds float64 `bson:"window" json:"window_seconds"`
}
