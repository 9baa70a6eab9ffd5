package convert

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect/data"
)

// fromTree refuses a value of another type than its schema, where Java would read it as 0 or null.
func (c jsonConverter) fromTree(schema *data.Schema, tree any) (any, error) {
	switch {
	case schema == nil:
		return schemaless(tree)
	case tree == nil && schema.Default != nil && c.orDefault:
		return schema.Default, nil
	case tree == nil && !schema.Optional:
		return nil, data.ErrRequired
	case tree == nil:
		return nil, nil
	}
	if digits, ok := tree.(json.Number); ok && schema.Name == data.DecimalName {
		return data.ParseDecimal(string(digits))
	}
	value, err := c.physical(schema, tree)
	if err != nil {
		return nil, err
	}
	return schema.FromPhysical(value)
}

func (c jsonConverter) physical(schema *data.Schema, tree any) (any, error) {
	switch v := tree.(type) {
	case json.Number:
		return number(schema.Type, v)
	case string:
		if schema.Type == data.TypeBytes {
			return base64.StdEncoding.DecodeString(v)
		}
		if schema.Type != data.TypeString && (v == "NaN" || strings.HasSuffix(v, "Infinity")) {
			return data.ParseNumber(schema.Type, v)
		}
	case []any:
		if schema.Type == data.TypeArray {
			return mapSlice(v, func(item any) (any, error) { return c.fromTree(schema.Values, item) })
		}
		if schema.Type == data.TypeMap {
			return c.mapFromPairs(schema, v)
		}
	case *data.Map:
		if schema.Type == data.TypeStruct {
			return c.structFromTree(schema, v)
		}
		if schema.Type == data.TypeMap {
			pairs, _ := mapSlice(v.Entries(), func(e data.Entry) (any, error) { return []any{e.Key, e.Value}, nil })
			return c.mapFromPairs(schema, pairs)
		}
	}
	if data.TypeOf(tree) != schema.Type {
		return nil, fmt.Errorf("found %s where the schema has %s", data.TypeOf(tree), schema.Type)
	}
	return tree, nil
}

func (c jsonConverter) structFromTree(schema *data.Schema, members *data.Map) (any, error) {
	values, err := mapSlice(schema.Fields, func(field data.Field) (any, error) {
		value, err := c.fromTree(field.Schema, members.Get(field.Name))
		return value, inField(field.Name, err)
	})
	return &data.Struct{Schema: schema, Values: values}, err
}

func (c jsonConverter) mapFromPairs(schema *data.Schema, pairs []any) (any, error) {
	result := data.NewHashMap(data.DefaultCapacity)
	for _, item := range pairs {
		pair, _ := item.([]any)
		if len(pair) != 2 {
			return nil, errors.New("a map must be an object or a list of [key, value]")
		}
		key, keyErr := c.fromTree(schema.Keys, pair[0])
		value, err := c.fromTree(schema.Values, pair[1])
		if err := errors.Join(keyErr, err); err != nil {
			return nil, err
		}
		result.Put(key, value)
	}
	return result, nil
}

func schemaless(tree any) (any, error) {
	switch v := tree.(type) {
	case json.Number:
		if strings.ContainsAny(string(v), ".eE") {
			return number(data.TypeFloat64, v)
		}
		return number(data.TypeInt64, v)
	case []any:
		return mapSlice(v, schemaless)
	case *data.Map:
		return v.Hashed(func(entry data.Entry) (any, error) {
			value, err := schemaless(entry.Value)
			return value, inField(entry.Key.(string), err)
		})
	}
	return tree, nil
}

// number has no negative zero, since Java reads by way of a decimal.
func number(kind data.Type, digits json.Number) (any, error) {
	if strings.Trim(string(digits), "-0.") == "" {
		digits = "0"
	}
	return data.ParseNumber(kind, string(digits))
}

func versionOf(node *data.Map, name string) *int32 {
	version, err := strconv.ParseInt(string(member[json.Number](node, name)), 10, 32)
	if err != nil {
		return nil
	}
	return new(int32(version))
}

func parametersOf(node *data.Map, name string) (parameters []data.Parameter, err error) {
	if members := member[*data.Map](node, name); members != nil {
		for _, entry := range members.Entries() {
			value, ok := entry.Value.(string)
			if !ok {
				return nil, fmt.Errorf("the parameter %q must be text", entry.Key)
			}
			parameters = append(parameters, data.Parameter{Name: entry.Key.(string), Value: value})
		}
	}
	return parameters, nil
}
