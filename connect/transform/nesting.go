package transform

import (
	"errors"
	"fmt"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/connect/plugin"
)

var hoistName = config.String("field").Required().Doc("The name of the one field that will hold the value.")

func newHoistField(options config.Values) (edit, error) {
	name := hoistName.Get(options)
	return func(_ *data.Record, in data.Typed) (data.Typed, error) {
		var schema *data.Schema
		if in.Schema != nil {
			schema = &data.Schema{Type: data.TypeStruct}
		}
		return assemble(schema, data.NewHashMap(data.DefaultCapacity), []column{{name, in}})
	}, nil
}

var (
	extractPath = config.String("field").Required().Doc("The field that replaces the value.")
	pathSyntax  = plugin.Choice("field.syntax.version", "V1", "V2").Default("V1").
			Doc("With V2, dots lead into nested fields, and backticks enclose a name that holds a dot.")
)

func newExtractField(options config.Values) (_ edit, err error) {
	path, orDefault := []string{extractPath.Get(options)}, nullToDefault.Get(options)
	if strings.EqualFold(pathSyntax.Get(options), "V2") {
		path, err = splitPath(path[0])
	}
	return func(_ *data.Record, in data.Typed) (data.Typed, error) {
		for _, name := range path {
			if in.Value != nil {
				picked, _, err := pick(in, []string{name}, orDefault)
				if err != nil {
					return in, err
				}
				in = picked[0].Typed
			} else if in.Schema != nil {
				i := in.Schema.Index(name)
				if i < 0 {
					return in, noField(name)
				}
				in.Schema = in.Schema.Fields[i].Schema
			}
		}
		return in, nil
	}, err
}

var backticks = strings.NewReplacer("\\`.", "`.", ".\\`", ".`")

func splitPath(path string) (names []string, err error) {
	for rest := path + "."; rest != ""; {
		if rest[0] != '`' {
			var name string
			name, rest, _ = strings.Cut(rest, ".")
			names = append(names, name)
			continue
		}
		end := 1
		for end < len(rest) && (!strings.HasPrefix(rest[end:], "`.") || rest[end-1] == '\\') {
			end++
		}
		if end == len(rest) {
			return nil, errors.New("field has a backtick that is never closed")
		}
		names, rest = append(names, backticks.Replace(rest[1:end])), rest[end+2:]
	}
	return names, nil
}

var delimiter = config.String("delimiter").Default(".").Doc("What joins the names of nested fields.")

func newFlatten(options config.Values) (edit, error) {
	f := flattener{delimiter.Get(options)}
	if given, ok := options[delimiter.Name()]; ok {
		f.delimiter = strings.TrimSpace(given)
	}
	return unlessNull(func(_ *data.Record, in data.Typed) (data.Typed, error) {
		columns, err := f.flatten(nil, "", in, 0)
		if err != nil {
			return in, err
		}
		return assemble(basics(in.Schema), &data.Map{}, columns)
	}), nil
}

type flattener struct{ delimiter string }

func (f flattener) flatten(out []column, prefix string, in data.Typed, depth int) ([]column, error) {
	if depth > data.MaxDepth {
		return nil, data.ErrTooDeep
	}
	absent := in.Value == nil
	if absent {
		in.Value = &data.Struct{Schema: in.Schema, Values: make([]any, len(in.Schema.Fields))}
	}
	columns, err := columnsOf(in, !absent)
	for i, c := range columns {
		c.name = prefix + c.name
		kind := data.TypeOf(c.Value)
		if c.Schema != nil {
			c.Schema, kind = inherit(in.Schema, i), c.Schema.Type
		}
		switch {
		case kind == data.TypeMap && c.Schema != nil:
			return nil, fmt.Errorf("cannot flatten the map %q, which has a schema", c.name)
		case kind == data.TypeMap || kind == data.TypeStruct:
			if out, err = f.flatten(out, c.name+f.delimiter, c.Typed, depth+1); err != nil {
				return nil, err
			}
		default:
			out = append(out, c)
		}
	}
	return out, err
}

// inherit gives a field's schema with what it takes from its parent: being optional, and a default.
func inherit(parent *data.Schema, index int) *data.Schema {
	schema := *parent.Fields[index].Schema
	schema.Optional = schema.Optional || parent.Optional
	if fallback, ok := parent.Default.(*data.Struct); ok && schema.Default == nil {
		schema.Default = fallback.At(index, true)
	}
	return &schema
}
