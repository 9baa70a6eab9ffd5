package sink

import (
	"context"
	"errors"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// shape is the form of a command's statements.
type shape int

// The shapes, in the order in which a wave runs them.
const (
	earlyDeletes shape = iota // _ids for one $in
	inserts                   // documents
	updates                   // update statements
	lateDeletes               // _ids for one $in
	deletes                   // delete statements
	shapeCount
)

// command is a write to one collection.
type command struct {
	mongodb.Write
	target *collection
	shape  shape
	// lenient accepts statements that match nothing.
	lenient  bool
	firstID  bson.RawValue
	firstSeq int64
	// lone is the write of an update command of the plainest plan.
	lone *schemas.Record
	abilities
}

// begin writes all that comes before the first statement.
func (c *command) begin(buffer []byte) {
	verb := [shapeCount]string{"delete", "insert", "update", "delete", "delete"}[c.shape]
	c.Write = mongodb.NewWrite(buffer, verb, c.target.Target.Collection())
	if c.guards {
		c.Body = bsoncore.AppendBinaryElement(c.Body, "collectionUUID", bson.TypeBinaryUUID, c.target.UUID[:])
	}
	if c.shape == inserts || c.shape == updates {
		// PROD has judged the documents, by the rules of its time. system.js has no
		// rules, and the built-in roles may not bypass them there.
		judged := c.target.Target.IsScripts() || c.target.Target.IsBuckets() && c.judgesBuckets
		c.Body = bsoncore.AppendBooleanElement(c.Body, "bypassDocumentValidation", !judged)
		if c.keepsEmptyTimestamps {
			c.Body = bsoncore.AppendBooleanElement(c.Body, "bypassEmptyTsReplacement", true)
		}
	}
	if c.target.direct() {
		c.Body = bsoncore.AppendDocumentElement(c.Body, "writeConcern", bsoncore.NewDocumentBuilder().AppendString("w", "majority").Build())
		c.Body = bsoncore.AppendBooleanElement(c.Body, "ordered", !c.lenient || c.shape != inserts)
	}
	c.OpenStatements()
	if c.shape == earlyDeletes || c.shape == lateDeletes {
		c.Open(bsoncore.TypeEmbeddedDocument, "0")
		c.Body = bsoncore.AppendInt32Element(c.Body, "limit", 0)
		c.Open(bsoncore.TypeEmbeddedDocument, "q")
		c.Open(bsoncore.TypeEmbeddedDocument, "_id")
		c.Open(bsoncore.TypeArray, "$in")
	}
}

// next starts a statement. The caller appends its value to Body.
func (c *command) next(kind bson.Type, id bson.RawValue) {
	if c.Count == 0 {
		c.firstID = id
	}
	c.Next(kind)
}

func (c *command) run(ctx context.Context, client *mongodb.Client) error {
	if c.lone != nil {
		instead, err := c.byHand(ctx, client)
		if err != nil {
			return err
		}
		if instead != nil {
			return runAll(ctx, client, instead)
		}
	}
	matched, err := c.send(ctx, client)
	if c.lenient && c.target.direct() && onlyDuplicates(err) {
		return nil
	}
	return c.judge(err, c.lenient || matched == int64(c.Count))
}

// judge tells a write that failed from DR being away.
func (c *command) judge(err error, allMatched bool) error {
	if mongodb.Refused(err) && !mongodb.HasCode(err, mongodb.CodeUnauthorized) || err == nil && !allMatched {
		return &writeError{c, err}
	}
	return err
}

func (c *command) send(ctx context.Context, client *mongodb.Client) (matched int64, err error) {
	if c.pen == nil || !c.target.direct() {
		return client.Send(ctx, c.target.Target.Database(), &c.Write)
	}
	if matched, err = c.pen.Send(ctx, client, c.target.Target.Database(), &c.Write); errors.Is(err, mongodb.ErrRevoked) {
		err = errFenced
	}
	return matched, err
}

func onlyDuplicates(err error) bool {
	failure, ok := errors.AsType[mongo.WriteException](err)
	return ok && failure.WriteConcernError == nil &&
		!slices.ContainsFunc(failure.WriteErrors, func(e mongo.WriteError) bool { return e.Code != mongodb.CodeDuplicateKey })
}
