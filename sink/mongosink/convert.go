package mongosink

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/internal/shelljson"
)

// toDocument reads what a converter gave: text as JSON, bytes as BSON, and a map or a struct field by field.
func toDocument(value any) (bson.Raw, error) {
	switch v := value.(type) {
	case string:
		return shelljson.Document(v)
	case []byte:
		if !wellFormed(v, 0) {
			return nil, fmt.Errorf("the bytes are not a BSON document of at most %d levels; for JSON, use StringConverter", data.MaxDepth)
		}
		return v, nil
	case *data.Map, *data.Struct:
		out, _, err := appendValue(make([]byte, 0, 512), value, 0)
		return out, err
	}
	return nil, fmt.Errorf("a %T is no document", value)
}

// wellFormed checks the lengths and ends at every level, which the driver's Validate does not.
func wellFormed(document []byte, depth int) bool {
	size, _, _ := bsoncore.ReadLength(document)
	if int(size) != len(document) || size < 5 || document[size-1] != 0 || depth > data.MaxDepth {
		return false
	}
	walked := 5
	for name, value := range mongodb.Fields(document) {
		walked += len(name) + 2 + len(value.Value)
		if isContainer(value) && !wellFormed(value.Value, depth+1) ||
			value.Type == bson.TypeString && (len(value.Value) < 5 || value.Value[len(value.Value)-1] != 0) {
			return false
		}
	}
	return walked == len(document)
}

func appendValue(out []byte, value any, depth int) (_ []byte, kind bson.Type, err error) {
	switch v := value.(type) {
	case nil:
		return out, bson.TypeNull, nil
	case string:
		return bsoncore.AppendString(out, v), bson.TypeString, nil
	case bool:
		return bsoncore.AppendBoolean(out, v), bson.TypeBoolean, nil
	case int8, int16, int32:
		n, _ := data.Int64(v)
		return bsoncore.AppendInt32(out, int32(n)), bson.TypeInt32, nil
	case int64:
		return bsoncore.AppendInt64(out, v), bson.TypeInt64, nil
	case float32:
		return bsoncore.AppendDouble(out, float64(v)), bson.TypeDouble, nil
	case float64:
		return bsoncore.AppendDouble(out, v), bson.TypeDouble, nil
	case []byte:
		return bsoncore.AppendBinary(out, bson.TypeBinaryGeneric, v), bson.TypeBinary, nil
	case time.Time:
		return bsoncore.AppendDateTime(out, v.UnixMilli()), bson.TypeDateTime, nil
	case data.Decimal:
		decimal, fits := bson.ParseDecimal128FromBigInt(v.Unscaled, -v.Scale)
		if !fits {
			return nil, 0, errors.New("a decimal has more than the 34 digits that MongoDB keeps")
		}
		high, low := decimal.GetBytes()
		return bsoncore.AppendDecimal128(out, high, low), bson.TypeDecimal128, nil
	}
	return appendContainer(out, value, depth)
}

func appendContainer(out []byte, value any, depth int) (_ []byte, kind bson.Type, err error) {
	if depth > data.MaxDepth {
		return nil, 0, data.ErrTooDeep
	}
	start, out := bsoncore.ReserveLength(out)
	kind = bson.TypeEmbeddedDocument
	switch v := value.(type) {
	case []any:
		kind = bson.TypeArray
		for i := 0; i < len(v) && err == nil; i++ {
			out, err = appendMember(out, strconv.Itoa(i), v[i], depth)
		}
	case *data.Struct:
		for i := 0; i < len(v.Values) && err == nil; i++ {
			out, err = appendMember(out, v.Schema.Fields[i].Name, v.At(i, true), depth)
		}
	case *data.Map:
		for _, entry := range v.Entries() {
			name, isText := entry.Key.(string)
			if !isText {
				return nil, 0, errors.New("a map has a key that is not text")
			}
			if out, err = appendMember(out, name, entry.Value, depth); err != nil {
				break
			}
		}
	default:
		err = fmt.Errorf("a %T has no form in BSON", value)
	}
	if err != nil {
		return nil, 0, err
	}
	return mongodb.EndDocument(out, start), kind, nil
}

func appendMember(out []byte, name string, value any, depth int) ([]byte, error) {
	if strings.IndexByte(name, 0) >= 0 {
		return nil, errNulInName
	}
	header := len(out)
	out, kind, err := appendValue(append(append(append(out, 0), name...), 0), value, depth+1)
	if err == nil {
		out[header] = byte(kind)
	}
	return out, err
}

var errNulInName = errors.New("a field's name holds the character U+0000")
