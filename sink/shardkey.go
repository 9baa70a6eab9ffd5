package sink

import (
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// hasShardKey reports whether a write's key has more than the _id.
func hasShardKey(key bson.Raw) bool {
	for name := range mongodb.Fields(key) {
		if string(name) != "_id" {
			return true
		}
	}
	return false
}

// addSharded plans a write that a shard key on either side makes special, and reports whether it did.
func (p *planner) addSharded(l *lane, record *schemas.Record) (bool, error) {
	if l.target.direct() || l.target.Target.IsBuckets() {
		return false, nil
	}
	keyed := hasShardKey(record.Key) && !p.repairing
	switch upsert := record.Kind == schemas.Insert && l.lenient && p.style != grouped; {
	case keyed && record.Kind == schemas.Delete:
		p.addKeyedDelete(l, record.Key)
		return true, nil
	case keyed && upsert && !p.sharded:
		// A document with another shard key stays, for mendMove to judge.
		return true, p.addMove(l, record.Key, record.Body)
	case p.sharded && (upsert || record.Kind == schemas.Replace && (l.lenient || p.style == singly)):
		// Before 7.1, a replacement that changes DR's shard key just matches nothing.
		return true, p.addMove(l, mongodb.Key(mongodb.ID(record.Key)), record.Body)
	}
	return false, nil
}

// addKeyedDelete deletes the document that has all of a key's values, as against one
// that has taken over its _id on another shard.
func (p *planner) addKeyedDelete(l *lane, key bson.Raw) {
	query := bsoncore.BuildDocument(nil, appendAllButID(mongodb.AppendField(nil, "_id", mongodb.ID(key)), key))
	statement := bsoncore.BuildDocument(nil, bsoncore.AppendDocumentElement(nil, "q", query), bsoncore.AppendInt32Element(nil, "limit", 0))
	c := p.command(l, deletes, len(statement))
	c.next(bson.TypeEmbeddedDocument, mongodb.ID(key))
	c.Body = append(c.Body, statement...)
}

// addMove replaces a document by a delete and an insert, which works whatever shard key DR has.
func (p *planner) addMove(l *lane, key, document bson.Raw) error {
	p.addKeyedDelete(l, key)
	p.endWave(l)
	return p.addInsert(l, mongodb.ID(key), document)
}

// appendShardKey narrows an update's query on a sharded DR, which like PROD can hold an _id twice.
func (p *planner) appendShardKey(query []byte, l *lane) []byte {
	if !p.sharded || l.lenient || l.target.Target.IsBuckets() {
		return query
	}
	return appendAllButID(query, p.record.Key)
}

// appendAllButID matches the other fields of a key. The _id needs no $eq, and 8.3 fails at one around a DBRef.
func appendAllButID(query []byte, key bson.Raw) []byte {
	for name, value := range mongodb.Fields(key) {
		if string(name) != "_id" {
			query = bsoncore.BuildDocumentElement(query, string(name), mongodb.AppendField(nil, "$eq", value))
		}
	}
	return query
}
