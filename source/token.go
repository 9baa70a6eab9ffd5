package source

import (
	"encoding/hex"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// tokenText spells a resume token as its _data, then a dot and its _typeBits if it
// has any. Without those the server misreads an _id that is not a string or an int32.
func tokenText(token bson.Raw) string {
	text, _ := token.Lookup("_data").StringValueOK()
	if _, bits, ok := token.Lookup("_typeBits").BinaryOK(); ok {
		text += "." + hex.EncodeToString(bits)
	}
	return text
}

func tokenDocument(text string) bson.D {
	data, spelled, _ := strings.Cut(text, ".")
	token := bson.D{{Key: "_data", Value: data}}
	if bits, _ := hex.DecodeString(spelled); len(bits) > 0 {
		token = append(token, bson.E{Key: "_typeBits", Value: bits})
	}
	return token
}
