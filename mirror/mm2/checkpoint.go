package mm2

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/IBM/sarama"
	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/mirror"
)

// Checkpoint is MirrorCheckpointConnector.
type Checkpoint struct{}

// Class implements connect.Connector.
func (Checkpoint) Class() connect.Class {
	return class("MirrorCheckpointConnector", topicKeys, checkpointKeys)
}

// TaskCount implements connect.Connector.
func (Checkpoint) TaskCount(values config.Values) int {
	if !emitSyncs.Get(values) || !emitCheckpoints.on(values) && !syncGroups.on(values) {
		return 0
	}
	return Source{}.TaskCount(values)
}

// Run implements connect.Connector.
func (Checkpoint) Run(ctx context.Context, task *connect.Task) error {
	l, err := openLink(ctx, task)
	if err != nil {
		return err
	}
	defer l.source.Close()
	c := &checkpointer{link: l, history: &history{partitions: map[kafka.Partition]trail{}}}
	if emitCheckpoints.on(l.Config) {
		if err := ensureLog(ctx, l.target, l.policy.checkpointsTopic(), checkpointReplicas.Get(l.Config)); err != nil {
			return mirror.Target.Wrap(err)
		}
	}
	cluster, topic := l.syncsPlace()
	if c.syncs, err = cluster.OpenTable(ctx, topic, c.history.apply); errors.Is(err, kafka.ErrUnknownTopic) {
		return fmt.Errorf("waiting for topic %s, which a MirrorSourceConnector with the same aliases and %s makes", topic, syncsLocation.Name())
	} else if err != nil {
		return err
	}
	defer c.syncs.Close()
	return repeat(ctx, c.pause(), func() error { return c.round(ctx) })
}

// checkpointer is one run of a checkpoint task.
type checkpointer struct {
	link
	syncs   *kafka.Table
	history *history
	// groups is nil before the first round.
	groups map[string]*group
}

// group is what is known of one consumer group.
type group struct {
	name string
	// translated is by source partition, and written by target partition.
	translated map[kafka.Partition]translation
	written    map[kafka.Partition]checkpoint
}

func (c *checkpointer) pause() time.Duration {
	var pauses []time.Duration
	for _, chore := range []chore{emitCheckpoints, syncGroups} {
		if chore.on(c.Config) {
			pauses = append(pauses, chore.every(c.Config))
		}
	}
	return slices.Min(pauses)
}

// round serves every group, even if one of them fails.
func (c *checkpointer) round(ctx context.Context) error {
	if c.groups == nil || refreshGroups.on(c.Config) {
		if err := c.findGroups(ctx); err != nil {
			return err
		}
	}
	copies, err := c.target.Topics(ctx)
	if err != nil {
		return mirror.Target.Wrap(err)
	}
	if err := c.syncs.Sync(ctx); err != nil {
		// A new run reads the topic afresh, so a lost one is no fault.
		return errors.New("read the offset syncs: " + err.Error())
	}
	var work errgroup.Group
	work.SetLimit(8)
	for _, g := range c.groups {
		work.Go(func() error { return c.serve(ctx, g, copies) })
	}
	if err := work.Wait(); err != nil {
		c.Stalled(err)
	} else {
		c.Healthy()
	}
	return nil
}

func (c *checkpointer) findGroups(ctx context.Context) error {
	names, err := c.source.Groups(ctx)
	if err != nil {
		return mirror.Source.Wrap(err)
	}
	included, excluded := filter(c.Config, groups), filter(c.Config, groupsExclude, groupsOld)
	found := map[string]*group{}
	for _, name := range names {
		mine := int(crc32.ChecksumIEEE([]byte(name))%uint32(c.Count)) == c.Index
		if !mine || !included(name) || excluded(name) || strings.HasPrefix(name, kafka.MirrorGroups) {
			continue
		}
		if found[name] = c.groups[name]; found[name] == nil {
			found[name] = &group{name: name, translated: map[kafka.Partition]translation{}}
		}
	}
	c.groups = found
	return nil
}

func (c *checkpointer) serve(ctx context.Context, g *group, copies []kafka.Topic) error {
	committed, err := c.source.GroupPositions(ctx, g.name)
	if err != nil {
		return mirror.Source.Wrap(err)
	}
	checkpoints := map[kafka.Partition]checkpoint{}
	for _, at := range committed {
		copied, _ := kafka.FindTopic(copies, c.policy.rename(at.Topic))
		b, synced := c.history.around(at)
		if !synced || !c.policy.selects(at.Topic) || at.Index >= copied.Partitions {
			continue
		}
		t, err := c.translate(ctx, at, b, g.translated[at.Partition])
		if err != nil {
			return fmt.Errorf("translate the offsets of group %s: %w", g.name, err)
		}
		if g.translated[at.Partition] = t; t.found {
			checkpoints[kafka.Partition{Topic: copied.Name, Index: at.Index}] = checkpoint{t.pair, at.Metadata}
		}
	}
	if emitCheckpoints.on(c.Config) {
		err = c.emit(ctx, g, checkpoints)
	}
	if err == nil && syncGroups.on(c.Config) && len(checkpoints) > 0 {
		err = c.moveForward(ctx, g.name, checkpoints)
	}
	return mirror.Target.Wrap(err)
}

func (c *checkpointer) emit(ctx context.Context, g *group, checkpoints map[kafka.Partition]checkpoint) error {
	batch := kafka.Batch{Topic: c.policy.checkpointsTopic()}
	for p, now := range checkpoints {
		if before, found := g.written[p]; !found || before != now {
			batch.Records = append(batch.Records, now.record(g.name, p))
		}
	}
	if len(batch.Records) == 0 {
		return nil
	}
	if err := c.target.Append(ctx, batch); err != nil {
		g.written = nil
		return err
	}
	g.written = checkpoints
	c.Uses(batch.Topic)
	return nil
}

func (c *checkpointer) moveForward(ctx context.Context, group string, checkpoints map[kafka.Partition]checkpoint) error {
	has, err := c.target.Committed(ctx, group)
	var later []kafka.Position
	for p, now := range checkpoints {
		if offset, found := has[p]; !found || offset < now.down {
			later = append(later, kafka.Position{Partition: p, Offset: now.down, Metadata: now.metadata})
		}
	}
	if err == nil && len(later) > 0 {
		err = c.target.CommitGroupOffsets(ctx, group, later)
	}
	if errors.Is(err, sarama.ErrUnknownMemberId) {
		// The group has members on the target, and its offsets are theirs.
		return nil
	}
	return err
}
