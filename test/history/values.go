package history

import (
	"math"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// Dice makes random values, documents and updates.
type Dice struct {
	*rand.Rand
	// tame leaves out the name $v and Timestamp(0, 0).
	tame bool
}

// NewDice gives the same values for the same seed.
func NewDice(seed uint64) *Dice { return &Dice{Rand: rand.New(rand.NewPCG(seed, 0))} }

func pick[T any](d *Dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d *Dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// padding makes a document larger than its diffs, or the server logs it whole.
var padding = strings.Repeat("pad ", 100)

// deepest is the nesting that the server stores, less the document itself.
const deepest = 179

var fieldNames = []string{
	"a", "b", "c", "B", "0", "1", "01", "", " ", "a.b", ".", "$", "$x", "$set", "$date", "$v", "_id", "é", "名", "u", "d", "i", "sa", "l", "diff",
}

func decimal(text string) bson.Decimal128 {
	number, _ := bson.ParseDecimal128(text)
	return number
}

// oddScalars has every BSON type that holds no others, at its edges.
var oddScalars = []any{
	nil, true, false, bson.MinKey{}, bson.MaxKey{}, bson.Undefined{},
	0.0, math.Copysign(0, -1), math.NaN(), math.Float64frombits(0xfff8000000000123), math.Inf(1), math.SmallestNonzeroFloat64,
	int32(math.MinInt32), int64(math.MaxInt64), int64(0), decimal("1.00"), decimal("-0E-6176"), decimal("NaN"),
	"", "$n", "$$ROOT", "nul\x00inside", "🛟", "not \xff\xfe UTF-8", bson.Symbol("symbol"),
	bson.Binary{}, bson.Binary{Subtype: 2, Data: []byte{1, 2}}, bson.Binary{Subtype: 4, Data: make([]byte, 16)}, bson.Binary{Subtype: 0x80, Data: []byte{0}},
	bson.ObjectID{1}, bson.DateTime(math.MinInt64), bson.DateTime(-1), bson.Timestamp{}, bson.Timestamp{T: math.MaxUint32, I: 1},
	bson.Regex{Pattern: "^a.*", Options: "im"}, bson.DBPointer{DB: "a.b", Pointer: bson.ObjectID{2}},
	bson.JavaScript("1+1"), bson.CodeWithScope{Code: "x", Scope: doc("x", 1)},
}

// oddIDs holds groups that are equal by number or by a collation.
var oddIDs = []any{
	nil, true, false, bson.MinKey{}, bson.MaxKey{}, math.NaN(), math.Inf(-1), math.Copysign(0, -1), int64(1<<53 + 1), float64(1 << 53),
	"", "a", "A", "á", "b", "B", "$a", "10", "9", "nul\x00", bson.Symbol("a"), strings.Repeat("wide", 1500),
	bson.ObjectID{3}, bson.DateTime(0), bson.Timestamp{}, bson.Timestamp{T: 1}, bson.JavaScript("a"), bson.CodeWithScope{Code: "a", Scope: doc()},
	bson.Binary{Data: []byte{1}}, bson.Binary{Subtype: 4, Data: make([]byte, 16)}, bson.DBPointer{DB: "a.b"},
	doc(), doc("a", 1), doc("a", 1.0), doc("a", "x"), doc("a", "X"), doc("a", 1, "b", 2), doc("b", 2, "a", 1), doc("a.b", 1), doc("", 1),
	doc("a", bson.A{1, 2}), doc("a", bson.Regex{Pattern: "a"}), doc("a", bson.Undefined{}), doc("$ref", "c", "$id", 1),
	nested(deepest-1, 1), 1e300, decimal("1E+400"), doc("a", bson.MinKey{}),
}

// spell gives a whole number as any of the four numeric types.
func (d *Dice) spell(n int) any {
	return pick[any](d, int32(n), int64(n), float64(n), decimal(strconv.Itoa(n)))
}

func (d *Dice) name() string {
	return d.allowed(pick(d, fieldNames...))
}

func (d *Dice) allowed(name string) string {
	if d.tame && name == "$v" {
		return "v"
	}
	return name
}

func (d *Dice) id() any {
	if d.oneIn(3) {
		return pick(d, oddIDs...)
	}
	return d.spell(d.IntN(400))
}

func (d *Dice) value(depth int) any {
	switch kind := d.IntN(10); {
	case kind < 2 && depth > 0:
		return d.fields(depth - 1)
	case kind < 4 && depth > 0:
		return d.array(depth - 1)
	case kind < 6:
		return d.spell(d.IntN(10))
	}
	if scalar := pick(d, oddScalars...); !d.tame || !reflect.DeepEqual(scalar, bson.Timestamp{}) {
		return scalar
	}
	return nil
}

func (d *Dice) array(depth int) bson.A {
	values := bson.A{}
	for range d.IntN(5) {
		values = append(values, d.value(depth))
	}
	return values
}

// twice is the one name that a document may repeat. No update removes it: the server
// takes one of the two away, and logs a diff that takes both.
const twice = "twice"

func (d *Dice) fields(depth int) bson.D {
	fields := bson.D{}
	for _, i := range d.Perm(len(fieldNames))[:d.IntN(5)] {
		fields = append(fields, bson.E{Key: d.allowed(fieldNames[i]), Value: d.value(depth)})
	}
	if d.oneIn(10) {
		fields = append(fields, doc(twice, 1, twice, "2")...)
	}
	if d.oneIn(3) {
		fields = append(fields, bson.E{Key: "pad", Value: padding})
	}
	return fields
}

func nested(depth int, inner any) any {
	for range depth {
		inner = doc("o", inner)
	}
	return inner
}

func (d *Dice) date() bson.DateTime {
	// No TTL of a history expires this, so that PROD rests when the history does.
	const year2100 = 4102444800000
	return bson.DateTime(year2100 + d.Int64N(3*3600*1000))
}

// Document has the fields that indexes and validators name, and odd ones between them.
func (d *Dice) Document(id any) bson.D {
	fields := doc(
		"n", d.spell(d.IntN(10)), "key", d.IntN(1<<30), "text", pick(d, "red fish", "Blue Fish", "poisson"), "at", d.date(),
		"list", d.array(2), "sub", d.fields(2), "point", bson.A{d.IntN(90), d.IntN(90)}, "pad", padding,
	)
	for _, odd := range d.fields(3) {
		if odd.Key != "_id" && odd.Key != "pad" {
			fields = append(fields, odd)
		}
	}
	if d.oneIn(40) {
		fields = append(fields, bson.E{Key: "deep", Value: nested(pick(d, 20, 99, deepest-2, deepest), 1)})
	}
	d.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
	return append(doc("_id", id), fields...)
}
