package mongosource

import (
	"context"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/mongokeys"
	"github.com/lifeboat-dr/lifeboat/connect/records"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/source/changes"
)

// phase is the copy or the stream.
type phase interface {
	// read runs beside poll until it fails, or has read all.
	read(context.Context) error
	// poll says with last that the phase ends with this batch.
	poll(context.Context) (batch records.Batch, last bool, err error)
	close()
}

// task runs the phase that its committed offset calls for.
type task struct {
	*connect.Task
	client    *mongodb.Client
	offsets   records.Offsets
	partition partition
	encoder   *encoder

	// phase is nil between two phases. reading ends with the error of its reader.
	phase   phase
	reading context.Context
	stop    func()
}

func open(ctx context.Context, t *connect.Task, offsets records.Offsets) (records.SourceTask, error) {
	client, err := mongokeys.Connect(ctx, uri.Get(t.Config), t.Config)
	if err != nil {
		return nil, err
	}
	return &task{Task: t, client: client, offsets: offsets, partition: partitionOf(t.Config), encoder: newEncoder(t.Config, t.Log)}, nil
}

func (t *task) Poll(ctx context.Context) (records.Batch, error) {
	if t.phase == nil {
		if first, err := t.begin(ctx); t.phase == nil {
			return first, explain(err)
		}
	}
	batch, last, err := t.phase.poll(t.reading)
	if last {
		t.endPhase()
	}
	return batch, explain(err)
}

// begin starts a phase, or else gives the offset that must be stored before one.
func (t *task) begin(ctx context.Context) (none records.Batch, err error) {
	var stored offset
	found, err := t.offsets.Offset(t.partition, &stored)
	if err != nil {
		return none, err
	}
	var from changes.Position
	if found {
		from, err = stored.position()
	} else if err = checkOrphans(t.Config, t.offsets); modeOf(t.Config) == "timestamp" {
		from.Time = valid(parseStartTime(startTime.Get(t.Config)))
	}
	var next phase
	switch {
	case err != nil:
		return none, err
	case from == changes.Position{}:
		return t.firstOffset(ctx)
	case stored.Copy != "":
		next, err = newCopier(ctx, t, from.Token)
	default:
		next, err = newFollower(ctx, t, from)
	}
	if err == nil {
		t.startPhase(ctx, next)
	}
	return none, err
}

func modeOf(values config.Values) string {
	if startupMode.Get(values) == "" && copyExisting.Get(values) {
		return "copy_existing"
	}
	return strings.ToLower(startupMode.Get(values))
}

// firstOffset fixes where the stream starts, before anything is read, so that no restart can move it.
func (t *task) firstOffset(ctx context.Context) (records.Batch, error) {
	hello, err := t.client.Hello(ctx)
	if err != nil {
		return records.Batch{}, err
	}
	stream, err := changes.Open(ctx, t.client, watchOf(t.Config), changes.Position{Time: hello.Committed() + 1})
	if err != nil {
		return records.Batch{}, err
	}
	stream.Close()
	first := offsetAt(stream.Opening)
	if modeOf(t.Config) == "copy_existing" {
		first.Copy = yes
	}
	return records.Batch{Offsets: []connect.Offset{{Partition: t.partition, Value: first}}}, nil
}

func (t *task) startPhase(ctx context.Context, next phase) {
	reading, fail := context.WithCancelCause(ctx)
	var reader errgroup.Group
	reader.Go(func() error {
		err := next.read(reading)
		if err != nil {
			fail(err)
		}
		return err
	})
	t.phase, t.reading = next, reading
	t.stop = func() {
		fail(nil)
		_ = reader.Wait() // poll has given the error, if it mattered.
	}
}

func (t *task) endPhase() {
	if t.phase != nil {
		t.stop()
		t.phase.close()
		t.phase = nil
	}
}

func (t *task) Close() {
	t.endPhase()
	t.client.Close()
}
