package mongodb

import (
	"context"
	"slices"
	"sync/atomic"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"
)

// Access is what the connection's user may do.
type Access struct {
	Users      []bson.Raw  `bson:"authenticatedUsers"`
	Privileges []privilege `bson:"authenticatedUserPrivileges"`
}

type privilege struct{ Actions []string }

// Access asks the server who the user is.
func (c *Client) Access(ctx context.Context) (Access, error) {
	var status struct {
		Access Access `bson:"authInfo"`
	}
	err := c.Database("admin").RunCommand(ctx, bson.D{{Key: "connectionStatus", Value: 1}, {Key: "showPrivileges", Value: true}}).Decode(&status)
	return status.Access, err
}

// May reports whether the user has an action. A deployment that needs no user allows all.
func (a Access) May(action string) bool {
	return len(a.Users) == 0 || slices.ContainsFunc(a.Privileges, func(p privilege) bool {
		return slices.Contains(p.Actions, action) || slices.Contains(p.Actions, "anyAction")
	})
}

// PassWriteBlock lets this client write to a standby whose writes are blocked, so
// that the block can stay and keep applications out. Where there are users, the
// role restore does that. A replica set without them wants it said in each command.
func (c *Client) PassWriteBlock(ctx context.Context) error {
	if c.Sharded {
		return nil
	}
	access, err := c.Access(ctx)
	if err != nil || len(access.Users) > 0 {
		return err
	}
	const enabled = 2
	status, err := c.Run(ctx, "admin", bson.D{{Key: "serverStatus", Value: 1}, {Key: "wiredTiger", Value: 0}, {Key: "metrics", Value: 0}})
	if Refused(err) {
		return nil
	}
	mode, _ := status.Lookup("repl", "userWriteBlockMode").AsInt64OK()
	c.pass.on.Store(mode == enabled)
	return err
}

// blockPass adds that field. It stands in for field encryption, which is the
// driver's only hook into every command; the methods that it lacks are called
// only for explicit encryption.
type blockPass struct {
	driver.Crypt
	on atomic.Bool
}

func (p *blockPass) BypassAutoEncryption() bool { return !p.on.Load() }

func (*blockPass) Encrypt(_ context.Context, _ string, command bsoncore.Document) (bsoncore.Document, error) {
	return bsoncore.AppendDocumentEnd(bsoncore.AppendBooleanElement(command[:len(command)-1], "mayBypassWriteBlocking", true), 0)
}

func (*blockPass) Decrypt(_ context.Context, reply bsoncore.Document) (bsoncore.Document, error) {
	return reply, nil
}

func (*blockPass) Close() {}
