package convert

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/connect/plugin"
)

var encoding = plugin.Choice("converter.encoding", "UTF-8", "UTF8").Default("UTF-8").Doc("The character set. Only UTF-8 is supported.")

// plain is a format that needs no settings. Its functions never see null.
type plain struct {
	schema *data.Schema
	encode func(any) ([]byte, error)
	decode func([]byte) (data.Typed, error)
}

func (p plain) Encode(_ context.Context, _ Place, typed data.Typed) ([]byte, error) {
	if typed.Value == nil {
		return nil, nil
	}
	return p.encode(typed.Value)
}

func (p plain) Decode(_ context.Context, _ Place, raw []byte) (data.Typed, error) {
	if raw == nil {
		return data.Typed{Schema: p.schema}, nil
	}
	typed, err := p.decode(raw)
	if p.schema != nil {
		typed.Schema = p.schema
	}
	return typed, err
}

var byteArray = plain{
	schema: &data.Schema{Type: data.TypeBytes, Optional: true},
	encode: func(value any) ([]byte, error) {
		if raw, ok := value.([]byte); ok {
			return raw, nil
		}
		return nil, fmt.Errorf("ByteArrayConverter takes bytes, not %T", value)
	},
	decode: func(raw []byte) (data.Typed, error) { return data.Typed{Value: raw}, nil },
}

func binaryOf[T bool | int16 | int32 | int64 | float32 | float64]() plain {
	var zero T
	return plain{
		schema: &data.Schema{Type: data.TypeOf(zero), Optional: true},
		encode: func(value any) ([]byte, error) {
			if _, ok := value.(T); !ok {
				return nil, fmt.Errorf("this converter takes %T, not %T", zero, value)
			}
			return binary.Append(nil, binary.BigEndian, value)
		},
		decode: func(raw []byte) (data.Typed, error) {
			var value T
			if len(raw) != binary.Size(value) || data.TypeOf(value) == data.TypeBoolean && raw[0] > 1 {
				return data.Typed{}, fmt.Errorf("these %d bytes are no %T", len(raw), value)
			}
			_, err := binary.Decode(raw, binary.BigEndian, &value)
			return data.Typed{Value: value}, err
		},
	}
}

var text = plain{
	schema: &data.Schema{Type: data.TypeString, Optional: true},
	encode: func(value any) ([]byte, error) { return notation{comma: ", ", colon: "="}.append([]byte{}, value, 0) },
	decode: func(raw []byte) (data.Typed, error) {
		if utf8.Valid(raw) {
			return data.Typed{Value: string(raw)}, nil
		}
		return data.Typed{Value: string([]rune(string(raw)))}, nil
	},
}

var simpleHeader = plain{
	encode: func(value any) ([]byte, error) {
		return notation{header: true, comma: ",", colon: ":"}.append([]byte{}, value, 0)
	},
	decode: func(raw []byte) (data.Typed, error) { return data.Infer(string(raw)), nil },
}

// notation prints values as Java's toString does, or as Connect prints headers.
type notation struct {
	header       bool
	comma, colon string
}

var quotes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (n notation) append(out []byte, value any, depth int) ([]byte, error) {
	if depth > data.MaxDepth {
		return nil, data.ErrTooDeep
	}
	switch v := value.(type) {
	case nil:
		return append(out, "null"...), nil
	case string:
		if n.header && depth > 0 {
			return append(out, `"`+quotes.Replace(v)+`"`...), nil
		}
		return append(out, v...), nil
	case []byte:
		if n.header {
			return n.append(out, base64.StdEncoding.EncodeToString(v), depth)
		}
	case time.Time:
		if n.header {
			return append(out, data.FormatTime(v)...), nil
		}
		return v.UTC().AppendFormat(out, "Mon Jan 02 15:04:05 MST 2006"), nil
	case []any:
		return appendList(out, "[", n.comma, "]", v, func(out []byte, item any) ([]byte, error) { return n.append(out, item, depth+1) })
	case *data.Map:
		return n.appendEntries(out, "{", n.comma, v.Entries(), depth)
	case *data.Struct:
		return n.appendStruct(out, v, depth)
	}
	if scalar, ok := data.Scalar(value); ok {
		return append(out, scalar...), nil
	}
	return nil, fmt.Errorf("a %T has no form as text; use another converter", value)
}

func (n notation) appendStruct(out []byte, value *data.Struct, depth int) ([]byte, error) {
	if _, err := value.Schema.ToPhysical(value); err != nil {
		return nil, err
	}
	var entries []data.Entry
	for i, field := range value.Schema.Fields {
		if member := value.At(i, n.header); member != nil || n.header {
			entries = append(entries, data.Entry{Key: field.Name, Value: member})
		}
	}
	if n.header {
		return n.appendEntries(out, "{", ",", entries, depth)
	}
	return n.appendEntries(out, "Struct{", ",", entries, depth)
}

func (n notation) appendEntries(out []byte, open, comma string, entries []data.Entry, depth int) ([]byte, error) {
	return appendList(out, open, comma, "}", entries, func(out []byte, entry data.Entry) ([]byte, error) {
		out, err := n.append(out, entry.Key, depth+1)
		if err != nil {
			return nil, err
		}
		return n.append(append(out, n.colon...), entry.Value, depth+1)
	})
}

func appendList[T any](out []byte, open, comma, end string, items []T, add func([]byte, T) ([]byte, error)) (_ []byte, err error) {
	out = append(out, open...)
	for i, item := range items {
		if i > 0 {
			out = append(out, comma...)
		}
		if out, err = add(out, item); err != nil {
			return nil, err
		}
		if len(out) > data.MaxBytes {
			return nil, errTooLarge
		}
	}
	return append(out, end...), nil
}
