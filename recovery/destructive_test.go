package recovery

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

func TestAMassDeleteIsListedFromItsFirstDelete(t *testing.T) {
	deletes := func(ns mongodb.Namespace, second mongodb.Time, count int) harm {
		return harm{kind: schemas.Delete, ns: ns, first: second<<32 | 7, last: second<<32 | (1<<32 - 1), count: count}
	}
	whole := deletes("shop.orders", 20, 5030)
	whole.last = deletes("shop.orders", 22, 0).last
	require.Equal(t, []harm{whole, deletes("shop.carts", 30, 100)}, joinHarms([]harm{
		deletes("shop.orders", 19, 2), deletes("shop.orders", 20, 30), deletes("shop.orders", 21, 3000), deletes("shop.orders", 22, 2000),
		deletes("shop.carts", 21, 99), deletes("shop.carts", 30, 100),
	}))
}
