package transform

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/data"
)

var (
	include = config.List("include").Doc("The fields to keep. Blank keeps all.")
	exclude = config.List("exclude").Doc("The fields to drop.")
	renames = config.List("renames").Doc("A list of old:new.")
)

func newReplaceField(options config.Values) (edit, error) {
	kept, dropped, orDefault, newNames := include.Get(options), exclude.Get(options), nullToDefault.Get(options), map[string]string{}
	for _, rename := range renames.Get(options) {
		from, to, _ := strings.Cut(rename, ":")
		if from == "" || to == "" || strings.Contains(to, ":") {
			return nil, fmt.Errorf("renames takes old:new, not %q", rename)
		}
		newNames[from] = to
	}
	return unlessNull(func(_ *data.Record, in data.Typed) (data.Typed, error) {
		columns, err := columnsOf(in, orDefault)
		if err != nil {
			return in, err
		}
		var out []column
		for _, c := range columns {
			if !slices.Contains(dropped, c.name) && (len(kept) == 0 || slices.Contains(kept, c.name)) {
				out = append(out, column{cmp.Or(newNames[c.name], c.name), c.Typed})
			}
		}
		return assemble(basics(in.Schema), data.NewHashMap(len(columns)), out)
	}), nil
}

var maskText = config.String("replacement").Doc("What replaces text and numbers. Blank gives each type's empty value.")

func newMaskField(options config.Values) (edit, error) {
	names, text, orDefault := fieldNames.Get(options), options[maskText.Name()], nullToDefault.Get(options)
	return unlessNull(func(_ *data.Record, in data.Typed) (data.Typed, error) {
		out, err := rewrite(in, names, orDefault, func(c column) (data.Typed, error) {
			value, err := mask(c.Value, text)
			return data.Typed{Schema: c.Schema, Value: value}, err
		})
		out.Schema = in.Schema
		return out, err
	}), nil
}

func mask(value any, text string) (any, error) {
	var empty any
	switch v := value.(type) {
	case nil:
		return nil, nil
	case string:
		return text, nil
	case int8, int16, int32, int64, float32, float64:
		return data.ParseNumber(data.TypeOf(v), cmp.Or(text, "0"))
	case data.Decimal:
		if text != "" {
			return data.ParseDecimal(text)
		}
		empty = data.Decimal{Unscaled: new(big.Int), Scale: v.Scale}
	case bool:
		empty = false
	case time.Time:
		empty = time.UnixMilli(0)
	case []any:
		empty = []any{}
	case *data.Map:
		empty = &data.Map{}
	}
	if empty == nil || text != "" {
		return nil, fmt.Errorf("cannot mask a %T in this way", value)
	}
	return empty, nil
}

const insertDoc = " End the name with ! to make the field required."

var (
	topicField     = config.String("topic.field").Doc("The field for the topic." + insertDoc)
	partitionField = config.String("partition.field").Doc("The field for the partition." + insertDoc)
	offsetField    = config.String("offset.field").Doc("The field for the offset, in sinks only." + insertDoc)
	timestampField = config.String("timestamp.field").Doc("The field for the record's time." + insertDoc)
	staticField    = config.String("static.field").Doc("The field for static.value." + insertDoc)
	staticValue    = config.String("static.value").Doc("The text for static.field.")
)

