package sink

import (
	"context"
	"errors"
	"fmt"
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

	Written time.Time `bson:"written" json:"written_at"`
}

// Cursor is where to read on.
type Cursor struct {
	// Place is the last record that is dealt with.
	schemas.Place `bson:",inline"`
	TopicID       string `bson:"topicId" json:"-"`
	// Offsets has one entry for each partition, at or before its first record after Place.
	Offsets []int64 `bson:"offsets" json:"offsets"`
}

func checkpoints(client *mongodb.Client) *mongo.Collection {
	return client.Database(mongodb.StateDatabase).Collection("checkpoints")
}

// ReadCheckpoint reads a stream's checkpoint. Its Run is zero if the sink has not begun.
func ReadCheckpoint(ctx context.Context, client *mongodb.Client, stream string) (Checkpoint, error) {
	checkpoint := Checkpoint{Stream: stream}
	raw, err := checkpoints(client).FindOne(ctx, bson.D{{Key: "_id", Value: stream}}).Raw()
	if errors.Is(err, mongo.ErrNoDocuments) {
		return checkpoint, nil
	}
	if err != nil {
		return checkpoint, fmt.Errorf("read the checkpoint: %w", err)
	}
	if version, _ := raw.Lookup("version").AsInt64OK(); version > checkpointVersion {
		return checkpoint, tooNew("the checkpoint on DR")
	}
	if err := bson.Unmarshal(raw, &checkpoint); err != nil {
		return checkpoint, stop("sink.checkpoint_damaged", "the checkpoint on DR cannot be read: "+err.Error(),
			"delete it from "+mongodb.StateDatabase+".checkpoints, then "+repairRemedy)
	}
	return checkpoint, nil
}
