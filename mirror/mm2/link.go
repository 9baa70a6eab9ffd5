package mm2

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/wait"
	"github.com/lifeboat-dr/lifeboat/mirror"
)

// link is a task with its two clusters.
type link struct {
	*connect.Task
	policy         policy
	source, target *kafka.Cluster
}

// openLink connects to the source, which the caller closes.
func openLink(ctx context.Context, task *connect.Task) (link, error) {
	l := link{Task: task, policy: newPolicy(task.Config, task.Site.GroupID), target: task.Site.Kafka}
	target, release, err := reachTarget(ctx, task)
	if err != nil {
		return l, err
	}
	release()
	if target.ID() != l.target.ID() {
		return l, &connect.Error{
			Code: "mirror.other_target", Msg: targetBrokers.Name() + " names cluster " + target.ID() + ", and this site's is " + l.target.ID(),
			Remedy: "create the connector at a site that runs on the target cluster, since records and positions commit together",
		}
	}
	l.source, err = mirror.Source.Connect(ctx, task.Config, task.Site.Security)
	return l, err
}

// reachTarget gives the cluster that the keys name, which is mostly the site's own.
func reachTarget(ctx context.Context, task *connect.Task) (target *kafka.Cluster, release func(), err error) {
	if brokers := targetBrokers.Get(task.Config); len(brokers) == 0 || slices.ContainsFunc(brokers, task.Site.Kafka.Has) {
		return task.Site.Kafka, func() {}, nil
	}
	if target, err = mirror.Target.Connect(ctx, task.Config, task.Site.Security); err != nil {
		return nil, nil, err
	}
	return target, target.Close, nil
}

// syncsPlace says where the offset syncs are.
func (l link) syncsPlace() (*kafka.Cluster, string) {
	if means(syncsLocation.Get(l.Config), string(mirror.Target)) {
		return l.target, l.policy.syncsTopic(mirror.Target)
	}
	return l.source, l.policy.syncsTopic(mirror.Source)
}

// ensureLog makes one of MirrorMaker's own topics. One that exists will do as it is.
func ensureLog(ctx context.Context, cluster *kafka.Cluster, name string, replicas int64) error {
	_, err := cluster.Topic(ctx, name)
	if errors.Is(err, kafka.ErrUnknownTopic) {
		// It is not cleaned eagerly: old offset syncs shorten the search for a group that lags.
		_, err = cluster.EnsureTopic(ctx, kafka.TopicSpec{
			Name: name, Partitions: 1, Replicas: int16(replicas), Settings: kafka.Settings{CleanupPolicy: "compact"},
		})
	}
	return err
}

// repeat calls do at once and then after each pause, until it fails or ctx ends.
func repeat(ctx context.Context, pause time.Duration, do func() error) error {
	for {
		if err := do(); err != nil {
			return err
		}
		if err := wait.For(ctx, pause); err != nil {
			return err
		}
	}
}
