package doctor

import (
	"context"
	"errors"
	"fmt"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/units"
	"github.com/lifeboat-dr/lifeboat/recovery"
)

func alter(topic, setting string) string {
	return fmt.Sprintf("kafka-configs.sh --bootstrap-server BROKER --alter --topic %s --add-config %s", topic, setting)
}

func topicName(site, topic string) string { return "Kafka " + site + " topic " + topic }

func (e *exam) streamTopics(ctx context.Context, site Site, stream recovery.Stream) {
	if stream.Source != nil {
		subject{e, topicName("PROD", stream.Topic)}.streamTopic(ctx, site.Kafka, stream.Topic)
		return
	}
	subject{e, topicName("DR", stream.Topic)}.streamTopic(ctx, site.Kafka, stream.Topic)
	if stream.Mirror == nil {
		return
	}
	link := subject{e, "The link of " + stream.Mirror.Name}
	far, err := e.reach.Kafka(ctx, stream.Mirror)
	if err != nil {
		link.note(Problem, "reachability", "check source.cluster.bootstrap.servers, the brokers' advertised listeners and the firewall; "+
			"the DR API needs the mirror's access to Kafka PROD for the countdown", "%v", e.reach.Hide(stream.Mirror, err))
		return
	}
	defer far.Close()
	link.note(OK, "reachability", "", "DR reaches Kafka PROD")
	subject{e, topicName("PROD", stream.Topic)}.streamTopic(ctx, far, stream.Topic)
}

func inspect(ctx context.Context, cluster *kafka.Cluster, topic string) (layout kafka.Layout, policy kafka.Policy, err error) {
	if layout, err = cluster.Layout(ctx, topic); err == nil {
		policy, err = cluster.Policy(ctx, topic)
	}
	return layout, policy, err
}

func (s subject) streamTopic(ctx context.Context, cluster *kafka.Cluster, topic string) {
	layout, policy, err := inspect(ctx, cluster, topic)
	if err != nil {
		s.note(Problem, "reachability", "start the brokers, and check that the source, the mirror and the sink name one topic", "%v", err)
		return
	}
	s.durability(topic, layout, policy)
	s.note(unless(!policy.Compacts(), Problem), "compaction", "compaction drops changes that the sink needs: "+alter(topic, "cleanup.policy=delete"),
		"cleanup.policy is %s", policy.CleanupPolicy)
	need := s.goal.Window()
	if policy.Retention < 0 {
		s.note(OK, "retention", "", "records are kept for ever")
		return
	}
	s.note(unless(units.Of(policy.Retention) >= need, Problem), "retention", alter(topic, fmt.Sprintf("retention.ms=%.0f", float64(need)*1000)),
		"records are kept for %s, and %s is needed", units.Of(policy.Retention), need)
}

// stateTopics checks the site's own topics. Losing them loses the connectors and their offsets.
func (e *exam) stateTopics(ctx context.Context, site Site) {
	s := subject{e, fmt.Sprintf("Kafka cluster %s topics %s-configs, -offsets and -schemas", site.Kafka.ID(), site.GroupID)}
	for _, suffix := range []string{connect.ConfigsTopic, connect.OffsetsTopic, connect.SchemasTopic} {
		switch layout, policy, err := inspect(ctx, site.Kafka, site.GroupID+suffix); {
		case errors.Is(err, kafka.ErrUnknownTopic):
		case err != nil:
			s.note(Problem, "reachability", "start the brokers", "%v", err)
		default:
			s.durability("TOPIC", layout, policy)
		}
	}
}

func (s subject) durability(topic string, layout kafka.Layout, policy kafka.Policy) {
	s.note(unless(layout.Replicas >= 3, Warning), "replication factor", "run three brokers, and give "+topic+" three replicas with kafka-reassign-partitions.sh",
		"%d; brokers: %d", layout.Replicas, layout.Brokers)
	if layout.InSync < layout.Replicas {
		s.note(Problem, "replicas in sync", "bring back the broker that is down or behind", "a partition has %d of %d", layout.InSync, layout.Replicas)
	}
	switch fix := alter(topic, "min.insync.replicas=2"); {
	case policy.MinInSync < 2 && layout.Replicas < 3:
		s.note(Warning, "min.insync.replicas", "once there are three replicas: "+fix, "%d, so one lost disk can lose acknowledged records", policy.MinInSync)
	case policy.MinInSync < 2:
		s.note(Problem, "min.insync.replicas", fix, "%d, so one lost disk can lose acknowledged records", policy.MinInSync)
	default:
		s.note(unless(policy.MinInSync < layout.Replicas, Warning), "min.insync.replicas", "keep it below the replicas, or one broker's restart stops the stream",
			"%d of %d", policy.MinInSync, layout.Replicas)
	}
	s.note(unless(!policy.UncleanElection, Problem), "unclean election", alter(topic, "unclean.leader.election.enable=false"),
		"unclean.leader.election.enable is %t", policy.UncleanElection)
}
