package sink

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

const (
	// batchBytes is where a batch stops taking further frames.
	batchBytes = 4 << 20
	// largestFrame is the most that is held, and applied, at once.
	largestFrame = 32 << 20
	// silentAfter is how long the stream, which has a frame every second, may be silent.
	silentAfter = 10 * time.Second
)

// batch is records of one run, in order, from frames that Kafka DR holds whole.
type batch struct {
	records []schemas.Record
	// end is the cursor after them.
	end Cursor
	// cut says that more of the last record's frame follows.
	cut bool
	// joined says that the batch is one Open, which does not go on from the checkpoint.
	joined bool
}

// follower cuts the merged stream into batches, and follows it from run to run.
type follower struct {
	task   *connect.Task
	merger *merger
	// standby is DR's identity.
	standby mongodb.Identity
	batches chan batch

	// records[:whole] can be applied, and `end` follows them. The rest is a frame
	// whose end has not been seen.
	records           []schemas.Record
	whole             int
	wholeBytes, bytes int
	end               Cursor
	fragments         []byte

	// skimming says that the open frame is too large to hold. It is read to its
	// end without being kept, and then again, to be applied in pieces up to `closed`.
	skimming bool
	closed   int64
	// timeBytes counts the records of lastTime. Only a cluster time that is itself too large is cut.
	lastTime  mongodb.Time
	timeBytes int
	// intent is a record that the first batch must reach, to redo work that was cut short.
	intent int64
	joined bool
	// skipThrough is a cluster time up to which DR has the changes already.
	skipThrough mongodb.Time
	// stopAt, if set, are the offsets at which to end.
	stopAt []int64
}

