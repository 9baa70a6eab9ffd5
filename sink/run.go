package sink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

func run(ctx context.Context, task *connect.Task) error {
	client, err := mongodb.Connect(ctx, URI.Get(task.Config))
	if err != nil {
		return err
	}
	defer client.Close()
	checkpoint, err := ReadCheckpoint(ctx, client, Topic(task.Config))
	if err != nil {
		return err
	}
	f, err := newFollower(ctx, task, client, &checkpoint)
	if err != nil {
		return err
	}
	defer f.merger.close()

	// The follower's error waits until the applier has finished what came before it.
	var followErr error
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stages, ctx := errgroup.WithContext(ctx)
	stages.Go(func() error { followErr = f.run(ctx); return nil })
	stages.Go(func() error { defer cancel(); return apply(ctx, task, client, checkpoint, f.batches) })
	stages.Go(func() error { publishOffsets(ctx, task); return nil })
	if err := stages.Wait(); err != nil {
		return err
	}
	return followErr
}

func newFollower(ctx context.Context, task *connect.Task, client *mongodb.Client, checkpoint *Checkpoint) (*follower, error) {
	standby, err := client.Identity(ctx)
	if err != nil {
		return nil, err
	}
	topic, err := awaitTopic(ctx, task)
	if err != nil {
		return nil, err
	}
	from := checkpoint.Cursor
	if from.Run == 0 {
		// The first Open says how many partitions there are.
		from.TopicID, from.Offsets = topic.ID, []int64{0}
	}
	codec := &decoders{registry: task.Site.Registry, byID: map[uint32]*schemas.Decoder{}}
	f := &follower{
		task: task, standby: standby, batches: make(chan batch), end: from, intent: checkpoint.Intent,
		merger: &merger{site: task.Site, topic: topic, codec: codec},
	}
	return f, f.merger.seek(ctx, from)
}

func awaitTopic(ctx context.Context, task *connect.Task) (kafka.Topic, error) {
	for {
		topic, err := task.Site.Kafka.Topic(ctx, Topic(task.Config))
		if !errors.Is(err, kafka.ErrUnknownTopic) {
			return topic, err
		}
		task.Stalled(fmt.Errorf("topic %s does not exist yet: check the name, the source and the mirror", Topic(task.Config)))
		select {
		case <-time.After(200 * time.Millisecond):
		case <-ctx.Done():
			return topic, ctx.Err()
		}
	}
}

// publishOffsets copies the checkpoint's offsets to the connector's consumer
// group. The sink never reads them: they are for monitoring tools.
func publishOffsets(ctx context.Context, task *connect.Task) {
	ticker := time.NewTicker(5 * time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		progress, ok := task.Progress().(*Progress)
		if !ok {
			continue
		}
		task.Uses(progress.Stream)
		positions := make([]kafka.Position, len(progress.Offsets))
		for index, offset := range progress.Offsets {
			positions[index] = kafka.Position{Partition: kafka.Partition{Topic: progress.Stream, Index: int32(index)}, Offset: offset}
		}
		if err := task.Site.Kafka.CommitGroupOffsets(ctx, "connect-"+task.Connector, positions); err != nil && ctx.Err() == nil {
			task.Log.Warn("cannot publish the consumer group's offsets", "error", err)
		}
	}
}
