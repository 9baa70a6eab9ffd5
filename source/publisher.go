package source

import (
	"context"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// commitSpacing is the least time from one small commit's start to the next.
// Each costs both brokers and the sink's MongoDB some milliseconds of CPU.
const commitSpacing = 10 * time.Millisecond

// Progress is what the source reports: the mark of its last committed frame.
type Progress struct {
	Topic string `json:"topic"`
	schemas.Mark
}

// publisher commits frames, one at a time, while the next is built.
type publisher struct {
	task    *connect.Task
	writer  *connect.Writer
	monitor *monitor
	frames  chan *frame
	// free gives back a frame when the publisher can take the next.
	free chan *frame
}

func newPublisher(task *connect.Task, writer *connect.Writer, monitor *monitor) *publisher {
	return &publisher{task: task, writer: writer, monitor: monitor, frames: make(chan *frame, 1), free: make(chan *frame, 1)}
}

func (p *publisher) await(ctx context.Context) (*frame, error) {
	select {
	case spare := <-p.free:
		return spare, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *publisher) run(ctx context.Context) error {
	for {
		select {
		case next := <-p.frames:
			began := time.Now()
			if err := p.commit(ctx, next); err != nil {
				return err
			}
			if len(next.buffer) < frameBytes/4 {
				time.Sleep(commitSpacing - time.Since(began))
			}
			next.reset()
			p.free <- next
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (p *publisher) commit(ctx context.Context, f *frame) error {
	if f.mark == nil {
		return p.writer.Commit(ctx, f.batches)
	}
	topic, began := f.batches[0].Topic, time.Now()
	if err := p.writer.Commit(ctx, f.batches, connect.Offset{Partition: offsetPartition{topic}, Value: f.mark.Position}); err != nil {
		return err
	}
	p.task.Report(&Progress{Topic: topic, Mark: *f.mark})
	if f.mark.Position.Seq > 0 {
		p.monitor.committed(f.mark.Position.Time, time.Since(began))
	}
	return nil
}
