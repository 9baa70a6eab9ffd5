package bsondata

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect/data"
)

var avroPrimitives = map[string]data.Type{
	"string": data.TypeString, "bytes": data.TypeBytes, "int": data.TypeInt32, "long": data.TypeInt64,
	"float": data.TypeFloat32, "double": data.TypeFloat64, "boolean": data.TypeBoolean,
}

// ParseAvro reads the part of Avro's schema language that the Java connector
// takes. An Avro library will not do, since a field's name may be a dotted path.
func ParseAvro(text string) (*data.Schema, error) {
	var root json.RawMessage
	if err := json.Unmarshal([]byte(text), &root); err != nil {
		return nil, fmt.Errorf("is not JSON: %w", err)
	}
	schema, err := avroRecords{}.parse(root, "", 0)
	if err == nil && (schema.Type != data.TypeStruct || schema.Optional) {
		return nil, errors.New("must be a record at its top")
	}
	return schema, err
}

// avroRecords are the records by full name. One that is being read is nil.
type avroRecords map[string]*data.Schema

type avroNode struct {
	Type, Items, Values json.RawMessage
	Name                string
	Namespace           *string
	Fields              []struct {
		Name          string
		Type, Default json.RawMessage
	}
}

// parse gives a schema whose top level the caller may change.
func (r avroRecords) parse(raw json.RawMessage, namespace string, depth int) (*data.Schema, error) {
	var (
		kind     string
		branches []json.RawMessage
		node     avroNode
	)
	switch {
	case depth > data.MaxDepth:
		return nil, data.ErrTooDeep
	case json.Unmarshal(raw, &kind) == nil:
		return r.named(kind, namespace)
	case json.Unmarshal(raw, &branches) == nil:
		return r.union(branches, namespace, depth+1)
	case json.Unmarshal(raw, &node) != nil || json.Unmarshal(node.Type, &kind) != nil:
		return nil, errors.New(`a type must be a name, a union, or an object whose "type" is a name`)
	}
	switch kind {
	case "record":
		return r.record(node, namespace, depth+1)
	case "array":
		items, err := r.parse(node.Items, namespace, depth+1)
		return &data.Schema{Type: data.TypeArray, Values: items}, err
	case "map":
		values, err := r.parse(node.Values, namespace, depth+1)
		return &data.Schema{Type: data.TypeMap, Keys: &data.Schema{Type: data.TypeString}, Values: values}, err
	}
	return r.named(kind, namespace)
}

func (r avroRecords) named(name, namespace string) (*data.Schema, error) {
	if kind, ok := avroPrimitives[name]; ok {
		return &data.Schema{Type: kind}, nil
	}
	for _, full := range []string{fullName(name, namespace), name} {
		if record, defined := r[full]; record != nil {
			return new(*record), nil
		} else if defined {
			return nil, fmt.Errorf("the record %s holds itself, which no converter can write", full)
		}
	}
	return nil, fmt.Errorf("the type %q cannot be used: write string for an enum and bytes for fixed, and define a record before its use", name)
}

func fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

func (r avroRecords) union(branches []json.RawMessage, namespace string, depth int) (*data.Schema, error) {
	null := slices.IndexFunc(branches, func(branch json.RawMessage) bool {
		var node avroNode
		return string(branch) == `"null"` || json.Unmarshal(branch, &node) == nil && string(node.Type) == `"null"`
	})
	if len(branches) != 2 || null < 0 {
		return nil, errors.New("a union must be of null and one other type")
	}
	schema, err := r.parse(branches[1-null], namespace, depth)
	if err == nil {
		schema.Optional = true
	}
	return schema, err
}

func (r avroRecords) record(node avroNode, namespace string, depth int) (*data.Schema, error) {
	name := fullName(node.Name, *cmp.Or(node.Namespace, &namespace))
	if _, defined := r[name]; defined || node.Name == "" || node.Fields == nil {
		return nil, fmt.Errorf("the record %q needs fields, and a name that no other has", name)
	}
	r[name] = nil
	schema := &data.Schema{Type: data.TypeStruct, Name: name}
	for _, field := range node.Fields {
		member, err := r.parse(field.Type, name[:max(0, strings.LastIndex(name, "."))], depth)
		// Java drops the default of a union.
		if err == nil && field.Default != nil && !member.Optional {
			member.Default, err = avroDefault(new(*member), field.Default)
		}
		if err != nil {
			return nil, fmt.Errorf("field %q: %w", field.Name, err)
		}
		schema.Fields = append(schema.Fields, data.Field{Name: field.Name, Schema: member})
	}
	r[name] = new(*schema)
	return schema, schema.CheckFields()
}

var errBadDefault = errors.New("the default does not fit the type")

func avroDefault(schema *data.Schema, raw json.RawMessage) (any, error) {
	if raw == nil || string(raw) == "null" {
		if schema.Optional || raw == nil && schema.Default != nil {
			return schema.Default, nil
		}
		return nil, errBadDefault
	}
	switch schema.Type {
	case data.TypeString:
		return decodeDefault[string](raw)
	case data.TypeBoolean:
		return decodeDefault[bool](raw)
	case data.TypeInt32:
		return decodeDefault[int32](raw)
	case data.TypeInt64:
		return decodeDefault[int64](raw)
	case data.TypeFloat32:
		return decodeDefault[float32](raw)
	case data.TypeFloat64:
		return decodeDefault[float64](raw)
	case data.TypeBytes:
		// Avro writes each byte as the character with its number.
		text, err := decodeDefault[string](raw)
		content := []byte{}
		for _, r := range text {
			content = append(content, byte(r))
		}
		return content, err
	case data.TypeArray:
		items, err := decodeDefault[[]json.RawMessage](raw)
		values := make([]any, len(items))
		for i := 0; i < len(items) && err == nil; i++ {
			values[i], err = avroDefault(schema.Values, items[i])
		}
		return values, err
	}
	return objectDefault(schema, raw)
}

func objectDefault(schema *data.Schema, raw json.RawMessage) (any, error) {
	members, err := decodeDefault[map[string]json.RawMessage](raw)
	if schema.Type == data.TypeMap {
		entries := &data.Map{}
		for _, name := range slices.Sorted(maps.Keys(members)) {
			value, bad := avroDefault(schema.Values, members[name])
			entries.Put(name, value)
			err = cmp.Or(err, bad)
		}
		return entries, err
	}
	values := make([]any, len(schema.Fields))
	for i := 0; i < len(values) && err == nil; i++ {
		values[i], err = avroDefault(schema.Fields[i].Schema, members[schema.Fields[i].Name])
	}
	return &data.Struct{Schema: schema, Values: values}, err
}

func decodeDefault[T any](raw json.RawMessage) (value T, err error) {
	if json.Unmarshal(raw, &value) != nil {
		err = errBadDefault
	}
	return value, err
}
