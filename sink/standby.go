package sink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// Standby is one stream's state on DR, for those who act on it from outside the
// sink. It needs nothing but MongoDB.
type Standby struct {
	client *mongodb.Client
	stream string
}

// NewStandby names a stream by its topic.
func NewStandby(client *mongodb.Client, topic string) *Standby { return &Standby{client, topic} }

// Streams lists the topics that have a checkpoint on a deployment.
func Streams(ctx context.Context, client *mongodb.Client) (topics []string, err error) {
	err = checkpoints(client).Distinct(ctx, "_id", bson.D{}).Decode(&topics)
	return topics, err
}

// Checkpoint reads the stream's checkpoint. Its Run is zero if the sink has not begun.
func (s *Standby) Checkpoint(ctx context.Context) (Checkpoint, error) {
	checkpoint := Checkpoint{Stream: s.stream}
	raw, err := checkpoints(s.client).FindOne(ctx, bson.D{{Key: "_id", Value: s.stream}}).Raw()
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

// set changes one field of the checkpoint, under a new revision: a running sink
// fails its next transaction, and starts again from what it then reads.
func (s *Standby) set(ctx context.Context, seen *Checkpoint, field bson.E) error {
	if err := endSession(ctx, s.client, seen); err != nil {
		return err
	}
	_, err := checkpoints(s.client).UpdateByID(ctx, s.stream, bson.D{
		{Key: "$set", Value: bson.D{field, {Key: "revision", Value: bson.NewObjectID()}}},
		{Key: "$setOnInsert", Value: bson.D{{Key: "version", Value: checkpointVersion}}},
	}, options.UpdateOne().SetUpsert(true))
	return err
}

// BeginRepair tells the sink that DR may differ from PROD anywhere. With adopt,
// it also takes over the collections that DR already holds. A FAILED sink must be
// restarted afterwards.
func (s *Standby) BeginRepair(ctx context.Context, adopt bool) error {
	seen, err := s.Checkpoint(ctx)
	if err != nil || seen.Repair != nil && !adopt {
		return err
	}
	return s.set(ctx, &seen, bson.E{Key: "repair", Value: Repair{Began: time.Now(), Adopt: adopt}})
}

// Forget removes all that the sink has stored about the stream. The data stays.
func (s *Standby) Forget(ctx context.Context) error {
	if _, err := checkpoints(s.client).DeleteOne(ctx, bson.D{{Key: "_id", Value: s.stream}}); err != nil {
		return err
	}
	if _, err := differences(s.client).DeleteMany(ctx, bson.D{{Key: "stream", Value: s.stream}}); err != nil {
		return err
	}
	_, err := storedCatalog(s.client).DeleteMany(ctx, bson.D{{Key: "_id.stream", Value: s.stream}})
	return err
}

// Demote takes a promotion back. The sink then takes the deployment's collections
// over as they are, parks their TTL again, and is being repaired.
func (s *Standby) Demote(ctx context.Context) error {
	if _, err := storedCatalog(s.client).DeleteMany(ctx, bson.D{{Key: "_id.stream", Value: s.stream}}); err != nil {
		return err
	}
	fresh := Checkpoint{Stream: s.stream, Version: checkpointVersion, Revision: bson.NewObjectID(), Repair: &Repair{Began: time.Now(), Adopt: true}}
	_, err := checkpoints(s.client).ReplaceOne(ctx, bson.D{{Key: "_id", Value: s.stream}}, fresh)
	return err
}

// UnfinishedIndexes asks the server about the builds that the checkpoint counts.
// With PROD gone, no frame comes that would take the ended ones off it.
func (s *Standby) UnfinishedIndexes(ctx context.Context) (count int, err error) {
	entries, err := readEntries(ctx, s.client, bson.D{{Key: "_id.stream", Value: s.stream}, {Key: "building", Value: bson.D{{Key: "$exists", Value: true}}}})
	if err != nil {
		return 0, err
	}
	for _, entry := range entries {
		built, err := s.client.Indexes(ctx, entry.Target)
		if err != nil && !mongodb.HasCode(err, mongodb.CodeNamespaceNotFound) {
			return 0, err
		}
		for _, index := range built {
			entry.Building = withoutIndex(entry.Building, index)
		}
		count += len(entry.Building)
	}
	return count, nil
}

// Describe reads a collection or view of any deployment. If a sink keeps it, it
// is given as it will be once it is promoted, with its TTL.
func Describe(ctx context.Context, client *mongodb.Client, ns mongodb.Namespace) (spec mongodb.Spec, found bool, err error) {
	there, found, err := client.Lookup(ctx, ns)
	if !found {
		return spec, false, err
	}
	entries, err := readEntries(ctx, client, bson.D{{Key: "target", Value: ns}, {Key: "uuid", Value: there.UUID}})
	if err != nil && !mongodb.Refused(err) {
		return spec, false, err
	}
	for _, entry := range entries {
		if at, err := NewStandby(client, entry.ID.Stream).Checkpoint(ctx); err == nil && at.Promoted == nil {
			return entry.describe(ctx, client)
		}
	}
	return (&collection{Target: ns, UUID: there.UUID, View: there.Spec.IsView()}).describe(ctx, client)
}
