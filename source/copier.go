package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/source/changes"
)

const (
	// roundBytes is about what one round reads, over all its collections.
	roundBytes = 4 << 20
	// mostFailures is how often in a row a collection may elude its job before
	// the run starts again and shows why.
	mostFailures = 50
	mostUnsure   = 10_000
)

// copier works through the scope's jobs in rounds. A round reads a piece of
// each of a few collections at one snapshot, and is held until the stream
// reaches that snapshot, so that it neither overlaps the changes nor leaves a gap.
type copier struct {
	client    *mongodb.Client
	scope     *scope
	lanes     int
	rate      int64
	from      *readpref.ReadPref
	retention *retention

	// listedAt is a time after the sweep's listing.
	listedAt mongodb.Time

	held      []*piece
	heldAt    mongodb.Time
	notBefore time.Time

	// started and bytesAtStart give the rate since this run began.
	started      time.Time
	bytesAtStart int64
}

func newCopier(task *connect.Task, client *mongodb.Client, scope *scope) *copier {
	mode, _ := readpref.ModeFromString(copyFrom.Get(task.Config))
	from, _ := readpref.New(mode)
	return &copier{
		client: client, scope: scope, from: from,
		lanes: int(copyLanes.Get(task.Config)), rate: copyRate.Get(task.Config),
		retention: newRetention(task),
		started:   time.Now(), bytesAtStart: scope.Progress.Bytes,
	}
}

// due tells when read has something to do although the stream stays where it is.
func (c *copier) due(position mongodb.Time) <-chan time.Time {
	if c.held != nil || len(c.scope.Jobs) == 0 && (c.scope.Sweep == nil || position < c.listedAt) {
		return nil
	}
	return time.After(time.Until(c.notBefore))
}

// read reads the next round, unless one is held or it is too early.
func (c *copier) read(ctx context.Context, position mongodb.Time, frames *framer) error {
	if c.held != nil || !c.scope.busy() || time.Now().Before(c.notBefore) {
		return nil
	}
	if err := c.advance(frames, position); err != nil {
		return err
	}
	// Copies go first, and never share a round with digests, which may be held for longer.
	copying := c.scope.copying()
	if copying && !c.retention.allows(ctx, c.scope.Progress.Bytes) {
		c.notBefore = time.Now().Add(recheck)
		return nil
	}
	for _, j := range c.scope.Jobs {
		if len(c.held) < c.lanes && copying == (j.Purpose != forVerify) {
			c.held = append(c.held, &piece{job: j, request: c.scope.request})
		}
	}
	if c.held == nil {
		return nil
	}
	began := time.Now()
	// The catalog has no snapshots. It is read first, and holds at the round's
	// time unless the stream shows DDL on its way there.
	if err := c.each(func(p *piece) error { return p.describe(ctx, c.client) }); err != nil {
		return err
	}
	hello, err := c.client.Hello(ctx)
	if err != nil {
		return err
	}
	c.heldAt = max(position, hello.Committed())
	if slices.ContainsFunc(c.held, (*piece).described) {
		c.heldAt = max(position, hello.Latest())
	}
	budget := roundBytes
	if rate := c.currentRate(); rate > 0 {
		budget = int(min(roundBytes, rate/4+1))
	}
	scan := mongodb.Scan{At: c.heldAt, From: c.from}
	if err := c.each(func(p *piece) error { return p.scan(ctx, c.client, scan, budget/len(c.held)) }); err != nil {
		return err
	}
	c.notBefore = began
	if slices.ContainsFunc(c.held, func(p *piece) bool { return p.blurred }) {
		// What no write touched up to now is the same now as when it was read.
		hello, err = c.client.Hello(ctx)
		c.heldAt = max(c.heldAt, hello.Latest())
		for _, p := range c.held {
			p.blurred = true
		}
	}
	return err
}

func (c *copier) currentRate() int64 {
	if c.scope.sweeping(forVerify) && !c.scope.copying() {
		return cmp.Or(c.scope.request.Verify.BytesPerSecond, c.rate)
	}
	return c.rate
}

// written notes a write that the stream has passed while a round is held.
func (c *copier) written(id mongodb.UUID, key bson.Raw) {
	for _, p := range c.held {
		if p.blurred && p.job.UUID == id {
			p.unsure = append(p.unsure, slices.Clone(key))
			// So many mean that the stream is far behind. It reads again when it has caught up.
			if len(p.unsure) > mostUnsure {
				p.spoiled, p.blurred, p.unsure = true, false, nil
			}
		}
	}
}

// each runs a step on all pieces at once. A collection that moved under its
// piece only spoils it: the stream will say where it went.
func (c *copier) each(step func(*piece) error) error {
	var steps errgroup.Group
	for _, p := range c.held {
		if p.spoiled {
			continue
		}
		steps.Go(func() error {
			err := step(p)
			if !moved(err) {
				return err
			}
			p.spoiled = true
			if p.job.failures++; p.job.failures > mostFailures {
				return fmt.Errorf("copy %s: %w", p.job.Namespace, err)
			}
			return nil
		})
	}
	return steps.Wait()
}

// spoil drops what was read of a collection whose catalog entry has changed.
func (c *copier) spoil(id mongodb.UUID) {
	for _, p := range c.held {
		p.spoiled = p.spoiled || p.job.UUID == id
	}
}

// place puts the held round into the frame, once the stream has reached it.
func (c *copier) place(ctx context.Context, position mongodb.Time, frames *framer) error {
	if c.held == nil || c.heldAt > position {
		return nil
	}
	defer c.discard(ctx)
	before := c.scope.Progress.Bytes
	for _, p := range c.held {
		if p.spoiled || !slices.Contains(c.scope.Jobs, p.job) {
			c.notBefore = time.Now().Add(changes.HurriedWait * time.Duration(p.job.failures))
			continue
		}
		if err := p.place(ctx, c.heldAt, frames, c.scope); err != nil {
			return err
		}
	}
	if rate := c.currentRate(); rate > 0 {
		c.notBefore = c.notBefore.Add(time.Duration(float64(c.scope.Progress.Bytes-before) / float64(rate) * float64(time.Second)))
	}
	return nil
}

func (c *copier) discard(ctx context.Context) {
	for _, p := range c.held {
		p.close(ctx)
	}
	c.held = nil
}
