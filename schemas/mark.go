package schemas

import (
	"cmp"
	"time"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// Place is a point in the stream's total order.
type Place struct {
	Run int64 `bson:"run" json:"run,string"`
	Seq int64 `bson:"seq" json:"sequence"`
}

// Compare orders places.
func (p Place) Compare(other Place) int {
	return cmp.Or(cmp.Compare(p.Run, other.Run), cmp.Compare(p.Seq, other.Seq))
}

// Position is all that a source needs to go on from the end of a frame. It is
// the source's Connect offset, so its JSON is flat.
type Position struct {
	Version int `bson:"version" json:"version"`
	Place   `bson:",inline"`
	// Time is the cluster time up to which every change is in the stream.
	Time mongodb.Time `bson:"time" json:"cluster_time"`
	// Token resumes the change stream. Where there is none, Time does.
	Token string `bson:"token,omitempty" json:"resume_token,omitempty"`
	// LastEvent is the cluster time of the last change that was read, if any.
	LastEvent mongodb.Time `bson:"lastEvent,omitempty" json:"last_event,omitempty"`
	// Cluster is the id of the deployment that Time and Token belong to.
	Cluster string `bson:"cluster" json:"cluster_id"`
	// State is the source's own record of its filter and its copy, as BSON.
	State []byte `bson:"state" json:"state"`
}

// Start says how a run relates to what came before it.
type Start string

// The ways in which a run starts.
const (
	// StartCopy has no parent, and begins with a copy of everything.
	StartCopy Start = "copy"
	// StartAdopt has no parent and no copy. The standby is a restored backup.
	StartAdopt Start = "adopt"
	// StartResume goes on from its parent.
	StartResume Start = "resume"
	// StartRewind goes on from a sink's checkpoint, which is its parent.
	StartRewind Start = "rewind"
	// StartRepair has no parent and no copy. Changes before it are lost to the stream.
	StartRepair Start = "repair"
)

// Mark is the body of Open, Close and Watermark: where the source stands, and
// what DR needs to know of PROD when PROD cannot be asked.
type Mark struct {
	// Reader is the oldest stream version that understands the run.
	Reader   int      `bson:"reader" json:"-"`
	Position Position `bson:"position" json:"position"`
	Start    Start    `bson:"start" json:"start"`
	Parent   Place    `bson:"parent" json:"parent"`
	// Partitions is the number of partitions that the run writes to.
	Partitions int32            `bson:"partitions" json:"partitions"`
	Origin     mongodb.Identity `bson:"origin" json:"origin"`
	Patterns   mongodb.Patterns `bson:"patterns" json:"namespaces"`
	Vitals     Vitals           `bson:"vitals" json:"vitals"`
	// Quarantined are namespaces that an operator has taken out of the stream for now.
	Quarantined []string `bson:"quarantined,omitempty" json:"quarantined,omitempty"`
	// Request is the id of the last request that the source took up.
	Request string `bson:"request,omitempty" json:"request,omitempty"`
	// Verify is nil unless a verification is being sent.
	Verify *CopyProgress `bson:"verify,omitempty" json:"verify,omitempty"`
	// Copy is nil when no collection waits to be copied or repaired.
	Copy *CopyProgress `bson:"copy,omitempty" json:"copy,omitempty"`
	// Caveats name what the run cannot promise, in words for the operator.
	Caveats []string `bson:"caveats,omitempty" json:"caveats,omitempty"`
}

// Vitals are PROD's vital signs.
type Vitals struct {
	// Captured is the time, by PROD's clock, before which every write is in the stream.
	Captured time.Time `bson:"captured" json:"captured_at"`
	// Sent is when the mark was made, by PROD's clock.
	Sent          time.Time `bson:"sent" json:"sent_at"`
	mongodb.Oplog `bson:",inline"`
	// CommitMillis is how long Kafka PROD took over the last frame.
	CommitMillis int64 `bson:"commit" json:"commit_ms"`
	// MajorityLag is how far a majority of PROD's members are behind its primary.
	MajorityLagSeconds int64 `bson:"majorityLag" json:"majority_lag_seconds"`
}

// CopyProgress says how far a copy has come. The totals are estimates.
type CopyProgress struct {
	Collections      int   `bson:"collections" json:"collections_done"`
	TotalCollections int   `bson:"totalCollections" json:"collections_total"`
	Documents        int64 `bson:"documents" json:"documents_done"`
	Bytes            int64 `bson:"bytes" json:"bytes_done"`
	TotalBytes       int64 `bson:"totalBytes" json:"bytes_total"`
	// SecondsLeft is zero until there is a rate to go by.
	SecondsLeft int64 `bson:"secondsLeft" json:"seconds_left"`
	// Waiting says why the copy stands still while changes flow, and what to do.
	Waiting string `bson:"waiting,omitempty" json:"waiting,omitempty"`
}
