package mongodb

import (
	"context"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// Where a deployment keeps its accounts.
const (
	Users Namespace = "admin.system.users"
	Roles Namespace = "admin.system.roles"
)

// Accounts are users and roles as the server stores them, password hashes included.
type Accounts struct {
	Users []bson.Raw `bson:"users"`
	Roles []bson.Raw `bson:"roles"`
}

// Accounts reads all users and roles.
func (c *Client) Accounts(ctx context.Context) (all Accounts, err error) {
	// Users come first, so that a new role of theirs is not missed.
	if all.Users, err = c.readAll(ctx, Users); err == nil {
		all.Roles, err = c.readAll(ctx, Roles)
	}
	return all, err
}

func (c *Client) readAll(ctx context.Context, ns Namespace) (documents []bson.Raw, err error) {
	cursor, err := c.Scan(ctx, Scan{Namespace: ns})
	if err == nil {
		err = cursor.All(ctx, &documents)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", ns, err)
	}
	return documents, nil
}
