package convert

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect/data"
)

const (
	confluent      = "io.confluent.connect.avro."
	unnamedRecord  = confluent + "ConnectDefault"
	mapEntryRecord = confluent + "MapEntry"
)

var (
	avroTypeNames = map[data.Type]string{
		data.TypeInt8: "int", data.TypeInt16: "int", data.TypeInt32: "int", data.TypeInt64: "long",
		data.TypeFloat32: "float", data.TypeFloat64: "double",
	}
	avroLogical = map[string]string{
		data.DecimalName: "decimal", data.DateName: "date", data.TimeName: "time-millis", data.TimestampName: "timestamp-millis",
	}
)

// avroBuilder translates a Connect schema. It keeps the first error.
type avroBuilder struct {
	meta    bool
	defined map[string]bool
	err     error
}

func avroSchemaOf(schema *data.Schema, meta bool) (string, error) {
	b := avroBuilder{meta: meta, defined: map[string]bool{}}
	text, err := appendTree(nil, b.build(schema, 0))
	return string(text), cmp.Or(b.err, err)
}

func (b *avroBuilder) build(schema *data.Schema, depth int) any {
	if b.err != nil || schema == nil || depth > data.MaxDepth {
		b.err = errors.New("a part of the schema is missing, or " + data.ErrTooDeep.Error())
		return nil
	}
	switch tree := b.required(schema, depth+1); {
	case !schema.Optional:
		return tree
	case schema.Default == nil:
		return []any{"null", tree}
	default:
		return []any{tree, "null"}
	}
}

func (b *avroBuilder) required(schema *data.Schema, depth int) any {
	node := object("type", cmp.Or(avroTypeNames[schema.Type], string(schema.Type)))
	switch schema.Type {
	case data.TypeInt8, data.TypeInt16:
		node.Put("connect.type", string(schema.Type))
	case data.TypeArray:
		node.Put("items", b.build(schema.Values, depth))
	case data.TypeMap:
		if keys := schema.Keys; keys != nil && keys.Type == data.TypeString && !keys.Optional {
			node.Put("values", b.build(schema.Values, depth))
			break
		}
		entry := []data.Field{{Name: "key", Schema: schema.Keys}, {Name: "value", Schema: schema.Values}}
		node = object("type", "array", "items", b.record(b.unused(mapEntryRecord), entry, depth))
	case data.TypeStruct:
		if b.defined[schema.Name] {
			return schema.Name
		}
		node = b.record(cmp.Or(schema.Name, b.unused(unnamedRecord)), schema.Fields, depth)
	}
	if schema.Name == data.DecimalName {
		scale, _ := strconv.ParseInt(schema.Parameter("scale"), 10, 32)
		precision, _ := strconv.ParseInt(schema.Parameter("connect.decimal.precision"), 10, 32)
		node.Put("scale", scale)
		node.Put("precision", cmp.Or(precision, 64))
	}
	if b.meta {
		annotate(node, "connect.", schema)
		if schema.Name != "" {
			node.Put("connect.name", schema.Name)
		}
	}
	if logical := avroLogical[schema.Name]; logical != "" {
		node.Put("logicalType", logical)
	}
	if node.Len() == 1 {
		return node.Get("type")
	}
	return node
}

// unused numbers a name that is taken.
func (b *avroBuilder) unused(base string) string {
	name := base
	for n := 2; b.defined[name]; n++ {
		name = base + strconv.Itoa(n)
	}
	return name
}

func (b *avroBuilder) record(name string, fields []data.Field, depth int) *data.Map {
	b.defined[name] = true
	dot := strings.LastIndex(name, ".")
	trees := []any{}
	for _, field := range fields {
		tree := object("name", field.Name, "type", b.build(field.Schema, depth))
		if b.err == nil && (field.Schema.Optional || field.Schema.Default != nil) {
			tree.Put("default", b.defaultOf(field.Schema))
		}
		trees = append(trees, tree)
	}
	return object("type", "record", "name", name[dot+1:], "namespace", name[:max(dot, 0)], "fields", trees)
}

func (b *avroBuilder) defaultOf(schema *data.Schema) any {
	tree, err := jsonConverter{orDefault: true}.toTree(schema, schema.Default, 0)
	b.err = cmp.Or(b.err, err)
	if raw, ok := tree.([]byte); ok {
		// Avro writes each byte as the character with its number.
		runes, _ := mapSlice(raw, func(c byte) (rune, error) { return rune(c), nil })
		return string(runes)
	}
	return tree
}
