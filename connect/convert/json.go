package convert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/connect/plugin"
)

var (
	schemasEnable = config.Bool("schemas.enable").Default(true).Doc("Wrap each value in an envelope with its schema.")
	decimalFormat = plugin.Choice("decimal.format", "BASE64", "NUMERIC").Default("BASE64").Doc("How decimals are written. Both forms are read.")
	nullToDefault = config.Bool("replace.null.with.default").Default(true).Doc("Let a field's default stand in for null.")
	cacheSize     = config.Int("schemas.cache.size").Doc("Has no effect: caches size themselves.")
	jsonKeys      = []config.Definition{schemasEnable, decimalFormat, nullToDefault, cacheSize}
)

type jsonConverter struct {
	envelope, numeric, orDefault bool
	// last, if set, spares a run of records with one schema its translation.
	last *envelopeStart
}

// envelopeStart is the text before the payloads of a schema.
type envelopeStart struct {
	schema *data.Schema
	text   []byte
}

func newJSON(options config.Values) (Converter, error) {
	return jsonConverter{
		envelope: schemasEnable.Get(options), orDefault: nullToDefault.Get(options),
		numeric: strings.EqualFold(decimalFormat.Get(options), "NUMERIC"), last: &envelopeStart{},
	}, nil
}

func (c jsonConverter) Encode(_ context.Context, _ Place, typed data.Typed) ([]byte, error) {
	if typed.Schema == nil && typed.Value == nil {
		return nil, nil
	}
	tree, err := c.toTree(typed.Schema, typed.Value, 0)
	if err != nil {
		return nil, err
	}
	if !c.envelope {
		return appendTree(nil, tree)
	}
	start := cmp.Or(c.last, &envelopeStart{})
	if start.text == nil || start.schema != typed.Schema {
		schema, err := c.schemaToTree(typed.Schema, 0)
		if err != nil {
			return nil, err
		}
		text, err := appendTree([]byte(`{"schema":`), schema)
		if err != nil {
			return nil, err
		}
		*start = envelopeStart{typed.Schema, append(text, `,"payload":`...)}
	}
	out, err := appendTree(slices.Clip(start.text), tree)
	if len(out) > data.MaxBytes {
		return nil, errTooLarge
	}
	return append(out, '}'), err
}

var errEnvelope = errors.New(`with schemas.enable the JSON must have the members "schema" and "payload" and no others; ` +
	"for plain JSON, set the converter's schemas.enable to false")

func (c jsonConverter) Decode(_ context.Context, _ Place, raw []byte) (typed data.Typed, err error) {
	if raw == nil || len(raw) == 0 && !c.envelope {
		return typed, nil
	}
	tree, err := parseTree(raw)
	if err != nil {
		return typed, err
	}
	if c.envelope {
		envelope, ok := tree.(*data.Map)
		if !ok || envelope.Len() != 2 || envelope.Without([]string{"schema", "payload"}).Len() != 0 {
			return typed, errEnvelope
		}
		if schema := envelope.Get("schema"); schema != nil {
			if typed.Schema, err = c.schemaFromTree(schema); err != nil {
				return typed, fmt.Errorf("schema: %w", err)
			}
		}
		tree = envelope.Get("payload")
	}
	typed.Value, err = c.fromTree(typed.Schema, tree)
	return typed, err
}

func (c jsonConverter) toTree(schema *data.Schema, value any, depth int) (any, error) {
	switch {
	case depth > data.MaxDepth:
		return nil, data.ErrTooDeep
	case value == nil && schema != nil && schema.Default != nil && c.orDefault:
		value = schema.Default
	case value == nil && schema != nil && !schema.Optional:
		return nil, data.ErrRequired
	case value == nil:
		return nil, nil
	}
	shape := schema
	if shape == nil {
		if shape = (&data.Schema{Type: data.TypeOf(value)}); shape.Type == "" || shape.Type == data.TypeStruct {
			return nil, fmt.Errorf("a %T needs a schema", value)
		}
	}
	if decimal, ok := value.(data.Decimal); ok && c.numeric && shape.Name == data.DecimalName {
		return decimal, nil
	}
	value, err := shape.ToPhysical(value)
	switch v := value.(type) {
	case []any:
		return mapSlice(v, func(item any) (any, error) { return c.toTree(shape.Values, item, depth+1) })
	case *data.Map:
		return c.mapToTree(shape, v, depth+1)
	case *data.Struct:
		fields := make(structTree, len(shape.Fields))
		for i, field := range shape.Fields {
			tree, err := c.toTree(field.Schema, v.Values[i], depth+1)
			if err != nil {
				return nil, inField(field.Name, err)
			}
			fields[i] = data.Entry{Key: field.Name, Value: tree}
		}
		return fields, nil
	}
	return value, err
}

// mapToTree gives an object if the keys are text, and else a list of pairs.
func (c jsonConverter) mapToTree(schema *data.Schema, value *data.Map, depth int) (any, error) {
	asObject := schema.Keys == nil || schema.Keys.Type == data.TypeString
	members, pairs := &data.Map{}, []any{}
	for _, entry := range value.Entries() {
		key, keyErr := c.toTree(schema.Keys, entry.Key, depth)
		item, err := c.toTree(schema.Values, entry.Value, depth)
		if err := errors.Join(keyErr, err); err != nil {
			return nil, err
		}
		name, isText := key.(string)
		if !isText {
			name, asObject = "null", asObject && schema.Keys != nil
		}
		members.Put(name, item)
		pairs = append(pairs, []any{key, item})
	}
	if asObject {
		return members, nil
	}
	return pairs, nil
}
