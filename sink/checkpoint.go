package sink

import (
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// checkpointVersion is the format of the checkpoint and of the catalog beside it.
const checkpointVersion = 1

// Checkpoint says how much of a stream DR holds. It is written in the same
// transaction as the changes that it covers.
type Checkpoint struct {
	Stream  string `bson:"_id" json:"topic"`
	Version int    `bson:"version" json:"-"`

	// Generation is the owner's. Revision is new with each write, and each write
	// demands the one before: that fences a second sink and notices a rollback.
	Generation int64         `bson:"generation" json:"-"`
	Revision   bson.ObjectID `bson:"revision" json:"-"`
	// Session is the owner's, which the next owner ends to free its locks.
	Session bson.Raw `bson:"session,omitempty" json:"-"`
	// Pen is the owner's for writes outside a transaction, which the next owner revokes.
	Pen mongodb.UUID `bson:"pen" json:"-"`

	Cursor `bson:",inline"`
	// Time is the cluster time of PROD that DR has reached.
	Time mongodb.Time `bson:"time" json:"cluster_time"`
	// Torn says that DR holds only part of Time: a transaction was too large to apply at once.
	Torn bool `bson:"torn,omitempty" json:"torn,omitempty"`
	// Mark closed the last whole frame. Its position is where a rewind starts.
	Mark schemas.Mark `bson:"mark" json:"source"`
	// Intent, if it is past Seq, is the last record of work that was begun outside
	// a transaction, and so may be partly done.
	Intent int64 `bson:"intent,omitempty" json:"-"`

	// IndexBuilds is the number of index builds that are under way.
	IndexBuilds int `bson:"indexBuilds,omitempty" json:"index_builds"`
	// Unprotected are the first of the namespaces that have missed changes.
	Unprotected []mongodb.Namespace `bson:"unprotected,omitempty" json:"unprotected,omitempty"`
	// KeptAccounts names the users and roles that differ from PROD's, and that the sink may not touch.
	KeptAccounts string `bson:"keptAccounts,omitempty" json:"-"`
	// Unverified says that DR's data was adopted, and has not been proved equal since.
	Unverified bool `bson:"unverified,omitempty" json:"unverified,omitempty"`
	// Differs says that a verification found differences, and no full one has found none since.
	Differs bool `bson:"differs,omitempty" json:"differs,omitempty"`
	// Delayed says that the last sink had a delay, for a failover that has no API to ask.
	Delayed bool `bson:"delayed,omitempty" json:"-"`
	// Verified is the last verification that ended, and Verifying one that has not.
	Verified  *Verification `bson:"verified,omitempty" json:"verified,omitempty"`
	Verifying *Verification `bson:"verifying,omitempty" json:"verifying,omitempty"`
	Repair    *Repair       `bson:"repair,omitempty" json:"repair,omitempty"`
	Promoted  *Promotion    `bson:"promoted,omitempty" json:"promoted,omitempty"`

	Written time.Time `bson:"written" json:"written_at"`
}

// Cursor is where to read on.
type Cursor struct {
	// Place is the last record that is dealt with.
	schemas.Place `bson:",inline"`
	TopicID       string `bson:"topicId" json:"-"`
	// Offsets has one entry for each partition, at or before its first record after Place.
	Offsets []int64 `bson:"offsets" json:"offsets"`
	// SkipThrough, if set, is a cluster time up to which DR has the changes already.
	SkipThrough mongodb.Time `bson:"skipThrough,omitempty" json:"-"`
}

func checkpoints(client *mongodb.Client) *mongo.Collection {
	return client.Database(mongodb.StateDatabase).Collection("checkpoints")
}
