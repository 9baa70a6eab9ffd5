package sink

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/internal/wait"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// Progress is what the sink reports.
type Progress struct {
	Checkpoint
	// Writes counts the changes to documents that this task has applied.
	Writes int64 `json:"writes"`
}

// applier writes batches to DR.
type applier struct {
	*store
	task    *connect.Task
	mapping mapping
	builds  *builds
	planner planner
	writes  int64
	// quarantine are the names whose records are passed over.
	quarantine []string
	// delay is how far to stay behind PROD, and until, if set, is where to stop.
	delay time.Duration
	until mongodb.Time
	// batches are those still to come.
	batches <-chan batch
	// followed is the filter that the catalog was last held against.
	followed mongodb.Patterns
}

// apply claims the checkpoint when the first batch shows that the stream is one
// to follow, so that a sink that points at the wrong place writes nothing.
func (r *runner) apply(ctx context.Context, seen Checkpoint, batches <-chan batch) error {
	var a *applier
	for b := range batches {
		if a == nil {
			var err error
			done := watch(r.task, "claim the checkpoint")
			a, err = r.newApplier(ctx, seen)
			if done(); err != nil {
				return err
			}
			defer a.close()
			a.batches = batches
		}
		if err := a.apply(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) newApplier(ctx context.Context, seen Checkpoint) (*applier, error) {
	task, client := r.task, r.client
	mapping, err := parseMapping(DatabaseMap.Get(task.Config))
	if err != nil {
		return nil, err
	}
	a := &applier{task: task, mapping: mapping, quarantine: Quarantined.Get(task.Config), until: r.until}
	if !r.finishing {
		a.delay = Delay.Get(task.Config)
	}
	if a.planner.abilities, err = probe(ctx, client); err != nil {
		return nil, err
	}
	client.Unguarded = !a.planner.guards
	seen.Delayed = Delay.Get(task.Config) > 0
	if a.store, err = claim(ctx, client, seen, task.Generation); err != nil {
		return nil, err
	}
	if !client.Sharded {
		a.planner.pen = a.pen
	}
	a.builds = newBuilds(ctx, client)
	if err := a.resume(ctx); err != nil {
		a.close()
		return nil, err
	}
	return a, nil
}

// resume holds the catalog against the configuration, and takes up unfinished work.
func (a *applier) resume(ctx context.Context) error {
	for ns, entry := range a.catalog.byName {
		if target, err := a.mapping.onDR(ns); err != nil || target != entry.Target {
			return stop("sink.mapping_changed", fmt.Sprintf("%q is %q on DR, which is not what %s now says", ns, entry.Target, DatabaseMap.Name()),
				"put the earlier pair back")
		}
		if entry.Diverged != "" && !entry.Lost && !a.repairing() && !a.quarantined(ns) {
			return diverged(ns, entry.Diverged, nil)
		}
		if a.quarantined(ns) || entry.Diverged != "" {
			if err := a.lose(ns); err != nil {
				return err
			}
		}
		a.builds.start(entry, entry.Building)
	}
	return a.stopExpiry(ctx)
}

func (a *applier) close() {
	a.builds.close()
	a.store.close()
}

// span is a run of a batch's records.
type span struct {
	batch    *batch
	from, to int
}

func (s span) records() []schemas.Record { return s.batch.records[s.from:s.to] }

func (a *applier) apply(ctx context.Context, b batch) error {
	a.builds.lenient = a.repairing()
	a.noteLeft()
	if err := a.builds.collect(a.catalog); err != nil {
		return err
	}
	if err := a.enter(ctx, &b); err != nil {
		return err
	}
	for rest := (span{&b, 0, len(b.records)}); rest.from < rest.to; {
		part, err := a.due(ctx, rest)
		if err == nil {
			done := watch(a.task, "apply the changes of cluster time "+part.records()[0].Time.String())
			part, err = a.applyStart(ctx, part)
			done()
		}
		if err != nil {
			return err
		}
		a.report()
		rest.from, rest.to = part.to, len(b.records)
	}
	return nil
}

// watch shows the task as stalled if a step is slow, since DR can hold one up
// without any error.
func watch(task *connect.Task, step string) (done func() bool) {
	return time.AfterFunc(silentAfter, func() {
		task.Stalled(fmt.Errorf("DR has taken over %s to %s: check that a majority of its members is up, and look there for locks and index builds", silentAfter, step))
	}).Stop
}

func (a *applier) report() {
	a.task.Report(&Progress{Checkpoint: a.checkpoint, Writes: a.writes})
	a.task.Healthy()
}

// enter does what must come before a batch: take over DR's collections if the
// sink was told to, and move to where it joins the stream.
func (a *applier) enter(ctx context.Context, b *batch) error {
	repair := a.checkpoint.Repair
	adopting := repair != nil && repair.Adopt || a.checkpoint.Run == 0 && AdoptAt.Get(a.task.Config) != ""
	if !b.joined && !adopting {
		return nil
	}
	next, err := a.checkpoint, error(nil)
	if b.records[0].Kind == schemas.Open {
		if next, err = a.after(span{b, 0, 1}); err != nil {
			return err
		}
	}
	// A verification that has missed records proves nothing.
	next.Verifying = nil
	if adopting {
		if next.Unverified = true; repair != nil {
			next.Repair = &Repair{Began: repair.Began}
		}
		err = a.adopt(ctx, next.Mark.Patterns)
	}
	if err == nil {
		err = a.commit(ctx, next, nil)
	}
	if err != nil {
		return err
	}
	return a.stopExpiry(ctx)
}

// due gives the start of a span that may be applied now, once there is one.
func (a *applier) due(ctx context.Context, s span) (span, error) {
	if a.delay == 0 && a.until == 0 {
		return s, nil
	}
	limit := a.until
	if a.delay > 0 {
		// Cluster times count whole seconds.
		for time.Since(s.records()[0].Time.Wall()) < a.delay+time.Second {
			a.report()
			if err := wait.For(ctx, 250*time.Millisecond); err != nil {
				return s, err
			}
		}
		limit = mongodb.Time(time.Now().Add(-a.delay).Unix())<<32 - 1
	}
	if late := slices.IndexFunc(s.records(), func(r schemas.Record) bool { return r.Time > limit }); late >= 0 {
		s.to = s.from + late
	}
	if s.to == s.from {
		return s, errFinished
	}
	return s, nil
}

// applyStart applies as much of a span as can be done in one way, and returns that part.
func (a *applier) applyStart(ctx context.Context, s span) (span, error) {
	first := s.records()[0].Kind
	if changesCatalog(first) {
		s.to = s.from + 1
		return s, a.applyDDL(ctx, s)
	}
	other := slices.IndexFunc(s.records(), func(r schemas.Record) bool {
		return changesCatalog(r.Kind) || r.Kind != schemas.Close && r.Kind.IsVerification() != first.IsVerification()
	})
	if other >= 0 {
		s.to = s.from + other
	}
	if first.IsVerification() {
		return s, a.applyVerification(ctx, s)
	}
	return a.applyWrites(ctx, s)
}

// verification is the id of the one under way, if any.
func (a *applier) verification() string {
	if a.checkpoint.Verifying == nil {
		return ""
	}
	return a.checkpoint.Verifying.ID
}

func changesCatalog(kind schemas.Kind) bool {
	return kind.IsDDL() || kind == schemas.CopyBegin || kind == schemas.CopyEnd || kind == schemas.Accounts
}

// after is the checkpoint that holds once a span is applied.
func (a *applier) after(s span) (next Checkpoint, err error) {
	next = a.checkpoint
	all := s.batch.records
	last := &all[s.to-1]
	next.Place, next.Time = last.Place(), max(last.Time, s.batch.end.SkipThrough)
	if next.Seq >= next.Intent || last.Kind == schemas.Open {
		next.Intent = 0
	}
	if s.to == len(all) {
		next.Cursor, next.Torn = s.batch.end, s.batch.cut
	} else {
		// The offsets stay behind, and a restart drops the records up to Place.
		next.Torn = all[s.to].Time == last.Time && all[s.to].Kind.IsWrite()
	}
	for i := s.to - 1; i >= s.from; i-- {
		if all[i].Kind == schemas.Close || all[i].Kind == schemas.Open {
			next.Mark, err = readMark(&all[i])
			next.Mark.Caveats = a.caveats(next.Mark.Caveats)
			break
		}
	}
	return next, err
}

// commitSpan moves the checkpoint past a span, in one transaction with the writes.
func (a *applier) commitSpan(ctx context.Context, s span, writes func(context.Context) error) error {
	next, err := a.after(s)
	if err != nil {
		return err
	}
	return a.commit(ctx, next, writes)
}

// owned finds the collection that a record is for.
func (a *applier) owned(ns mongodb.Namespace) (*collection, error) {
	if entry := a.catalog.byName[ns]; entry != nil && !entry.View {
		return entry, nil
	}
	return nil, diverged(ns, "the sink has no copy of this collection", nil)
}
