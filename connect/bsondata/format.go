// Package bsondata turns BSON into JSON and Connect values, as MongoDB's Java connector does.
package bsondata

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// Dialect is a way to spell the types that JSON lacks.
type Dialect int

// Relaxed is what Java's toJson gives. The others are the connector's three formatters.
const (
	Relaxed Dialect = iota
	Legacy
	Canonical
	Simplified
)

// Formatter writes JSON with the bytes of MongoDB's Java driver. Its input is
// BSON that a server has sent, and so is well formed.
type Formatter struct {
	Dialect Dialect
	// SignedExponents writes 1.0E+10 for 1.0E10, as the driver in connector 3.0 does.
	SignedExponents bool
}

// AppendDocument writes a document on one line.
func (f Formatter) AppendDocument(out []byte, document bson.Raw) []byte {
	out = append(out, '{')
	start := len(out)
	for name, value := range mongodb.Fields(document) {
		if len(out) > start {
			out = append(out, ',', ' ')
		}
		out = f.appendValue(append(appendQuoted(out, name), ':', ' '), value)
	}
	return append(out, '}')
}

func (f Formatter) appendArray(out []byte, array bson.Raw) []byte {
	out = append(out, '[')
	start := len(out)
	for _, value := range mongodb.Fields(array) {
		if len(out) > start {
			out = append(out, ',', ' ')
		}
		out = f.appendValue(out, value)
	}
	return append(out, ']')
}

func (f Formatter) appendValue(out []byte, value bson.RawValue) []byte {
	switch value.Type {
	case bson.TypeString:
		return appendQuoted(out, mongodb.Text(value))
	case bson.TypeEmbeddedDocument:
		return f.AppendDocument(out, value.Value)
	case bson.TypeArray:
		return f.appendArray(out, value.Value)
	case bson.TypeInt32:
		return appendInteger(out, f.Dialect == Canonical, `{"$numberInt": "`, int64(value.Int32()))
	case bson.TypeInt64:
		return appendInteger(out, f.Dialect == Canonical || f.Dialect == Legacy, `{"$numberLong": "`, value.Int64())
	case bson.TypeDouble:
		return f.appendDouble(out, value.Double())
	case bson.TypeBoolean:
		return strconv.AppendBool(out, value.Boolean())
	case bson.TypeNull:
		return append(out, "null"...)
	case bson.TypeObjectID:
		return f.appendObjectID(out, value.Value)
	case bson.TypeDateTime:
		return f.appendDate(out, value.DateTime())
	case bson.TypeTimestamp:
		seconds, counter := value.Timestamp()
		out = strconv.AppendUint(append(out, `{"$timestamp": {"t": `...), uint64(seconds), 10)
		return append(strconv.AppendUint(append(out, `, "i": `...), uint64(counter), 10), "}}"...)
	case bson.TypeBinary:
		subtype, content := value.Binary()
		return f.appendBinary(out, subtype, content)
	case bson.TypeDecimal128:
		return f.appendWrapped(out, `{"$numberDecimal": `, []byte(value.Decimal128().String()))
	}
	return f.appendRare(out, value)
}

func (f Formatter) appendRare(out []byte, value bson.RawValue) []byte {
	switch value.Type {
	case bson.TypeSymbol:
		return f.appendWrapped(out, `{"$symbol": `, mongodb.Text(value))
	case bson.TypeRegex:
		pattern, options := value.Regex()
		sorted := []byte(options)
		slices.Sort(sorted)
		if f.Dialect == Legacy {
			return fmt.Appendf(out, `{"$regex": %s, "$options": %s}`, quoted(pattern), appendQuoted(nil, sorted))
		}
		return fmt.Appendf(out, `{"$regularExpression": {"pattern": %s, "options": %s}}`, quoted(pattern), appendQuoted(nil, sorted))
	case bson.TypeDBPointer:
		namespace, id := value.DBPointer()
		layout := `{"$ref": %s, "$id": %s}`
		if f.Dialect == Canonical {
			layout = `{"$dbPointer": ` + layout + `}`
		}
		return fmt.Appendf(out, layout, quoted(namespace), f.appendObjectID(nil, id[:]))
	case bson.TypeJavaScript:
		return fmt.Appendf(out, `{"$code": %s}`, quoted(value.JavaScript()))
	case bson.TypeCodeWithScope:
		code, scope := value.CodeWithScope()
		return append(f.AppendDocument(fmt.Appendf(out, `{"$code": %s, "$scope": `, quoted(code)), scope), '}')
	case bson.TypeMinKey:
		return append(out, `{"$minKey": 1}`...)
	case bson.TypeMaxKey:
		return append(out, `{"$maxKey": 1}`...)
	}
	return append(out, `{"$undefined": true}`...)
}

func appendInteger(out []byte, wrapped bool, wrapper string, n int64) []byte {
	if !wrapped {
		return strconv.AppendInt(out, n, 10)
	}
	return append(strconv.AppendInt(append(out, wrapper...), n, 10), '"', '}')
}

// appendWrapped writes what Simplified has as a bare string.
func (f Formatter) appendWrapped(out []byte, wrapper string, text []byte) []byte {
	if f.Dialect == Simplified {
		return appendQuoted(out, text)
	}
	return append(appendQuoted(append(out, wrapper...), text), '}')
}

func (f Formatter) appendObjectID(out, id []byte) []byte {
	var digits [24]byte
	hex.Encode(digits[:], id)
	return f.appendWrapped(out, `{"$oid": `, digits[:])
}

func (f Formatter) appendDouble(out []byte, n float64) []byte {
	wrapped := f.Dialect == Canonical || f.Dialect != Legacy && (math.IsNaN(n) || math.IsInf(n, 0))
	if wrapped {
		out = append(out, `{"$numberDouble": "`...)
	}
	start := len(out)
	out = data.AppendFloat(out, n, 64)
	if f.SignedExponents {
		if i := slices.Index(out[start:], 'E'); i >= 0 && out[start+i+1] != '-' {
			out = slices.Insert(out, start+i+1, '+')
		}
	}
	if wrapped {
		out = append(out, '"', '}')
	}
	return out
}

func (f Formatter) appendDate(out []byte, millis int64) []byte {
	const endOfYear9999 = 253402300799999
	if f.Dialect == Simplified {
		return appendInstant(out, millis)
	}
	out = append(out, `{"$date": `...)
	if f.Dialect == Relaxed && millis >= 0 && millis <= endOfYear9999 {
		return append(appendInstant(out, millis), '}')
	}
	return append(appendInteger(out, f.Dialect != Legacy, `{"$numberLong": "`, millis), '}')
}

func appendInstant(out []byte, millis int64) []byte {
	instant := time.UnixMilli(millis).UTC()
	if out = append(out, '"'); instant.Year() > 9999 {
		out = append(out, '+')
	}
	return append(instant.AppendFormat(out, time.RFC3339Nano), '"')
}

func (f Formatter) appendBinary(out []byte, subtype byte, content []byte) []byte {
	before, between, after := `{"$binary": {"base64": "`, `", "subType": "`, `"}}`
	switch f.Dialect {
	case Simplified:
		return append(base64.StdEncoding.AppendEncode(append(out, '"'), content), '"')
	case Legacy:
		before, between, after = `{"$binary": "`, `", "$type": "`, `"}`
	}
	const digits = "0123456789ABCDEF"
	out = append(base64.StdEncoding.AppendEncode(append(out, before...), content), between...)
	return append(append(out, digits[subtype>>4], digits[subtype&15]), after...)
}
