package convert

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect/data"
)

// maxAvroTypes bounds a schema with its named types written out, which can double at each level.
const maxAvroTypes = 100_000

// avroPlan says how to read one Avro type, and what it is in Connect's terms.
type avroPlan struct {
	kind   string
	schema *data.Schema
	// parts are a record's fields, a union's branches, or the items of an array or a map.
	parts   []*avroPlan
	name    string
	symbols []any
	size    int64
	weight  int
}

var avroPrimitives = map[string]data.Type{
	"null": data.TypeString, "boolean": data.TypeBoolean, "int": data.TypeInt32, "long": data.TypeInt64, "float": data.TypeFloat32,
	"double": data.TypeFloat64, "bytes": data.TypeBytes, "string": data.TypeString,
}

// avroNames holds the named types that are complete, so a type that holds itself is not found.
type avroNames map[string]*avroPlan

func planAvro(text string) (*avroPlan, error) {
	tree, err := parseTree([]byte(text))
	if err != nil {
		return nil, err
	}
	return avroNames{}.plan(tree, "")
}

func (names avroNames) plan(tree any, space string) (p *avroPlan, err error) {
	switch node := tree.(type) {
	case string:
		if kind, ok := avroPrimitives[node]; ok {
			return &avroPlan{kind: node, weight: 1, schema: &data.Schema{Type: kind, Optional: node == "null"}}, nil
		}
		if named := cmp.Or(names[space+"."+node], names[node]); named != nil {
			return named, nil
		}
		return nil, fmt.Errorf("the type %q is unknown, holds itself or lies in another schema, none of which is supported", node)
	case []any:
		p, err = names.union(node, space)
	case *data.Map:
		p, err = names.complex(node, space)
	default:
		err = errors.New("not an Avro schema")
	}
	if err != nil {
		return nil, err
	}
	p.weight = 1
	for _, part := range p.parts {
		if p.weight += part.weight; p.weight > maxAvroTypes {
			return nil, fmt.Errorf("the schema has more than %d types", maxAvroTypes)
		}
	}
	return p, nil
}

// union gives an optional schema, or for several types a struct with one field set.
func (names avroNames) union(branches []any, space string) (*avroPlan, error) {
	parts, err := mapSlice(branches, func(branch any) (*avroPlan, error) { return names.plan(branch, space) })
	schema := data.Schema{Type: data.TypeStruct, Name: confluent + "Union"}
	for _, part := range parts {
		if part.kind != "null" {
			branch := *part.schema
			branch.Optional = true
			schema.Fields = append(schema.Fields, data.Field{Name: part.branchName(), Schema: &branch})
		}
	}
	if err := cmp.Or(err, schema.CheckFields()); err != nil {
		return nil, err
	}
	p := &avroPlan{kind: "union", parts: parts, schema: &schema}
	optional := len(schema.Fields) < len(parts)
	if len(schema.Fields) == 1 {
		p.kind, p.schema = "optional", schema.Fields[0].Schema
	}
	p.schema.Optional = optional
	return p, nil
}

func (p *avroPlan) branchName() string {
	return cmp.Or(p.name[strings.LastIndex(p.name, ".")+1:], p.kind)
}

func (names avroNames) complex(node *data.Map, space string) (p *avroPlan, err error) {
	p = &avroPlan{kind: member[string](node, "type"), schema: &data.Schema{}}
	switch p.kind {
	case "record", "enum", "fixed":
		err = names.define(p, node, space)
	case "array", "map":
		err = names.collection(p, node, space)
	default:
		if p.schema.Type = avroPrimitives[p.kind]; p.schema.Type == "" {
			return names.plan(node.Get("type"), space)
		}
	}
	return p, cmp.Or(err, p.annotate(node))
}

func (names avroNames) collection(p *avroPlan, node *data.Map, space string) error {
	items, err := names.plan(node.Get(map[string]string{"array": "items", "map": "values"}[p.kind]), space)
	if err != nil {
		return err
	}
	p.parts, p.schema = []*avroPlan{items}, &data.Schema{Type: data.TypeArray, Values: items.schema}
	if fields := items.schema.Fields; p.kind == "map" {
		p.schema.Type, p.schema.Keys = data.TypeMap, &data.Schema{Type: data.TypeString}
	} else if strings.HasPrefix(items.name, mapEntryRecord) && len(fields) == 2 {
		p.kind, p.parts, p.schema = "entries", items.parts, &data.Schema{Type: data.TypeMap, Keys: fields[0].Schema, Values: fields[1].Schema}
	}
	return nil
}

func (names avroNames) define(p *avroPlan, node *data.Map, space string) error {
	if own, ok := node.Get("namespace").(string); ok {
		space = own
	}
	if p.name = member[string](node, "name"); !strings.Contains(p.name, ".") && space != "" {
		p.name = space + "." + p.name
	}
	if !strings.HasPrefix(p.name, unnamedRecord) {
		p.schema.Name = p.name
	}
	p.schema.Type = map[string]data.Type{"record": data.TypeStruct, "enum": data.TypeString, "fixed": data.TypeBytes}[p.kind]
	p.symbols = member[[]any](node, "symbols")
	p.size, _ = member[json.Number](node, "size").Int64()
	for _, tree := range member[[]any](node, "fields") {
		field, ok := tree.(*data.Map)
		if !ok {
			return errors.New("a field must be an object")
		}
		part, err := names.plan(field.Get("type"), p.name[:max(0, strings.LastIndex(p.name, "."))])
		if err != nil {
			return err
		}
		p.parts = append(p.parts, part)
		p.schema.Fields = append(p.schema.Fields, data.Field{Name: member[string](field, "name"), Schema: withDefault(part.schema, field.Get("default"))})
	}
	names[p.name] = p
	return p.schema.CheckFields()
}

// withDefault keeps a default that is text, a number or a boolean.
func withDefault(schema *data.Schema, tree any) *data.Schema {
	if tree == nil || slices.Contains([]data.Type{data.TypeBytes, data.TypeArray, data.TypeMap, data.TypeStruct}, schema.Type) {
		return schema
	}
	value, err := jsonConverter{}.fromTree(schema, tree)
	if err != nil {
		return schema
	}
	changed := *schema
	changed.Default = value
	return &changed
}

func (p *avroPlan) annotate(node *data.Map) (err error) {
	s := p.schema
	if narrow := data.Type(member[string](node, "connect.type")); p.kind == "int" && (narrow == data.TypeInt8 || narrow == data.TypeInt16) {
		s.Type = narrow
	}
	s.Name, s.Doc = cmp.Or(member[string](node, "connect.name"), s.Name), member[string](node, "connect.doc")
	s.Version = versionOf(node, "connect.version")
	s.Parameters, err = parametersOf(node, "connect.parameters")
	for name, logical := range avroLogical {
		if known := data.Logical(name, false); logical == member[string](node, "logicalType") && known.Type == s.Type {
			s.Name, s.Version = name, known.Version
		}
	}
	if s.Name == data.DecimalName && s.Parameter("scale") == "" {
		s.Parameters = append(s.Parameters, data.Parameter{Name: "scale", Value: string(cmp.Or(member[json.Number](node, "scale"), "0"))})
	}
	return err
}
