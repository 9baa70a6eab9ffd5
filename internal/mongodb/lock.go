package mongodb

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

// TryLock fails with CodeLockTimeout while a command has a collection to itself. Only a read in a transaction takes locks.
func (c *Client) TryLock(ctx context.Context, ns Namespace) error {
	return c.UseSession(ctx, func(ctx context.Context) error {
		// Ending the session aborts the transaction.
		if err := mongo.SessionFromContext(ctx).StartTransaction(); err != nil {
			return err
		}
		_, err := c.Run(ctx, ns.Database(), bson.D{
			{Key: "find", Value: ns.Collection()}, {Key: "limit", Value: 1}, {Key: "projection", Value: bson.D{{Key: "_id", Value: 1}}},
		})
		return err
	})
}