func (f *follower) run(ctx context.Context) error {
	defer close(f.batches)
	silence := time.NewTimer(silentAfter)
	defer silence.Stop()
	if err := f.flush(ctx); err != nil {
		return err
	}
	for {
		if err := f.drain(ctx); err != nil {
			// What is whole is good, whatever follows it.
			return cmp.Or(f.flush(ctx), err)
		}
		if f.stopAt != nil && f.merger.exhausted(f.stopAt) {
			return cmp.Or(f.flush(ctx), errFinished)
		}
		var out chan batch
		if f.ready() {
			out = f.batches
		}
		select {
		case out <- f.batch():
			f.sent()
			silence.Reset(silentAfter)
		case <-f.merger.reader.Ready():
		case <-silence.C:
			if out == nil {
				f.task.Stalled(fmt.Errorf("no whole frame has arrived for %s, and partitions %v of %s are silent: check the source and the mirror",
					silentAfter, f.merger.silent(), f.merger.topic.Name))
				if err := f.merger.checkShrunk(ctx); err != nil {
					return err
				}
			}
			silence.Reset(silentAfter)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// drain takes all the records that have been fetched.
func (f *follower) drain(ctx context.Context) error {
	for {
		record, err := f.merger.next(ctx)
		if record == nil {
			return err
		}
		if record.Kind == schemas.Open {
			err = f.open(ctx, *record)
		} else {
			err = f.add(ctx, record)
		}
		if err == nil && f.wholeBytes >= batchBytes {
			err = f.flush(ctx)
		}
		if err != nil {
			return err
		}
	}
}

func (f *follower) add(ctx context.Context, record *schemas.Record) error {
	if f.skimming {
		if record.Kind != schemas.Close {
			return nil
		}
		f.skimming, f.closed, f.lastTime = false, record.Seq, 0
		return f.merger.seek(ctx, f.end)
	}
	if record.Kind == schemas.Fragment || record.Kind == schemas.LastFragment {
		if f.fragments = append(f.fragments, record.Body...); record.Kind == schemas.Fragment {
			return nil
		}
		place := f.merger.place
		if err := f.merger.codec.decode(ctx, f.fragments, record); err != nil {
			return damaged(record, err)
		}
		record.Run, record.Seq, f.fragments = place.Run, place.Seq, nil
	}
	if record.Kind == schemas.Unknown {
		return tooNew("a record of the stream")
	}
	if record.Kind == schemas.Close && record.Time >= f.skipThrough {
		f.skipThrough = 0
	} else if record.Kind != schemas.Close && record.Time <= f.skipThrough {
		return nil
	}
	if record.Time != f.lastTime {
		f.lastTime, f.timeBytes = record.Time, 0
		if record.Seq < f.closed && f.bytes >= batchBytes && len(f.records) > f.whole {
			// The offsets stay behind, since this record has left its partition.
			f.whole, f.wholeBytes, f.end.Place = len(f.records), f.bytes, f.records[len(f.records)-1].Place()
		}
	}
	f.records, f.bytes, f.timeBytes = append(f.records, *record), f.bytes+record.Size(), f.timeBytes+record.Size()
	switch {
	case record.Kind == schemas.Close, record.Seq < f.closed && f.timeBytes > largestFrame && f.bytes >= batchBytes:
		f.markWhole()
	case f.bytes-f.wholeBytes > largestFrame && record.Seq > f.closed:
		f.skimming = true
		f.dropOpenFrame()
	}
	return nil
}

func (f *follower) markWhole() {
	f.whole, f.wholeBytes, f.end = len(f.records), f.bytes, f.merger.cursor()
	f.end.SkipThrough = f.skipThrough
}

func (f *follower) dropOpenFrame() {
	clear(f.records[f.whole:])
	f.records, f.bytes, f.fragments = f.records[:f.whole], f.wholeBytes, nil
}

// open follows a new run, if it goes on from where the sink is.
func (f *follower) open(ctx context.Context, record schemas.Record) error {
	mark, err := readMark(&record)
	if err != nil {
		return err
	}
	if err := cmp.Or(f.checkOrigin(&mark), f.checkParent(&mark)); err != nil {
		return err
	}
	if err := f.flush(ctx); err != nil {
		return err
	}
	if err := f.enter(ctx, record, &mark); err != nil {
		return err
	}
	return f.flush(ctx)
}

// enter goes on from a marker.
func (f *follower) enter(ctx context.Context, record schemas.Record, mark *schemas.Mark) error {
	f.dropOpenFrame()
	f.skimming, f.closed, f.intent = false, 0, 0
	f.merger.place, f.merger.trimmed = mark.Position.Place, ""
	if more := int(mark.Partitions) - len(f.merger.partitions); more != 0 {
		cursor := f.merger.cursor()
		cursor.Offsets = append(cursor.Offsets, make([]int64, max(more, 0))...)[:mark.Partitions]
		if err := f.merger.seek(ctx, cursor); err != nil {
			return err
		}
	}
	f.records = append(f.records, record)
	f.markWhole()
	return nil
}

func (f *follower) checkOrigin(mark *schemas.Mark) error {
	if !mark.Origin.Same(f.standby) {
		return nil
	}
	return stop("sink.same_cluster", "the sink's connection.uri leads to the cluster that the stream comes from",
		"point it at DR; if this is DR and it only has the same host names as PROD, grant both users clusterMonitor, which lets lifeboat tell them apart")
}

func (f *follower) checkParent(mark *schemas.Mark) error {
	at := f.end.Place
	orphan := mark.Parent == schemas.Place{}
	switch {
	case !orphan && mark.Parent == at, mark.Start == schemas.StartCopy && at.Run == 0:
		return nil
	case mark.Start == schemas.StartRepair:
		return stop("sink.gap", "the source could not resume, and has gone on from a later time", repairRemedy)
	case orphan && at.Run == 0:
		return stop("sink.gap", "the stream starts without a copy of PROD's data",
			"set "+AdoptAt.Name()+" to the cluster time of the backup that DR holds; or "+repairRemedy)
	case orphan:
		return stop("sink.fork", "the source has lost its offset and started over", rewindRemedy)
	case mark.Parent.Compare(at) < 0:
		return stop("sink.fork", fmt.Sprintf("run %d goes on from record %d of run %d, but DR has reached record %d of run %d: Kafka lost acknowledged records, or a mirror copied aborted ones",
			mark.Position.Run, mark.Parent.Seq, mark.Parent.Run, at.Seq, at.Run), rewindRemedy)
	}
	return f.merger.gap()
}

func (f *follower) ready() bool { return f.whole > 0 && f.end.Seq >= f.intent }

func (f *follower) batch() batch {
	return batch{records: f.records[:f.whole], end: f.end, cut: f.end.Seq < f.closed, joined: f.joined}
}

// sent starts a new slice, since the applier now holds the old one.
func (f *follower) sent() {
	f.records = slices.Grow(slices.Clone(f.records[f.whole:]), f.whole)
	f.whole, f.wholeBytes, f.bytes, f.joined = 0, 0, f.bytes-f.wholeBytes, false
}

func (f *follower) flush(ctx context.Context) error {
	if !f.ready() {
		return nil
	}
	select {
	case f.batches <- f.batch():
		f.sent()
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
