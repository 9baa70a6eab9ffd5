package mongodb

import (
	"encoding/binary"
	"iter"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// Fields walks a document or an array without allocating. A name is part of the
// document's bytes. The walk ends early at a malformed field.
func Fields(document bson.Raw) iter.Seq2[[]byte, bson.RawValue] {
	return func(yield func([]byte, bson.RawValue) bool) {
		if len(document) < 5 {
			return
		}
		for rest := []byte(document[4 : len(document)-1]); len(rest) > 0; {
			name, afterName, named := bsoncore.ReadKeyBytes(rest[1:])
			value, afterValue, whole := bsoncore.ReadValue(afterName, bsoncore.Type(rest[0]))
			if !named || !whole || !yield(name, bson.RawValue{Type: bson.Type(value.Type), Value: value.Data}) {
				return
			}
			rest = afterValue
		}
	}
}

// AppendField adds a field to a document that is being built.
func AppendField[Name string | []byte](dst []byte, name Name, value bson.RawValue) []byte {
	return append(append(append(append(dst, byte(value.Type)), name...), 0), value.Value...)
}

// Without gives a document's fields but the named ones, to build a command from.
func Without(document bson.Raw, names ...string) bson.D {
	fields := bson.D{}
	for name, value := range Fields(document) {
		if !slices.Contains(names, string(name)) {
			fields = append(fields, bson.E{Key: string(name), Value: value})
		}
	}
	return fields
}

// Documents walks documents that lie back to back. The walk ends early at one
// whose length is wrong.
func Documents(packed []byte) iter.Seq[bson.Raw] {
	return func(yield func(bson.Raw) bool) {
		for len(packed) >= 5 {
			size := int(binary.LittleEndian.Uint32(packed))
			if size < 5 || size > len(packed) || !yield(packed[:size]) {
				return
			}
			packed = packed[size:]
		}
	}
}

// ID is a document's _id.
func ID(document bson.Raw) bson.RawValue {
	for name, value := range Fields(document) {
		if string(name) == "_id" {
			return value
		}
	}
	return bson.RawValue{}
}

// Text gives the bytes of a string or a symbol, without a copy.
func Text(value bson.RawValue) []byte { return value.Value[4 : len(value.Value)-1] }

// Key gives the document {_id: id}.
func Key(id bson.RawValue) bson.Raw {
	return bsoncore.BuildDocument(nil, AppendField(nil, "_id", id))
}

// AppendSpelling adds an _id's type and bytes, which tell it from every other in a map.
func AppendSpelling(dst []byte, id bson.RawValue) []byte {
	return append(append(dst, byte(id.Type)), id.Value...)
}

// ShowID gives an _id as Extended JSON for a message, cut to a readable length.
func ShowID(id bson.RawValue) string {
	const longest = 200
	text := id.String()
	if len(text) > longest {
		return text[:longest] + "..."
	}
	return text
}

// IsFieldPath reports whether text is field names divided by dots.
func IsFieldPath(text string) bool {
	return !slices.ContainsFunc(strings.Split(text, "."), func(name string) bool {
		return name == "" || name[0] == '$' || strings.ContainsRune(name, 0)
	})
}

// SameFields reports whether two documents have the same fields, in any order,
// apart from the ignored ones. Numbers are compared by value at the top level.
func SameFields(a, b bson.Raw, ignored ...string) bool {
	fields := Without(a, ignored...)
	return len(fields) == len(Without(b, ignored...)) && !slices.ContainsFunc(fields, func(field bson.E) bool {
		ours, theirs := a.Lookup(field.Key), b.Lookup(field.Key)
		x, isNumber := ours.AsFloat64OK()
		y, alsoNumber := theirs.AsFloat64OK()
		return !ours.Equal(theirs) && (!isNumber || !alsoNumber || x != y)
	})
}
