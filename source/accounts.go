package source

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

var withAccounts = config.Bool("users.replicate").Default(false).
	Doc("Also replicate all of PROD's users and roles. Their password hashes then pass through Kafka.")

const accountsPeriod = 2 * time.Second

// accounts polls PROD's users and roles, which no change stream shows.
type accounts struct {
	client *mongodb.Client
	readAt time.Time
	// sent is what this run last sent.
	sent []byte
}

// newAccounts gives nil if they are not to be replicated.
func newAccounts(task *connect.Task, client *mongodb.Client) *accounts {
	if !withAccounts.Get(task.Config) {
		return nil
	}
	return &accounts{client: client}
}

// send puts all users and roles into the frame if any has changed.
func (a *accounts) send(ctx context.Context, frames *framer, at mongodb.Time) error {
	if a == nil || time.Since(a.readAt) < accountsPeriod {
		return nil
	}
	a.readAt = time.Now()
	now, err := a.client.Accounts(ctx)
	if mongodb.Refused(err) {
		return &connect.Error{
			Code: "source.unauthorized", Msg: "PROD does not let the source read its users and roles", Err: err,
			Remedy: fmt.Sprintf("grant it find on %s and %s and restart the source's task, or turn %s off", mongodb.Users, mongodb.Roles, withAccounts.Name()),
		}
	}
	if err != nil {
		return err
	}
	body, err := bson.Marshal(now)
	if err == nil && !bytes.Equal(body, a.sent) {
		a.sent = body
		frames.add(&schemas.Record{Kind: schemas.Accounts, Time: at, Namespace: "admin", Body: body})
	}
	return err
}
