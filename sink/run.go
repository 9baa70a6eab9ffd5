package sink

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/internal/wait"
)

// errFinished ends a sink that has come as far as it was asked to.
var errFinished = errors.New("the sink has finished")

// runner is one sink at work.
type runner struct {
	task   *connect.Task
	client *mongodb.Client
	// finishing makes it end where the topic ends now, and pay no heed to delay.ms.
	finishing bool
	// until, if set, is the last cluster time to apply.
	until mongodb.Time
}

// Finish applies, in this process, the whole frames that Kafka DR holds, or those
// of their changes that are not later than `until` if that is set. It takes the
// stream from a worker's task, which must be restarted if it is to go on.
func Finish(ctx context.Context, site *connect.Site, values config.Values, until mongodb.Time) error {
	task := &connect.Task{Connector: connect.Name.Get(values), Count: 1, Config: values, Site: site, Log: slog.Default()}
	err := (&runner{task: task, finishing: true, until: until}).run(ctx)
	if errors.Is(err, errFinished) {
		return nil
	}
	return err
}

func (r *runner) run(ctx context.Context) (err error) {
	if r.client, err = mongodb.Connect(ctx, URI.Get(r.task.Config)); err != nil {
		return err
	}
	defer r.client.Close()
	if err := r.client.PassWriteBlock(ctx); err != nil {
		return err
	}
	var broken error
	for ctx.Err() == nil {
		checkpoint, err := NewStandby(r.client, Topic(r.task.Config)).Checkpoint(ctx)
		if err != nil {
			return err
		}
		if checkpoint.Promoted != nil {
			return stop("sink.promoted", "DR was promoted at "+checkpoint.Promoted.At.Format(time.RFC3339)+", and takes no more changes from this stream",
				"run `lifeboat failback` to make the old PROD the standby, or `lifeboat reinstate` to take the promotion back")
		}
		if r.finishing && r.task.Generation == 0 && checkpoint.Run != 0 {
			// A claim could wait for ever for a checkpoint that a busy sink keeps moving.
			r.task.Generation = max(time.Now().UnixMilli(), checkpoint.Generation+1)
			if err := NewStandby(r.client, checkpoint.Stream).set(ctx, &checkpoint, bson.E{Key: "generation", Value: r.task.Generation}); err != nil {
				return err
			}
			continue
		}
		if r.finishing {
			r.task.Generation = max(r.task.Generation, checkpoint.Generation+1)
		}
		var joined bool
		switch joined, err = r.follow(ctx, &checkpoint, broken); {
		case errors.Is(err, errFenced):
		case isBreak(err) && (broken == nil || joined):
			broken = err
			continue
		default:
			return err
		}
		broken = nil
	}
	return ctx.Err()
}

// follow applies the stream from a checkpoint. If the stream is known to be
// broken there, it first looks for a place to join it again.
func (r *runner) follow(ctx context.Context, checkpoint *Checkpoint, broken error) (joined bool, err error) {
	f, err := r.newFollower(ctx, checkpoint)
	if err != nil {
		return false, err
	}
	defer f.merger.close()
	if joined, err = f.join(ctx, checkpoint, broken); err != nil {
		return false, err
	}

	// The follower's error waits until the applier has finished what came before it.
	var followErr error
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stages, ctx := errgroup.WithContext(ctx)
	stages.Go(func() error { followErr = f.run(ctx); return nil })
	stages.Go(func() error { defer cancel(); return r.apply(ctx, *checkpoint, f.batches) })
	stages.Go(func() error { publishOffsets(ctx, r.task); return nil })
	err = stages.Wait()
	if errors.Is(err, errStreamEnded) {
		r.task.Log.Warn("the last changes are left out", "reason", err)
	} else if err != nil {
		return joined, err
	}
	return joined, followErr
}

func (r *runner) newFollower(ctx context.Context, checkpoint *Checkpoint) (*follower, error) {
	standby, err := r.client.Identity(ctx)
	if err != nil {
		return nil, err
	}
	topic, err := r.awaitTopic(ctx)
	if err != nil {
		return nil, err
	}
	from := checkpoint.Cursor
	if from.Run == 0 {
		// The first Open says how many partitions there are.
		from.TopicID, from.Offsets = topic.ID, []int64{0}
	}
	if from.TopicID != topic.ID {
		// A topic that was made again may have fewer partitions.
		from.Offsets = from.Offsets[:min(len(from.Offsets), int(topic.Partitions))]
	}
	f := &follower{
		task: r.task, standby: standby, batches: make(chan batch), end: from, intent: checkpoint.Intent, skipThrough: from.SkipThrough,
		merger: &merger{site: r.task.Site, topic: topic, codec: newDecoders(r.task.Site)},
	}
	if r.finishing {
		if f.stopAt, err = f.merger.ends(ctx); err != nil {
			return nil, err
		}
	}
	return f, f.merger.seek(ctx, from)
}

func (r *runner) awaitTopic(ctx context.Context) (kafka.Topic, error) {
	for {
		topic, err := r.task.Site.Kafka.Topic(ctx, Topic(r.task.Config))
		if !errors.Is(err, kafka.ErrUnknownTopic) || r.finishing {
			return topic, err
		}
		r.task.Stalled(fmt.Errorf("topic %s does not exist yet: check the name, the source and the mirror", Topic(r.task.Config)))
		if err := wait.For(ctx, 200*time.Millisecond); err != nil {
			return topic, err
		}
	}
}

// publishOffsets copies the checkpoint's offsets to the connector's consumer
// group. The sink never reads them: they are for monitoring tools.
func publishOffsets(ctx context.Context, task *connect.Task) {
	for wait.For(ctx, 5*time.Second) == nil {
		progress, ok := task.Progress().(*Progress)
		if !ok {
			continue
		}
		positions := make([]kafka.Position, len(progress.Offsets))
		for index, offset := range progress.Offsets {
			positions[index] = kafka.Position{Topic: progress.Stream, Index: int32(index), Offset: offset}
		}
		if err := task.Site.Kafka.CommitGroupOffsets(ctx, "connect-"+task.Connector, positions); err != nil && ctx.Err() == nil {
			task.Log.Warn("cannot publish the consumer group's offsets", "error", err)
		}
	}
}
