package sink

import (
	"bytes"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// appendDiff writes an update statement's "u" for the server's diff. A $set
// costs DR less than half of what the diff does.
func appendDiff(statement []byte, update bson.Raw, trySet bool) []byte {
	if diff, ok := update.Lookup("diff").DocumentOK(); ok && trySet {
		if rewritten, ok := appendSet(statement, diff); ok {
			return rewritten
		}
	}
	return mongodb.AppendStage(statement, "$_internalApplyOplogUpdate", "oplogUpdate", update)
}

// appendSet writes u: {$set: ..., $unset: ...} if that is sure to give the bytes
// that the diff gives. It is where the diff only overwrites fields that exist,
// removes fields, and sets array elements, all by names that a path can spell.
// A new field does not qualify: the diff moves it to the end even if it exists.
func appendSet(statement []byte, diff bson.Raw) ([]byte, bool) {
	update, statement := bsoncore.AppendDocumentElementStart(statement, "u")
	set, statement := bsoncore.AppendDocumentElementStart(statement, "$set")
	w := setWriter{set: statement}
	var path [128]byte
	if !w.object(diff, path[:0]) {
		return nil, false
	}
	statement = mongodb.EndDocument(w.set, set)
	if w.unset != nil {
		statement = bsoncore.BuildDocument(bsoncore.AppendHeader(statement, bsoncore.TypeEmbeddedDocument, "$unset"), w.unset)
	}
	return mongodb.EndDocument(statement, update), true
}

type setWriter struct {
	set, unset []byte
}

// object reads an object's diff: sections u (overwrite), d (remove), i (append)
// and b (patch a binary), and sNAME for the diff of a field.
func (w *setWriter) object(diff bson.Raw, path []byte) bool {
	for section, content := range mongodb.Fields(diff) {
		switch {
		case content.Type != bson.TypeEmbeddedDocument || len(section) == 0:
			return false
		case section[0] == 's':
			if !w.child(content.Value, path, section[1:]) {
				return false
			}
		case string(section) == "u" || string(section) == "d":
			for name, value := range mongodb.Fields(content.Value) {
				if !w.leaf(section[0] == 'u', path, name, value) {
					return false
				}
			}
		default:
			return false
		}
	}
	return true
}

// array reads an array's diff: a: true, then l for a new length, uN for an
// element and sN for the diff of one.
func (w *setWriter) array(diff bson.Raw, path []byte) bool {
	for name, value := range mongodb.Fields(diff) {
		switch {
		case string(name) == "a":
		case len(name) > 1 && name[0] == 'u' && w.leaf(true, path, name[1:], value):
		case len(name) > 1 && name[0] == 's' && value.Type == bson.TypeEmbeddedDocument && w.child(value.Value, path, name[1:]):
		default:
			return false
		}
	}
	return true
}

func (w *setWriter) child(diff bson.Raw, path, name []byte) bool {
	if !spellable(path, name) {
		return false
	}
	path = append(append(path, name...), '.')
	if diff.Lookup("a").Type == bson.TypeBoolean {
		return w.array(diff, path)
	}
	return w.object(diff, path)
}

func (w *setWriter) leaf(set bool, path, name []byte, value bson.RawValue) bool {
	if !spellable(path, name) {
		return false
	}
	into := &w.unset
	if set {
		into = &w.set
	}
	*into = append(append(append(append(append(*into, byte(value.Type)), path...), name...), 0), value.Value...)
	return true
}

func spellable(path, name []byte) bool {
	return len(name) > 0 && name[0] != '$' && !bytes.Contains(name, []byte{'.'}) && (len(path) > 0 || string(name) != "_id")
}
