package mongodb

import (
	"context"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

const (
	// WriteBytes keeps a command within the server's 16 MB. A statement that
	// would take it past this starts another.
	WriteBytes = 8 << 20
	// writeStatements is below the server's limit of 100,000.
	writeStatements = 50_000
)

// Write is an insert, update or delete command, built as raw BSON: the
// driver's own would decode and encode each document.
type Write struct {
	Verb string
	// Body is the command so far. Options and statements are appended to it.
	Body []byte
	// Count is the number of statements.
	Count int
	// unclosed are the offsets of the documents and arrays that Seal must end.
	unclosed []int32
}

// NewWrite starts a command in an empty buffer. Its options come next, then OpenStatements.
func NewWrite(buffer []byte, verb, collection string) Write {
	start, body := bsoncore.ReserveLength(buffer)
	return Write{Verb: verb, Body: bsoncore.AppendStringElement(body, verb, collection), unclosed: []int32{start}}
}

// NewBulkWrite starts the command that takes writes to several collections.
func NewBulkWrite(buffer []byte) Write {
	start, body := bsoncore.ReserveLength(buffer)
	return Write{Body: bsoncore.AppendInt32Element(body, "bulkWrite", 1), unclosed: []int32{start}}
}

// Open starts a document or an array that lasts to the command's end.
func (w *Write) Open(kind bsoncore.Type, name string) {
	var start int32
	start, w.Body = bsoncore.ReserveLength(bsoncore.AppendHeader(w.Body, kind, name))
	w.unclosed = append(w.unclosed, start)
}

// End ends the last of those early.
func (w *Write) End() {
	last := len(w.unclosed) - 1
	w.Body, w.unclosed = EndDocument(w.Body, w.unclosed[last]), w.unclosed[:last]
}

// OpenStatements starts the verb's list.
func (w *Write) OpenStatements() { w.Open(bsoncore.TypeArray, w.listName()) }

// Statements gives that list of a sealed command.
func (w *Write) Statements() bson.Raw { return bson.Raw(w.Body).Lookup(w.listName()).Value }

func (w *Write) listName() string {
	if w.Verb == "insert" {
		return "documents"
	}
	return w.Verb + "s"
}

// HasRoom reports whether another statement of this size fits.
func (w *Write) HasRoom(size int) bool {
	return w.Count < writeStatements && len(w.Body)+size <= WriteBytes
}

// Next starts a statement. The caller appends its value to Body.
func (w *Write) Next(kind bson.Type) {
	w.Body = append(strconv.AppendInt(append(w.Body, byte(kind)), int64(w.Count), 10), 0)
	w.Count++
}

// Seal ends the command.
func (w *Write) Seal() {
	for len(w.unclosed) > 0 {
		w.End()
	}
}

// Send runs a sealed command, and gives the number of documents that it matched or added.
func (c *Client) Send(ctx context.Context, database string, w *Write) (int64, error) {
	reply, err := c.Database(database).RunCommand(ctx, bson.Raw(w.Body)).Raw()
	matched, _ := reply.Lookup("n").AsInt64OK()
	return matched, err
}

// EndDocument ends the document or array whose length lies at start.
func EndDocument(body []byte, start int32) []byte {
	body = append(body, 0)
	return bsoncore.UpdateLength(body, start, int32(len(body))-start)
}

// AppendReplacement writes an update statement's "u" for a whole document.
func AppendReplacement(statement []byte, document bson.Raw) []byte {
	if HasDollarName(document) {
		// A plain replacement may not have one.
		return AppendStage(statement, "$replaceWith", "$literal", document)
	}
	return bsoncore.AppendDocumentElement(statement, "u", document)
}

// HasDollarName reports whether a name at the top of a document starts with $.
func HasDollarName(document bson.Raw) bool {
	for name := range Fields(document) {
		if len(name) > 0 && name[0] == '$' {
			return true
		}
	}
	return false
}

// AppendStage writes u: [{stage: {field: value}}].
func AppendStage(statement []byte, stage, field string, value bson.Raw) []byte {
	pipeline, statement := bsoncore.AppendArrayElementStart(statement, "u")
	first, statement := bsoncore.AppendDocumentElementStart(statement, "0")
	arguments, statement := bsoncore.AppendDocumentElementStart(statement, stage)
	statement = bsoncore.AppendDocumentElement(statement, field, value)
	return EndDocument(EndDocument(EndDocument(statement, arguments), first), pipeline)
}
