package bsondata

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// rootName names an inferred schema.
const rootName = "default"

func optional(kind data.Type) *data.Schema { return &data.Schema{Type: kind, Optional: true} }

var (
	optionalString = optional(data.TypeString)
	// undecided is the string schema of null, which gives way to any other.
	undecided     = optional(data.TypeString)
	optionalTime  = data.Logical(data.TimestampName, true)
	scalarSchemas = [...]*data.Schema{
		bson.TypeBoolean: optional(data.TypeBoolean), bson.TypeInt32: optional(data.TypeInt32), bson.TypeInt64: optional(data.TypeInt64),
		bson.TypeDouble: optional(data.TypeFloat64), bson.TypeBinary: optional(data.TypeBytes), bson.TypeNull: undecided,
		bson.TypeDateTime: optionalTime, bson.TypeTimestamp: optionalTime,
	}
)

// Infer gives the schema that the Java connector makes of a document. It
// returns previous, which may be nil, if that is the same: converters cache by pointer.
func Infer(document bson.Raw, previous *data.Schema) (*data.Schema, error) {
	var in inference
	schema, err := in.document(rootName, document)
	if err != nil {
		return nil, err
	}
	if schema.Optional = false; sameShape(schema, previous) {
		return previous, nil
	}
	return schema, nil
}

type inference struct{ budget }

func (in *inference) document(path string, document bson.Raw) (*data.Schema, error) {
	schema := &data.Schema{Type: data.TypeStruct, Optional: true, Name: path}
	for raw, value := range mongodb.Fields(document) {
		name := validText(raw)
		if name == "" {
			return nil, errors.New("a Connect schema cannot have a field without a name")
		}
		inner := name
		if isNested := value.Type == bson.TypeEmbeddedDocument || value.Type == bson.TypeArray; isNested && path != rootName && name != "_id" {
			inner = path + "_" + name
		}
		member, err := in.value(inner, value)
		if err != nil {
			return nil, fmt.Errorf("field %q: %w", name, err)
		}
		schema.Fields = append(schema.Fields, data.Field{Name: name, Schema: member})
	}
	// Of two fields with one name, the last gives the type.
	slices.Reverse(schema.Fields)
	slices.SortStableFunc(schema.Fields, fieldOrder)
	schema.Fields = slices.CompactFunc(schema.Fields, func(a, b data.Field) bool { return a.Name == b.Name })
	return schema, nil
}

func (in *inference) value(path string, value bson.RawValue) (*data.Schema, error) {
	switch {
	case value.Type == bson.TypeEmbeddedDocument:
		return in.document(path, value.Value)
	case value.Type == bson.TypeArray:
		return in.array(path, value.Value)
	case value.Type == bson.TypeDecimal128:
		number, err := decimalOf(value)
		schema := data.Logical(data.DecimalName, true)
		schema.Parameters = []data.Parameter{{Name: "scale", Value: strconv.Itoa(number.Scale)}}
		return schema, err
	case int(value.Type) < len(scalarSchemas):
		return cmp.Or(scalarSchemas[value.Type], optionalString), nil
	}
	return optionalString, nil
}

func (in *inference) array(path string, array bson.Raw) (*data.Schema, error) {
	items := undecided
	for _, value := range mongodb.Fields(array) {
		item, err := in.value(path, value)
		if err != nil {
			return nil, err
		}
		if items = in.merge(items, item); in.budget > mostCells {
			return nil, errTooManyCells
		} else if items == optionalString {
			break
		}
	}
	return &data.Schema{Type: data.TypeArray, Optional: true, Name: path, Values: items}, nil
}

// merge gives a schema for the values of both. It may change first, which no one else has.
func (in *inference) merge(first, second *data.Schema) *data.Schema {
	switch {
	case first == undecided:
		return second
	case second == undecided:
	case first.Type != second.Type:
		return optionalString
	case first.Type == data.TypeArray:
		first.Values = in.merge(first.Values, second.Values)
	case first.Type == data.TypeStruct:
		first.Fields = in.mergeFields(first.Fields, second.Fields)
	case !sameShape(first, second):
		return optionalString
	}
	return first
}

func (in *inference) mergeFields(first, second []data.Field) []data.Field {
	in.budget += budget(len(first))
	merged := make([]data.Field, 0, max(len(first), len(second)))
	for len(first) > 0 && len(second) > 0 {
		switch order := fieldOrder(first[0], second[0]); {
		case order < 0:
			merged, first = append(merged, first[0]), first[1:]
		case order > 0:
			merged, second = append(merged, second[0]), second[1:]
		default:
			merged = append(merged, data.Field{Name: first[0].Name, Schema: in.merge(first[0].Schema, second[0].Schema)})
			first, second = first[1:], second[1:]
		}
	}
	return append(append(merged, first...), second...)
}

// fieldOrder puts _id first, and the rest in the order of Java's strings.
func fieldOrder(a, b data.Field) int {
	switch {
	case a.Name == b.Name:
		return 0
	case a.Name == "_id":
		return -1
	case b.Name == "_id":
		return 1
	}
	for i := range min(len(a.Name), len(b.Name)) {
		if a.Name[i] != b.Name[i] {
			return cmp.Compare(utf16Rank(a.Name[i]), utf16Rank(b.Name[i]))
		}
	}
	return cmp.Compare(len(a.Name), len(b.Name))
}

// utf16Rank ranks a byte of UTF-8. In UTF-16, U+E000 to U+FFFF follow the higher planes.
func utf16Rank(c byte) int {
	if c == 0xee || c == 0xef {
		return int(c) + 0x100
	}
	return int(c)
}

// sameShape compares two inferred schemas.
func sameShape(a, b *data.Schema) bool {
	return a == b || a != nil && b != nil && a.Type == b.Type && a.Name == b.Name &&
		slices.Equal(a.Parameters, b.Parameters) && sameShape(a.Values, b.Values) &&
		slices.EqualFunc(a.Fields, b.Fields, func(a, b data.Field) bool { return a.Name == b.Name && sameShape(a.Schema, b.Schema) })
}
