package convert

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/lifeboat-dr/lifeboat/connect/data"
)

// A tree is JSON with its order and its digits kept: nil, bool, string,
// json.Number, []any or *data.Map. One that is written may also hold any
// number and []byte.

func parseTree(raw []byte) (any, error) {
	if len(raw) > data.MaxBytes {
		return nil, errTooLarge
	}
	if !utf8.Valid(raw) {
		return nil, errors.New("not JSON: the bytes are not UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(raw, []byte("\ufeff"))))
	decoder.UseNumber()
	tree, err := parseNode(decoder, 0)
	if err != nil {
		return nil, fmt.Errorf("not JSON: %w", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("not JSON: more follows the first value")
	}
	return tree, nil
}

func parseNode(decoder *json.Decoder, depth int) (any, error) {
	if depth > data.MaxDepth {
		return nil, data.ErrTooDeep
	}
	open, err := decoder.Token()
	if _, nested := open.(json.Delim); err != nil || !nested {
		return open, err
	}
	isObject := open == json.Delim('{')
	items, members := []any{}, &data.Map{}
	for decoder.More() {
		var key json.Token
		if isObject {
			if key, err = decoder.Token(); err != nil {
				return nil, err
			}
		}
		item, err := parseNode(decoder, depth+1)
		if err != nil {
			return nil, err
		}
		if isObject {
			members.Put(key, item)
		} else {
			items = append(items, item)
		}
	}
	if _, err = decoder.Token(); isObject {
		return members, err
	}
	return items, err
}

// object makes a tree from keys and values in turn.
func object(pairs ...any) *data.Map {
	members := &data.Map{}
	for i := 0; i < len(pairs); i += 2 {
		members.Put(pairs[i], pairs[i+1])
	}
	return members
}

// member gives a member of an object, or the zero T if it has another type.
func member[T any](node *data.Map, name string) T {
	value, _ := node.Get(name).(T)
	return value
}

// structTree is an object that is only written, and so needs no index.
type structTree []data.Entry

// appendTree writes JSON as the Jackson library does.
func appendTree(out []byte, tree any) ([]byte, error) {
	switch v := tree.(type) {
	case nil:
		return append(out, "null"...), nil
	case string:
		return appendString(out, v), nil
	case []byte:
		return appendString(out, base64.StdEncoding.EncodeToString(v)), nil
	case []any:
		return appendList(out, "[", ",", "]", v, appendTree)
	case *data.Map:
		return appendTree(out, structTree(v.Entries()))
	case structTree:
		return appendList(out, "{", ",", "}", v, func(out []byte, entry data.Entry) ([]byte, error) {
			return appendTree(append(appendString(out, entry.Key.(string)), ':'), entry.Value)
		})
	}
	scalar, ok := data.Scalar(tree)
	if !ok {
		return nil, fmt.Errorf("a %T has no form in JSON", tree)
	}
	if scalar == "NaN" || strings.HasSuffix(scalar, "Infinity") {
		return appendString(out, scalar), nil
	}
	return append(out, scalar...), nil
}

func appendString(out []byte, text string) []byte {
	const special, short = "\"\\\b\t\n\f\r", `"\btnfr`
	out = append(out, '"')
	for _, r := range text {
		if r >= ' ' && r < utf8.RuneSelf && r != '"' && r != '\\' {
			out = append(out, byte(r))
			continue
		}
		switch i := strings.IndexRune(special, r); {
		case i >= 0:
			out = append(out, '\\', short[i])
		case r < ' ' || r > math.MaxUint16:
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04X`, unit)
			}
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	return append(out, '"')
}

// mapSlice applies f to each item.
func mapSlice[T, U any](items []T, f func(T) (U, error)) (_ []U, err error) {
	results := make([]U, len(items))
	for i, item := range items {
		if results[i], err = f(item); err != nil {
			return nil, err
		}
	}
	return results, nil
}
