package registry

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
)

// digest is equal for schemas that differ only in spelling. Clients parse a
// schema and write it out in their own way before they look it up.
type digest [sha256.Size]byte

var primitives = []string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}

func digestOf(schema sr.Schema) digest {
	if tree, err := decodeSchema(schema.Schema); err == nil {
		if schema.Type == sr.TypeAvro {
			tree = respell(tree, "")
		}
		sorted, _ := json.Marshal(tree) // it came from JSON
		schema.Schema = string(sorted)
	}
	whole, _ := json.Marshal(schema)
	return sha256.Sum256(whole)
}

// respell writes an Avro type, in place, with its shortest names and without needless objects.
func respell(tree any, namespace string) any {
	switch node := tree.(type) {
	case string:
		if space, name := splitName(node, namespace); space == namespace && !slices.Contains(primitives, name) {
			return name
		}
	case []any:
		for i, branch := range node {
			node[i] = respell(branch, namespace)
		}
	case map[string]any:
		if len(node) == 1 && node["type"] != nil {
			return respell(node["type"], namespace)
		}
		respellObject(node, namespace)
	}
	return tree
}

func respellObject(node map[string]any, namespace string) {
	switch node["type"] {
	case "array":
		node["items"] = respell(node["items"], namespace)
	case "map":
		node["values"] = respell(node["values"], namespace)
	case "record", "error", "enum", "fixed":
		outer := namespace
		if own, given := node["namespace"].(string); given {
			namespace = own
		}
		name, _ := node["name"].(string)
		namespace, node["name"] = splitName(name, namespace)
		if node["namespace"] = namespace; namespace == outer {
			delete(node, "namespace")
		}
		fields, _ := node["fields"].([]any)
		for _, field := range fields {
			if field, ok := field.(map[string]any); ok {
				field["type"] = respell(field["type"], namespace)
			}
		}
	}
}

func splitName(name, around string) (namespace, simple string) {
	if before, after, ok := strings.CutLast(name, "."); ok {
		return before, after
	}
	return around, name
}
