package workload

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
)

func TestOrdersFollowTheSeedAndAverage880Bytes(t *testing.T) {
	const count = 1000
	first, second := newDice(7), newDice(7)
	size := 0
	for id := range int64(count) {
		order := first.order(id)
		require.Equal(t, order, second.order(id))
		raw, err := bson.Marshal(order)
		require.NoError(t, err)
		size += len(raw)
	}
	require.InDelta(t, 880, size/count, 20)
}
