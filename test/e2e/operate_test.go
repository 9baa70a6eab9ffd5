package e2e

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
	"github.com/lifeboat-dr/lifeboat/test/workload"
)

func TestRunbookScriptReplicatesTheWholeDeployment(t *testing.T) {
	t.Parallel()
	p := stacktest.New(t, stacktest.Options{OwnMongo: &servers.MongoOptions{}})
	shop := openShop(t, p, "shop", 100)

	var err error
	p.Chain, err = p.SetUp(t.Context())
	require.NoError(t, err)
	p.RequireEqual()

	_, err = p.SetUp(t.Context())
	require.NoError(t, err, "the script must be safe to run again")
	change(t, shop)
	openShop(t, p, "opened_later", 100)
	p.RequireEqual()
}

func TestIncludeAndExcludeChooseWhatIsCopiedAndFollowed(t *testing.T) {
	t.Parallel()
	p := stacktest.New(t, stacktest.Options{})
	want := map[string][]string{
		p.Database("whole"): {"orders_east", "orders_north", "orders_south"},
		p.Database("part"):  {"orders_east"},
		// Its name begins with that of an included database.
		p.Database("whole2"): nil,
	}
	shops := []*workload.Shop{openShop(t, p, "whole2", 100), openShop(t, p, "part", 100), openShop(t, p, "whole", 100)}
	p.Chain.Source.Config["namespaces.include"] = p.Database("whole") + ", " + p.Database("part.orders_east")
	p.Chain.Source.Config["namespaces.exclude"] = p.Database("*.orders_w*")
	p.Compare.Include = func(database, collection string) bool { return slices.Contains(want[database], collection) }
	p.Create()
	p.RequireEqual()

	for _, shop := range shops {
		change(t, shop)
	}
	p.RequireEqual()
	for database, collections := range want {
		require.ElementsMatch(t, collections, slices.Collect(maps.Keys(fingerprint(t, p.DR, database))), database)
	}
}

func TestPauseHoldsChangesBackUntilResume(t *testing.T) {
	t.Parallel()
	p, shop := replicatedShop(t, stacktest.Options{})
	for _, connector := range p.Chain.Connectors() {
		require.NoError(t, connector.Pause(t.Context()))
		before := fingerprint(t, p.DR, p.Database("shop"))
		switch connector {
		case p.Chain.Source:
			change(t, shop)
		case p.Chain.Mirror:
			changeAsFarAs(t, p, shop, p.Prod)
		case p.Chain.Sink:
			changeAsFarAs(t, p, shop, p.DR)
		}

		// A pause is kept in Kafka, so it outlasts the API.
		api := p.Process(stack.DRAPI)
		if connector == p.Chain.Source {
			api = p.Process(stack.ProdAPI)
		}
		api.Kill()
		require.NoError(t, api.Start(t.Context()))
		_, err := connector.Await(t.Context(), stack.Paused)
		require.NoError(t, err)
		require.Equal(t, before, fingerprint(t, p.DR, p.Database("shop")), "changes passed the paused "+connector.Name)

		require.NoError(t, connector.Resume(t.Context()))
		p.RequireEqual()
	}
}
