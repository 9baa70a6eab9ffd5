package mongosink

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// delta is an updateDescription. Unlike the oplog's diff, it does not say which
// fields are new, and may not say where a name ends or what is an array.
type delta struct {
	updated bson.Raw
	changes []change
	// spelled gives the names in paths that are ambiguous. It is nil if the source left that open.
	spelled map[string][]string
}

// change sets, removes or shortens what lies at a path.
type change struct {
	path  string
	value bson.RawValue
	// length is that of a shortened array, and otherwise -1.
	length int
}

func (c *change) removes() bool { return c.value.IsZero() && c.length < 0 }

func readDelta(description bson.Raw, clean edit) (*delta, error) {
	d := &delta{}
	for name, member := range mongodb.Fields(description) {
		ok := false
		switch string(name) {
		case "updatedFields":
			if ok = isObject(member); ok {
				d.readUpdated(clean(member.Value))
			}
		case "removedFields", "truncatedArrays":
			ok = member.Type == bson.TypeArray && d.readRemoved(member.Value)
		case "disambiguatedPaths":
			ok = isObject(member) && d.readSpellings(member.Value)
		}
		if !ok {
			return nil, fmt.Errorf("updateDescription has a member %q that is unknown or malformed", name)
		}
	}
	if d.updated == nil {
		return nil, errors.New("updateDescription lacks updatedFields")
	}
	return d, nil
}

func (d *delta) readUpdated(fields bson.Raw) {
	d.updated = fields
	for path, value := range mongodb.Fields(fields) {
		d.changes = append(d.changes, change{string(path), value, -1})
	}
}

// readRemoved reads a list of paths, or of {field, newSize}.
func (d *delta) readRemoved(list bson.Raw) bool {
	for _, item := range mongodb.Fields(list) {
		length := int64(-1)
		if isObject(item) {
			var ok bool
			if length, ok = field(item.Value, "newSize").AsInt64OK(); !ok || length < 0 {
				return false
			}
			item = field(item.Value, "field")
		}
		path, ok := item.StringValueOK()
		if !ok || strings.ContainsRune(path, 0) {
			return false
		}
		d.changes = append(d.changes, change{path: path, length: int(length)})
	}
	return true
}

func (d *delta) readSpellings(paths bson.Raw) bool {
	d.spelled = map[string][]string{}
	for path, list := range mongodb.Fields(paths) {
		var names []string
		for _, item := range mongodb.Fields(list.Value) {
			name, _ := item.StringValueOK()
			if index, isIndex := item.AsInt64OK(); isIndex {
				name = strconv.FormatInt(index, 10)
			}
			names = append(names, name)
		}
		if len(names) == 0 || strings.Join(names, ".") != string(path) {
			return false
		}
		d.spelled[string(path)] = names
	}
	return true
}

// operators gives the delta as $set and $unset.
func (d *delta) operators() bson.Raw {
	var removed []byte
	for _, c := range d.changes {
		if c.removes() {
			removed = bsoncore.AppendStringElement(removed, c.path, "")
		}
	}
	start, out := bsoncore.ReserveLength(make([]byte, 0, len(d.updated)+len(removed)+32))
	out = bsoncore.AppendDocumentElement(out, "$set", d.updated)
	if removed != nil {
		out = bsoncore.BuildDocument(bsoncore.AppendHeader(out, bsoncore.TypeEmbeddedDocument, "$unset"), removed)
	}
	return mongodb.EndDocument(out, start)
}
