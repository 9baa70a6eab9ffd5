package chaos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// errMissed says that a fault found nothing to harm.
var errMissed = errors.New("missed")

type cost int

const (
	quick cost = iota
	// slow faults outlast a lease or a timeout, or restart a server.
	slow
	// damaging faults destroy something, so that the pipeline may have to stop.
	damaging
)

// fault is one kind of harm.
type fault struct {
	name string
	cost cost
	// target takes one fault at a time.
	target string
	// three says that the target must have three members.
	three bool
	// stops are the codes that a task may stop with because of it.
	stops []string
	// inject returns when the harm has ended.
	inject func(context.Context, *trial, *rand.Rand) error
}

func allFaults() []fault {
	return slices.Concat(processFaults(), networkFaults(), kafkaFaults(), recordFaults(), mongoFaults())
}

// deck deals every fault of one cost before it repeats any.
type deck struct {
	all, left []fault
}

func (t *trial) newDeck(of cost) *deck {
	return &deck{all: slices.DeleteFunc(allFaults(), func(f fault) bool {
		return f.cost != of || f.three && !t.rig.three(f.target) || t.Only != nil && !t.Only(f.name) || t.Quick && f.cost != quick
	})}
}

func (d *deck) deal(dice *rand.Rand, count int) (hand []fault) {
	for range min(count, len(d.all)) {
		if len(d.left) == 0 {
			d.left = slices.Clone(d.all)
			dice.Shuffle(len(d.left), func(i, j int) { d.left[i], d.left[j] = d.left[j], d.left[i] })
		}
		hand, d.left = append(hand, d.left[0]), d.left[1:]
	}
	return hand
}

// schedule is a function of the seed. When exactly a fault meets the pipeline is not.
type schedule struct {
	dice                  *rand.Rand
	quick, slow, damaging *deck
}

// some is one fault alone, or a burst, which may have a slow one in it.
func (s *schedule) some() []fault {
	count := pick(s.dice, 1, 12, 16, 20, 20, 24)
	if count == 1 {
		return pick(s.dice, s.quick, s.slow).deal(s.dice, 1)
	}
	return append(s.slow.deal(s.dice, s.dice.IntN(2)), s.quick.deal(s.dice, count)...)
}

func (t *trial) play(ctx context.Context) error {
	s := &schedule{rand.New(rand.NewPCG(t.Seed, 2)), t.newDeck(quick), t.newDeck(slow), t.newDeck(damaging)}
	// The failover has a schedule of its own, which does not depend on the number of rounds.
	last := &schedule{newDice(s.dice), t.newDeck(quick), t.newDeck(slow), nil}
	if err := t.firstCopy(ctx, s); err != nil {
		return err
	}
	for i := 0; i < t.Rounds && (t.Until.IsZero() || time.Now().Before(t.Until)); i++ {
		t.logf("round %d", i+1)
		if err := t.playRound(ctx, s, t.Seed+uint64(i)); err != nil {
			return fmt.Errorf("round %d: %w", i+1, err)
		}
	}
	return t.failover(ctx, last)
}

// playRound plays the kind of round whose turn it is.
func (t *trial) playRound(ctx context.Context, s *schedule, turn uint64) error {
	idle := func() error { return nil }
	if t.Plain {
		return t.round(ctx, s, append(s.some(), s.damaging.deal(s.dice, 1)...), idle)
	}
	switch turn % 6 {
	case 0:
		t.operation.Store(new(ddl))
		defer t.operation.Store(nil)
		return t.round(ctx, s, s.some(), idle)
	case 1:
		return t.round(ctx, s, s.some(), func() error { return t.verify(ctx) })
	case 3:
		return t.repairRound(ctx, s)
	case 4:
		return t.round(ctx, s, append(s.slow.deal(s.dice, 3), s.some()...), idle)
	}
	return t.round(ctx, s, s.damaging.deal(s.dice, 1), idle)
}

// repairRound changes DR where no write of PROD's will notice, and repairs it under faults.
func (t *trial) repairRound(ctx context.Context, s *schedule) error {
	if err := t.inject(ctx, defacement, newDice(s.dice)); err != nil {
		return err
	}
	return t.round(ctx, s, s.some(), func() error { return t.insist(ctx, "verify", "--repair") })
}

// firstCopy slows the copy down while faults meet it.
func (t *trial) firstCopy(ctx context.Context, s *schedule) error {
	const rate = "copy.max.bytes.per.second"
	t.chain.Source.Config[rate] = "20000"
	if err := t.chain.Create(ctx); err != nil {
		return err
	}
	if err := t.chain.AwaitRunning(ctx); err != nil {
		return err
	}
	if err := t.strike(ctx, s.dice, s.some()); err != nil {
		return err
	}
	delete(t.chain.Source.Config, rate)
	if err := t.put(ctx, t.chain.Source); err != nil {
		return err
	}
	return t.catchUp(ctx)
}

func (t *trial) round(ctx context.Context, s *schedule, faults []fault, beside func() error) error {
	var stops []string
	for _, f := range faults {
		stops = append(stops, f.stops...)
	}
	t.stoppable.Store(stops != nil)
	defer t.stoppable.Store(false)
	if err := together(beside, func() error { return t.strike(ctx, s.dice, faults) }); err != nil {
		return err
	}
	if stops != nil {
		return t.recover(ctx, s, stops)
	}
	return t.catchUp(ctx)
}

// strike injects faults so that they overlap, and returns when all have ended.
func (t *trial) strike(ctx context.Context, dice *rand.Rand, faults []fault) error {
	var all []func() error
	for i, f := range faults {
		own := newDice(dice)
		all = append(all, func() error {
			if err := sleep(ctx, time.Duration(own.IntN(1+i*600))*time.Millisecond); err != nil {
				return err
			}
			return t.inject(ctx, f, own)
		})
	}
	return together(all...)
}

func (t *trial) inject(ctx context.Context, f fault, dice *rand.Rand) error {
	lock, _ := t.locks.LoadOrStore(f.target, new(sync.Mutex))
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()
	if ctx.Err() != nil || t.promoted.Load() {
		return context.Cause(ctx)
	}
	phase, began := t.phase(), time.Now()
	t.logf("  %s, at %s", f.name, f.target)
	// A fault ends by itself even after a violation, since the servers are the next trial's too.
	switch err := f.inject(context.WithoutCancel(ctx), t, dice); {
	case errors.Is(err, errMissed):
		t.logf("  missed after %.1f s: %s, at %s", time.Since(began).Seconds(), f.name, f.target)
		t.tally.locked(func() { t.tally.Missed++ })
	case err != nil:
		return fmt.Errorf("%s: %w", f.name, err)
	default:
		t.tally.fault(f.name, phase)
	}
	return nil
}

// ddl is the phase in which PROD changes its catalog all the time.
const ddl = "DDL"

func (t *trial) phase() string {
	if operation := t.operation.Load(); operation != nil {
		return *operation
	}
	if !t.copied.Load() {
		return "first copy"
	}
	return "streaming"
}

// hold lets a harm last for a moment.
func hold(ctx context.Context, dice *rand.Rand) error {
	return sleep(ctx, time.Duration(200+dice.IntN(1300))*time.Millisecond)
}

// Names lists the faults.
func Names() []string {
	names := map[string]bool{}
	for _, f := range append(allFaults(), defacement) {
		names[f.name] = true
	}
	return slices.Sorted(maps.Keys(names))
}
