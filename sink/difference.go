package sink

import (
	"bytes"
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lifeboat-dr/lifeboat/internal/digest"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// Aspect is what differs about a namespace.
type Aspect string

// The aspects. A repair mends all but the last two.
const (
	Documents Aspect = "documents"
	Indexes   Aspect = "indexes"
	Options   Aspect = "options"
	// Absent: DR lacks the collection, or its copy has missed changes.
	Absent Aspect = "missing"
	// Surplus: PROD lacks a collection that the sink made.
	Surplus Aspect = "extra"
	// Foreign: PROD lacks a collection that something else made on DR.
	Foreign Aspect = "foreign"
	// Quarantine: the namespace was not compared.
	Quarantine Aspect = "quarantined"
)

func (a Aspect) mendable() bool { return a != Foreign && a != Quarantine }

// Difference is one thing that a verification found.
type Difference struct {
	// ID sorts a verification's differences in the order of the stream.
	ID           bson.ObjectID     `bson:"_id" json:"-"`
	Stream       string            `bson:"stream" json:"-"`
	Verification string            `bson:"verification" json:"-"`
	Namespace    mongodb.Namespace `bson:"ns" json:"namespace"`
	Aspect       Aspect            `bson:"aspect" json:"what"`
	Detail       string            `bson:"detail,omitempty" json:"detail,omitempty"`
	// Range and Outcome are set for Documents.
	Range          mongodb.Range `bson:"range" json:"-"`
	digest.Outcome `bson:",inline"`
	// Whole says that only a new copy of the namespace can mend it.
	Whole bool `bson:"whole,omitempty" json:"-"`
}

func differences(client *mongodb.Client) *mongo.Collection {
	return client.Database(mongodb.StateDatabase).Collection("differences")
}

// Differences calls visit with each thing that a verification has found. Those of
// the last finished verification and of the running one are kept.
func (s *Standby) Differences(ctx context.Context, verification string, visit func(Difference) (more bool)) error {
	cursor, err := differences(s.client).Find(ctx, bson.D{{Key: "stream", Value: s.stream}, {Key: "verification", Value: verification}},
		options.Find().SetSort(bson.D{{Key: "_id", Value: 1}}))
	if err != nil {
		return err
	}
	defer cursor.Close(ctx)
	for cursor.Next(ctx) {
		var difference Difference
		if err := cursor.Decode(&difference); err != nil || !visit(difference) {
			return err
		}
	}
	return cursor.Err()
}

// mostMendBytes keeps a repair's request within one Kafka record.
const mostMendBytes = 512 << 10

// Mends turns a checksum verification's differences into a repair's request.
// If they are too many for one, the next verification finds the rest.
func (s *Standby) Mends(ctx context.Context, verification string) (mends []schemas.Mend, err error) {
	at, size := map[mongodb.Namespace]int{}, 0
	err = s.Differences(ctx, verification, func(d Difference) bool {
		if !d.Aspect.mendable() {
			return true
		}
		if _, ok := at[d.Namespace]; !ok {
			at[d.Namespace], mends = len(mends), append(mends, schemas.Mend{Namespace: d.Namespace})
			size += len(d.Namespace) + 32
		}
		mend := &mends[at[d.Namespace]]
		bounds := len(d.Range.After) + len(d.Range.Through) + 32
		mend.Whole = mend.Whole || d.Whole || bounds > mostMendBytes/4
		switch last := len(mend.Ranges) - 1; {
		case mend.Whole:
			mend.Ranges = nil
		case d.Aspect != Documents:
		case last >= 0 && d.Range.After != nil && bytes.Equal(mend.Ranges[last].Through, d.Range.After):
			mend.Ranges[last].Through = d.Range.Through
		default:
			mend.Ranges, size = append(mend.Ranges, d.Range), size+bounds
		}
		return size < mostMendBytes
	})
	return slices.Clip(mends), err
}
