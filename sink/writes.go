package sink

import (
	"context"
	"errors"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// applyWrites applies a span that has no DDL, or the start of it, which it returns.
func (a *applier) applyWrites(ctx context.Context, s span) (span, error) {
	s, err := a.applyDirect(ctx, s)
	if err != nil {
		return s, err
	}
	return s, a.transact(ctx, s)
}

// transact tries the fastest plan first. A failure there may only mean that order
// mattered, so it takes a failure of the plainest plan to stop the sink.
func (a *applier) transact(ctx context.Context, s span) error {
	began := time.Now()
	for style := grouped; ; style++ {
		commands, writes, err := a.plan(ctx, s.records(), style, a.transactional)
		if errors.Is(err, errTooMuchToRewrite) {
			return a.transactInHalves(ctx, s, err)
		}
		if err != nil {
			return err
		}
		run := runAll
		if style == grouped && a.planner.bulkWrites && len(commands) >= manyCommands {
			run = runInBulk
		}
		err = a.commitSpan(ctx, s, func(ctx context.Context) error { return run(ctx, a.client, commands) })
		failure, failed := errors.AsType[*writeError](err)
		switch {
		case err == nil:
			a.writes += writes
			return nil
		case tooLarge(err) || !failed && mongodb.HasLabel(err, "TransientTransactionError") && time.Since(began) > slowTransaction:
			return a.transactInHalves(ctx, s, err)
		case !failed:
			return err
		case style == ordered && a.worthHalving(s):
			return a.transactInHalves(ctx, s, err)
		case style == singly:
			if err := a.makeWay(ctx, s, failure); err != nil {
				return err
			}
			return a.transact(ctx, s)
		}
	}
}

// makeWay removes the cause of a failure of the plainest plan, or explains it.
func (a *applier) makeWay(ctx context.Context, s span, failure *writeError) error {
	if err := a.metOrphan(ctx, s, failure); err != nil {
		return err
	}
	if a.repairing() {
		return a.overcome(ctx, failure)
	}
	return a.mendMove(ctx, s, failure)
}

// transactional is the planner's look-up for all but the direct collections.
func (a *applier) transactional(ns mongodb.Namespace) (*collection, bool, error) {
	if skip, err := a.passesOver(ns); skip {
		return nil, false, err
	}
	entry, err := a.owned(ns)
	if err != nil || entry.direct() {
		return nil, false, err
	}
	return entry, entry.Copying || a.repairing(), nil
}

func tooLarge(err error) bool {
	return mongodb.HasCode(err, mongodb.CodeTooLargeForCache, mongodb.CodeTransactionTooLarge)
}

// transactInHalves divides a span between two cluster times if it has several,
// and otherwise tears the one.
func (a *applier) transactInHalves(ctx context.Context, s span, cause error) error {
	records := s.records()
	if len(records) == 1 && records[0].Kind == schemas.Range {
		switch emptied, err := a.emptyRange(ctx, &records[0]); {
		case err != nil:
			return err
		case emptied:
			return a.transact(ctx, s)
		}
	}
	if len(records) == 1 {
		return refused(records[0].Namespace, "a write that is too large for its cache", cause)
	}
	middle := s.from + halfway(records)
	if err := a.transact(ctx, span{s.batch, s.from, middle}); err != nil {
		return err
	}
	return a.transact(ctx, span{s.batch, middle, s.to})
}

func halfway(records []schemas.Record) int {
	middle := len(records) / 2
	for distance := range middle + 1 {
		for _, i := range [2]int{middle - distance, middle + distance} {
			if i > 0 && i < len(records) && (records[i].Time != records[i-1].Time || records[i].Kind == schemas.Close) {
				return i
			}
		}
	}
	return middle
}

func runAll(ctx context.Context, client *mongodb.Client, commands []*command) error {
	for _, c := range commands {
		if err := c.run(ctx, client); err != nil {
			return err
		}
	}
	return nil
}

// writeError is a command that DR refused, or that matched too few documents.
type writeError struct {
	command *command
	// cause is nil for a miss.
	cause error
}

func (f *writeError) Error() string { return f.explain().Error() }

func (f *writeError) Unwrap() error { return f.cause }

// explain is exact when the command had one statement.
func (f *writeError) explain() error {
	ns := f.command.target.ID.Namespace
	what := "the " + f.command.Verb + " of a copied range"
	if f.command.firstID.Type != 0 {
		what = "the " + f.command.Verb + " of _id " + mongodb.ShowID(f.command.firstID)
	}
	switch {
	case f.cause == nil:
		return diverged(ns, what+" found no such document", nil)
	case mongo.IsDuplicateKeyError(f.cause):
		return diverged(ns, what+" met a duplicate key", f.cause)
	case mongodb.HasCode(f.cause, mongodb.CodeCollectionUUIDMismatch):
		return diverged(ns, "the collection was dropped or renamed there", nil)
	}
	return refused(ns, what, f.cause)
}
