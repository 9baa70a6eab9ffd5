package source

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
	"github.com/lifeboat-dr/lifeboat/source/changes"
)

const (
	watermarkPeriod = time.Second
	// mostHeld bounds the events of one cluster time that wait for the last of them.
	mostHeld = 8 << 20
)

// capture puts events and copied ranges into the stream, in cluster time order.
// Only its goroutine touches the scope and the mark, so a frame's closing mark
// is exactly the state after its records.
type capture struct {
	mark     schemas.Mark
	scope    *scope
	stream   *changeStream
	copier   *copier
	frames   *framer
	monitor  *monitor
	accounts *accounts

	// held are the events of the newest cluster time, which may not be whole yet.
	held      []event
	heldBytes int
	heldTime  mongodb.Time
	// lastID is the resume token of the last of them, or nil if it will not do.
	lastID bson.Raw
	// torn says that part of a cluster time is in the frame, which so cannot end.
	torn bool
	// parts collects an event that arrives split.
	parts event
	// watermarkDue makes the next frame end with watermarks, even an empty one.
	watermarkDue bool
}

func (c *capture) run(ctx context.Context) error {
	defer c.copier.discard(ctx)
	if err := c.open(ctx); err != nil {
		return err
	}
	watermarks := time.NewTicker(watermarkPeriod)
	defer watermarks.Stop()
	for {
		copyDue, err := c.stepCopy(ctx)
		if err != nil {
			return err
		}
		var free <-chan *frame
		if !c.torn && (c.watermarkDue || !c.frames.empty()) {
			free = c.frames.out.free
		}
		select {
		case batch := <-c.stream.Batches:
			err = c.take(ctx, batch)
		case spare := <-free:
			err = c.endFrame(spare)
		case <-watermarks.C:
			c.watermarkDue = true
		case <-copyDue:
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
	}
}

func (c *capture) open(ctx context.Context) error {
	if err := c.copier.prepare(ctx); err != nil {
		return err
	}
	if err := c.refreshMark(); err != nil {
		return err
	}
	c.watermarkDue = true
	if err := c.frames.open(ctx, c.mark); err != nil {
		return err
	}
	return c.copier.begin(c.frames, c.mark.Position.Time)
}

// stepCopy reads the next round of the copy if none is held. The channel tells
// when to call it again even if the stream has not moved.
func (c *capture) stepCopy(ctx context.Context) (<-chan time.Time, error) {
	c.stream.Hurried.Store(c.scope.busy() && c.copier.retention.waiting == "")
	if c.torn {
		return nil, nil
	}
	if err := c.accounts.send(ctx, c.frames, c.mark.Position.Time); err != nil {
		return nil, err
	}
	if err := c.restoreViews(ctx); err != nil {
		return nil, err
	}
	busy := c.scope.busy()
	if err := c.copier.read(ctx, c.mark.Position.Time, c.frames); err != nil {
		return nil, err
	}
	if err := c.reach(ctx, c.mark.Position.Time); err != nil {
		return nil, err
	}
	// The end of the work is news even if it left no record.
	c.watermarkDue = c.watermarkDue || busy && !c.scope.busy()
	return c.copier.due(c.mark.Position.Time), nil
}

func (c *capture) take(ctx context.Context, batch changes.Batch) error {
	for _, raw := range mongodb.Fields(batch.Events) {
		if c.parts.absorb(raw.Value); c.parts.incomplete {
			continue
		}
		if err := c.hold(ctx, &c.parts); err != nil {
			return err
		}
		c.parts = event{}
	}
	if batch.Whole < c.heldTime || c.parts.incomplete {
		return nil
	}
	if err := c.release(ctx); err != nil {
		return err
	}
	if batch.Whole > c.mark.Position.Time {
		// This token names no event, so it is short.
		c.mark.Position.Token = batch.Token
	}
	return c.reach(ctx, batch.Whole)
}

func (c *capture) hold(ctx context.Context, e *event) error {
	if e.time <= c.mark.Position.Time {
		// A stream that opens at a time starts with that time's events.
		return nil
	}
	if e.time != c.heldTime {
		if err := c.release(ctx); err != nil {
			return err
		}
		if c.copier.held != nil && c.copier.heldAt < e.time {
			if err := c.reach(ctx, c.copier.heldAt); err != nil {
				return err
			}
		}
	}
	if err := c.completeModify(ctx, e); err != nil {
		return err
	}
	c.held, c.heldTime, c.lastID = append(c.held, *e), e.time, e.id
	if e.split || len(e.id) > longestToken {
		c.lastID = nil
	}
	if c.heldBytes += len(e.body) + len(e.key) + len(e.id); c.heldBytes < mostHeld {
		return nil
	}
	c.torn = true
	if err := c.emitHeld(); err != nil {
		return err
	}
	return c.frames.spill(ctx)
}

// release puts the held cluster time, now known to be whole, into the frame.
func (c *capture) release(ctx context.Context) error {
	if c.heldTime == 0 {
		return nil
	}
	if err := c.emitHeld(); err != nil {
		return err
	}
	at := c.heldTime
	c.mark.Position.Token, c.mark.Position.LastEvent = changes.TokenText(c.lastID), at
	c.heldTime, c.torn = 0, false
	return c.reach(ctx, at)
}

func (c *capture) emitHeld() error {
	// A transaction can create a collection between its writes. DDL goes first,
	// so that the sink can apply all the writes at once.
	if len(c.held) > 1 && slices.ContainsFunc(c.held, func(e event) bool { return !e.write.IsWrite() }) {
		slices.SortStableFunc(c.held, func(a, b event) int { return cmp.Compare(min(a.write, 1), min(b.write, 1)) })
	}
	for i := range c.held {
		if err := c.translate(&c.held[i]); err != nil {
			return err
		}
	}
	clear(c.held)
	c.held, c.heldBytes = c.held[:0], 0
	return nil
}

// reach notes that every change up to a time is in the frame.
func (c *capture) reach(ctx context.Context, at mongodb.Time) error {
	c.mark.Position.Time = max(c.mark.Position.Time, at)
	if err := c.copier.place(ctx, c.mark.Position.Time, c.frames); err != nil {
		return err
	}
	if !c.frames.full() {
		return nil
	}
	spare, err := c.frames.out.await(ctx)
	if err != nil {
		return err
	}
	return c.endFrame(spare)
}

func (c *capture) endFrame(spare *frame) error {
	if err := c.refreshMark(); err != nil {
		return err
	}
	err := c.frames.end(spare, c.mark, c.watermarkDue)
	c.watermarkDue = false
	return err
}

func (c *capture) refreshMark() (err error) {
	c.mark.Vitals = c.monitor.vitals(c.mark.Position.Time)
	c.mark.Copy, c.mark.Verify = c.copier.progress(), nil
	if !c.scope.copying() {
		c.mark.Copy, c.mark.Verify = nil, c.mark.Copy
	}
	c.mark.Position.State, err = bson.Marshal(&c.scope.state)
	return err
}
