package transform

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/data"
)

var (
	castSpec  = config.List("spec").Required().Doc("A list of field:type, or one type for the whole value.")
	castTypes = []data.Type{
		data.TypeInt8, data.TypeInt16, data.TypeInt32, data.TypeInt64, data.TypeFloat32, data.TypeFloat64, data.TypeBoolean, data.TypeString,
	}
)

func newCast(options config.Values) (edit, error) {
	var names []string
	targets, spec, orDefault := map[string]data.Type{}, castSpec.Get(options), nullToDefault.Get(options)
	for _, item := range spec {
		colon := strings.LastIndex(item, ":")
		target := data.Type(strings.ToLower(strings.TrimSpace(item[colon+1:])))
		switch {
		case !slices.Contains(castTypes, target):
			return nil, fmt.Errorf("spec has %q, but the types are %q", item, castTypes)
		case colon < 0 && len(spec) > 1:
			return nil, errors.New("spec casts either the whole value or fields, not both")
		case colon < 0:
			return unlessNull(func(_ *data.Record, in data.Typed) (data.Typed, error) {
				out, err := cast(in, target)
				if s := in.Schema; s != nil && err == nil {
					out.Schema.Name, out.Schema.Version, out.Schema.Doc, out.Schema.Parameters = s.Name, s.Version, s.Doc, s.Parameters
				}
				return out, err
			}), nil
		}
		name := strings.TrimSpace(item[:colon])
		names, targets[name] = append(names, name), target
	}
	return unlessNull(func(_ *data.Record, in data.Typed) (data.Typed, error) {
		return rewrite(in, names, orDefault, func(c column) (data.Typed, error) { return cast(c.Typed, targets[c.name]) })
	}), nil
}

func cast(in data.Typed, target data.Type) (out data.Typed, err error) {
	if out.Value, err = castValue(in.Schema, in.Value, target); err != nil || in.Schema == nil {
		return out, err
	}
	out.Schema = &data.Schema{Type: target, Optional: in.Schema.Optional}
	out.Schema.Default, err = castValue(in.Schema, in.Schema.Default, target)
	return out, err
}

func castValue(schema *data.Schema, value any, target data.Type) (any, error) {
	switch v := value.(type) {
	case nil:
		return nil, nil
	case time.Time:
		if target == data.TypeString {
			return data.FormatTime(v), nil
		}
		physical, err := cmp.Or(schema, &data.Schema{}).ToPhysical(v)
		if err != nil {
			return nil, err
		}
		value = physical
	case []byte:
		if target == data.TypeString {
			return base64.StdEncoding.EncodeToString(v), nil
		}
	}
	text, ok := data.Scalar(value)
	_, isText := value.(string)
	switch {
	case !ok:
		return nil, fmt.Errorf("cannot cast %T to %s", value, target)
	case target == data.TypeString:
		return text, nil
	case isText && target == data.TypeBoolean:
		return strings.EqualFold(text, "true"), nil
	case isText:
		return data.ParseNumber(target, text)
	}
	return castNumber(value, target)
}

// castNumber narrows as Java does: floats saturate, and integers wrap around.
func castNumber(value any, target data.Type) (any, error) {
	n, _ := data.Int64(value)
	f := float64(n)
	switch v := value.(type) {
	case bool:
		if v {
			n, f = 1, 1
		}
	case float32:
		n, f = data.Saturate(float64(v), target), float64(v)
	case float64:
		n, f = data.Saturate(v, target), v
	case data.Decimal:
		if target == data.TypeFloat32 || target == data.TypeFloat64 {
			return data.ParseNumber(target, v.String())
		}
		n = v.Int64()
	}
	switch target {
	case data.TypeBoolean:
		return n != 0, nil
	case data.TypeFloat32:
		return float32(f), nil
	case data.TypeFloat64:
		return f, nil
	}
	narrowed, _ := data.Integer(target, n)
	return narrowed, nil
}
