package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/sink"
	"github.com/lifeboat-dr/lifeboat/source"
)

const (
	recordVersion = 1
	listedRecords = 200
	interruption  = "it was cancelled, or its API stopped; run it again to finish it"
)

// Records live in the standby's MongoDB, the one thing that every operation has.
func records(client *mongodb.Client) *mongo.Collection {
	return client.Database(mongodb.StateDatabase).Collection("operations")
}

func saveRecord(ctx context.Context, client *mongodb.Client, op Operation) error {
	_, err := records(client).ReplaceOne(ctx, bson.D{{Key: "_id", Value: op.ID}}, op, options.Replace().SetUpsert(true))
	return err
}

func (r *run) save(ctx context.Context) error { return r.store(ctx, r.snapshot()) }

func (r *run) store(ctx context.Context, op Operation) (err error) {
	for _, client := range r.clients {
		err = errors.Join(err, saveRecord(ctx, client, op))
	}
	return err
}

// readRecords gives the newest records that match, newest first.
func readRecords(ctx context.Context, client *mongodb.Client, match bson.D) (all []Operation, err error) {
	cursor, err := records(client).Find(ctx, match, options.Find().SetSort(bson.D{{Key: "started", Value: -1}}).SetLimit(listedRecords))
	if err == nil {
		err = cursor.All(ctx, &all)
	}
	if slices.ContainsFunc(all, func(op Operation) bool { return op.Version > recordVersion }) {
		return nil, errors.New("a newer lifeboat wrote the record of operations; upgrade this one")
	}
	return all, err
}

// History is the record of operations, oldest first.
type History struct {
	Operations []Operation `json:"operations"`
	// Warnings say which part of it could not be read.
	Warnings []string `json:"warnings,omitempty"`
}

// Add merges in operations that the history does not have yet.
func (h *History) Add(operations ...Operation) {
	for _, op := range operations {
		if !slices.ContainsFunc(h.Operations, func(other Operation) bool { return other.ID == op.ID }) {
			h.Operations = append(h.Operations, op)
		}
	}
	slices.SortFunc(h.Operations, func(a, b Operation) int { return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.ID, b.ID)) })
}

// ReadHistory reads the records that one deployment holds.
func ReadHistory(ctx context.Context, uri string) ([]Operation, error) {
	return readHistory(ctx, address{uri: uri})
}

func readHistory(ctx context.Context, at address) ([]Operation, error) {
	return withMongo(ctx, at, func(client *mongodb.Client) ([]Operation, error) { return readRecords(ctx, client, bson.D{}) })
}

// History reads the records of all of the site's deployments.
func (s *Site) History(ctx context.Context) History {
	history := History{Operations: []Operation{}}
	for _, r := range s.remembered() {
		history.Add(r.snapshot())
	}
	seen := map[string]bool{}
	for _, c := range s.Plane.List() {
		if c.Class.Name != source.ClassName && c.Class.Name != sink.ClassName || seen[adminURI(c)] {
			continue
		}
		seen[adminURI(c)] = true
		stored, err := readHistory(ctx, s.adminAddress(c))
		if err != nil {
			history.Warnings = append(history.Warnings, config.Redact(fmt.Sprintf("the MongoDB of %s cannot be read: %v", c.Name, err)))
		}
		for _, op := range stored {
			if op.State == Running {
				op.State, op.Error = Interrupted, interruption
			}
			history.Add(op)
		}
	}
	return history
}
