package changes

import (
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// TokenText spells a resume token as its _data, then a dot and its _typeBits if it
// has any. Without those the server misreads an _id that is not a string or an int32.
func TokenText(token bson.Raw) string {
	text, _ := token.Lookup("_data").StringValueOK()
	if _, bits, ok := token.Lookup("_typeBits").BinaryOK(); ok {
		text += "." + hex.EncodeToString(bits)
	}
	return text
}

// TokenDocument undoes TokenText.
func TokenDocument(text string) bson.D {
	data, spelled, _ := strings.Cut(text, ".")
	token := bson.D{{Key: "_data", Value: data}}
	if bits, _ := hex.DecodeString(spelled); len(bits) > 0 {
		token = append(token, bson.E{Key: "_typeBits", Value: bits})
	}
	return token
}

// TokenTime reads the cluster time that a resume token starts with, or gives zero.
func TokenTime(token string) mongodb.Time {
	const timestampTag, digits = "82", 16
	hex, tagged := strings.CutPrefix(token, timestampTag)
	if !tagged || len(hex) < digits {
		return 0
	}
	at, _ := strconv.ParseUint(hex[:digits], 16, 64)
	return mongodb.Time(at)
}

// After its time, a token has a version, a type, an index in the transaction, and a flag for an invalidate.
var invalidateToken = regexp.MustCompile(`^82.{16}2B..2C0100(29|2B..|2C.{4}|2D.{6})6F`)

// IsInvalidate tells an invalidate event by its token, since a pipeline may have removed all else.
func IsInvalidate(token string) bool { return invalidateToken.MatchString(token) }
