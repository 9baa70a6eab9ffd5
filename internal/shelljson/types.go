package shelljson

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// A wrapper such as {"$oid": ...} and a constructor's arguments are first read
// as plain values. The functions here then make the typed value of those, and
// report whether they were fit for it.

// unwrap replaces the object at start, if its first name makes it a wrapper.
func (p *parser) unwrap(start int32) (bson.Type, error) {
	object := bson.Raw(p.out[start:])
	var name []byte
	var first bson.RawValue
	count := 0
	for n, value := range mongodb.Fields(object) {
		if count++; count == 1 {
			name, first = n, value
		}
	}
	var value bson.RawValue
	var ok bool
	if single := wrappers[string(name)]; single != nil && count == 1 {
		value, ok = single(first)
	} else if count == 2 {
		value, ok = twoFields(string(name), object)
	}
	switch isLegacy := slices.Contains([]string{"$binary", "$type", "$regex", "$options"}, string(name)); {
	case ok:
		p.out = append(p.out[:start], value.Value...)
		return value.Type, nil
	case isLegacy || wrappers[string(name)] == nil:
		// The legacy names are also those of query operators.
		return bson.TypeEmbeddedDocument, nil
	}
	return 0, fmt.Errorf("not a valid %s", name)
}

var wrappers = map[string]func(bson.RawValue) (bson.RawValue, bool){
	"$oid": objectID, "$date": date, "$uuid": uuid,
	"$numberInt": numberInt, "$numberLong": numberLong, "$numberDouble": numberDouble, "$numberDecimal": numberDecimal,
	"$symbol": textAs(bson.TypeSymbol), "$code": textAs(bson.TypeJavaScript),
	"$minKey": mark(bson.TypeMinKey), "$maxKey": mark(bson.TypeMaxKey), "$undefined": mark(bson.TypeUndefined),
	"$binary":            nested("base64", "subType", binary),
	"$regularExpression": nested("pattern", "options", regex),
	"$timestamp":         nested("t", "i", timestamp),
	"$dbPointer":         nested("$ref", "$id", dbPointer),
}

func twoFields(first string, object bson.Raw) (bson.RawValue, bool) {
	switch first {
	case "$binary", "$type":
		return binary(object.Lookup("$binary"), object.Lookup("$type"))
	case "$regex", "$options":
		return regex(object.Lookup("$regex"), object.Lookup("$options"))
	case "$code":
		code, isText := object.Lookup("$code").StringValueOK()
		scope, isObject := object.Lookup("$scope").DocumentOK()
		return typed(bson.TypeCodeWithScope, bsoncore.AppendCodeWithScope(nil, code, scope)), isText && isObject
	}
	return bson.RawValue{}, false
}

// shellValue reads a bare word, or a call such as ObjectId("...").
func (p *parser) shellValue() (kind bson.Type, err error) {
	word := p.word()
	isNew := word == "new"
	if isNew {
		word = p.word()
	}
	switch word {
	case "true", "false":
		p.out = bsoncore.AppendBoolean(p.out, word == "true")
		return bson.TypeBoolean, nil
	case "null":
		return bson.TypeNull, nil
	case "undefined":
		return bson.TypeUndefined, nil
	case "NaN", "Infinity":
		p.out, err = appendDouble(p.out, word)
		return bson.TypeDouble, err
	case "MinKey", "MaxKey":
		if p.take('(') && !p.take(')') {
			return 0, errors.New("expected a closing parenthesis")
		}
		return map[string]bson.Type{"MinKey": bson.TypeMinKey, "MaxKey": bson.TypeMaxKey}[word], nil
	}
	// Without new, Date gives the present time whatever it is given.
	if word == "" || word == "Date" && !isNew || !p.take('(') {
		return 0, errors.New("expected a value")
	}
	start := len(p.out)
	if err := p.list(')'); err != nil {
		return 0, err
	}
	arguments, _ := bson.RawArray(p.out[start:]).Values()
	value, ok := construct(word, arguments)
	if !ok {
		return 0, errors.New("an unknown constructor, or one with the wrong arguments")
	}
	p.out = append(p.out[:start], value.Value...)
	return value.Type, nil
}

