package history_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/sink"
	"github.com/lifeboat-dr/lifeboat/test/compare"
	"github.com/lifeboat-dr/lifeboat/test/history"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

var (
	seed  = flag.Uint64("seed", 1, "seed of the first history; each further one takes the next number")
	soak  = flag.Duration("soak", 0, "keep starting histories for this long")
	steps = flag.Int("steps", 50, "steps of a history around each kill")
)

func TestMain(m *testing.M) { stacktest.Main(m) }

func TestRandomHistoriesEndByteEqual(t *testing.T) {
	began := time.Now()
	for next := *seed; next == *seed || time.Since(began) < *soak; next++ {
		t.Run(fmt.Sprint("seed=", next), func(t *testing.T) { newTrial(t, next).run() })
	}
}

// trial is one history and the pipeline that follows it.
type trial struct {
	*stacktest.Pipeline
	t       *testing.T
	history *history.History
	// fate times the kills. It is apart so that they do not change the history.
	fate  *history.Dice
	kills int
}

func newTrial(t *testing.T, seed uint64) *trial {
	p := stacktest.New(t, stacktest.Options{})
	journal, err := os.CreateTemp("", "lifeboat-history-") //nolint:usetesting // It outlives a test that fails.
	require.NoError(t, err)
	databases := []string{p.Database("main"), p.Database("É+(x)"), p.Database("later")}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("replay with: go test ./test/history -args -seed=%d -steps=%d\nthe commands are in %s", seed, *steps, journal.Name())
			return
		}
		for _, database := range databases {
			require.NoError(t, errors.Join(p.Prod.Client.Database(database).Drop(context.Background()), p.DR.Client.Database(database).Drop(context.Background())))
		}
		require.NoError(t, errors.Join(journal.Close(), os.Remove(journal.Name())))
	})
	return &trial{
		Pipeline: p, t: t, fate: history.NewDice(^seed),
		history: history.New(p.Prod.Client, history.Options{Seed: seed, Databases: databases, EmptyTimestamps: true, Journal: journal}),
	}
}

func (r *trial) run() {
	ctx, source, everything := r.t.Context(), r.Chain.Source, r.Compare.Include
	source.Config["namespaces.exclude"] = r.Database("later") + ",*." + history.Hidden + "*"
	r.Compare.Include = func(database, collection string) bool {
		return everything(database, collection) && database != r.Database("later") && !strings.HasPrefix(collection, history.Hidden)
	}
	require.NoError(r.t, r.history.Run(ctx, 500))

	r.copySlowly()
	r.liveThrough(3)

	// In a backlog, one batch of the sink holds many steps.
	require.NoError(r.t, r.Chain.Sink.Pause(ctx))
	require.NoError(r.t, r.history.Run(ctx, 300))
	require.NoError(r.t, r.history.RunEveryKind(ctx))
	require.NoError(r.t, r.Chain.Sink.Resume(ctx))
	r.liveThrough(1)

	delete(source.Config, "namespaces.exclude")
	r.Compare.Include = everything
	r.copySlowly()
	r.liveThrough(1)

	r.promote()
	r.t.Logf("%d kills; accepted steps: %v", r.kills, r.history.Tally)
}

// copySlowly starts the copy of what the source's filter adds, and goes on with the history during it.
func (r *trial) copySlowly() {
	ctx, source := r.t.Context(), r.Chain.Source
	source.Config["copy.max.bytes.per.second"], source.Config["copy.parallelism"] = "20000", "3"
	r.Create()
	require.NoError(r.t, r.Chain.Await(ctx, func() error {
		var progress struct{ Copy *struct{} }
		if err := source.Progress(ctx, &progress); err != nil || progress.Copy == nil {
			return errors.Join(errors.New("no copy is under way"), err)
		}
		return nil
	}))
	r.writeAndKill()
	r.writeAndKill()
	source.Config["copy.max.bytes.per.second"] = "0"
	require.NoError(r.t, source.Put(ctx))
}

// promote shows that every TTL was parked, and not lost.
func (r *trial) promote() {
	ctx := r.t.Context()
	now, err := (&mongodb.Client{Client: r.Prod.Client}).Hello(ctx)
	require.NoError(r.t, err)
	standby := sink.NewStandby(&mongodb.Client{Client: r.DR.Client}, r.Chain.Topic)
	require.NoError(r.t, r.Chain.Await(ctx, func() error {
		if at, err := standby.Checkpoint(ctx); err != nil || at.Time < now.Latest() || at.Mark.Copy != nil {
			return errors.Join(errors.New("DR is behind"), err)
		}
		return nil
	}))
	r.Stop()
	require.NoError(r.t, standby.Promote(ctx, sink.Promotion{}))
	r.Compare.TTL = compare.TTLRestored
	r.RequireEqual()
}

// liveThrough compares after each round, since a later drop could hide a difference.
func (r *trial) liveThrough(rounds int) {
	for range rounds {
		r.writeAndKill()
		r.RequireEqual()
	}
}

func (r *trial) writeAndKill() {
	ctx, before := r.t.Context(), r.fate.IntN(*steps)
	require.NoError(r.t, r.history.Run(ctx, before))
	victim := r.Process([]string{stack.Source, stack.Sink}[r.kills%2])
	time.Sleep(time.Duration(r.fate.IntN(50)) * time.Millisecond)
	require.True(r.t, victim.Running(), "%s ended by itself", victim.Name)
	victim.Kill()
	r.kills++
	require.NoError(r.t, victim.Start(ctx))
	require.NoError(r.t, r.history.Run(ctx, *steps-before))
}
