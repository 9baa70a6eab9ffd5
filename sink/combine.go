package sink

import (
	"bytes"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// largestCombined bounds the work of adding one more update to a $set.
const largestCombined = 1 << 10

// combiner joins a document's updates into one $set, since a statement costs DR far more than a field in it.
// It takes only updates that appendSet would write as a $set alone. No other update may pass those that it holds.
type combiner struct {
	sets []combined
	// latest gives the place in sets of each _id's last one.
	latest       map[string]int
	key, scratch []byte
}

type combined struct {
	id     bson.RawValue
	fields bson.Raw
}

// add reports whether it has taken the update.
func (c *combiner) add(id bson.RawValue, update bson.Raw) bool {
	diff, ok := update.Lookup("diff").DocumentOK()
	start, fields := bsoncore.ReserveLength(c.scratch[:0])
	w := setWriter{set: fields}
	var path [128]byte
	if !ok || len(diff) > largestCombined || !w.object(diff, path[:0]) || w.unset != nil {
		return false
	}
	c.scratch = mongodb.EndDocument(w.set, start)
	c.key = mongodb.AppendSpelling(c.key[:0], id)
	if at, held := c.latest[string(c.key)]; held && c.sets[at].absorb(c.scratch) {
		return true
	}
	if c.latest == nil {
		c.latest = map[string]int{}
	}
	c.latest[string(c.key)] = len(c.sets)
	c.sets = append(c.sets, combined{id, slices.Clone(c.scratch)})
	return true
}

// absorb lays later fields over its own. It cannot if one path leads into another.
func (c *combined) absorb(later bson.Raw) bool {
	size := len(c.fields) + len(later)
	if size > largestCombined {
		return false
	}
	start, joined := bsoncore.ReserveLength(make([]byte, 0, size))
	for path, value := range mongodb.Fields(c.fields) {
		overwritten := false
		for other := range mongodb.Fields(later) {
			if leadsInto(path, other) || leadsInto(other, path) {
				return false
			}
			overwritten = overwritten || bytes.Equal(path, other)
		}
		if !overwritten {
			joined = mongodb.AppendField(joined, path, value)
		}
	}
	c.fields = mongodb.EndDocument(append(joined, later[4:len(later)-1]...), start)
	return true
}

func leadsInto(outer, inner []byte) bool {
	rest, starts := bytes.CutPrefix(inner, outer)
	return starts && len(rest) > 0 && rest[0] == '.'
}

// take gives the held updates in an order that keeps each document's, and forgets them.
func (c *combiner) take() []combined {
	sets := c.sets
	if len(sets) > 0 {
		c.sets = nil
		clear(c.latest)
	}
	return sets
}

// appendTo writes the update's statement.
func (c *combined) appendTo(statements []byte) []byte {
	start, statement := bsoncore.ReserveLength(statements)
	query, statement := bsoncore.AppendDocumentElementStart(statement, "q")
	statement = mongodb.EndDocument(mongodb.AppendField(statement, "_id", c.id), query)
	update, statement := bsoncore.AppendDocumentElementStart(statement, "u")
	return mongodb.EndDocument(mongodb.EndDocument(bsoncore.AppendDocumentElement(statement, "$set", c.fields), update), start)
}
