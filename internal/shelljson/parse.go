// Package shelljson reads JSON into BSON as MongoDB's Java driver does: every
// version of Extended JSON, and the shell's notation. The Go driver's reader
// knows neither that notation nor the legacy forms. Errors quote no values.
package shelljson

import (
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// maxDepth is above the 180 levels that the server stores.
const maxDepth = 200

// Document reads text that is one object.
func Document(text string) (bson.Raw, error) {
	value, err := Value(text)
	if err == nil && value.Type != bson.TypeEmbeddedDocument {
		return nil, fmt.Errorf("the JSON is of the type %s, not an object", value.Type)
	}
	return value.Value, err
}

// Setting is Value, but takes backslashes as they are if they are no escapes, as Java does for the sake of regular expressions.
func Setting(text string) (bson.RawValue, error) {
	value, err := Value(text)
	if err != nil {
		if literal, again := Value(strings.ReplaceAll(text, `\`, `\\`)); again == nil {
			return literal, nil
		}
	}
	return value, err
}

// Value reads text that is one value of any type.
func Value(text string) (bson.RawValue, error) {
	p := parser{text: strings.TrimPrefix(text, "\ufeff"), out: make([]byte, 0, len(text)+16)}
	kind, err := p.value()
	if p.peek(); err == nil && p.at < len(p.text) {
		err = errors.New("more follows the first value")
	}
	if err != nil {
		return bson.RawValue{}, fmt.Errorf("not JSON at byte %d: %w", p.at, err)
	}
	return bson.RawValue{Type: kind, Value: p.out}, nil
}

// parser appends each value's bytes to out, and gives its type.
type parser struct {
	text      string
	at, depth int
	out       []byte
}

// peek gives the next byte that is not white space, or zero at the end.
func (p *parser) peek() byte {
	for ; p.at < len(p.text); p.at++ {
		if c := p.text[p.at]; c != ' ' && (c < '\t' || c > '\r') {
			return c
		}
	}
	return 0
}

func (p *parser) take(c byte) bool {
	found := p.peek() == c
	if found {
		p.at++
	}
	return found
}

func (p *parser) value() (kind bson.Type, err error) {
	c := p.peek()
	switch {
	case c == '"' || c == '\'':
		return bson.TypeString, p.stringValue()
	case c == '-' || isDigit(c):
		return p.number()
	case c == '/':
		return bson.TypeRegex, p.regex()
	case p.depth == maxDepth:
		return 0, fmt.Errorf("nested more than %d levels deep", maxDepth)
	}
	p.depth++
	switch {
	case p.take('{'):
		kind, err = p.object()
	case p.take('['):
		kind, err = bson.TypeArray, p.list(']')
	default:
		kind, err = p.shellValue()
	}
	p.depth--
	return kind, err
}

// list reads an array, or a constructor's arguments. As in Java, commas are optional.
func (p *parser) list(end byte) error {
	var start int32
	start, p.out = bsoncore.ReserveLength(p.out)
	for i := int64(0); !p.take(end); i++ {
		header := len(p.out)
		p.out = append(strconv.AppendInt(append(p.out, 0), i, 10), 0)
		if err := p.member(header); err != nil {
			return err
		}
	}
	p.out = mongodb.EndDocument(p.out, start)
	return nil
}

// member reads the value of the field whose type lies at header.
func (p *parser) member(header int) error {
	kind, err := p.value()
	p.out[header] = byte(kind)
	if err == nil {
		p.take(',')
	}
	return err
}

var seed = maphash.MakeSeed()

func (p *parser) object() (bson.Type, error) {
	var start int32
	start, p.out = bsoncore.ReserveLength(p.out)
	var room [32]uint64
	hashes, mayRepeat := room[:0], false
	for !p.take('}') {
		header := len(p.out)
		name, err := p.name()
		if err != nil {
			return 0, err
		}
		if !mayRepeat {
			hash := maphash.Bytes(seed, name)
			mayRepeat = len(hashes) == len(room) || slices.Contains(hashes, hash)
			hashes = append(hashes, hash)
		}
		if err := p.member(header); err != nil {
			return 0, err
		}
	}
	p.out = mongodb.EndDocument(p.out, start)
	if mayRepeat {
		p.out = append(p.out[:start], lastOfEachName(p.out[start:])...)
	}
	if object := p.out[start:]; len(hashes) > 0 && object[5] == '$' {
		return p.unwrap(start)
	}
	return bson.TypeEmbeddedDocument, nil
}

// name writes a field's header, without its type.
func (p *parser) name() (name []byte, err error) {
	p.out = append(p.out, 0)
	from := len(p.out)
	if c := p.peek(); c == '"' || c == '\'' {
		err = p.quoted()
	} else if p.out = append(p.out, p.word()...); len(p.out) == from {
		err = errors.New("expected a name")
	}
	name, p.out = p.out[from:], append(p.out, 0)
	switch {
	case err != nil:
	case slices.Contains(name, 0):
		err = errors.New("a name holds the character U+0000")
	case !p.take(':'):
		err = errors.New("expected a colon")
	}
	return name, err
}

// lastOfEachName keeps a repeated name in its first place, with its last value.
func lastOfEachName(object bson.Raw) bson.Raw {
	last := map[string]bson.RawValue{}
	for name, value := range mongodb.Fields(object) {
		last[string(name)] = value
	}
	start, out := bsoncore.ReserveLength(make([]byte, 0, len(object)))
	for name := range mongodb.Fields(object) {
		if value, first := last[string(name)]; first {
			out = mongodb.AppendField(out, string(name), value)
			delete(last, string(name))
		}
	}
	return mongodb.EndDocument(out, start)
}
