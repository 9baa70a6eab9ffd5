package bsondata

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// mostCells bounds the work on one document. The items of an array share a
// schema, so n items with a field each of their own make n² values.
const mostCells = 8 << 20

var errTooManyCells = fmt.Errorf("the document makes more than %d values under its schema", mostCells)

// budget counts the values that a document has made.
type budget int

func (b *budget) spend(cells int) error {
	if *b += budget(cells); *b > mostCells {
		return errTooManyCells
	}
	return nil
}

// Fit gives a document as a value of a struct schema. What is not a string
// where the schema has one becomes JSON. Errors name fields, but quote no values.
func (f Formatter) Fit(schema *data.Schema, document bson.Raw) (any, error) {
	fit := fitter{Formatter: f}
	return fit.structOf(schema, document)
}

type fitter struct {
	Formatter
	budget
	scratch []byte
}

func (f *fitter) value(schema *data.Schema, value bson.RawValue) (any, error) {
	isDocument := value.Type == bson.TypeEmbeddedDocument
	switch {
	case value.Type == bson.TypeNull && schema.Optional:
		return nil, nil
	case schema.Type == data.TypeString:
		return f.text(value), nil
	case schema.Type == data.TypeStruct && isDocument:
		return f.structOf(schema, value.Value)
	case schema.Type == data.TypeMap && isDocument:
		return f.mapOf(schema, value.Value)
	case schema.Type == data.TypeArray && value.Type == bson.TypeArray:
		return f.arrayOf(schema, value.Value)
	case schema.Type == data.TypeBoolean && value.Type == bson.TypeBoolean:
		return value.Boolean(), nil
	case schema.Name == data.DecimalName && value.Type == bson.TypeDecimal128:
		return decimalOf(value)
	}
	if scalar := scalarOf(schema, value); scalar != nil {
		return scalar, nil
	}
	return nil, fmt.Errorf("the schema has %s, but the value is of type %s", schema.Type, value.Type)
}

func (f *fitter) text(value bson.RawValue) string {
	if value.Type == bson.TypeString {
		return validText(mongodb.Text(value))
	}
	f.scratch = f.appendValue(f.scratch[:0], value)
	if f.scratch[0] == '"' {
		return string(f.scratch[1 : len(f.scratch)-1])
	}
	return string(f.scratch)
}

func (f *fitter) structOf(schema *data.Schema, document bson.Raw) (any, error) {
	if err := f.spend(len(schema.Fields)); err != nil {
		return nil, err
	}
	find := finderFor(document, len(schema.Fields))
	values := make([]any, len(schema.Fields))
	for i, field := range schema.Fields {
		var err error
		if value := lookupPath(find, field.Name); !value.IsZero() {
			values[i], err = f.value(field.Schema, value)
		} else if values[i] = field.Schema.Default; values[i] == nil && !field.Schema.Optional {
			err = errors.New("the schema requires it, and the document lacks it")
		}
		if err != nil {
			return nil, fmt.Errorf("field %q: %w", field.Name, err)
		}
	}
	return &data.Struct{Schema: schema, Values: values}, nil
}

// finder gives a document's first field of a name, or the zero value.
type finder struct {
	document bson.Raw
	index    map[string]bson.RawValue
}

func finderFor(document bson.Raw, lookups int) finder {
	const worthAnIndex = 32
	find := finder{document: document}
	if lookups >= worthAnIndex {
		find.index = map[string]bson.RawValue{}
		for name, value := range mongodb.Fields(document) {
			if key := validText(name); find.index[key].IsZero() {
				find.index[key] = value
			}
		}
	}
	return find
}

func (f finder) get(wanted string) bson.RawValue {
	if f.index != nil {
		return f.index[wanted]
	}
	for name, value := range mongodb.Fields(f.document) {
		if string(name) == wanted {
			return value
		}
	}
	return bson.RawValue{}
}

// lookupPath takes a name as it is, or else as a dotted path.
func lookupPath(find finder, path string) bson.RawValue {
	value := find.get(path)
	if first, rest, dotted := strings.Cut(path, "."); value.IsZero() && dotted && !strings.HasSuffix(path, ".") {
		if inner, ok := find.get(first).DocumentOK(); ok {
			return lookupPath(finder{document: inner}, rest)
		}
	}
	return value
}

func (f *fitter) mapOf(schema *data.Schema, document bson.Raw) (any, error) {
	entries := &data.Map{}
	for name, value := range mongodb.Fields(document) {
		entry, err := f.value(schema.Values, value)
		if err != nil {
			return nil, err
		}
		entries.Put(validText(name), entry)
	}
	return entries, nil
}

func (f *fitter) arrayOf(schema *data.Schema, array bson.Raw) (any, error) {
	items := []any{}
	for _, value := range mongodb.Fields(array) {
		item, err := f.value(schema.Values, value)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// scalarOf gives bytes or a number, or nil if the value is neither what the schema has.
func scalarOf(schema *data.Schema, value bson.RawValue) any {
	if schema.Type == data.TypeBytes {
		return bytesOf(value)
	}
	switch value.Type {
	case bson.TypeDouble:
		return numberOf(schema, value.Double(), data.Saturate(value.Double(), data.TypeInt64))
	case bson.TypeInt32, bson.TypeInt64:
		return integerOf(schema, value.AsInt64())
	case bson.TypeDateTime:
		return integerOf(schema, value.DateTime())
	case bson.TypeTimestamp:
		seconds, _ := value.Timestamp()
		return integerOf(schema, int64(int32(seconds))*1000)
	}
	return nil
}

func bytesOf(value bson.RawValue) any {
	switch value.Type {
	case bson.TypeString:
		return []byte(validText(mongodb.Text(value)))
	case bson.TypeBinary:
		_, content := value.Binary()
		return slices.Clip(content)
	case bson.TypeEmbeddedDocument:
		return slices.Clip(value.Value)
	}
	return nil
}

func integerOf(schema *data.Schema, n int64) any {
	if schema.Name == data.TimestampName {
		return time.UnixMilli(n).UTC()
	}
	return numberOf(schema, float64(n), n)
}

// numberOf narrows as Java's casts do.
func numberOf(schema *data.Schema, n float64, long int64) any {
	switch schema.Type {
	case data.TypeInt32:
		return int32(long)
	case data.TypeInt64:
		return long
	case data.TypeFloat32:
		return float32(n)
	case data.TypeFloat64:
		return n
	}
	return nil
}

func decimalOf(value bson.RawValue) (data.Decimal, error) {
	number := value.Decimal128()
	unscaled, exponent, err := number.BigInt()
	if high, _ := number.GetBytes(); err != nil || unscaled.Sign() == 0 && high>>63 == 1 {
		return data.Decimal{}, errors.New("a Connect decimal cannot be NaN, infinite or negative zero")
	}
	return data.Decimal{Unscaled: unscaled, Scale: -exponent}, nil
}