var (
	ofOneArgument = map[string]func(bson.RawValue) (bson.RawValue, bool){
		"ObjectId": objectID, "ISODate": date, "Date": date, "UUID": uuid,
		"NumberInt": numberInt, "NumberLong": numberLong, "NumberDecimal": numberDecimal,
		"RegExp": func(pattern bson.RawValue) (bson.RawValue, bool) { return regex(pattern, stringOf("")) },
	}
	ofTwoArguments = map[string]func(a, b bson.RawValue) (bson.RawValue, bool){
		"RegExp": regex, "Timestamp": timestamp, "HexData": hexData,
		"BinData": func(subtype, content bson.RawValue) (bson.RawValue, bool) { return binary(content, subtype) },
		"DBPointer": func(namespace, text bson.RawValue) (bson.RawValue, bool) {
			id, _ := objectID(text)
			return dbPointer(namespace, id)
		},
	}
)

func construct(name string, arguments []bson.RawValue) (bson.RawValue, bool) {
	switch {
	case len(arguments) == 1 && ofOneArgument[name] != nil:
		return ofOneArgument[name](arguments[0])
	case len(arguments) == 2 && ofTwoArguments[name] != nil:
		return ofTwoArguments[name](arguments[0], arguments[1])
	}
	return bson.RawValue{}, false
}

func typed(kind bson.Type, value []byte) bson.RawValue {
	return bson.RawValue{Type: kind, Value: value}
}

func stringOf(text string) bson.RawValue {
	return typed(bson.TypeString, bsoncore.AppendString(nil, text))
}

func nested(a, b string, build func(a, b bson.RawValue) (bson.RawValue, bool)) func(bson.RawValue) (bson.RawValue, bool) {
	return func(value bson.RawValue) (bson.RawValue, bool) {
		object, ok := value.DocumentOK()
		if !ok || len(mongodb.Without(object, a, b)) > 0 {
			return bson.RawValue{}, false
		}
		return build(object.Lookup(a), object.Lookup(b))
	}
}

func textAs(kind bson.Type) func(bson.RawValue) (bson.RawValue, bool) {
	return func(value bson.RawValue) (bson.RawValue, bool) {
		return typed(kind, value.Value), value.Type == bson.TypeString
	}
}

// mark makes a value without content, which is written as 1 or true.
func mark(kind bson.Type) func(bson.RawValue) (bson.RawValue, bool) {
	return func(value bson.RawValue) (bson.RawValue, bool) {
		one, _ := integer(value)
		yes, _ := value.BooleanOK()
		return typed(kind, nil), one == 1 || yes
	}
}

func integer(value bson.RawValue) (int64, bool) {
	if value.Type == bson.TypeDouble {
		return 0, false
	}
	return value.AsInt64OK()
}

// digits gives a number that is written with or without quotes.
func digits(value bson.RawValue) string {
	if n, ok := integer(value); ok {
		return strconv.FormatInt(n, 10)
	}
	if f, ok := value.DoubleOK(); ok {
		return strconv.FormatFloat(f, 'g', -1, 64)
	}
	text, _ := value.StringValueOK()
	return text
}

func numberInt(value bson.RawValue) (bson.RawValue, bool) {
	n, err := strconv.ParseInt(digits(value), 10, 32)
	return typed(bson.TypeInt32, bsoncore.AppendInt32(nil, int32(n))), err == nil
}

func numberLong(value bson.RawValue) (bson.RawValue, bool) {
	n, err := strconv.ParseInt(digits(value), 10, 64)
	return typed(bson.TypeInt64, bsoncore.AppendInt64(nil, n)), err == nil
}

