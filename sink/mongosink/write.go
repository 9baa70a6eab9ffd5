package mongosink

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/internal/wait"
)

const maxDocument = 16 << 20

type action byte

const (
	insert  action = iota
	replace        // body is the document
	modify         // body has update operators
	remove
	patch   // resolve turns it into one of the others
	nothing // an update whose document is missing
)

var verbs = [...]string{insert: "insert", replace: "update", modify: "update", remove: "delete", nothing: "update"}

// write is what one record does.
type write struct {
	record       *data.Record
	topic        *topic
	action       action
	upsert       bool
	idIsPlace    bool
	filter, body bson.Raw

	// The rest is for change events.
	id       bson.RawValue
	identity string
	time     mongodb.Time
	inserts  bool
	delta    *delta
	misfits  []string
	// clash is the duplicate key that kept it out.
	clash error
}

func (w *write) size() int { return len(w.filter) + len(w.body) }

func (w *write) appendTo(command *mongodb.Write) {
	command.Next(bson.TypeEmbeddedDocument)
	if w.action == insert {
		command.Body = append(command.Body, w.body...)
		return
	}
	start, statement := bsoncore.ReserveLength(command.Body)
	statement = bsoncore.AppendDocumentElement(statement, "q", w.filter)
	switch w.action {
	case remove:
		statement = bsoncore.AppendInt32Element(statement, "limit", 1)
	case replace:
		statement = bsoncore.AppendBooleanElement(mongodb.AppendReplacement(statement, w.body), "upsert", w.upsert)
	default:
		statement = bsoncore.AppendBooleanElement(bsoncore.AppendDocumentElement(statement, "u", w.body), "upsert", w.upsert)
	}
	command.Body = mongodb.EndDocument(statement, start)
}

// hasEmptyTimestamp reports whether the server would put the present time into a copied document.
func (w *write) hasEmptyTimestamp() bool {
	for _, value := range mongodb.Fields(w.body) {
		if value.Type == bson.TypeTimestamp && mongodb.TimeOf(value) == 0 {
			return true
		}
	}
	return false
}

// writeAll applies one topic's writes to one collection. After a write that is skipped, it goes on with the next.
func (t *task) writeAll(ctx context.Context, ns mongodb.Namespace, writes []write) (err error) {
	rules := writes[0].topic
	if rules.series != nil {
		if err := rules.series.ensure(ctx, t.client, ns); err != nil {
			return err
		}
		if writes, err = rules.series.unwritten(ctx, t.client, ns, writes); err != nil {
			return err
		}
	}
	if rules.changes != nil {
		writes = deletesFirst(writes)
	}
	// The window shrinks after a failure, so that many of them do not send the same bytes over and over.
	for window := len(writes); len(writes) > 0; {
		batch, err := resolve(ctx, t.client, ns, writes[:min(len(writes), window, rules.maxBatch)])
		if err != nil {
			return err
		}
		done, err := t.send(ctx, ns, batch)
		if err == nil && rules.changes != nil {
			err = t.account(ns, batch[:done])
		}
		if err == nil {
			err = rules.rest(ctx)
		}
		if err != nil {
			return err
		}
		writes, window = writes[done:], max(1, 2*done)
	}
	return nil
}

