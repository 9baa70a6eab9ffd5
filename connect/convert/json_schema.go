package convert

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/lifeboat-dr/lifeboat/connect/data"
)

var (
	jsonTypeNames = map[data.Type]string{data.TypeFloat32: "float", data.TypeFloat64: "double"}
	jsonTypes     = map[string]data.Type{
		"int8": data.TypeInt8, "int16": data.TypeInt16, "int32": data.TypeInt32, "int64": data.TypeInt64,
		"float": data.TypeFloat32, "double": data.TypeFloat64, "boolean": data.TypeBoolean, "string": data.TypeString,
		"bytes": data.TypeBytes, "array": data.TypeArray, "map": data.TypeMap, "struct": data.TypeStruct,
	}
)

func (c jsonConverter) schemaToTree(schema *data.Schema, depth int) (any, error) {
	if schema == nil {
		return nil, nil
	}
	if depth > data.MaxDepth {
		return nil, data.ErrTooDeep
	}
	node := object("type", cmp.Or(jsonTypeNames[schema.Type], string(schema.Type)))
	var failure error
	put := func(name string) func(any, error) {
		return func(tree any, err error) { node.Put(name, tree); failure = cmp.Or(failure, err) }
	}
	switch schema.Type {
	case data.TypeArray:
		put("items")(c.schemaToTree(schema.Values, depth+1))
	case data.TypeMap:
		put("keys")(c.schemaToTree(schema.Keys, depth+1))
		put("values")(c.schemaToTree(schema.Values, depth+1))
	case data.TypeStruct:
		put("fields")(mapSlice(schema.Fields, func(field data.Field) (any, error) {
			tree, err := c.schemaToTree(field.Schema, depth+1)
			if members, ok := tree.(*data.Map); ok {
				members.Put("field", field.Name)
			}
			return tree, err
		}))
	}
	node.Put("optional", schema.Optional)
	if schema.Name != "" {
		node.Put("name", schema.Name)
	}
	annotate(node, "", schema)
	if schema.Default != nil {
		put("default")(c.toTree(schema, schema.Default, depth))
	}
	return node, failure
}

// annotate adds a schema's version, doc and parameters under names with the prefix.
func annotate(node *data.Map, prefix string, schema *data.Schema) {
	if schema.Version != nil {
		node.Put(prefix+"version", *schema.Version)
	}
	if schema.Doc != "" {
		node.Put(prefix+"doc", schema.Doc)
	}
	if len(schema.Parameters) > 0 {
		parameters := &data.Map{}
		for _, p := range schema.Parameters {
			parameters.Put(p.Name, p.Value)
		}
		node.Put(prefix+"parameters", parameters)
	}
}

func (c jsonConverter) schemaFromTree(tree any) (_ *data.Schema, err error) {
	node, ok := tree.(*data.Map)
	if !ok {
		return nil, errors.New("a schema must be an object")
	}
	schema := &data.Schema{
		Type: jsonTypes[member[string](node, "type")], Optional: member[bool](node, "optional"),
		Name: member[string](node, "name"), Version: versionOf(node, "version"), Doc: member[string](node, "doc"),
	}
	switch schema.Type {
	case "":
		err = fmt.Errorf("unknown type %q", member[string](node, "type"))
	case data.TypeArray:
		schema.Values, err = c.schemaFromTree(node.Get("items"))
	case data.TypeMap:
		if schema.Keys, err = c.schemaFromTree(node.Get("keys")); err == nil {
			schema.Values, err = c.schemaFromTree(node.Get("values"))
		}
	case data.TypeStruct:
		if schema.Fields, err = mapSlice(member[[]any](node, "fields"), c.fieldFromTree); err == nil {
			err = schema.CheckFields()
		}
	}
	if err == nil {
		schema.Parameters, err = parametersOf(node, "parameters")
	}
	if fallback := node.Get("default"); err == nil && fallback != nil {
		schema.Default, err = c.fromTree(schema, fallback)
	}
	return schema, err
}

func (c jsonConverter) fieldFromTree(tree any) (data.Field, error) {
	schema, err := c.schemaFromTree(tree)
	if err != nil {
		return data.Field{}, err
	}
	name, ok := tree.(*data.Map).Get("field").(string)
	if !ok {
		return data.Field{}, errors.New(`each field of a struct needs a name in "field"`)
	}
	return data.Field{Name: name, Schema: schema}, nil
}
