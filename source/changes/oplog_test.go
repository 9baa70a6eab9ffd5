package changes

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

func TestTranslationStopsAtAGapAnUnknownFieldAndAnElection(t *testing.T) {
	insert := func(at mongodb.Time, more ...bson.E) bson.D {
		id := bson.M{"_id": 1}
		return append(bson.D{
			{Key: "op", Value: "i"}, {Key: "ns", Value: "shop.orders"}, {Key: "ui", Value: mongodb.UUID{1}},
			{Key: "o", Value: id}, {Key: "o2", Value: id}, {Key: "ts", Value: at},
		}, more...)
	}
	_, entries, err := bson.MarshalValue(bson.A{insert(5), insert(6), insert(7, bson.E{Key: "fromMigrate", Value: true}), insert(8)})
	require.NoError(t, err)
	plain := plainWrites{chooses: mongodb.Namespace.HoldsUserData, names: map[string][]byte{}}

	batch, _, all := plain.translate(entries, 5)
	events, err := bson.RawArray(batch.Events).Values()
	require.NoError(t, err)
	require.Len(t, events, 1)
	require.EqualValues(t, 6, batch.Whole)
	require.False(t, all)

	_, elected, err := bson.MarshalValue(bson.A{insert(5), bson.M{"op": "n", "t": int64(2)}, insert(8)})
	require.NoError(t, err)
	batch, _, all = plain.translate(elected, 5)
	require.True(t, batch.empty())
	require.False(t, all)

	batch, _, all = plain.translate(entries, 4)
	require.True(t, batch.empty())
	require.False(t, all)
}
