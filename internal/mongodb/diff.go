package mongodb

import (
	"errors"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// ErrUnknownDiff is an update that ApplyDiff cannot read.
var ErrUnknownDiff = errors.New("the update has a form that only the server can apply")

// mostElements is more than any array in a 16 MB document has.
const mostElements = 4 << 20

var null = bson.RawValue{Type: bson.TypeNull}

// ApplyDiff gives the bytes that the server makes of a document and an oplog
// update, {$v: 2, diff: ...}. Like the server, it can repeat an update.
func ApplyDiff(document, update bson.Raw) (bson.Raw, error) {
	diff, ok := update.Lookup("diff").DocumentOK()
	if !ok {
		return nil, ErrUnknownDiff
	}
	return patchObject(document, diff)
}

// change is one entry of a diff: u overwrites, i appends, d removes and s descends.
type change struct {
	verb  byte
	value bson.RawValue
}

func readObjectDiff(diff bson.Raw) (changes map[string]change, order []string, err error) {
	changes = map[string]change{}
	for section, content := range Fields(diff) {
		switch text := string(section); {
		case content.Type != bson.TypeEmbeddedDocument || text == "":
			return nil, nil, ErrUnknownDiff
		case text[0] == 's':
			changes[text[1:]] = change{'s', content}
		case text == "u" || text == "i" || text == "d":
			for name, value := range Fields(content.Value) {
				changes[string(name)], order = change{text[0], value}, append(order, string(name))
			}
		default:
			return nil, nil, ErrUnknownDiff
		}
	}
	return changes, order, nil
}

func patchObject(object, diff bson.Raw) (bson.Raw, error) {
	changes, order, err := readObjectDiff(diff)
	if err != nil {
		return nil, err
	}
	fields, met := make([]byte, 0, len(object)+len(diff)), map[string]bool{}
	for name, value := range Fields(object) {
		c, changed := changes[string(name)]
		if met[string(name)] {
			c = change{} // Of two fields with one name, the first is meant.
		} else if changed {
			met[string(name)] = true
		}
		if c.verb == 'd' || c.verb == 'i' {
			continue
		}
		if value, err = c.apply(value); err != nil {
			return nil, err
		}
		fields = AppendField(fields, string(name), value)
	}
	for _, name := range order {
		if c := changes[name]; c.verb == 'u' && !met[name] || c.verb == 'i' {
			fields = AppendField(fields, name, c.value)
		}
	}
	return bsoncore.BuildDocument(nil, fields), nil
}

func patchArray(array, diff bson.Raw) (bson.Raw, error) {
	var elements []bson.RawValue
	for _, value := range Fields(array) {
		elements = append(elements, value)
	}
	resize := func(length int) {
		for len(elements) < length {
			elements = append(elements, null)
		}
		elements = elements[:length]
	}
	for name, value := range Fields(diff) {
		if string(name) == "a" {
			continue
		}
		if length, ok := value.AsInt64OK(); ok && string(name) == "l" && length >= 0 && length < mostElements {
			resize(int(length))
			continue
		}
		if len(name) == 0 || name[0] != 'u' && name[0] != 's' {
			return nil, ErrUnknownDiff
		}
		i, err := strconv.Atoi(string(name[1:]))
		if err != nil || i < 0 || i >= mostElements {
			return nil, ErrUnknownDiff
		}
		resize(max(len(elements), i+1))
		if elements[i], err = (change{name[0], value}).apply(elements[i]); err != nil {
			return nil, err
		}
	}
	var fields []byte
	for i, value := range elements {
		fields = AppendField(fields, strconv.Itoa(i), value)
	}
	return bsoncore.BuildDocument(nil, fields), nil
}

func (c change) apply(value bson.RawValue) (_ bson.RawValue, err error) {
	if c.verb == 'u' {
		return c.value, nil
	}
	if c.verb != 's' {
		return value, nil
	}
	diff, ok := c.value.DocumentOK()
	switch ofArray := diff.Lookup("a").Type == bson.TypeBoolean; {
	case !ok:
		err = ErrUnknownDiff
	case ofArray && value.Type == bson.TypeArray:
		value.Value, err = patchArray(value.Value, diff)
	case !ofArray && value.Type == bson.TypeEmbeddedDocument:
		value.Value, err = patchObject(value.Value, diff)
	default:
		// The document is ahead of the diff, and a later one overwrites this.
		value = null
	}
	return value, err
}
