package registry

import (
	"fmt"
	"math"
	"slices"

	"github.com/hamba/avro/v2"
)

// checkDefaults is for a new schema only, since other registries have let bad defaults into older ones.
func checkDefaults(schema avro.Schema) error { return new(defaultsCheck).visit(schema) }

// defaultsCheck counts its steps, since unions within unions can be tried in very many ways.
type defaultsCheck struct{ steps int }

// visit takes each record where it is defined, and so only once.
func (c *defaultsCheck) visit(schema avro.Schema) error {
	var children []avro.Schema
	switch s := schema.(type) {
	case *avro.ArraySchema:
		children = append(children, s.Items())
	case *avro.MapSchema:
		children = append(children, s.Values())
	case *avro.UnionSchema:
		children = s.Types()
	case *avro.RecordSchema:
		for _, field := range s.Fields() {
			if value, ok := defaultOf(field); ok && !c.fits(field.Type(), value) {
				if c.steps > maxSteps {
					return fmt.Errorf("the defaults take more than %d steps to check: use smaller ones", maxSteps)
				}
				return fmt.Errorf("the default of field %q of %s does not fit its type", field.Name(), s.FullName())
			}
			children = append(children, field.Type())
		}
	}
	for _, child := range children {
		if err := c.visit(child); err != nil {
			return err
		}
	}
	return nil
}

func (c *defaultsCheck) spend(steps int) bool {
	c.steps += steps
	return c.steps <= maxSteps
}

// fits reports whether a JSON value can be a type's default.
func (c *defaultsCheck) fits(schema avro.Schema, value any) bool {
	if !c.spend(1) {
		return false
	}
	items, isArray := value.([]any)
	members, isObject := value.(map[string]any)
	switch s := definition(schema).(type) {
	case *avro.UnionSchema:
		return c.spend(len(s.Types())) && slices.ContainsFunc(s.Types(), func(branch avro.Schema) bool { return c.fits(branch, value) })
	case *avro.ArraySchema:
		return isArray && !slices.ContainsFunc(items, func(item any) bool { return !c.fits(s.Items(), item) })
	case *avro.MapSchema:
		for _, member := range members {
			if !c.fits(s.Values(), member) {
				return false
			}
		}
		return isObject
	case *avro.RecordSchema:
		return isObject && c.spend(len(s.Fields())) && !slices.ContainsFunc(s.Fields(), func(field *avro.Field) bool {
			if member, given := members[field.Name()]; given {
				return !c.fits(field.Type(), member)
			}
			_, optional := defaultOf(field)
			return !optional
		})
	case *avro.EnumSchema:
		symbol, _ := value.(string)
		return c.spend(len(s.Symbols())) && slices.Contains(s.Symbols(), symbol)
	default:
		return fitsPlain(s.Type(), value)
	}
}

func fitsPlain(kind avro.Type, value any) bool {
	switch v := value.(type) {
	case bool:
		return kind == avro.Boolean
	case string: // "NaN" and "Infinity" are written as strings
		return slices.Contains([]avro.Type{avro.String, avro.Bytes, avro.Fixed, avro.Float, avro.Double}, kind)
	case float64:
		whole := kind == avro.Int && v >= math.MinInt32 && v <= math.MaxInt32 || kind == avro.Long && math.Abs(v) <= math.MaxInt64
		return kind == avro.Float || kind == avro.Double || whole && v == math.Trunc(v)
	}
	return value == nil && kind == avro.Null
}
