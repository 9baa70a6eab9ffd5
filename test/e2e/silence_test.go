package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/proxy"
	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
	"github.com/lifeboat-dr/lifeboat/test/workload"
)

func TestGoesOnWhenAFirewallForgetsItsConnectionsToMongoDB(t *testing.T) {
	t.Parallel()
	firewall := &proxy.Proxy{}
	t.Cleanup(firewall.Close)
	p := stacktest.New(t, stacktest.Options{OwnMongo: &servers.MongoOptions{Front: firewall.Front}})
	shop := workload.NewShop(p.Prod.Client.Database("shop"), 1)
	require.NoError(t, shop.Write(t.Context(), workload.Inserts, 100))
	p.Create()
	p.RequireEqual()

	harm := &proxy.Harm{Client: "lifeboat\x00", Forget: true}
	firewall.Begin(harm)()
	require.NotZero(t, harm.Hits())
	require.NoError(t, shop.Write(t.Context(), workload.Mixed, 100))
	p.RequireEqual()
}
