package source

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// diffFromPaths builds an oplog update from the documented updateDescription.
// That cannot say that a field moved to the end of its object. The result is nil
// if a changed name has a dot, since two paths can then be spelled alike.
func diffFromPaths(description bson.Raw) bson.Raw {
	paths := pathReader{root: &diffNode{}, spelled: bson.Raw(description.Lookup("disambiguatedPaths").Value)}
	for _, path := range mongodb.Fields(description.Lookup("removedFields").Value) {
		paths.node(path.StringValue()).removed = true
	}
	for path, value := range mongodb.Fields(description.Lookup("updatedFields").Value) {
		paths.node(string(path)).value = value
	}
	for _, cut := range mongodb.Fields(description.Lookup("truncatedArrays").Value) {
		array := paths.node(cut.Document().Lookup("field").StringValue())
		array.isArray, array.length = true, cut.Document().Lookup("newSize")
	}
	update, err := bson.Marshal(bson.D{{Key: "$v", Value: 2}, {Key: "diff", Value: paths.root.diff()}})
	if err != nil || paths.dotted {
		return nil
	}
	return update
}

// diffNode is a field that an update sets, removes, or changes something within.
type diffNode struct {
	name    string
	value   bson.RawValue
	removed bool

	isArray  bool
	length   bson.RawValue
	children []*diffNode
	byName   map[string]*diffNode
}

type pathReader struct {
	root *diffNode
	// spelled has the parts of each path that has a dot or a number in a field's name.
	spelled bson.Raw
	dotted  bool
}

func (p *pathReader) node(path string) *diffNode {
	n := p.root
	if parts, ok := p.spelled.Lookup(path).ArrayOK(); ok {
		for _, part := range mongodb.Fields(bson.Raw(parts)) {
			name, isName := part.StringValueOK()
			if !isName {
				name = strconv.FormatInt(part.AsInt64(), 10)
			}
			p.dotted = p.dotted || strings.Contains(name, ".")
			n = n.child(name, !isName)
		}
		return n
	}
	for name := range strings.SplitSeq(path, ".") {
		index, err := strconv.Atoi(name)
		n = n.child(name, n != p.root && err == nil && index >= 0 && strconv.Itoa(index) == name)
	}
	return n
}

func (n *diffNode) child(name string, isIndex bool) *diffNode {
	n.isArray = isIndex
	if n.byName == nil {
		n.byName = map[string]*diffNode{}
	}
	if n.byName[name] == nil {
		n.byName[name] = &diffNode{name: name}
		n.children = append(n.children, n.byName[name])
	}
	return n.byName[name]
}

func (n *diffNode) diff() bson.D {
	if n.isArray {
		return n.arrayDiff()
	}
	var removed, set, within bson.D
	for _, child := range n.children {
		switch {
		case child.removed:
			removed = append(removed, bson.E{Key: child.name, Value: false})
		case !child.value.IsZero():
			set = append(set, bson.E{Key: child.name, Value: child.value})
		default:
			within = append(within, bson.E{Key: "s" + child.name, Value: child.diff()})
		}
	}
	diff := bson.D{}
	if removed != nil {
		diff = append(diff, bson.E{Key: "d", Value: removed})
	}
	if set != nil {
		diff = append(diff, bson.E{Key: "u", Value: set})
	}
	if len(set) > 1 {
		// Some may be new. This keeps the sink from $set, which would sort those.
		diff = append(diff, bson.E{Key: "i", Value: bson.D{}})
	}
	return append(diff, within...)
}

func (n *diffNode) arrayDiff() bson.D {
	diff := bson.D{{Key: "a", Value: true}}
	if !n.length.IsZero() {
		diff = append(diff, bson.E{Key: "l", Value: n.length})
	}
	slices.SortFunc(n.children, func(a, b *diffNode) int {
		return cmp.Or(cmp.Compare(len(a.name), len(b.name)), cmp.Compare(a.name, b.name))
	})
	for _, child := range n.children {
		if child.value.IsZero() {
			diff = append(diff, bson.E{Key: "s" + child.name, Value: child.diff()})
		} else {
			diff = append(diff, bson.E{Key: "u" + child.name, Value: child.value})
		}
	}
	return diff
}

// withoutMoved mends a post-image. Where an update moved a field to the end of its object,
// the server leaves it in its old place too, unlike in the document itself.
func withoutMoved(image bson.Raw, path string, updated bson.Raw) bson.Raw {
	last, left := map[string]bson.RawValue{}, map[string]int{}
	for name, value := range mongodb.Fields(image) {
		last[string(name)] = value
		left[string(name)]++
	}
	var fields []byte
	for name, value := range mongodb.Fields(image) {
		within := path + string(name)
		if left[string(name)]--; left[string(name)] > 0 && last[string(name)].Equal(updated.Lookup(within)) {
			continue
		}
		if value.Type == bson.TypeEmbeddedDocument || value.Type == bson.TypeArray {
			value.Value = withoutMoved(value.Value, within+".", updated)
		}
		fields = mongodb.AppendField(fields, string(name), value)
	}
	return bsoncore.BuildDocument(nil, fields)
}
