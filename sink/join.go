package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/fault"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// isBreak reports whether the stream cannot be followed from the checkpoint,
// though it may be from further on.
func isBreak(err error) bool {
	stopped, ok := errors.AsType[*connect.Error](err)
	return ok && slices.Contains([]string{
		"sink.gap", "sink.fork", "sink.retention_passed", "sink.foreign_record", "sink.unknown_schema", "sink.incompatible_schema",
	}, stopped.Code)
}

// join moves to an Open or a Watermark further on, where the sink may take up the
// stream without having seen what came before: anywhere during a repair, at a
// backup's time for an adoption, and otherwise only at a rewind. It returns
// `broken` if there is no such place.
func (f *follower) join(ctx context.Context, checkpoint *Checkpoint, broken error) (joined bool, err error) {
	from, isNew := f.end, checkpoint.Run == 0
	from.Offsets = append(slices.Clone(from.Offsets), make([]int64, max(0, int(f.merger.topic.Partitions)-len(from.Offsets)))...)
	search := search{merger: f.merger, after: checkpoint.Place, fits: func(*schemas.Mark) bool { return true }}
	var reached mongodb.Time
	switch adoptAt := AdoptAt.Get(f.task.Config); {
	case isNew && checkpoint.Repair != nil:
		from.Offsets, err = f.merger.ends(ctx)
	case isNew && adoptAt != "":
		reached, err = mongodb.ParseTime(adoptAt)
	case broken == nil:
		return false, nil
	case checkpoint.Repair == nil:
		f.task.Stalled(fmt.Errorf("looking ahead for a rewind, after %w", broken))
		reached, search.fits = checkpoint.Time, checkpoint.canFollow
		search.ends, err = f.merger.ends(ctx)
	}
	if err == nil {
		err = f.merger.seek(ctx, from)
	}
	if err != nil {
		return false, err
	}
	marker, mark, err := search.find(ctx)
	if err != nil || marker == nil {
		return false, cmp.Or(err, broken)
	}
	if err := f.checkOrigin(mark); err != nil {
		return false, err
	}
	if isNew && reached != 0 && mark.Position.Time > reached {
		return false, stop("sink.backup_too_old", fmt.Sprintf("the stream starts at cluster time %s, after the backup's %s", mark.Position.Time, reached),
			"create the source with start.at set to the backup's time; or "+repairRemedy)
	}
	if f.intent, f.skipThrough = 0, 0; mark.Position.Time < reached {
		f.skipThrough = reached
	}
	marker.Kind, f.joined = schemas.Open, true
	return true, f.enter(ctx, *marker, mark)
}

// canFollow reports whether a run repeats the stream from where DR is, or from
// before: a rewind for one standby must not stop another.
func (c *Checkpoint) canFollow(open *schemas.Mark) bool {
	if open.Start != schemas.StartRewind || open.Position.Seq != 0 || c.Torn || c.Intent != 0 {
		return false
	}
	return open.Parent == c.Mark.Position.Place ||
		open.Copy == nil && c.Mark.Copy == nil && open.Position.Time <= c.Time &&
			open.Position.Cluster == c.Mark.Position.Cluster && open.Patterns.Equal(c.Mark.Patterns)
}

// search looks for a marker, an Open or a Watermark, that every partition has.
type search struct {
	merger *merger
	after  schemas.Place
	fits   func(*schemas.Mark) bool
	// ends, if set, are where to give up. Otherwise the search waits for records.
	ends []int64
}

// find leaves each partition at the marker that it returns. It returns nil if there is none.
func (s *search) find(ctx context.Context) (*schemas.Record, *schemas.Mark, error) {
	for first := s.merger.partitions[0]; ; first.pop() {
		if ok, err := s.head(ctx, first); !ok {
			return nil, nil, err
		}
		marker := first.head
		mark, err := markerOf(&marker)
		if err != nil {
			return nil, nil, err
		}
		if mark == nil || marker.Place().Compare(s.after) <= 0 || !s.fits(mark) {
			continue
		}
		if int(mark.Partitions) > len(s.merger.partitions) {
			return nil, nil, errors.New("the topic has gained partitions")
		}
		if everywhere, err := s.align(ctx, marker.Place(), s.merger.partitions[1:mark.Partitions]); everywhere || err != nil {
			return &marker, mark, err
		}
	}
}

// markerOf gives nil for all but a sound marker. A damaged record can claim any
// place, and a search that believed it would never get past it.
func markerOf(record *schemas.Record) (*schemas.Mark, error) {
	if sequenced(record.Kind) {
		return nil, nil
	}
	mark, err := readMark(record)
	if isBreak(err) || err == nil && (mark.Position.Place != record.Place() || mark.Partitions < 1) {
		return nil, nil
	}
	return &mark, err
}

// align moves partitions up to a marker, and reports whether each has it.
func (s *search) align(ctx context.Context, at schemas.Place, partitions []*partition) (bool, error) {
	for _, p := range partitions {
		for ; ; p.pop() {
			if ok, err := s.head(ctx, p); !ok {
				return false, err
			}
			order := p.head.Place().Compare(at)
			if order < 0 {
				continue
			}
			mark, err := markerOf(&p.head)
			if err != nil || mark != nil && order > 0 {
				return false, err
			}
			if mark != nil {
				break
			}
		}
	}
	return true, nil
}

// head waits for a partition's next record that can be read.
func (s *search) head(ctx context.Context, p *partition) (bool, error) {
	for {
		ok, err := p.peek(ctx, s.merger.reader, s.merger.codec)
		switch {
		case fault.Is(err) && len(p.records) > 0:
			p.pop()
			continue
		case ok || err != nil:
			return ok, err
		case s.ends != nil && p.offset() >= s.ends[p.Index]:
			return false, nil
		}
		select {
		case <-s.merger.reader.Ready():
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}
