package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/hamba/avro/v2"
)

const (
	// maxSchemaBytes lets a schema, escaped as JSON, fit a default Kafka record.
	maxSchemaBytes = 512 << 10
	maxNesting     = 200
	maxNameBytes   = 512

	// defaultProperty holds a field's default where the Avro library does not
	// look. It would expand the default, which for a recursive record or a
	// huge fixed takes time and memory without bound.
	defaultProperty = "lifeboat.default"
)

// parse reads Avro schemas in order, each able to name the types of those
// before it, and returns the last.
func parse(texts ...string) (schema avro.Schema, err error) {
	names := &avro.SchemaCache{}
	for _, text := range texts {
		tree, err := decodeSchema(text)
		if err != nil {
			return nil, err
		}
		if err := disarm(tree); err != nil {
			return nil, err
		}
		safe, err := json.Marshal(tree)
		if err != nil {
			return nil, err
		}
		if schema, err = avro.ParseBytesWithCache(safe, "", names); err != nil {
			return nil, err
		}
	}
	return schema, nil
}

// decodeSchema reads a schema as plain JSON, within the limits.
func decodeSchema(text string) (tree any, err error) {
	if len(text) > maxSchemaBytes {
		return nil, fmt.Errorf("the schema has %d bytes and the limit is %d", len(text), maxSchemaBytes)
	}
	decoder := json.NewDecoder(strings.NewReader(strings.TrimPrefix(text, byteOrderMark)))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		return nil, fmt.Errorf("the schema is not JSON: %w", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("the schema is followed by other text")
	}
	if nesting(tree) > maxNesting {
		return nil, fmt.Errorf("the schema nests deeper than the limit of %d JSON levels", maxNesting)
	}
	return tree, nil
}

func nesting(tree any) (depth int) {
	switch node := tree.(type) {
	case []any:
		for _, child := range node {
			depth = max(depth, nesting(child))
		}
	case map[string]any:
		for _, child := range node {
			depth = max(depth, nesting(child))
		}
	default:
		return 0
	}
	return depth + 1
}

// disarm makes a type, in place, safe to hand to the Avro library.
func disarm(tree any) error {
	var children []any
	switch node := tree.(type) {
	case nil:
		return errors.New(`null is not a type: write "null"`)
	case []any:
		children = node
	case map[string]any:
		if err := disarmObject(node); err != nil {
			return err
		}
		for _, key := range []string{"type", "items", "values", "fields"} {
			if child, ok := node[key]; ok {
				children = append(children, child)
			}
		}
		fields, _ := node["fields"].([]any)
		for _, field := range fields {
			hideDefault(field)
		}
	}
	for _, child := range children {
		if err := disarm(child); err != nil {
			return err
		}
	}
	return nil
}

func disarmObject(node map[string]any) error {
	for key, value := range node {
		// The library ignores the case of keys. To Avro, "Default" is a mere property.
		if strings.ToLower(strings.ToUpper(key)) != key && key != "logicalType" {
			delete(node, key)
		}
		// A namespace is copied into every name below it.
		if name, _ := value.(string); (key == "name" || key == "namespace") && len(name) > maxNameBytes {
			return fmt.Errorf("a %s is longer than the limit of %d bytes", key, maxNameBytes)
		}
	}
	return nil
}

func hideDefault(field any) {
	node, _ := field.(map[string]any)
	delete(node, defaultProperty)
	if value, ok := node["default"]; ok {
		delete(node, "default")
		node[defaultProperty] = []any{value} // wrapped, so that null counts as a default
	}
}

func defaultOf(field *avro.Field) (value any, ok bool) {
	wrapped, _ := field.Prop(defaultProperty).([]any)
	if len(wrapped) == 0 {
		return nil, false
	}
	return wrapped[0], true
}

// branches lists the types of a union. Any other type is a union of one.
func branches(schema avro.Schema) []avro.Schema {
	if union, ok := schema.(*avro.UnionSchema); ok {
		return union.Types()
	}
	return []avro.Schema{schema}
}

// definition follows the use of a name to the type that it names.
func definition(schema avro.Schema) avro.Schema {
	if ref, ok := schema.(*avro.RefSchema); ok {
		return ref.Schema()
	}
	return schema
}
