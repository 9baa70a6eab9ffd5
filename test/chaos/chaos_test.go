package chaos

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/test/servers"
)

func TestMutantsStillFitTheCode(t *testing.T) {
	root, err := servers.ModuleRoot()
	require.NoError(t, err)
	for _, mutant := range Mutants {
		_, err := mutant.patched(root)
		require.NoError(t, err)
	}
}

func TestOnceJudgeCatchesARepeatAndALoss(t *testing.T) {
	event := func(collection string, document bson.M, step int64) *change {
		c := &change{}
		c.NS.Coll, c.Description.Updated.Count = collection, step
		c.FullDocument, _ = bson.Marshal(document)
		return c
	}
	step := func(n int64) *change { return event(head, bson.M{}, n) }
	entry := func(n int64) *change { return event(entries, bson.M{"_id": n}, 0) }
	repair := event("checkpoints", bson.M{"seq": 9, "repair": bson.M{}}, 0)
	for name, c := range map[string]struct {
		changes []*change
		want    error
	}{
		"in order, over a stretch": {[]*change{step(15), entry(15), step(16), entry(32)}, nil},
		"step repeated":            {[]*change{step(40), step(41), step(40)}, ErrViolation},
		"entry lost":               {[]*change{entry(3), entry(5)}, ErrViolation},
		"entry repeated":           {[]*change{entry(3), entry(3)}, ErrViolation},
		"repeated by a repair":     {[]*change{entry(3), repair, entry(3)}, nil},
	} {
		judge := onceJudge{excused: true}
		err := judge.take(event("checkpoints", bson.M{"seq": 8}, 0))
		for i := 0; err == nil && i < len(c.changes); i++ {
			err = judge.take(c.changes[i])
		}
		require.ErrorIs(t, err, c.want, name)
	}
}
