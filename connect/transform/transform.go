// Package transform holds Kafka Connect's single message transforms and
// predicates. Errors name fields, but quote no values.
package transform

import (
	"fmt"
	"slices"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/connect/plugin"
)

// Transform changes a record, or drops it. It replaces what the record points to, and never writes to it.
type Transform func(*data.Record) (keep bool, err error)

const java = "org.apache.kafka.connect.transforms."

// Transforms are the standard transforms.
var Transforms = slices.Concat(
	sided("Cast", newCast, castSpec, nullToDefault),
	sided("ExtractField", newExtractField, extractPath, pathSyntax, nullToDefault),
	sided("Flatten", newFlatten, delimiter),
	sided("HeaderFrom", newHeaderFrom, fieldNames, headerNames, operation, nullToDefault),
	sided("HoistField", newHoistField, hoistName),
	sided("InsertField", newInsertField, topicField, partitionField, offsetField, timestampField, staticField, staticValue, nullToDefault),
	sided("MaskField", newMaskField, fieldNames, maskText, nullToDefault),
	sided("ReplaceField", newReplaceField, include, exclude, renames, nullToDefault),
	sided("SetSchemaMetadata", newSetSchemaMetadata, schemaName, schemaVersion, nullToDefault),
	sided("TimestampConverter", newTimestampConverter, targetType, timeField, timeFormat, precision, nullToDefault),
	whole("ValueToKey", newValueToKey, fieldNames, nullToDefault),
	whole("RegexRouter", newRegexRouter, routeRegex, routeReplacement),
	whole("TimestampRouter", newTimestampRouter, topicFormat, routeTimeFormat),
	whole("InsertHeader", newInsertHeader, headerName, headerLiteral),
	whole("DropHeaders", newDropHeaders, headerNames),
	whole("Filter", func(config.Values) (Transform, error) {
		return func(*data.Record) (bool, error) { return false, nil }, nil
	}),
)

var (
	nullToDefault = config.Bool("replace.null.with.default").Default(true).Doc("Let a field's default stand in for null.")
	fieldNames    = config.List("fields").Required().Doc("The names of the fields.")
)

func whole(name string, build func(config.Values) (Transform, error), keys ...config.Definition) plugin.Set[Transform] {
	return plugin.Set[Transform]{{Name: java + name, Kind: plugin.Transformation, Keys: keys, New: build}}
}

// edit gives the new key or value of a record.
type edit func(*data.Record, data.Typed) (data.Typed, error)

// sided makes the classes name$Key and name$Value.
func sided(name string, build func(config.Values) (edit, error), keys ...config.Definition) plugin.Set[Transform] {
	on := func(side func(*data.Record) *data.Typed) func(config.Values) (Transform, error) {
		return func(options config.Values) (Transform, error) {
			change, err := build(options)
			return func(r *data.Record) (keep bool, err error) {
				*side(r), err = change(r, *side(r))
				return true, err
			}, err
		}
	}
	return append(
		whole(name+"$Key", on(func(r *data.Record) *data.Typed { return &r.Key }), keys...),
		whole(name+"$Value", on(func(r *data.Record) *data.Typed { return &r.Value }), keys...)...)
}

// unlessNull lets a null key or value pass.
func unlessNull(change edit) edit {
	return func(r *data.Record, in data.Typed) (data.Typed, error) {
		if in.Value == nil {
			return in, nil
		}
		return change(r, in)
	}
}

// column is a field of a struct or of a map without a schema.
type column struct {
	name string
	data.Typed
}

// columnsOf takes a struct, or a map without a schema, apart.
func columnsOf(in data.Typed, orDefault bool) (columns []column, err error) {
	if value, ok := in.Value.(*data.Struct); ok && in.Schema != nil && len(value.Values) == len(value.Schema.Fields) {
		for i, field := range value.Schema.Fields {
			columns = append(columns, column{field.Name, data.Typed{Schema: field.Schema, Value: value.At(i, orDefault)}})
		}
		return columns, nil
	}
	value, ok := in.Value.(*data.Map)
	if !ok || in.Schema != nil {
		return nil, fmt.Errorf("needs a struct, or a map without a schema, but found %T; check the converter", in.Value)
	}
	for _, entry := range value.Entries() {
		name, ok := entry.Key.(string)
		if !ok {
			return nil, fmt.Errorf("needs a map whose keys are text, not %T", entry.Key)
		}
		columns = append(columns, column{name, data.Typed{Value: entry.Value}})
	}
	return columns, nil
}

// assemble puts columns together: into the map if there is no schema, and else as a struct like schema.
func assemble(schema *data.Schema, into *data.Map, columns []column) (data.Typed, error) {
	if schema == nil {
		for _, c := range columns {
			into.Put(c.name, c.Value)
		}
		return data.Typed{Value: into}, nil
	}
	out := &data.Struct{Schema: schema}
	for _, c := range columns {
		if c.Value == nil && !c.Schema.Optional && c.Schema.Default == nil {
			return data.Typed{}, inField(c.name, data.ErrRequired)
		}
		schema.Fields = append(schema.Fields, data.Field{Name: c.name, Schema: c.Schema})
		out.Values = append(out.Values, c.Value)
	}
	return data.Typed{Schema: schema, Value: out}, schema.CheckFields()
}

// basics copies the notes on a schema, but not its fields, its default or whether it is optional.
func basics(s *data.Schema) *data.Schema {
	if s == nil {
		return nil
	}
	return &data.Schema{Type: s.Type, Name: s.Name, Version: s.Version, Doc: s.Doc, Parameters: s.Parameters, Keys: s.Keys, Values: s.Values}
}

// hashCopy is the map that Java's transforms start from, or nil for a struct.
func hashCopy(in data.Typed) *data.Map {
	if value, ok := in.Value.(*data.Map); ok {
		return value.HashCopy()
	}
	return nil
}

func indexOf(columns []column, name string) int {
	return slices.IndexFunc(columns, func(c column) bool { return c.name == name })
}

// rewrite changes the named fields. As in Java, a map gains those that it lacks, as null.
func rewrite(in data.Typed, names []string, orDefault bool, change func(column) (data.Typed, error)) (data.Typed, error) {
	columns, err := columnsOf(in, orDefault)
	if err != nil {
		return in, err
	}
	for _, name := range names {
		if i := indexOf(columns, name); i >= 0 {
			if columns[i].Typed, err = change(columns[i]); err != nil {
				return in, inField(name, err)
			}
		} else if in.Schema == nil {
			columns = append(columns, column{name: name})
		}
	}
	schema := basics(in.Schema)
	if schema != nil {
		schema.Optional = in.Schema.Optional
	}
	return assemble(schema, hashCopy(in), columns)
}

func inField(name string, err error) error { return fmt.Errorf("field %q: %w", name, err) }

func noField(name string) error { return fmt.Errorf("there is no field %q", name) }
