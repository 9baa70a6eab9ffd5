package mongosink

import (
	"bytes"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// These functions change no document that they are given. The zero RawValue is a field that is absent.

func text(value string) bson.RawValue {
	return bson.RawValue{Type: bson.TypeString, Value: bsoncore.AppendString(nil, value)}
}

func object(document bson.Raw) bson.RawValue {
	return bson.RawValue{Type: bson.TypeEmbeddedDocument, Value: document}
}

func date(millis int64) bson.RawValue {
	return bson.RawValue{Type: bson.TypeDateTime, Value: bsoncore.AppendDateTime(nil, millis)}
}

func isObject(value bson.RawValue) bool { return value.Type == bson.TypeEmbeddedDocument }

func isContainer(value bson.RawValue) bool { return isObject(value) || value.Type == bson.TypeArray }

func isEmpty(document []byte) bool { return len(document) <= 5 }

// field is Lookup without the cost of its errors.
func field(document bson.Raw, name string) bson.RawValue {
	for candidate, value := range mongodb.Fields(document) {
		if string(candidate) == name {
			return value
		}
	}
	return bson.RawValue{}
}

// rewrite gives a document with each value changed, or left out.
func rewrite(document bson.Raw, change func(name []byte, value bson.RawValue) bson.RawValue) bson.Raw {
	start, out := bsoncore.ReserveLength(make([]byte, 0, len(document)))
	for name, value := range mongodb.Fields(document) {
		if value = change(name, value); !value.IsZero() {
			out = mongodb.AppendField(out, name, value)
		}
	}
	return mongodb.EndDocument(out, start)
}

// with sets a field in its place, or else at the end.
func with(document bson.Raw, name string, value bson.RawValue) bson.Raw {
	if field(document, name).IsZero() {
		out := append(make([]byte, 0, len(document)+len(name)+2+len(value.Value)), document[:len(document)-1]...)
		return mongodb.EndDocument(mongodb.AppendField(out, name, value), 0)
	}
	return replaced(document, name, value)
}

func withoutID(document bson.Raw) bson.Raw {
	return replaced(document, "_id", bson.RawValue{})
}

func replaced(document bson.Raw, name string, by bson.RawValue) bson.Raw {
	return rewrite(document, func(candidate []byte, value bson.RawValue) bson.RawValue {
		if string(candidate) == name {
			return by
		}
		return value
	})
}

// within changes a value that is a document, or the documents directly in an array.
func within(value bson.RawValue, change func(bson.Raw) bson.Raw) bson.RawValue {
	switch value.Type {
	case bson.TypeEmbeddedDocument:
		value.Value = change(value.Value)
	case bson.TypeArray:
		value.Value = rewrite(value.Value, func(_ []byte, item bson.RawValue) bson.RawValue {
			if isObject(item) {
				item.Value = change(item.Value)
			}
			return item
		})
	}
	return value
}

func withoutNulls(document bson.Raw) bson.Raw {
	return rewrite(document, func(_ []byte, value bson.RawValue) bson.RawValue {
		if value.Type == bson.TypeNull {
			return bson.RawValue{}
		}
		return within(value, withoutNulls)
	})
}

// flattened spells each field of a nested document as a path.
func flattened(document bson.Raw) bson.Raw {
	var out []byte
	var add func(prefix []byte, document bson.Raw)
	add = func(prefix []byte, document bson.Raw) {
		for name, value := range mongodb.Fields(document) {
			if path := slices.Concat(prefix, name); isObject(value) {
				add(append(path, '.'), value.Value)
			} else {
				out = mongodb.AppendField(out, path, value)
			}
		}
	}
	add(nil, document)
	return bsoncore.BuildDocument(nil, out)
}

func hasDollar(name []byte) bool { return bytes.HasPrefix(name, []byte{'$'}) }

// actsAsQuery reports whether a filter would take the value for more than itself.
func actsAsQuery(value bson.RawValue) bool {
	if !isObject(value) {
		return value.Type == bson.TypeRegex
	}
	if isEmpty(value.Value) || !hasDollar(value.Value[5:]) {
		return false
	}
	isDBRef := !field(value.Value, "$ref").IsZero() && !field(value.Value, "$id").IsZero()
	return !isDBRef
}
