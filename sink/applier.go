package sink

import (
	"context"
	"fmt"
	"slices"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// Progress is what the sink reports.
type Progress struct {
	Checkpoint
	// Writes counts the changes to documents that this task has applied.
	Writes int64 `json:"writes"`
	// IndexBuilds is the number of index builds that are under way.
	IndexBuilds int `json:"index_builds"`
}

// applier writes batches to DR.
type applier struct {
	*store
	task    *connect.Task
	mapping mapping
	builds  *builds
	planner planner
	writes  int64
}

// apply claims the checkpoint when the first batch shows that the stream is one
// to follow, so that a sink that points at the wrong place writes nothing.
func apply(ctx context.Context, task *connect.Task, client *mongodb.Client, seen Checkpoint, batches <-chan batch) error {
	var a *applier
	for b := range batches {
		if a == nil {
			var err error
			if a, err = newApplier(ctx, task, client, seen); err != nil {
				return err
			}
			defer a.close()
		}
		if err := a.apply(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

func newApplier(ctx context.Context, task *connect.Task, client *mongodb.Client, seen Checkpoint) (*applier, error) {
	pairs := databaseMap.Get(task.Config)
	mapping, err := parseMapping(pairs)
	if err != nil {
		return nil, err
	}
	a := &applier{task: task, mapping: mapping}
	if a.planner.keepsEmptyTimestamps, err = keepsEmptyTimestamps(ctx, client); err != nil {
		return nil, err
	}
	if a.store, err = claim(ctx, client, seen, task.Generation); err != nil {
		return nil, err
	}
	a.builds = newBuilds(ctx, client)
	for ns, entry := range a.catalog.byName {
		if target, err := mapping.onDR(ns); err != nil || target != entry.Target {
			a.close()
			return nil, stop("sink.mapping_changed", fmt.Sprintf("%q is %q on DR, which is not what %s now says", ns, entry.Target, databaseMap.Name()),
				"put the earlier pair back")
		}
		a.builds.start(entry, entry.Building)
	}
	return a, nil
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
	if err := a.builds.collect(a.catalog); err != nil {
		return err
	}
	for rest := (span{&b, 0, len(b.records)}); rest.from < rest.to; {
		part := rest
		var err error
		switch ddl := slices.IndexFunc(rest.records(), func(r schemas.Record) bool { return changesCatalog(r.Kind) }); {
		case ddl == 0:
			part.to = part.from + 1
			err = a.applyDDL(ctx, part)
		case ddl > 0:
			part.to = part.from + ddl
			fallthrough
		default:
			part, err = a.applyWrites(ctx, part)
		}
		if err != nil {
			return err
		}
		a.task.Report(&Progress{Checkpoint: a.checkpoint, Writes: a.writes, IndexBuilds: len(a.builds.running)})
		a.task.Healthy()
		rest.from = part.to
	}
	return nil
}

func changesCatalog(kind schemas.Kind) bool {
	return kind.IsDDL() || kind == schemas.CopyBegin || kind == schemas.CopyEnd
}

// after is the checkpoint that holds once a span is applied.
func (a *applier) after(s span) (next Checkpoint, err error) {
	next = a.checkpoint
	all := s.batch.records
	last := &all[s.to-1]
	next.Place, next.Time = schemas.Place{Run: last.Run, Seq: last.Seq}, last.Time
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
	if entry := a.catalog.byName[ns]; entry != nil && !entry.isView() {
		return entry, nil
	}
	return nil, diverged(ns, "the sink has no copy of this collection", nil)
}
