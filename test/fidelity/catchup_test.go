package fidelity

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/source"
	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
	"github.com/lifeboat-dr/lifeboat/test/workload"
)

func TestASourceThatDiesWhileItReadsTheOplogGoesOnWithoutAToken(t *testing.T) {
	t.Parallel()
	r := newRig(t, stacktest.Options{OwnMongo: &servers.MongoOptions{}})
	shop := workload.NewShop(r.prod, 1)
	require.NoError(t, shop.Write(t.Context(), workload.Inserts, 2000))
	r.Chain.Source.Config[rateKey] = "50000"
	r.Create()
	r.awaitSource("the copy is under way", func(p source.Progress) bool { return p.Copy != nil && p.Copy.Bytes > 0 })
	require.NoError(t, r.Chain.Source.Pause(t.Context()))
	require.NoError(t, shop.Write(t.Context(), workload.EveryKind, 16_000))

	// Holding the way back to the change stream keeps the source's position at one from the oplog.
	r.run(admin(r.prod), `{"configureFailPoint": "failCommand", "mode": "alwaysOn",
		"data": {"failCommands": ["killCursors"], "namespace": "admin.$cmd.aggregate", "blockConnection": true, "blockTimeMS": 60000}}`)
	paused := r.checkpoint().Mark.Position.LastEvent
	require.NoError(t, r.Chain.Source.Resume(t.Context()))
	r.awaitSource("its position has no token", func(p source.Progress) bool { return p.Position.Token == "" && p.Position.LastEvent > paused })
	r.Process(stack.Source).Kill()
	r.run(admin(r.prod), `{"configureFailPoint": "failCommand", "mode": "off"}`)

	require.NoError(t, shop.Write(t.Context(), workload.EveryKind, 1000))
	require.NoError(t, r.Process(stack.Source).Start(t.Context()))
	r.Chain.Source.Config[rateKey] = "0"
	require.NoError(t, r.Chain.Source.Put(t.Context()))
	r.awaitApplied()
	r.RequireEqual()
}
