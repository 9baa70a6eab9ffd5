package mirror

import (
	"context"
	"sync"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

// Flow is what a connector decides about a copy. All its functions must be set.
// Topics are named as on the source.
type Flow struct {
	// Pick gives the topics to copy, and the entries of `topics` to wait for. Calls never overlap.
	Pick func(all []kafka.Topic) (picked []kafka.Topic, missing []string)
	// Rename gives the name of a topic's copy.
	Rename func(topic string) string
	// Spec says how to make a topic's copy, apart from its name and partitions. Calls may overlap.
	Spec func(ctx context.Context, topic string, settings kafka.Settings) (kafka.TopicSpec, error)
	// Alias, if set, stores positions as MirrorMaker 2 does: under this name of
	// the source cluster, and as the offset before the next one to read.
	Alias string
	// FromEnd starts a topic that has no position at its end.
	FromEnd bool
	// Schemas takes each record's schema to this site's registry first.
	Schemas bool
	// Copied is told of each transaction: the source's records, and where they landed. It must not block.
	Copied func(batches []kafka.Batch, landed []kafka.Span)
	// Trouble gives what the task's status should show although records flow, or nil.
	Trouble func() error
}

// Copy runs one task of a mirror, as connect.Connector's Run does.
func Copy(ctx context.Context, task *connect.Task, source *kafka.Cluster, flow Flow) (err error) {
	m := &mirror{task: task, source: source, flow: flow, shares: map[kafka.Partition]*share{}}
	if err := m.refuseLoop(); err != nil {
		return err
	}
	if flow.Schemas {
		if m.carrier, err = openCarrier(task, source); err != nil {
			return err
		}
		defer m.carrier.Close()
	}
	if m.writer, err = task.Claim(ctx); err != nil {
		return err
	}
	defer m.writer.Close()
	var publisher sync.WaitGroup
	defer publisher.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	publisher.Go(func() { m.publish(ctx) })
	for err == nil {
		err = m.session(ctx)
	}
	return err
}
