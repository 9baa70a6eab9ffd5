// Package e2e tests lifeboat's promises from outside: real processes, real servers, and REST.
package e2e

import (
	"flag"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
	"github.com/lifeboat-dr/lifeboat/test/workload"
)

var seed = flag.Uint64("seed", 1, "seed of the workloads and of the order and timing of kills")

func TestMain(m *testing.M) { stacktest.Main(m) }

// openShop fills a database of the pipeline on PROD.
func openShop(t *testing.T, p *stacktest.Pipeline, name string, orders int) *workload.Shop {
	t.Helper()
	shop := workload.NewShop(p.Prod.Client.Database(p.Database(name)), *seed)
	require.NoError(t, shop.Write(t.Context(), workload.Inserts, orders))
	return shop
}

// replicatedShop returns a pipeline whose first copy is done and which has followed some changes.
func replicatedShop(t *testing.T, options stacktest.Options) (*stacktest.Pipeline, *workload.Shop) {
	t.Helper()
	p := stacktest.New(t, options)
	shop := openShop(t, p, "shop", 100)
	p.Create()
	p.RequireEqual()
	change(t, shop)
	p.RequireEqual()
	return p, shop
}

const changeSize = 500

func change(t *testing.T, shop *workload.Shop) {
	t.Helper()
	require.NoError(t, shop.Write(t.Context(), workload.EveryKind, changeSize))
}
