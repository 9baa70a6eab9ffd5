package sink

import (
	"context"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

const (
	// manyCommands is where the round trips of a plan start to cost more than its writes.
	manyCommands = 32
	smallCommand = 32 << 10
)

// bulk carries small commands, of any collections, in one bulkWrite.
type bulk struct {
	mongodb.Write
	namespaces []byte
	commands   []*command
}

// runInBulk is runAll for a transaction with many commands. Its error does not tell which has failed.
func runInBulk(ctx context.Context, client *mongodb.Client, commands []*command) error {
	var b bulk
	for _, c := range commands {
		// Only counts that must be exact can be added up.
		alone := c.lenient || len(c.Body) > smallCommand || c.target.Target.IsBuckets()
		if alone || !b.HasRoom(len(b.namespaces)+2*len(c.Body)) {
			if err := b.run(ctx, client); err != nil {
				return err
			}
		}
		if !alone {
			b.add(c)
		} else if err := c.run(ctx, client); err != nil {
			return err
		}
	}
	return b.run(ctx, client)
}

func (b *bulk) add(c *command) {
	if len(b.commands) == 0 {
		b.Write = mongodb.NewBulkWrite(b.Body[:0])
		for _, option := range []string{"errorsOnly", "bypassDocumentValidation", "bypassEmptyTsReplacement"} {
			b.Body = bsoncore.AppendBooleanElement(b.Body, option, true)
		}
		b.Open(bsoncore.TypeArray, "ops")
	}
	index := len(b.commands)
	b.commands = append(b.commands, c)
	b.namespaces = bsoncore.BuildDocumentElement(b.namespaces, strconv.Itoa(index),
		bsoncore.AppendStringElement(nil, "ns", string(c.target.Target)),
		bsoncore.AppendBinaryElement(nil, "collectionUUID", bson.TypeBinaryUUID, c.target.UUID[:]))
	for _, statement := range mongodb.Fields(c.Statements()) {
		b.Next(bson.TypeEmbeddedDocument)
		start, op := bsoncore.ReserveLength(b.Body)
		op = bsoncore.AppendInt32Element(op, c.Verb, int32(index))
		switch parts := bson.Raw(statement.Value); c.Verb {
		case "insert":
			op = mongodb.AppendField(op, "document", statement)
		case "update":
			op = mongodb.AppendField(mongodb.AppendField(op, "filter", parts.Lookup("q")), "updateMods", parts.Lookup("u"))
		default:
			op = bsoncore.AppendBooleanElement(mongodb.AppendField(op, "filter", parts.Lookup("q")), "multi", true)
		}
		b.Body = mongodb.EndDocument(op, start)
	}
}

// run sends what has been added, and empties the bulk.
func (b *bulk) run(ctx context.Context, client *mongodb.Client) error {
	if len(b.commands) == 0 {
		return nil
	}
	b.End()
	b.Open(bsoncore.TypeArray, "nsInfo")
	b.Body = append(b.Body, b.namespaces...)
	b.Seal()
	reply, err := client.Database("admin").RunCommand(ctx, bson.Raw(b.Body)).Raw()
	var missing int64
	for _, c := range b.commands {
		missing += int64(c.Count)
	}
	for _, counter := range []string{"nInserted", "nMatched", "nDeleted"} {
		done, _ := reply.Lookup(counter).AsInt64OK()
		missing -= done
	}
	first := b.commands[0]
	b.commands, b.namespaces, b.Count, b.Body = b.commands[:0], b.namespaces[:0], 0, b.Body[:0]
	return first.judge(err, missing == 0)
}
