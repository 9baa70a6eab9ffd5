package mongosink

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// changeRules are the change stream handler's settings.
type changeRules struct{ dropNulls, skipDrops bool }

// event is a change event.
type event struct {
	operation                  string
	key, document, description bson.RawValue
	// source is the namespace as the event spells it, and time its cluster time. Both may be missing.
	source []byte
	time   mongodb.Time
}

func readEvent(value bson.Raw) (e event, err error) {
	for name, member := range mongodb.Fields(value) {
		switch string(name) {
		case "operationType":
			e.operation, _ = member.StringValueOK()
		case "documentKey":
			e.key = member
		case "fullDocument":
			e.document = member
		case "updateDescription":
			e.description = member
		case "clusterTime":
			e.time = mongodb.TimeOf(member)
		case "ns":
			e.source = member.Value
		}
	}
	if e.operation = strings.ToLower(e.operation); e.operation == "" {
		return e, errors.New("the value is no change event: it lacks the text operationType")
	}
	return e, nil
}

func (e event) isWrite() bool {
	return slices.Contains([]string{"insert", "update", "replace", "delete"}, e.operation)
}

func (e event) takesDocumentsAway() bool { return e.operation == "drop" || e.operation == "rename" }

// identity is an _id as a map's key.
func identity(id bson.RawValue) string { return string(mongodb.AppendSpelling(nil, id)) }

// write gives what an insert, update, replace or delete does.
func (r changeRules) write(e event, sharded bool) (w write, err error) {
	key, _ := e.key.DocumentOK()
	id := mongodb.ID(key)
	if id.IsZero() || id.Type == bson.TypeUndefined || actsAsQuery(id) {
		return w, errors.New("the event's documentKey is not a document with a valid _id; the source's output.format.value must be json or bson")
	}
	w = write{id: id, filter: key, time: e.time, inserts: e.operation == "insert"}
	if !sharded && e.operation != "delete" && !w.inserts && !isOnlyID(key, id) {
		// The shard key may have changed since. Inserts and deletes keep it, because those of a moved document can come in any order.
		w.filter = mongodb.Key(id)
	}
	if w.filter, err = literally(w.filter); err != nil {
		return w, err
	}
	switch {
	case e.operation == "delete":
		w.action = remove
	case isObject(e.document):
		w.action, w.body, w.upsert = replace, r.clean(e.document.Value), true
		if own := mongodb.ID(w.body); !own.IsZero() {
			w.id = own
		}
	case e.operation != "update" || !isObject(e.description):
		err = errors.New("the event has neither a fullDocument nor an updateDescription that is a document")
	default:
		w.action = patch
		w.delta, err = readDelta(e.description.Value, r.clean)
	}
	w.identity = identity(w.id)
	return w, err
}

func isOnlyID(key bson.Raw, id bson.RawValue) bool {
	const frame = len("size" + "T_id\x00" + "\x00")
	return len(key) == frame+len(id.Value)
}

func (r changeRules) clean(document bson.Raw) bson.Raw {
	if r.dropNulls {
		return withoutNulls(document)
	}
	return document
}

// deletesFirst moves each delete ahead of other documents' writes, so that deletes
// do not cut a batch into many commands. An earlier delete trips over no unique index.
func deletesFirst(writes []write) []write {
	if !slices.ContainsFunc(writes, func(w write) bool { return w.action == remove }) {
		return writes
	}
	sorted, waiting, touched := writes[:0], make([]write, 0, len(writes)), make(map[string]bool, len(writes))
	for _, w := range writes {
		if w.action != remove {
			waiting, touched[w.identity] = append(waiting, w), true
			continue
		}
		if touched[w.identity] {
			sorted, waiting = append(sorted, waiting...), waiting[:0]
			clear(touched)
		}
		sorted = append(sorted, w)
	}
	return append(sorted, waiting...)
}

const (
	// workingBytes bounds the documents that are held to work out updates.
	workingBytes = 64 << 20
	unbounded    = math.MaxInt
)

// resolve works out each update against its document, for the start of writes or all of it.
// Only the document tells what a path means, and whether $set would give the source's bytes.
func resolve(ctx context.Context, client *mongodb.Client, ns mongodb.Namespace, writes []write) ([]write, error) {
	if !slices.ContainsFunc(writes, func(w write) bool { return w.action == patch }) {
		return writes, nil
	}
	var wanted bson.A
	met, size := make(map[string]bool, len(writes)), 0
	for _, w := range writes {
		if w.action == patch && !met[w.identity] {
			wanted, size = append(wanted, w.id), size+len(w.id.Value)
		}
		met[w.identity] = met[w.identity] || w.action != remove
	}
	documents, fits := map[string]bson.Raw{}, size < mongodb.WriteBytes || len(writes) == 1
	if fits && len(wanted) > 0 {
		var err error
		if documents, fits, err = fetch(ctx, client, ns, bson.D{{Key: "_id", Value: bson.D{{Key: "$in", Value: wanted}}}}, workingBytes); err != nil {
			return nil, err
		}
	}
	if !fits {
		return resolve(ctx, client, ns, writes[:len(writes)/2])
	}
	return resolveAgainst(documents, writes), nil
}

func resolveAgainst(documents map[string]bson.Raw, writes []write) []write {
	resolved, size := make([]write, 0, len(writes)), 0
	for _, w := range writes {
		switch document := documents[w.identity]; {
		case w.action == replace:
			documents[w.identity] = w.body
		case w.action == remove && isOnlyID(w.filter, w.id):
			delete(documents, w.identity)
		case w.action == patch && document == nil:
			w.action, w.misfits = nothing, []string{wholeDocument}
		case w.action == patch:
			result := w.delta.apply(document)
			documents[w.identity], w.misfits, size = result.document, result.misfits, size+len(result.document)
			if w.action, w.body = replace, result.document; result.plain {
				w.action, w.body = modify, w.delta.operators()
			}
		}
		if resolved = append(resolved, w); size > workingBytes {
			break
		}
	}
	return resolved
}

// fetch gives the documents that match by identity, unless they are larger than most.
func fetch(ctx context.Context, client *mongodb.Client, ns mongodb.Namespace, filter bson.D, most int) (_ map[string]bson.Raw, fits bool, err error) {
	cursor, err := client.Database(ns.Database()).Collection(ns.Collection()).Find(ctx, filter, options.Find().SetBatchSize(math.MaxInt32))
	if err != nil {
		return nil, false, fmt.Errorf("read %s: %w", ns, err)
	}
	defer cursor.Close(ctx)
	documents := make(map[string]bson.Raw, cursor.RemainingBatchLength())
	for cursor.Next(ctx) {
		if most -= len(cursor.Current); most < 0 {
			return nil, false, nil
		}
		documents[identity(mongodb.ID(cursor.Current))] = slices.Clone(cursor.Current)
	}
	return documents, true, cursor.Err()
}
