package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

var (
	letterTopic    = config.String("errors.deadletterqueue.topic.name").Doc("The topic that takes skipped records as they were read.")
	letterReplicas = config.Int("errors.deadletterqueue.topic.replication.factor").Min(-1).Max(math.MaxInt16).
			Doc("Its replicas, if it must be made. Blank means 3, or as many as there are brokers.")
	letterHeaders = config.Bool("errors.deadletterqueue.context.headers.enable").Default(false).
			Doc("Add headers named `__connect.errors.*` that say where the record was and why it failed.")
)

// deadLetters writes skipped records to a topic. Without one it drops them.
type deadLetters struct {
	task    *connect.Task
	writer  *connect.Writer
	pending kafka.Batch
}

func openLetters(ctx context.Context, task *connect.Task, writer *connect.Writer) (*deadLetters, error) {
	d := &deadLetters{task: task, writer: writer}
	if d.pending.Topic = letterTopic.Get(task.Config); d.pending.Topic == "" {
		return d, nil
	}
	_, err := ensureTopic(ctx, task.Site, kafka.TopicSpec{Name: d.pending.Topic, Replicas: int16(letterReplicas.Get(task.Config))})
	return d, err
}

func (d *deadLetters) add(at data.Origin, record kafka.Record, failure *stageError) {
	if d.pending.Topic == "" {
		return
	}
	header := func(name string, value any) kafka.Header {
		return kafka.Header{Key: []byte("__connect.errors." + name), Value: fmt.Append(nil, value)}
	}
	if letterHeaders.Get(d.task.Config) {
		exception := "org.apache.kafka.connect.errors.DataException"
		if own, ok := errors.AsType[*ToleratedError](failure); ok {
			exception = cmp.Or(own.Exception, exception)
		}
		record.Headers = append(slices.Clip(record.Headers),
			header("topic", at.Topic), header("partition", at.Partition), header("offset", at.Offset),
			header("connector.name", d.task.Connector), header("task.id", d.task.Index),
			header("stage", failure.stage), header("class.name", failure.class),
			header("exception.class.name", exception),
			header("exception.message", config.Redact(fmt.Sprint(failure.err))), header("exception.stacktrace", config.Redact(failure.Error())))
	}
	d.pending.Records = append(d.pending.Records, record)
}

func (d *deadLetters) flush(ctx context.Context) error {
	if len(d.pending.Records) == 0 {
		return nil
	}
	if err := d.writer.Commit(ctx, []kafka.Batch{d.pending}); err != nil {
		return fmt.Errorf("write to the dead letter queue: %w", err)
	}
	d.pending.Records = nil
	return nil
}
