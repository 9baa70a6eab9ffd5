package topology

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/servers"
)

func TestElectionsOnEitherSideLoseNothing(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, servers.MongoOptions{Members: 3}, servers.MongoOptions{Members: 3})
	collection := p.fill("depot", "parcels")
	writes := p.startLoad(collection)
	upset := func() {
		for _, set := range []*servers.Mongo{p.Prod.Mongo, p.DR.Mongo} {
			p.must(set.Elect(t.Context(), set.Primary(t.Context())))
			writes.more()
			primary := set.Primary(t.Context())
			require.NotEqual(t, -1, primary)
			set.Members[primary].Kill()
			p.must(set.Elect(t.Context(), primary))
			writes.more()
			p.must(set.Members[primary].Start(t.Context()))
		}
	}

	p.Chain.Source.Config["copy.read.preference"] = "secondary"
	p.slowCopy(collection)
	copied := p.uuid(p.onDR(collection))
	upset()
	p.hurryCopy()
	writes.finish()

	writes = p.startLoad(collection)
	upset()
	writes.finish()
	require.Equal(t, copied, p.uuid(p.onDR(collection)), "the copy began again")
}