// account notes the updates that did not fit, and the writes that explain earlier ones.
func (t *task) account(ns mongodb.Namespace, done []write) error {
	for i := range done {
		w := &done[i]
		t.clear(ns, w)
		switch {
		case len(w.misfits) == 0:
		case !w.topic.tolerant:
			t.raise(ns, w)
		default:
			if err := t.giveUp(w.topic, w.record, misfitError(ns, w), ""); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *topic) rest(ctx context.Context) error {
	if t.batches++; t.restEvery == 0 || t.batches%t.restEvery != 0 {
		return nil
	}
	return wait.For(ctx, t.restFor)
}

// send runs commands until one fails, and gives the number of writes that are applied or skipped.
func (t *task) send(ctx context.Context, ns mongodb.Namespace, batch []write) (done int, err error) {
	for done < len(batch) {
		command, places, end := t.build(ns, batch, done)
		if len(places) > 0 {
			_, err = t.client.Send(ctx, ns.Database(), &command)
		}
		failure, someFailed := errors.AsType[mongo.WriteException](err)
		switch {
		case err == nil:
			done = end
			continue
		case !blamesRecords(err):
			return done, err
		case !someFailed && len(places) > 1:
			// The server refuses the whole command. A smaller one shows which record it means.
			return done, nil
		case !someFailed:
			return end, t.giveUp(batch[0].topic, batch[places[0]].record, err, "")
		}
		for _, refusal := range failure.WriteErrors {
			if err := t.refused(ctx, ns, &batch[places[refusal.Index]], refusal); err != nil {
				return done, err
			}
		}
		if batch[0].topic.ordered {
			end = places[failure.WriteErrors[0].Index] + 1
		}
		return end, nil
	}
	return done, nil
}

// build makes one command of the writes from first to end. Places are those that have a statement in it.
func (t *task) build(ns mongodb.Namespace, batch []write, first int) (command mongodb.Write, places []int, end int) {
	rules := batch[0].topic
	command = mongodb.NewWrite(t.buffer[:0], verbs[batch[first].action], ns.Collection())
	command.Body = bsoncore.AppendBooleanElement(command.Body, "ordered", rules.ordered)
	command.Body = bsoncore.AppendDocumentElement(command.Body, "writeConcern", t.concern)
	command.OpenStatements()
	keepsTimestamps := false
	for end = first; end < len(batch); end++ {
		w := &batch[end]
		if verbs[w.action] != command.Verb || command.Count > 0 && !command.HasRoom(w.size()) {
			break
		}
		if w.action != nothing {
			w.appendTo(&command)
			places, keepsTimestamps = append(places, end), keepsTimestamps || rules.changes != nil && w.hasEmptyTimestamp()
		}
	}
	command.Seal()
	if keepsTimestamps {
		// Older servers refuse the option, so it goes only where it is needed.
		command.Body = mongodb.EndDocument(bsoncore.AppendBooleanElement(command.Body[:len(command.Body)-1], "bypassEmptyTsReplacement", true), 0)
	}
	t.buffer = command.Body
	return command, places, end
}

// malformedCodes are those by which the server refuses a whole command for what one record holds:
// BadValue, FailedToParse, Overflow, InvalidBSON, InvalidNamespace and BSONObjectTooLarge.
var malformedCodes = []int{2, 9, 15, 22, 73, mongodb.CodeObjectTooLarge}

// blamesRecords is false for an outage, a missing privilege or an unmet write concern, which must skip nothing.
func blamesRecords(err error) bool {
	if !mongodb.Refused(err) || mongodb.HasCode(err, mongodb.CodeUnauthorized) {
		return false
	}
	if failure, ok := errors.AsType[mongo.WriteException](err); ok {
		return failure.WriteConcernError == nil
	}
	return mongodb.HasCode(err, malformedCodes...)
}

func (t *task) refused(ctx context.Context, ns mongodb.Namespace, w *write, refusal mongo.WriteError) error {
	if id := mongodb.ID(w.body); w.action == insert && refusal.Code == mongodb.CodeDuplicateKey && !id.IsZero() {
		stored, _, err := fetch(ctx, t.client, ns, bson.D{{Key: "_id", Value: bson.D{{Key: "$eq", Value: id}}}}, unbounded)
		if err != nil {
			return err
		}
		if old := stored[identity(id)]; old != nil && (w.idIsPlace || bytes.Equal(withoutID(old), withoutID(w.body))) {
			return nil // The record has come before.
		}
	}
	w.misfits = nil
	details := "{}"
	if len(refusal.Details) > 0 {
		details = refusal.Details.String()
	}
	cause := fmt.Errorf("v=1, code=%d, message=%s, details=%s", refusal.Code, refusal.Message, details)
	if refusal.Code == mongodb.CodeDuplicateKey && w.topic.changes != nil && !w.topic.tolerant {
		// The target may be ahead, and hold the key for a later document.
		w.misfits, w.clash = []string{wholeDocument}, cause
		return nil
	}
	return t.giveUp(w.topic, w.record, cause, javaPackage+"dlq.WriteException")
}

// flush applies the waiting writes. Only their order within a collection is kept.
func (t *task) flush(ctx context.Context) error {
	for ns, writes := range t.waiting {
		for len(writes) > 0 {
			end := slices.IndexFunc(writes, func(w write) bool { return w.topic != writes[0].topic })
			if end < 0 {
				end = len(writes)
			}
			if err := t.writeAll(ctx, ns, writes[:end]); err != nil {
				return err
			}
			writes = writes[end:]
		}
	}
	clear(t.waiting)
	return nil
}
