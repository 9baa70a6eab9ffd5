package convert

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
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
	if raw = bytes.TrimPrefix(raw, []byte("\ufeff")); !json.Valid(raw) {
		return nil, fmt.Errorf("not JSON: %w", flawOf(raw))
	}
	return (&treeReader{text: string(raw)}).node(0)
}

func flawOf(invalid []byte) error {
	err := json.NewDecoder(bytes.NewReader(invalid)).Decode(new(json.RawMessage))
	switch {
	case err == nil:
		return errors.New("more follows the first value")
	case strings.HasSuffix(err.Error(), "exceeded max depth"):
		return data.ErrTooDeep
	}
	return err
}

// treeReader walks JSON that is known to be valid. The standard decoder's tokens cost several times as much.
type treeReader struct {
	text string
	at   int
}

// next passes over white space and separators, and gives the byte after them.
func (r *treeReader) next() byte {
	for ; ; r.at++ {
		if c := r.text[r.at]; c > ' ' && c != ',' && c != ':' {
			return c
		}
	}
}

func (r *treeReader) node(depth int) (any, error) {
	if depth > data.MaxDepth {
		return nil, data.ErrTooDeep
	}
	switch r.next() {
	case '"':
		return r.quoted(), nil
	case '[':
		return r.array(depth)
	case '{':
		return r.object(depth)
	}
	from := r.at
	for ; r.at < len(r.text); r.at++ {
		if c := r.text[r.at]; c <= ' ' || c == ',' || c == ']' || c == '}' {
			break
		}
	}
	switch word := r.text[from:r.at]; word {
	case "null":
		return nil, nil
	case "true", "false":
		return word == "true", nil
	default:
		return json.Number(word), nil
	}
}

func (r *treeReader) quoted() string {
	from, escaped := r.at, false
	for r.at++; r.text[r.at] != '"'; r.at++ {
		if r.text[r.at] == '\\' {
			escaped, r.at = true, r.at+1
		}
	}
	if r.at++; !escaped {
		return r.text[from+1 : r.at-1]
	}
	var text string
	_ = json.Unmarshal([]byte(r.text[from:r.at]), &text) // It is valid.
	return text
}

func (r *treeReader) array(depth int) (any, error) {
	items := []any{}
	for r.at++; r.next() != ']'; {
		item, err := r.node(depth + 1)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	r.at++
	return items, nil
}

func (r *treeReader) object(depth int) (any, error) {
	members := &data.Map{}
	for r.at++; r.next() != '}'; {
		key := r.quoted()
		item, err := r.node(depth + 1)
		if err != nil {
			return nil, err
		}
		members.Put(key, item)
	}
	r.at++
	return members, nil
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
