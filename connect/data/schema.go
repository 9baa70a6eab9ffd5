// Package data is Kafka Connect's data model: records, schemas and values.
//
// A value is nil, bool, int8, int16, int32, int64, float32, float64, string,
// []byte, []any, *Map or *Struct. Under a logical schema it is a Decimal or a
// time.Time. Values and schemas are shared, so nothing changes one that it was given.
package data

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// Limits on what converters read and write.
const (
	MaxDepth = 200
	MaxBytes = 64 << 20
)

// ErrTooDeep is returned for a value or a schema past MaxDepth.
var ErrTooDeep = fmt.Errorf("nested more than %d levels deep", MaxDepth)

// Type is the physical type of a schema.
type Type string

// The types.
const (
	TypeInt8    Type = "int8"
	TypeInt16   Type = "int16"
	TypeInt32   Type = "int32"
	TypeInt64   Type = "int64"
	TypeFloat32 Type = "float32"
	TypeFloat64 Type = "float64"
	TypeBoolean Type = "boolean"
	TypeString  Type = "string"
	TypeBytes   Type = "bytes"
	TypeArray   Type = "array"
	TypeMap     Type = "map"
	TypeStruct  Type = "struct"
)

// Schema describes a value. A nil *Schema means that the value has none.
type Schema struct {
	Type     Type
	Optional bool
	Default  any
	Name     string
	// Version is nil if the schema has none.
	Version    *int32
	Doc        string
	Parameters []Parameter
	// Fields belong to a struct, Keys to a map, and Values to a map or an array.
	Fields       []Field
	Keys, Values *Schema
}

// Parameter is a note on a schema, such as a decimal's scale.
type Parameter struct{ Name, Value string }

// Field is a member of a struct.
type Field struct {
	Name   string
	Schema *Schema
}

// Index gives the position of a field, or -1.
func (s *Schema) Index(name string) int {
	return slices.IndexFunc(s.Fields, func(f Field) bool { return f.Name == name })
}

// Parameter gives the value of a parameter, or "".
func (s *Schema) Parameter(name string) string {
	for _, p := range s.Parameters {
		if p.Name == name {
			return p.Value
		}
	}
	return ""
}

// CheckFields refuses a struct that has a name twice.
func (s *Schema) CheckFields() error {
	seen := make(map[string]bool, len(s.Fields))
	for _, field := range s.Fields {
		if seen[field.Name] {
			return fmt.Errorf("the field %q occurs twice", field.Name)
		}
		seen[field.Name] = true
	}
	return nil
}

// Struct is a value with a struct schema. Values lie in the order of the fields.
type Struct struct {
	Schema *Schema
	Values []any
}

// At gives a field's value. With orDefault, the field's default stands in for null.
func (s *Struct) At(index int, orDefault bool) any {
	if s.Values[index] == nil && orDefault {
		return s.Schema.Fields[index].Schema.Default
	}
	return s.Values[index]
}

// TypeOf gives the type of a physical value, or "".
func TypeOf(value any) Type {
	switch value.(type) {
	case int8:
		return TypeInt8
	case int16:
		return TypeInt16
	case int32:
		return TypeInt32
	case int64:
		return TypeInt64
	case float32:
		return TypeFloat32
	case float64:
		return TypeFloat64
	case bool:
		return TypeBoolean
	case string:
		return TypeString
	case []byte:
		return TypeBytes
	case []any:
		return TypeArray
	case *Map:
		return TypeMap
	case *Struct:
		return TypeStruct
	}
	return ""
}

// ErrRequired is returned for null under a schema that is not optional.
var ErrRequired = errors.New("null where the schema requires a value")

// Typed is a value with its schema, which may be nil.
type Typed struct {
	Schema *Schema
	Value  any
}

// Header is a record header. A name may occur more than once.
type Header struct {
	Name string
	Typed
}

// Record is what sources give, transforms change and sinks take.
type Record struct {
	Topic string
	// Partition, if nil in a source's record, is chosen by the key as Java does.
	Partition  *int32
	Key, Value Typed
	Headers    []Header
	// Time, if zero in a source's record, is the time of writing.
	Time time.Time
	// Origin is where a sink's record was read, whatever transforms do to Topic. It is nil in a source.
	Origin *Origin
}

// Origin is a record's place in Kafka.
type Origin struct {
	Topic     string
	Partition int32
	Offset    int64
	// TopicID tells the topic from an earlier one of its name.
	TopicID string
	// Appended says that the broker set the record's time, not its producer.
	Appended bool
}
