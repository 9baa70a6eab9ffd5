package mongosink

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// patched is the outcome of a delta.
type patched struct {
	document []byte
	// plain says that the operators give the same bytes.
	plain bool
	// misfits are the paths that lead nowhere in this document, or to two places. They are left out.
	misfits []string

	ambiguous bool
}

// trail is the part of a change's path that is still to be walked.
type trail struct {
	*change
	rest  string
	names []string
}

// target is what happens to one field: a change of its own, or changes below it.
type target struct {
	name  string
	own   *change
	below []trail
	met   bool
}

func (d *delta) apply(document bson.Raw) *patched {
	p := &patched{document: make([]byte, 0, len(document)+len(d.updated)), plain: true, ambiguous: d.spelled == nil}
	trails := make([]trail, len(d.changes))
	for i := range d.changes {
		c := &d.changes[i]
		trails[i] = trail{c, c.path, d.spelled[c.path]}
		p.plain = p.plain && c.length < 0
	}
	p.container(object(document), trails, math.MaxInt)
	return p
}

// container appends a document, or the first length items of an array, with the changes made.
func (p *patched) container(old bson.RawValue, trails []trail, length int) {
	targets, index := p.targets(old, trails)
	var start int32
	start, p.document = bsoncore.ReserveLength(p.document)
	count := 0
	for name, value := range mongodb.Fields(old.Value) {
		if count == length {
			break
		}
		count++
		if i, found := index[string(name)]; found && !targets[i].met {
			targets[i].met = true
			p.field(&targets[i], value, old.Type)
		} else {
			p.document = mongodb.AppendField(p.document, name, value)
		}
	}
	targets = slices.DeleteFunc(targets, func(t target) bool { return t.met })
	if isObject(old) {
		p.addFields(targets)
	} else {
		p.addItems(targets, count)
	}
	p.document = mongodb.EndDocument(p.document, start)
}

func (p *patched) targets(old bson.RawValue, trails []trail) ([]target, map[string]int) {
	var dotted []string
	if p.ambiguous && isObject(old) {
		for name := range mongodb.Fields(old.Value) {
			if bytes.IndexByte(name, '.') >= 0 {
				dotted = append(dotted, string(name))
			}
		}
	}
	targets, index := make([]target, 0, len(trails)), make(map[string]int, len(trails))
	for _, t := range trails {
		name, ok := t.nextName(old.Value, dotted)
		if !ok {
			p.misfit(t.change)
			continue
		}
		p.plain = p.plain && name != "" && name[0] != '$' && !strings.Contains(name, ".")
		i, known := index[name]
		if !known {
			i, index[name], targets = len(targets), len(targets), append(targets, target{name: name})
		}
		if len(name) == len(t.rest) {
			targets[i].own = t.change
		} else {
			targets[i].below = append(targets[i].below, trail{t.change, t.rest[len(name)+1:], t.names[min(1, len(t.names)):]})
		}
	}
	return targets, index
}

// nextName takes a name with dots in it if the document has one that fits, and nothing else does.
func (t trail) nextName(parent bson.Raw, dotted []string) (name string, ok bool) {
	if len(t.names) > 0 {
		return t.names[0], true
	}
	first, _, _ := strings.Cut(t.rest, ".")
	name = first
	for _, candidate := range dotted {
		if leadsThrough(t.rest, candidate) {
			if name != first || isContainer(field(parent, first)) {
				return "", false
			}
			name = candidate
		}
	}
	return name, true
}

func leadsThrough(path, start string) bool {
	rest, starts := strings.CutPrefix(path, start)
	return starts && (rest == "" || rest[0] == '.')
}

// field appends one field, whose old value may be absent.
func (p *patched) field(t *target, old bson.RawValue, parent bson.Type) {
	length := math.MaxInt
	switch own := t.own; {
	case own == nil:
	case !own.value.IsZero():
		p.document = mongodb.AppendField(p.document, t.name, own.value)
		return
	case own.removes() && parent != bson.TypeArray:
		return
	case own.length >= 0 && old.Type == bson.TypeArray:
		length = own.length
	default:
		p.misfit(own)
	}
	if isContainer(old) {
		p.document = bsoncore.AppendHeader(p.document, bsoncore.Type(old.Type), t.name)
		p.container(old, t.below, length)
		return
	}
	p.misfitBelow(t)
	if !old.IsZero() {
		p.document = mongodb.AppendField(p.document, t.name, old)
	}
}

// addFields keeps the order of the event. $set would sort them, and those that start with a digit by value.
func (p *patched) addFields(targets []target) {
	last := ""
	for i := range targets {
		t := &targets[i]
		if t.own != nil && !t.own.removes() {
			p.plain, last = p.plain && (last == "" || t.name > last && t.name >= ":"), t.name
		}
		p.field(t, bson.RawValue{}, bson.TypeEmbeddedDocument)
	}
}

// addItems fills any gap with null, as the server does, and up to the server's limit.
func (p *patched) addItems(targets []target, count int) {
	const mostPadding = 1_500_000
	slices.SortFunc(targets, func(a, b target) int { return cmp.Or(len(a.name)-len(b.name), cmp.Compare(a.name, b.name)) })
	for i := range targets {
		t := &targets[i]
		index, _ := strconv.Atoi(t.name)
		if strconv.Itoa(index) != t.name || index < count || index > count+mostPadding || len(p.document) > maxDocument ||
			t.own == nil || t.own.value.IsZero() {
			p.misfit(t.own)
			p.misfitBelow(t)
			continue
		}
		for ; count < index; count++ {
			p.document = bsoncore.AppendNullElement(p.document, strconv.Itoa(count))
		}
		p.document, count = mongodb.AppendField(p.document, t.name, t.own.value), count+1
	}
}

func (p *patched) misfit(c *change) {
	if p.plain = false; c != nil {
		p.misfits = append(p.misfits, c.path)
	}
}

// misfitBelow lets pass the removal of what is not there.
func (p *patched) misfitBelow(t *target) {
	for _, below := range t.below {
		if !below.removes() {
			p.misfit(below.change)
		}
	}
}
