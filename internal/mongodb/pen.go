package mongodb

import (
	"context"
	"errors"
	"math"
	"slices"
	"uuid"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// ErrRevoked is the answer to a write with a pen that has been revoked.
var ErrRevoked = errors.New("another client has revoked this one's right to write")

// Pen fences writes that no transaction can. They go as the retryable writes of
// a session, which a replica set refuses once the session has used a higher number.
// The server forgets a session that has been idle for 30 minutes.
type Pen struct {
	ID     UUID
	number int64
}

// NewPen gives one that nobody has used.
func NewPen() *Pen { return &Pen{ID: UUID(uuid.New())} }

// Send is Client.Send for statements that each change one document.
func (p *Pen) Send(ctx context.Context, client *Client, database string, w *Write) (matched int64, err error) {
	const transactionTooOld = 225
	p.number++
	numbered := Write{Body: EndDocument(bsoncore.AppendInt64Element(slices.Clone(w.Body[:len(w.Body)-1]), "txnNumber", p.number), 0)}
	err = client.asSession(ctx, p.ID, func(ctx context.Context) (err error) {
		matched, err = client.Send(ctx, database, &numbered)
		return err
	})
	if HasCode(err, transactionTooOld) {
		return 0, ErrRevoked
	}
	return matched, err
}

// Revoke makes every later write with a pen fail, even one that is on its way. The
// client must be the same user's. Only a real write outlasts an election, so the pen
// is noted under its owner's name.
func (c *Client) Revoke(ctx context.Context, pen UUID, owner string) error {
	note := bson.D{{Key: "q", Value: bson.D{{Key: "_id", Value: owner}}}, {Key: "u", Value: bson.D{{Key: "pen", Value: pen}}}, {Key: "upsert", Value: true}}
	return c.asSession(ctx, pen, func(ctx context.Context) error {
		_, err := c.Run(ctx, StateDatabase, bson.D{
			{Key: "update", Value: "revoked"}, {Key: "updates", Value: bson.A{note}}, {Key: "txnNumber", Value: int64(math.MaxInt64)}, Majority(),
		})
		return err
	})
}

// asSession lends a session another id, which the driver has no call for.
func (c *Client) asSession(ctx context.Context, id UUID, use func(context.Context) error) error {
	return c.UseSession(ctx, func(ctx context.Context) error {
		_, inUse := mongo.SessionFromContext(ctx).ID().Lookup("id").Binary()
		own := UUID(inUse)
		copy(inUse, id[:])
		defer copy(inUse, own[:])
		return use(ctx)
	})
}
