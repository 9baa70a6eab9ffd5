package mm2

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/mirror"
)

// Source is MirrorSourceConnector.
type Source struct{}

// Class implements connect.Connector.
func (Source) Class() connect.Class { return class("MirrorSourceConnector", topicKeys, sourceKeys) }

// TaskCount implements connect.Connector.
func (Source) TaskCount(values config.Values) int {
	if !enabled.Get(values) {
		return 0
	}
	return int(connect.TasksMax.Get(values))
}

// Run implements connect.Connector.
func (Source) Run(ctx context.Context, task *connect.Task) error {
	l, err := openLink(ctx, task)
	if err != nil {
		return err
	}
	defer l.source.Close()
	all, err := l.source.Topics(ctx)
	if err != nil {
		return mirror.Source.Wrap(err)
	}
	c := &copier{link: l, atStart: all}
	defer c.chores.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return mirror.Copy(ctx, task, l.source, c.start(ctx))
}

// copier is one run of a source task.
type copier struct {
	link
	// atStart is the source's topics when the run began.
	atStart []kafka.Topic
	chores  sync.WaitGroup
	// troubles holds what each chore last gave.
	troubles []*atomic.Pointer[error]
}

// start begins the work beside the copy, and describes the copy.
func (c *copier) start(ctx context.Context) mirror.Flow {
	settings := newSettingsSync(c.link)
	flow := mirror.Flow{
		Pick: c.pick, Rename: c.policy.rename, Spec: settings.spec, Trouble: c.trouble,
		Alias: c.policy.source, FromEnd: fromEnd(c.Config), Schemas: c.carriesSchemas(),
		Copied: func([]kafka.Batch, []kafka.Span) {},
	}
	if emitSyncs.Get(c.Config) {
		syncs := newSyncWriter(c.link)
		flow.Copied = syncs.note
		c.keep(ctx, emitSyncs, syncsEvery, syncs.flush)
		c.chores.Go(func() { syncs.flushAtEnd(ctx) })
	}
	if c.Index == 0 && syncConfigs.on(c.Config) {
		c.keep(ctx, syncConfigs.enabled, syncConfigs.every(c.Config), c.onCopies(settings.sync))
	}
	if c.Index == 0 && syncACLs.on(c.Config) {
		c.keep(ctx, syncACLs.enabled, syncACLs.every(c.Config), c.onCopies(c.syncACLs))
	}
	return flow
}

func (c *copier) pick(all []kafka.Topic) (picked []kafka.Topic, missing []string) {
	picked = slices.DeleteFunc(all, func(topic kafka.Topic) bool {
		_, known := kafka.FindTopic(c.atStart, topic.Name)
		return !c.policy.copies(topic.Name) || !known && !refreshTopics.on(c.Config)
	})
	if len(picked) == 0 {
		missing = topics.Get(c.Config)
	}
	return picked, missing
}

// carriesSchemas is true where MirrorMaker 2 would have filled this site's
// registry by copying its topic, which is never done here.
func (c *copier) carriesSchemas() bool {
	topic := c.Site.GroupID + connect.SchemasTopic
	_, exists := kafka.FindTopic(c.atStart, topic)
	return mirror.NamesRegistry(c.Config) || exists && c.policy.identity && c.policy.selects(topic)
}

func (c *copier) onCopies(do func(context.Context, []string) error) func(context.Context) error {
	return func(ctx context.Context) error {
		all, err := c.source.Topics(ctx)
		if err != nil {
			return mirror.Source.Wrap(err)
		}
		picked, _ := c.pick(all)
		if len(picked) == 0 {
			return nil
		}
		names := make([]string, len(picked))
		for i, topic := range picked {
			names[i] = topic.Name
		}
		return do(ctx, names)
	}
}

// keep repeats a chore until ctx ends. A failure shows in the task's status, and does not stop the copy.
func (c *copier) keep(ctx context.Context, key config.Key[bool], pause time.Duration, do func(context.Context) error) {
	trouble := new(atomic.Pointer[error])
	c.troubles = append(c.troubles, trouble)
	c.chores.Go(func() {
		_ = repeat(ctx, pause, func() error { // It ends only with ctx.
			err := do(ctx)
			if err != nil {
				// The cause is text only, since a fault in a chore must not read as the task's.
				err = fmt.Errorf("records are copied, but %s; correct that, or set %s=false", err.Error(), key.Name())
			}
			trouble.Store(&err)
			return nil
		})
	})
}

func (c *copier) trouble() (all error) {
	for _, trouble := range c.troubles {
		if err := trouble.Load(); err != nil {
			all = errors.Join(all, *err)
		}
	}
	return all
}
