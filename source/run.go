package source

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

// errNewRun ends a run so that the next starts at once, on new terms.
var errNewRun = errors.New("the run must start again")

func run(ctx context.Context, task *connect.Task) error {
	client, err := mongodb.Connect(ctx, URI.Get(task.Config))
	if err != nil {
		return err
	}
	defer client.Close()
	requests, err := openInbox(ctx, task)
	if err != nil {
		return err
	}
	defer requests.Close()
	for {
		if err := runOnce(ctx, task, client, requests); !errors.Is(err, errNewRun) {
			return err
		}
	}
}

func runOnce(ctx context.Context, task *connect.Task, client *mongodb.Client, requests *inbox) error {
	topic, err := task.Site.Kafka.EnsureTopic(ctx, kafka.TopicSpec{
		Name: Topic(task.Config), Partitions: int32(partitions.Get(task.Config)),
		Retention: task.Site.Retention, RetentionBytes: task.Site.RetentionBytes,
	})
	if wanted := int32(partitions.Get(task.Config)); err == nil && wanted > topic.Partitions && task.Config[partitions.Name()] != "" {
		// Keys move, so only a number that the operator wrote grows a topic.
		topic.Partitions, err = wanted, task.Site.Kafka.GrowTopic(ctx, topic.Name, wanted)
	}
	if err != nil {
		return err
	}
	schemaID, err := task.Site.Registry.Register(ctx, topic.Name+"-value", schemas.Stream)
	if err != nil {
		return err
	}
	writer, err := task.Claim(ctx)
	if err != nil {
		return err
	}
	defer writer.Close()

	opening, err := decideOpening(ctx, task, client, writer, requests)
	if err != nil {
		return err
	}
	mark, scope := opening.mark, newScope(opening.state)
	mark.Partitions, scope.sharded = topic.Partitions, client.Sharded
	stream, err := openChangeStream(ctx, client, scope.filter, mark.Position)
	if err != nil {
		return err
	}
	defer stream.Close()
	if err := stream.checkHidden(ctx); err != nil {
		return err
	}
	monitor, err := newMonitor(ctx, task, client, mark.Position.Time)
	if err != nil {
		return err
	}
	mark.Caveats = stream.caveats(monitor.oplog != mongodb.Oplog{})
	out := newPublisher(task, writer, monitor)
	capture := &capture{
		mark: mark, scope: scope, stream: stream, monitor: monitor, accounts: newAccounts(task, client),
		copier: newCopier(task, client, scope),
		frames: newFramer(out, topic, uint32(schemaID), mark.Position.Run),
	}
	task.Log.Info("run starts", "run", mark.Position.Run, "start", mark.Start, "after", mark.Position.Time)

	stages, ctx := errgroup.WithContext(ctx)
	stages.Go(func() error { return stream.Fetch(ctx) })
	stages.Go(func() error { return capture.run(ctx) })
	stages.Go(func() error { return out.run(ctx) })
	stages.Go(func() error { return monitor.run(ctx) })
	stages.Go(func() error { return stream.Nudge(ctx) })
	stages.Go(func() error { return every(ctx, hiddenPeriod, func() error { return stream.checkHidden(ctx) }) })
	stages.Go(func() error { return watchTopic(ctx, task.Site.Kafka, topic) })
	stages.Go(func() error { return watchRequests(ctx, task, requests, mark.Position.Run) })
	return stages.Wait()
}

// watchRequests ends the run when a request's turn has come. The next run takes it up.
func watchRequests(ctx context.Context, task *connect.Task, requests *inbox, run int64) error {
	return every(ctx, 200*time.Millisecond, func() error {
		at, ok := task.Progress().(*Progress)
		if ok && at.Position.Run == run && requests.latest.Load().pending(at.Request, at.Copy != nil) != nil {
			return errNewRun
		}
		return nil
	})
}

// watchTopic ends the run when the topic gains partitions or is made again,
// because a run opens on every partition that it will use.
func watchTopic(ctx context.Context, cluster *kafka.Cluster, topic kafka.Topic) error {
	return every(ctx, 5*time.Second, func() error {
		now, err := cluster.Topic(ctx, topic.Name)
		if err != nil {
			return fmt.Errorf("describe topic %s: %w", topic.Name, err)
		}
		if now != topic {
			return errNewRun
		}
		return nil
	})
}

func every(ctx context.Context, period time.Duration, step func() error) error {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
			if err := step(); err != nil {
				return err
			}
		}
	}
}
