package mongodb

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

func withoutGuards(command bson.D) bson.D {
	command = slices.DeleteFunc(slices.Clone(command), func(e bson.E) bool { return e.Key == "collectionUUID" })
	if i := slices.IndexFunc(command, func(e bson.E) bool { return e.Key == "dropTarget" }); i >= 0 {
		command[i].Value = true
	}
	return command
}

// openGuarded opens the cursor of a scan. Where the server refuses collectionUUID,
// it looks whether the name still has that UUID once the cursor is open.
func (c *Client) openGuarded(ctx context.Context, scan Scan, command bson.D, from *options.RunCmdOptionsBuilder) (*mongo.Cursor, error) {
	database := c.Database(scan.Namespace.Database())
	cursor, err := database.RunCommandCursor(ctx, command, from)
	if scan.UUID.IsZero() || !Refused(err) || HasCode(err, CodeCollectionUUIDMismatch, CodeNamespaceNotFound, CodeCommandNotOnView) {
		return cursor, err
	}
	if cursor, err = database.RunCommandCursor(ctx, withoutGuards(command), from); err != nil {
		return nil, err
	}
	there, _, err := c.Lookup(ctx, scan.Namespace)
	if err == nil && there.UUID != scan.UUID {
		err = mongo.CommandError{Code: CodeCollectionUUIDMismatch, Message: fmt.Sprintf("%s is another collection now", scan.Namespace)}
	}
	if err != nil {
		return nil, errors.Join(err, cursor.Close(ctx))
	}
	return cursor, nil
}
