package history

import (
	"slices"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// spot is a value in a document, and the names that lead to it.
type spot struct {
	path  []string
	value bson.RawValue
}

func (s spot) dotted() string { return strings.Join(s.path, ".") }

func spots(document bson.Raw, path []string) (all []spot) {
	elements, _ := document.Elements()
	for _, element := range elements {
		s := spot{append(slices.Clone(path), element.Key()), element.Value()}
		if s.dotted() == "_id" || s.dotted() == "pad" || element.Key() == twice {
			continue
		}
		all = append(all, s)
		if s.value.Type == bson.TypeEmbeddedDocument || s.value.Type == bson.TypeArray {
			all = append(all, spots(s.value.Value, s.path)...)
		}
	}
	return all
}

// Update is an update statement's "u" that suits a document: operators or a pipeline.
func (d *Dice) Update(document bson.Raw) any {
	all := append(spots(document, nil), spot{path: []string{"added"}})
	if !document.Lookup(twice).IsZero() && d.oneIn(3) {
		return doc("$set", doc(twice, d.value(1), d.name(), d.value(1)))
	}
	if d.oneIn(3) {
		pipeline := bson.A{}
		for range 1 + d.IntN(3) {
			pipeline = append(pipeline, d.stage(pick(d, all...)))
		}
		return pipeline
	}
	update := bson.D{}
	for range 1 + d.IntN(3) {
		operator, change := d.operator(pick(d, all...))
		if at := slices.IndexFunc(update, func(e bson.E) bool { return e.Key == operator }); at >= 0 {
			update[at].Value = append(update[at].Value.(bson.D), change...)
		} else {
			update = append(update, bson.E{Key: operator, Value: change})
		}
	}
	return update
}

type operation struct {
	operator string
	// below extends the path.
	below    string
	argument any
}

func (d *Dice) operator(s spot) (string, bson.D) {
	value := d.value(2)
	choices := []operation{
		{"$set", "", value}, {"$set", "", d.value(0)}, {"$unset", "", 1}, {"$min", "", value}, {"$max", "", value},
		pick(d, operation{"$rename", "", pick(d, "moved", "sub.moved", "n")}, operation{"$currentDate", "", doc("$type", "timestamp")}),
	}
	switch {
	case s.value.IsNumber():
		choices = append(choices, operation{"$inc", "", d.spell(3)}, operation{"$mul", "", d.spell(2)},
			operation{"$bit", "", doc(pick(d, "and", "or", "xor"), 5)})
	case s.value.Type == bson.TypeEmbeddedDocument:
		choices = append(choices, operation{"$set", "." + d.name(), value}, operation{"$inc", ".z.y", 1})
	case s.value.Type == bson.TypeArray:
		choices = append(choices[:2],
			operation{"$push", "", value}, operation{"$addToSet", "", doc("$each", d.array(1))}, operation{"$pop", "", pick(d, 1, -1)},
			operation{"$push", "", doc("$each", d.array(1), "$position", d.IntN(3), "$slice", d.IntN(9)-4)},
			operation{"$push", "", doc("$each", bson.A{}, "$sort", -1)},
			operation{"$pull", "", doc("$gte", d.IntN(10))}, operation{"$pullAll", "", d.array(0)},
			operation{"$set", "." + strconv.Itoa(d.IntN(12)), value}, operation{"$set", ".$[]", value}, operation{"$unset", ".0", 1})
	}
	chosen := pick(d, choices...)
	return chosen.operator, doc(s.dotted()+chosen.below, chosen.argument)
}

func literal(value any) bson.D { return doc("$literal", value) }

func getField(input any, name string) bson.D {
	return doc("$getField", doc("field", literal(name), "input", input))
}

// setField reaches names that no dotted path can spell.
func setField(input any, path []string, value any) bson.D {
	if len(path) > 1 {
		value = setField(getField(input, path[0]), path[1:], value)
	}
	return doc("$setField", doc("field", literal(path[0]), "input", input, "value", value))
}

func (d *Dice) stage(s spot) bson.D {
	near := s.path[:min(len(s.path), 3)]
	name := d.name()
	switch d.IntN(8) {
	case 0:
		return doc("$set", doc(s.dotted(), literal(d.value(2))))
	case 1:
		return doc("$unset", s.dotted())
	case 2:
		return doc("$set", doc("list", doc("$slice", bson.A{"$list", d.IntN(5) - 2})))
	case 3:
		// The field moves to the end.
		return doc("$replaceWith", setField(setField("$$ROOT", near[:1], "$$REMOVE"), near[:1], getField("$$ROOT", near[0])))
	case 4:
		return doc("$replaceWith", setField("$$ROOT", near, "$$REMOVE"))
	case 5:
		return doc("$replaceWith", setField("$$ROOT", append(slices.Clone(near[1:]), name), literal(d.value(1))))
	}
	return doc("$replaceWith", setField("$$ROOT", near, literal(d.value(1))))
}
