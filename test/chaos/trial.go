package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lifeboat-dr/lifeboat/test/compare"
	"github.com/lifeboat-dr/lifeboat/test/history"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

// Options shapes a trial.
type Options struct {
	Binary string
	Seed   uint64
	// Rounds is the number of rounds between the first copy and the failover.
	Rounds int
	// Until, if set, is when to leave out the rounds that are left.
	Until time.Time
	// Only, if set, keeps the faults whose names it accepts.
	Only func(name string) bool
	// Quick leaves out the faults that take long, and Plain all but the ledger's writes.
	Quick, Plain bool
	// Resume is how long after a round's last fault DR may take to catch up.
	Resume time.Duration
	Log    io.Writer
	// Survived, if set, gets the counts since its last call each time that DR is proved right.
	Survived func(*Tally)
}

// noisy are the databases of the random history, which brings DDL and every kind of collection.
var noisy = []string{"a", "b"}

// trial is one seed's pipeline, from its first copy to its failover.
type trial struct {
	Options
	*stack.Stack
	rig   *Rig
	tally *Tally
	id    string

	chain   stack.Chain
	workers []*worker
	metrics map[string]string
	ledger  *ledger
	// writing is held for each write to PROD. Its write lock keeps PROD still.
	writing sync.RWMutex
	// locks has a mutex for each thing that takes one fault at a time.
	locks sync.Map

	// readings are the processes' metrics so far.
	readings readings

	copied, promoted atomic.Bool
	// seen is the step of the ledger at which DR was last seen.
	seen atomic.Int64
	// tampered excuses DR from when somebody writes to it until it is repaired.
	tampered atomic.Bool
	// stoppable is set during a round that may stop the pipeline.
	stoppable atomic.Bool
	// operation names the phase, unless that is the first copy or plain streaming.
	operation atomic.Pointer[string]
}

// Run runs one trial. The error wraps ErrViolation if a promise was broken.
func (r *Rig) Run(ctx context.Context, options Options) error {
	return r.run(ctx, options, (*trial).play)
}

func (r *Rig) run(ctx context.Context, options Options, script func(*trial, context.Context) error) error {
	r.trials++
	t := &trial{Options: options, rig: r, tally: NewTally(), id: fmt.Sprintf("t%ds%d", r.trials, options.Seed)}
	return t.run(ctx, script)
}

func (t *trial) run(ctx context.Context, script func(*trial, context.Context) error) (err error) {
	defer func() {
		t.stop(ctx, err != nil)
		if err = cmp.Or(t.readLogs(), err); err != nil {
			err = fmt.Errorf("seed %d: %w", t.Seed, err)
		}
	}()
	if err := t.start(ctx); err != nil {
		return err
	}
	if t.ledger, err = openLedger(ctx, t.Prod.Client.Database(t.database("ledger")), t.Seed); err != nil {
		return err
	}
	running, end := context.WithCancelCause(ctx)
	var background sync.WaitGroup
	for _, run := range []func(context.Context) error{t.writeLedger, t.writeHistory, t.watchStates, t.watchWrites, t.watchStatus, t.watchBounds} {
		background.Go(func() {
			if err := run(running); err != nil {
				end(err)
			}
		})
	}
	end(cmp.Or(script(t, running), io.EOF))
	background.Wait()
	if err := context.Cause(running); err != io.EOF { //nolint:errorlint // Only the very one means success.
		return err
	}
	return nil
}

func (t *trial) logf(format string, args ...any) {
	fmt.Fprintf(t.Log, "%s seed %d: %s\n", time.Now().Format("15:04:05.000"), t.Seed, fmt.Sprintf(format, args...))
}

func (t *trial) write(ctx context.Context, pause time.Duration, step func(context.Context)) error {
	return every(ctx, pause, func(ctx context.Context) error {
		t.writing.RLock()
		defer t.writing.RUnlock()
		step(ctx)
		return nil
	})
}

func (t *trial) writeLedger(ctx context.Context) error {
	return t.write(ctx, 50*time.Millisecond, t.ledger.step)
}

func (t *trial) writeHistory(ctx context.Context) error {
	if t.Plain {
		return nil
	}
	random := history.New(t.Prod.Client, history.Options{Seed: t.Seed, Databases: []string{t.database(noisy[0]), t.database(noisy[1])}})
	// A step of DDL costs the sink many round trips, so only a few may wait for it.
	const mostWaiting = 10
	var waiting []int64
	return t.write(ctx, 250*time.Millisecond, func(ctx context.Context) {
		if waiting = slices.DeleteFunc(waiting, func(step int64) bool { return step < t.seen.Load() }); len(waiting) == mostWaiting {
			return
		}
		defer func() { waiting = append(waiting, t.ledger.acknowledged()) }()
		// A step that a fault cuts short is part of the history too.
		if _ = random.Run(ctx, 1); t.phase() == ddl {
			_ = random.RunDDL(ctx, 2)
		}
	})
}

// requireEqual keeps PROD still until DR has the same bytes.
func (t *trial) requireEqual(ctx context.Context) error {
	t.writing.Lock()
	defer t.writing.Unlock()
	ours := compare.Options{TTL: compare.TTLParked, Include: func(database, _ string) bool { return strings.HasPrefix(database, t.database("")) }}
	return t.await(ctx, "exact", 2*t.Resume, func() error {
		_, err := compare.Deployments(ctx, t.Prod.Client, t.DR.Client, ours)
		if err == nil {
			t.tally.check("comparisons of every byte")
			t.settle()
		}
		return err
	})
}

func (t *trial) settle() {
	if counts := t.tally.take(); t.Survived != nil {
		counts.Seeds = []uint64{t.Seed}
		t.Survived(counts)
	}
}

// readLogs looks for what a process reports of itself, whether or not it lived on.
func (t *trial) readLogs() error {
	if t.Stack == nil {
		return nil
	}
	for _, process := range t.Processes {
		text, err := os.ReadFile(process.LogPath())
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		for _, sign := range []string{"WARNING: DATA RACE", "\npanic: ", "\nfatal error: ", "task.panic"} {
			if strings.Contains(string(text), sign) {
				return violation("sound", "%s holds %q", process.LogPath(), sign)
			}
		}
	}
	return nil
}
