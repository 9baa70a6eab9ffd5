package mongodb

import (
	"context"
	"errors"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// OplogFrom gives the time of the first oplog entry at or after a time, or zero
// if there is none. It needs a replica set and the clusterMonitor role.
func (c *Client) OplogFrom(ctx context.Context, from Time) (Time, error) {
	match := bson.D{}
	if from != 0 {
		match = bson.D{{Key: "ts", Value: bson.D{{Key: "$gte", Value: from}}}}
	}
	var entry opTime
	err := c.Database("local").Collection("oplog.rs").
		FindOne(ctx, match, options.FindOne().SetProjection(bson.D{{Key: "ts", Value: 1}})).Decode(&entry)
	if errors.Is(err, mongo.ErrNoDocuments) {
		return 0, nil
	}
	return entry.Time, err
}