func newInsertField(options config.Values) (edit, error) {
	keys := []config.Key[string]{topicField, partitionField, offsetField, timestampField, staticField}
	schemas := []*data.Schema{{Type: data.TypeString}, {Type: data.TypeInt32}, {Type: data.TypeInt64}, data.Logical(data.TimestampName, true), {Type: data.TypeString}}
	names := make([]string, len(keys))
	for i, key := range keys {
		name, required := strings.CutSuffix(key.Get(options), "!")
		names[i], schemas[i].Optional = strings.TrimSuffix(name, "?"), !required
	}
	if _, given := options[staticValue.Name()]; cmp.Or(names...) == "" || staticField.Get(options) != "" && !given {
		return nil, errors.New("name at least one field to insert, and give static.field its static.value")
	}
	static, orDefault, needsOrigin := staticValue.Get(options), nullToDefault.Get(options), offsetField.Get(options) != ""
	return unlessNull(func(r *data.Record, in data.Typed) (data.Typed, error) {
		columns, err := columnsOf(in, orDefault)
		if err != nil {
			return in, err
		}
		if needsOrigin && r.Origin == nil {
			return in, errors.New("offset.field works only in a sink")
		}
		for i, value := range append(placeOf(r, in.Schema != nil), static) {
			if names[i] != "" && (value != nil || in.Schema != nil) {
				columns = append(columns, column{names[i], data.Typed{Schema: schemas[i], Value: value}})
			}
		}
		return assemble(basics(in.Schema), hashCopy(in), columns)
	}), nil
}

// placeOf gives a record's topic, partition, offset and time, or nil for what it lacks.
func placeOf(r *data.Record, logical bool) []any {
	var partition, offset, at any
	if r.Partition != nil {
		partition = *r.Partition
	}
	if r.Origin != nil {
		offset = r.Origin.Offset
	}
	if !r.Time.IsZero() {
		if at = r.Time; !logical {
			at = r.Time.UnixMilli()
		}
	}
	return []any{r.Topic, partition, offset, at}
}

var (
	schemaName    = config.String("schema.name").Doc("The schema's new name.")
	schemaVersion = config.Int("schema.version").Min(math.MinInt32).Max(math.MaxInt32).Doc("The schema's new version.")
)

func newSetSchemaMetadata(options config.Values) (edit, error) {
	name, setVersion, version := schemaName.Get(options), strings.TrimSpace(options[schemaVersion.Name()]) != "", int32(schemaVersion.Get(options))
	if name == "" && !setVersion {
		return nil, errors.New("set schema.name, schema.version or both")
	}
	orDefault := nullToDefault.Get(options)
	return func(_ *data.Record, in data.Typed) (data.Typed, error) {
		if in.Schema == nil {
			if in.Value == nil {
				return in, nil
			}
			return in, errors.New("needs a value with a schema")
		}
		schema := *in.Schema
		if schema.Name = cmp.Or(name, schema.Name); setVersion {
			schema.Version = &version
		}
		if _, isStruct := in.Value.(*data.Struct); !isStruct {
			return data.Typed{Schema: &schema, Value: in.Value}, nil
		}
		columns, err := columnsOf(in, orDefault)
		if err != nil {
			return in, err
		}
		schema.Fields = nil
		return assemble(&schema, nil, columns)
	}, nil
}

func newValueToKey(options config.Values) (Transform, error) {
	names, orDefault := fieldNames.Get(options), nullToDefault.Get(options)
	return func(r *data.Record) (bool, error) {
		picked, _, err := pick(r.Value, names, orDefault)
		if err != nil {
			return false, err
		}
		var schema *data.Schema
		if r.Value.Schema != nil {
			schema = &data.Schema{Type: data.TypeStruct}
		}
		r.Key, err = assemble(schema, data.NewHashMap(len(names)), picked)
		return true, err
	}, nil
}

// pick gives the named fields, and the rest. A map has null for any name; a struct must have the field.
func pick(in data.Typed, names []string, orDefault bool) (picked, rest []column, err error) {
	if rest, err = columnsOf(in, orDefault); err != nil {
		return nil, nil, err
	}
	for _, name := range names {
		switch i := indexOf(rest, name); {
		case i >= 0:
			picked = append(picked, rest[i])
		case in.Schema == nil:
			picked = append(picked, column{name: name})
		default:
			return nil, nil, noField(name)
		}
	}
	return picked, slices.DeleteFunc(rest, func(c column) bool { return slices.Contains(names, c.name) }), nil
}
