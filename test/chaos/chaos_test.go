package chaos

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

func TestAShortScheduleBreaksNoPromise(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	root, err := servers.ModuleRoot()
	require.NoError(t, err)
	// The test cache knows only of files that the test itself has looked at.
	_, err = stacktest.Sources(root)
	require.NoError(t, err)
	binary, err := Build(ctx, dir, "lifeboat")
	require.NoError(t, err)
	rig, err := StartRig(ctx, dir, func(string) bool { return false })
	require.NoError(t, err)
	defer rig.Stop()

	// How soon DR catches up is judged by make chaos, since this machine may be busy.
	tally := NewTally()
	err = rig.Run(ctx, Options{Binary: binary, Seed: 6, Rounds: 2, Quick: true, Resume: 3 * time.Minute, Log: t.Output(), Survived: tally.Add})
	tally.Print(t.Output())
	require.NoError(t, err)
	require.Greater(t, tally.Total(), 10)
	require.Len(t, tally.Checks, 6, "every check must have been made")
}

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