func numberDouble(value bson.RawValue) (bson.RawValue, bool) {
	out, err := appendDouble(nil, digits(value))
	return typed(bson.TypeDouble, out), err == nil
}

func numberDecimal(value bson.RawValue) (bson.RawValue, bool) {
	// Far more than a decimal holds, and it bounds the cost of parsing.
	const longest = 10_000
	text := digits(value)
	if len(text) > longest {
		return bson.RawValue{}, false
	}
	decimal, err := bson.ParseDecimal128(text)
	high, low := decimal.GetBytes()
	return typed(bson.TypeDecimal128, bsoncore.AppendDecimal128(nil, high, low)), err == nil
}

func objectID(value bson.RawValue) (bson.RawValue, bool) {
	text, _ := value.StringValueOK()
	id, err := bson.ObjectIDFromHex(text)
	if err != nil {
		return bson.RawValue{}, false
	}
	return typed(bson.TypeObjectID, id[:]), true
}

var dateLayouts = []string{time.RFC3339, time.DateOnly, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z07"}

func date(value bson.RawValue) (bson.RawValue, bool) {
	millis, ok := integer(value)
	if text, isText := value.StringValueOK(); isText {
		for i := 0; i < len(dateLayouts) && !ok; i++ {
			t, err := time.Parse(dateLayouts[i], strings.ToUpper(text))
			millis, ok = t.UnixMilli(), err == nil
		}
	}
	return typed(bson.TypeDateTime, bsoncore.AppendDateTime(nil, millis)), ok
}

func uuid(value bson.RawValue) (bson.RawValue, bool) {
	text, _ := value.StringValueOK()
	content, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	return typed(bson.TypeBinary, bsoncore.AppendBinary(nil, bson.TypeBinaryUUID, content)), err == nil && len(content) == 16
}

func binary(content, subtype bson.RawValue) (bson.RawValue, bool) {
	text, ok := content.StringValueOK()
	raw, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
	return binaryOf(subtype, raw, ok && err == nil)
}

func hexData(subtype, content bson.RawValue) (bson.RawValue, bool) {
	text, ok := content.StringValueOK()
	raw, err := hex.DecodeString(strings.Repeat("0", len(text)%2) + text)
	return binaryOf(subtype, raw, ok && err == nil)
}

// binaryOf takes the subtype as a number, or as hexadecimal text.
func binaryOf(subtype bson.RawValue, content []byte, ok bool) (bson.RawValue, bool) {
	base := 10
	if subtype.Type == bson.TypeString {
		base = 16
	}
	n, err := strconv.ParseUint(digits(subtype), base, 8)
	return typed(bson.TypeBinary, bsoncore.AppendBinary(nil, byte(n), content)), ok && err == nil
}

func regex(pattern, options bson.RawValue) (bson.RawValue, bool) {
	if pattern.Type != bson.TypeString || options.Type != bson.TypeString {
		return bson.RawValue{}, false
	}
	return regexOf(pattern.StringValue(), options.StringValue())
}

func regexOf(pattern, options string) (bson.RawValue, bool) {
	if strings.ContainsRune(pattern+options, 0) {
		return bson.RawValue{}, false
	}
	return typed(bson.TypeRegex, bsoncore.AppendRegex(nil, pattern, string(slices.Sorted(slices.Values([]rune(options)))))), true
}

func timestamp(seconds, increment bson.RawValue) (bson.RawValue, bool) {
	t, hasSeconds := integer(seconds)
	i, hasIncrement := integer(increment)
	return typed(bson.TypeTimestamp, bsoncore.AppendTimestamp(nil, uint32(t), uint32(i))), hasSeconds && hasIncrement
}

func dbPointer(namespace, id bson.RawValue) (bson.RawValue, bool) {
	return typed(bson.TypeDBPointer, slices.Concat(namespace.Value, id.Value)), namespace.Type == bson.TypeString && id.Type == bson.TypeObjectID
}
