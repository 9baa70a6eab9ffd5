package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
	"github.com/lifeboat-dr/lifeboat/test/workload"
)

func TestKillingAnyProcessLosesNothingAndShowsNoHalfTransaction(t *testing.T) {
	t.Parallel()
	t.Logf("replay with -args -seed=%d", *seed)
	ctx, dice := t.Context(), rand.New(rand.NewPCG(*seed, 0))
	p := stacktest.New(t, stacktest.Options{})
	prodBank, drBank := p.Prod.Client.Database(p.Database("bank")), p.DR.Client.Database(p.Database("bank"))
	shop := openShop(t, p, "shop", 30_000)
	bank, err := workload.OpenBank(ctx, prodBank, *seed)
	require.NoError(t, err)
	trade := func(ctx context.Context) error { return shop.Write(ctx, workload.EveryKind, 10) }

	// DR need not be consistent during the first copy, so nobody audits it yet.
	stop := repeat(t, trade, bank.Transfer)
	const copyLimit = "copy.max.bytes.per.second"
	p.Chain.Source.Config[copyLimit] = "2000000" // The copy must last through the kills.
	p.Create()
	killEach(t, p, dice, awaitFirstOrders(t, p))
	copied, err := workload.CountOrders(ctx, p.DR.Client.Database(p.Database("shop")))
	require.NoError(t, err)
	t.Logf("DR holds %d orders after the kills of the first copy", copied)
	delete(p.Chain.Source.Config, copyLimit)
	require.NoError(t, p.Chain.Source.Put(ctx))
	stop()
	p.RequireEqual()

	// drCatchesUp waits for all transfers so far, so that the next kill hits a process at work.
	drCatchesUp := func() {
		prod, err := workload.AuditBank(ctx, prodBank)
		require.NoError(t, err)
		require.NoError(t, p.Chain.Await(ctx, func() error {
			dr, err := workload.AuditBank(ctx, drBank)
			if err == nil && dr.Transfers < prod.Transfers {
				return fmt.Errorf("DR has %d of %d transfers", dr.Transfers, prod.Transfers)
			}
			return err
		}))
	}
	drCatchesUp()
	statesSeen := map[int64]bool{}
	stop = repeat(t, trade, bank.Transfer, func(ctx context.Context) error {
		audit, err := workload.AuditBank(ctx, drBank)
		if err == nil && audit.Total != workload.BankTotal {
			return fmt.Errorf("DR showed a total of %d after %d transfers", audit.Total, audit.Transfers)
		}
		statesSeen[audit.Transfers] = true
		return err
	})
	for range 2 {
		killEach(t, p, dice, drCatchesUp)
	}
	stop()
	p.RequireEqual()
	require.NoError(t, p.Chain.AwaitRunning(ctx))
	require.Greater(t, len(statesSeen), len(p.Processes), "the reader must have seen DR change")
}

// awaitFirstOrders returns a wait for the first copy to reach DR, so that kills fall inside it.
func awaitFirstOrders(t *testing.T, p *stacktest.Pipeline) func() {
	return func() {
		require.NoError(t, p.Chain.Await(t.Context(), func() error {
			orders, err := workload.CountOrders(t.Context(), p.DR.Client.Database(p.Database("shop")))
			if err == nil && orders == 0 {
				return fmt.Errorf("no order is in %s on DR", p.Database("shop"))
			}
			return err
		}))
	}
}

// killEach sends SIGKILL to every process once, in random order, a random moment after settle returns.
func killEach(t *testing.T, p *stacktest.Pipeline, dice *rand.Rand, settle func()) {
	t.Helper()
	moment := func() { time.Sleep(time.Duration(dice.Int64N(int64(300 * time.Millisecond)))) }
	for _, i := range dice.Perm(len(p.Processes)) {
		victim := p.Processes[i]
		settle()
		moment()
		require.True(t, victim.Running(), "%s ended by itself", victim.Name)
		t.Logf("%s killing %s", time.Now().Format(time.StampMilli), victim.Name)
		victim.Kill()
		moment()
		require.NoError(t, victim.Start(t.Context()))
	}
}

// repeat runs each step over and over until stop, which lets the steps under way finish.
func repeat(t *testing.T, steps ...func(context.Context) error) (stop func()) {
	var loops errgroup.Group
	running, cancel := context.WithCancel(t.Context())
	for _, step := range steps {
		loops.Go(func() error {
			for running.Err() == nil {
				if err := step(context.WithoutCancel(running)); err != nil {
					return err
				}
				time.Sleep(10 * time.Millisecond)
			}
			return nil
		})
	}
	stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(t, loops.Wait())
	})
	t.Cleanup(stop)
	return stop
}
