package changes

import (
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// entry is an oplog entry, or one operation of it. Its fields point into the server's reply.
type entry struct {
	op       byte
	ns       []byte
	ts, ui   bson.RawValue
	term     int64
	o, o2    bson.Raw
	followed bool
}

// readEntry refuses an entry with a field that it does not know, which could change the meaning.
func readEntry(raw bson.Raw) (e entry, known bool) {
	retryable := false
	for name, value := range mongodb.Fields(raw) {
		switch string(name) {
		case "op":
			if op := text(value); len(op) == 1 {
				e.op = op[0]
			}
		case "ns":
			e.ns = text(value)
		case "ts":
			e.ts = value
		case "t":
			e.term, _ = value.Int64OK()
		case "ui":
			e.ui = value
		case "o":
			e.o, _ = value.DocumentOK()
		case "o2":
			e.o2, _ = value.DocumentOK()
		case "prevOpTime":
			e.followed = mongodb.TimeOf(bson.Raw(value.Value).Lookup("ts")) != 0
		case "multiOpType":
			// The entries of one retryable write are linked, but each stands alone.
			kind, _ := value.AsInt64OK()
			retryable = kind == 1
		case "v", "wall", "lsid", "txnNumber", "stmtId", "needsRetryImage":
		default:
			return e, false
		}
	}
	e.followed = e.followed && !retryable
	return e, true
}

func text(value bson.RawValue) []byte {
	if value.Type != bson.TypeString {
		return nil
	}
	return mongodb.Text(value)
}

// plainWrites spells inserts, updates and deletes of the oplog as a cursor with showExpandedEvents,
// showSystemEvents and showRawUpdateDescription does, but without tokens and session fields.
type plainWrites struct {
	chooses func(mongodb.Namespace) bool
	// names has an event's ns by the oplog's: empty if it is not chosen, and nil for a list of views.
	names map[string][]byte

	events []byte
	count  int64
}

// translate gives the events of the entries after the first, up to one that is not plain.
// It also counts the entries that it went through, and says whether those were all.
func (p *plainWrites) translate(entries bson.Raw, after mongodb.Time) (batch Batch, count int, all bool) {
	p.events, p.count, all = make([]byte, 4, len(entries)+len(entries)/8+5), 0, true
	var term int64
	for _, raw := range mongodb.Fields(entries) {
		if count++; count == 1 {
			if mongodb.TimeOf(bson.Raw(raw.Value).Lookup("ts")) != after {
				return Batch{}, 0, false
			}
			term, _ = bson.Raw(raw.Value).Lookup("t").Int64OK()
			continue
		}
		before := len(p.events)
		e, known := readEntry(raw.Value)
		// Only a cursor shows whether an election has changed the server.
		if all = known && e.term == term && p.addEntry(&e); !all {
			p.events = p.events[:before]
			break
		}
		if len(p.events) > before {
			batch.Whole = mongodb.TimeOf(e.ts)
		}
	}
	batch.Events = mongodb.EndDocument(p.events, 0)
	return batch, count, all
}

func (p *plainWrites) addEntry(e *entry) (plain bool) {
	switch e.op {
	case 'n':
		return e.o2 == nil
	case 'c':
		// A transaction or a batch counts if this one entry holds the whole of it.
		for name, operations := range mongodb.Fields(e.o) {
			if plain = string(name) == "applyOps" && !e.followed && p.addAll(operations.Value, e.ts); !plain {
				break
			}
		}
		return plain
	}
	return p.addWrite(e)
}

func (p *plainWrites) addAll(operations bson.Raw, at bson.RawValue) bool {
	for _, raw := range mongodb.Fields(operations) {
		e, known := readEntry(raw.Value)
		if e.ts = at; !known || !p.addWrite(&e) {
			return false
		}
	}
	return true
}

func (p *plainWrites) addWrite(e *entry) bool {
	var operation string
	key, body := e.o2, "fullDocument"
	switch {
	case e.op == 'i':
		operation = "insert"
	case e.op == 'd':
		operation, key, body = "delete", e.o, ""
	case e.op == 'u' && !mongodb.ID(e.o).IsZero():
		operation = "replace"
	case e.op == 'u':
		operation, body = "update", "rawUpdateDescription"
	default:
		return false
	}
	ns := p.name(e.ns)
	if len(ns) == 0 {
		return ns != nil
	}
	if key == nil || e.o == nil || e.ui.IsZero() {
		return false
	}
	start, event := bsoncore.ReserveLength(append(strconv.AppendInt(append(p.events, byte(bson.TypeEmbeddedDocument)), p.count, 10), 0))
	event = bsoncore.AppendStringElement(event, "operationType", operation)
	event = mongodb.AppendField(mongodb.AppendField(event, "clusterTime", e.ts), "collectionUUID", e.ui)
	event = bsoncore.AppendDocumentElement(bsoncore.AppendDocumentElement(event, "ns", ns), "documentKey", key)
	if body != "" {
		event = bsoncore.AppendDocumentElement(event, body, e.o)
	}
	p.events, p.count = mongodb.EndDocument(event, start), p.count+1
	return true
}

func (p *plainWrites) name(text []byte) []byte {
	name, seen := p.names[string(text)]
	if seen {
		return name
	}
	switch ns := mongodb.Namespace(text); {
	case ns.IsViewList():
		// A write there is DDL.
	case p.chooses(ns):
		name = bsoncore.NewDocumentBuilder().AppendString("db", ns.Database()).AppendString("coll", ns.Collection()).Build()
	default:
		name = []byte{}
	}
	p.names[string(text)] = name
	return name
}
