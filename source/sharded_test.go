package source

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

func TestTwinsAreOnlyIDsOfExactlyOneValue(t *testing.T) {
	for pair, twins := range map[[2]string]bool{
		{`1`, `1.0`}: true, {`{"$numberDecimal": "1.0"}`, `{"$numberDecimal": "1.00"}`}: true, {`"a"`, `"a"`}: true,
		{`1`, `"1"`}: false, {`9007199254740992.0`, `9007199254740993`}: false, {`0.1`, `{"$numberDecimal": "0.1"}`}: false,
	} {
		chunk := &mongodb.Chunk{Last: true, Documents: make([]bson.Raw, len(pair))}
		for i, id := range pair {
			require.NoError(t, bson.UnmarshalExtJSON([]byte(`{"_id": `+id+`}`), false, &chunk.Documents[i]))
		}
		require.Equal(t, twins, checkTwins("a.b", chunk) != nil, pair)
	}
}
