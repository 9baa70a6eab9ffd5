package chaos

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lifeboat-dr/lifeboat/test/proxy"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

// failover promotes DR under faults, with PROD out of reach. Then PROD comes
// back, still taking writes, and none of them may reach DR.
func (t *trial) failover(ctx context.Context, s *schedule) error {
	if err := t.resume(ctx); err != nil {
		return err
	}
	before, err := stepIn(ctx, t.standby())
	if err != nil {
		return err
	}
	reconnect := t.rig.kafka[prod].Begin(&proxy.Harm{Client: mirrorClient, Cut: true})
	defer reconnect()
	if err := t.promote(ctx, s); err != nil {
		return err
	}
	reconnect()
	promoted, err := t.settledStep(ctx)
	if err != nil {
		return err
	}
	if err := sleep(ctx, 3*time.Second); err != nil {
		return err
	}
	later, err := t.settledStep(ctx)
	if err == nil && (promoted < before || later != promoted) {
		return violation("alone", "DR was at step %d before the failover, at %d after it, and at %d once PROD was back", before, promoted, later)
	}
	if err == nil {
		t.tally.check("failovers to a state of PROD's that then stood still")
		t.settle()
	}
	return err
}

// promote slows the failover down, which would else be over before a fault has met it.
func (t *trial) promote(ctx context.Context, s *schedule) error {
	defer t.harm(toMongo, &proxy.Harm{Delay: 50 * time.Millisecond})()
	faults := slices.DeleteFunc(append(s.some(), s.some()...), func(f fault) bool {
		return !slices.Contains([]string{"API DR", "Kafka DR", "MongoDB DR", stack.Sink, toMongo.name}, f.target)
	})
	return together(func() error {
		defer t.promoted.Store(true)
		// The servers are the next trial's too, so PROD must stay writable.
		return t.insist(ctx, "failover", "--keep-prod-writable")
	}, func() error { return t.strike(ctx, s.dice, faults) })
}

func (t *trial) settledStep(ctx context.Context) (step int64, err error) {
	for began := time.Now(); ; {
		step, err = t.readState(ctx)
		if err == nil || errors.Is(err, ErrViolation) || time.Since(began) > t.Resume || sleep(ctx, 100*time.Millisecond) != nil {
			return step, err
		}
	}
}
