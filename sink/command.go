package sink

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

const (
	// commandBytes keeps a command within the server's 16 MB. A statement that
	// would take it past this starts another.
	commandBytes = 8 << 20
	// commandStatements is below the server's limit of 100,000.
	commandStatements = 50_000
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

// command is an insert, update or delete command, built as raw BSON: the
// driver's own would decode and encode each document.
type command struct {
	target *collection
	shape  shape
	verb   string
	// lenient accepts statements that match nothing.
	lenient bool
	body    []byte
	// unclosed are the offsets of the documents and arrays that seal must end.
	unclosed []int32
	count    int
	firstID  bson.RawValue
	firstSeq int64
	// lone is the write of an update command of the plainest plan.
	lone *schemas.Record
	abilities
}

func (c *command) open(kind bsoncore.Type, name string) {
	var start int32
	start, c.body = bsoncore.ReserveLength(bsoncore.AppendHeader(c.body, kind, name))
	c.unclosed = append(c.unclosed, start)
}

// begin writes all that comes before the first statement.
func (c *command) begin(buffer []byte) {
	c.verb = [shapeCount]string{"delete", "insert", "update", "delete", "delete"}[c.shape]
	var start int32
	start, c.body = bsoncore.ReserveLength(buffer)
	c.unclosed = append(c.unclosed, start)
	c.body = bsoncore.AppendStringElement(c.body, c.verb, c.target.Target.Collection())
	if c.guards {
		c.body = bsoncore.AppendBinaryElement(c.body, "collectionUUID", bson.TypeBinaryUUID, c.target.UUID[:])
	}
	if c.shape == inserts || c.shape == updates {
		// PROD has judged the documents, by the rules of its time. system.js has no
		// rules, and the built-in roles may not bypass them there.
		c.body = bsoncore.AppendBooleanElement(c.body, "bypassDocumentValidation", !c.target.Target.IsScripts())
		if c.keepsEmptyTimestamps {
			c.body = bsoncore.AppendBooleanElement(c.body, "bypassEmptyTsReplacement", true)
		}
	}
	if c.target.direct() {
		c.body = bsoncore.AppendDocumentElement(c.body, "writeConcern", bsoncore.NewDocumentBuilder().AppendString("w", "majority").Build())
		c.body = bsoncore.AppendBooleanElement(c.body, "ordered", !c.lenient || c.shape != inserts)
	}
	switch c.shape {
	case inserts:
		c.open(bsoncore.TypeArray, "documents")
	case updates:
		c.open(bsoncore.TypeArray, "updates")
	case deletes:
		c.open(bsoncore.TypeArray, "deletes")
	default:
		c.open(bsoncore.TypeArray, "deletes")
		c.open(bsoncore.TypeEmbeddedDocument, "0")
		c.body = bsoncore.AppendInt32Element(c.body, "limit", 0)
		c.open(bsoncore.TypeEmbeddedDocument, "q")
		c.open(bsoncore.TypeEmbeddedDocument, "_id")
		c.open(bsoncore.TypeArray, "$in")
	}
}

func (c *command) hasRoom(size int) bool {
	return c.count < commandStatements && len(c.body)+size <= commandBytes
}

// next starts a statement. The caller appends its value to body.
func (c *command) next(kind bson.Type, id bson.RawValue) {
	if c.count == 0 {
		c.firstID = id
	}
	c.body = append(strconv.AppendInt(append(c.body, byte(kind)), int64(c.count), 10), 0)
	c.count++
}

func (c *command) seal() {
	for _, start := range slices.Backward(c.unclosed) {
		c.body = endDocument(c.body, start)
	}
	c.unclosed = nil
}

func endDocument(body []byte, start int32) []byte {
	body = append(body, 0)
	return bsoncore.UpdateLength(body, start, int32(len(body))-start)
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
	reply, err := client.Database(c.target.Target.Database()).RunCommand(ctx, bson.Raw(c.body)).Raw()
	if c.lenient && c.target.direct() && onlyDuplicates(err) {
		return nil
	}
	if mongodb.Refused(err) && !mongodb.HasCode(err, mongodb.CodeUnauthorized) {
		return &writeFailure{c, err}
	}
	if err != nil {
		return err
	}
	if matched, _ := reply.Lookup("n").AsInt64OK(); !c.lenient && matched != int64(c.count) {
		return &writeFailure{command: c}
	}
	return nil
}

func onlyDuplicates(err error) bool {
	failure, ok := errors.AsType[mongo.WriteException](err)
	return ok && failure.WriteConcernError == nil &&
		!slices.ContainsFunc(failure.WriteErrors, func(e mongo.WriteError) bool { return e.Code != mongodb.CodeDuplicateKey })
}
