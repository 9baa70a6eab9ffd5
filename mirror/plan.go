package mirror

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

// layout is the topics on both sides. While it stays the same, a plan holds.
type layout struct {
	sources, targets []kafka.Topic
	// missing are the entries of `topics` that match nothing.
	missing []string
}

func (l layout) equal(other layout) bool {
	return slices.Equal(l.sources, other.sources) && slices.Equal(l.targets, other.targets)
}

// route is one topic on both sides, and this task's partitions of it.
type route struct {
	source, target kafka.Topic
	settings       kafka.Settings
	shares         []*share
}

// share is one partition that this task copies.
type share struct {
	kafka.Partition
	at position
	// unsaved is set while at is ahead of the stored position.
	unsaved  bool
	progress PartitionProgress
	// loss is why copying cannot go on from at, if it cannot.
	loss *loss
}

func (m *mirror) refuseLoop() error {
	if m.source.ID() != m.task.Site.Kafka.ID() {
		return nil
	}
	return &connect.Error{
		Code: "mirror.same_cluster",
		Msg:  "the source is this site's own Kafka cluster, " + m.source.ID() + ", so every topic would be copied into itself",
		Remedy: "point " + sourceBrokers.Name() + " at the other site, and create the mirror at the site that receives. " +
			"If these are two clusters, give one of them another cluster id",
	}
}

// survey lists the selected topics on both sides.
func (m *mirror) survey(ctx context.Context) (layout, error) {
	sources, err := m.source.Topics(ctx)
	if err != nil {
		return layout{}, fmt.Errorf("source cluster: %w", err)
	}
	m.surveyed.Store(new(time.Now()))
	targets, err := m.task.Site.Kafka.Topics(ctx)
	if err != nil {
		return layout{}, fmt.Errorf("target cluster: %w", err)
	}
	var l layout
	l.sources, l.missing = m.flow.Pick(sources)
	for _, source := range l.sources {
		if target, found := kafka.FindTopic(targets, m.flow.Rename(source.Name)); found && len(m.owned(source)) > 0 {
			l.targets = append(l.targets, target)
		}
	}
	return l, m.refuseLoop()
}

func (m *mirror) owned(topic kafka.Topic) (partitions []kafka.Partition) {
	for index := range topic.Partitions {
		if p := (kafka.Partition{Topic: topic.Name, Index: index}); owner(p, m.task.Count) == m.task.Index {
			partitions = append(partitions, p)
		}
	}
	return partitions
}

// plan makes the target topics, and finds where each partition goes on. It
// returns a fault if one cannot go on without a hole.
func (m *mirror) plan(ctx context.Context) (layout, []*share, error) {
	l, err := m.survey(ctx)
	if err != nil {
		return l, nil, err
	}
	var routes []*route
	// The source is far away, so topics and their partitions are looked at side by side.
	group, preparing := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, source := range l.sources {
		if r := m.newRoute(source); len(r.shares) > 0 {
			routes = append(routes, r)
			group.Go(func() error { return m.prepare(preparing, r) })
		}
	}
	if err := group.Wait(); err != nil {
		return l, nil, err
	}
	var shares []*share
	l.targets = nil
	for _, r := range routes {
		shares, l.targets = append(shares, r.shares...), append(l.targets, r.target)
	}
	return l, shares, m.settle(routes)
}

func (m *mirror) newRoute(source kafka.Topic) *route {
	r := &route{source: source}
	for _, p := range m.owned(source) {
		s := &share{Partition: p, progress: PartitionProgress{Topic: p.Topic, Partition: p.Index}}
		if earlier := m.shares[p]; earlier != nil {
			s.progress = earlier.progress
		}
		m.shares[p] = s
		r.shares = append(r.shares, s)
	}
	return r
}

func (m *mirror) prepare(ctx context.Context, r *route) (err error) {
	if r.settings, err = m.source.Settings(ctx, r.source.Name); err != nil {
		return fmt.Errorf("source cluster: %w", err)
	}
	spec, err := m.flow.Spec(ctx, r.source.Name, r.settings)
	if err != nil {
		return err
	}
	if r.target, err = m.ensureTarget(ctx, r, spec); err != nil {
		return fmt.Errorf("target cluster: %w", err)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, s := range r.shares {
		group.Go(func() error { return m.locate(ctx, r, s) })
	}
	return group.Wait()
}

func (m *mirror) ensureTarget(ctx context.Context, r *route, spec kafka.TopicSpec) (kafka.Topic, error) {
	site := m.task.Site
	spec.Name, spec.Partitions = m.flow.Rename(r.source.Name), r.source.Partitions
	target, err := site.Kafka.EnsureTopic(ctx, spec)
	if err != nil || target.Partitions >= r.source.Partitions {
		return target, err
	}
	target.Partitions = r.source.Partitions
	return target, site.Kafka.GrowTopic(ctx, target.Name, target.Partitions)
}

// locate finds a partition's position and checks it against the source.
func (m *mirror) locate(ctx context.Context, r *route, s *share) (err error) {
	if s.progress.SourceStart, s.progress.SourceEnd, err = m.source.Bounds(ctx, s.Partition); err != nil {
		return fmt.Errorf("source cluster: %w", err)
	}
	var found bool
	if s.at, found, err = m.storedPosition(s.Partition); err != nil {
		return err
	}
	if found && s.at.SourceID == "" {
		// An operator has set the offset alone.
		offset := s.at.Offset
		s.restart(r)
		s.at.Offset = offset
	}
	if !found {
		first, known, err := m.storedPosition(kafka.Partition{Topic: s.Topic})
		if err != nil {
			return err
		}
		s.restart(r)
		if known && first.SourceID == r.source.ID && s.Index >= first.FirstPartitions {
			s.at.Offset = 0
		} else if m.flow.FromEnd {
			s.at.Offset = s.progress.SourceEnd
		}
	}
	s.loss, err = m.diagnose(ctx, r, s)
	return err
}

// restart puts a partition at the first record that the source holds.
func (s *share) restart(r *route) {
	s.at = position{
		Version: formatVersion, Offset: s.progress.SourceStart, SourceID: r.source.ID, TargetID: r.target.ID,
		LastOffset: -1, FirstPartitions: r.source.Partitions, Losses: s.at.Losses,
	}
	s.unsaved = true
}
