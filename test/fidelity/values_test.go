package fidelity

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

// The sink groups a batch's writes by the bytes of their _id, and an update can change those.
func TestIDThatChangesTypeKeepsItsOrderWithinABatch(t *testing.T) {
	t.Parallel()
	r := newRig(t, stacktest.Options{})
	updates := []string{`[{"$set": {"_id": 1.0, "stale": true}}]`, `{"_id": 1.0, "stale": true}`}
	for i := range updates {
		r.fill(fmt.Sprint(i), 2, 300)
	}
	r.Create()
	r.awaitApplied()
	for i, update := range updates {
		require.NoError(t, r.Chain.Source.Pause(t.Context()))
		r.run(r.prod,
			fmt.Sprintf(`{"update": "%d", "updates": [{"q": {"_id": 1}, "u": %s}]}`, i, update),
			fmt.Sprintf(`{"delete": "%d", "deletes": [{"q": {"_id": 1}, "limit": 1}]}`, i),
			fmt.Sprintf(`{"insert": "%d", "documents": [{"_id": 1}]}`, i))
		require.NoError(t, r.Chain.Source.Resume(t.Context()))
		r.awaitApplied()
	}
	r.RequireEqual()
}
