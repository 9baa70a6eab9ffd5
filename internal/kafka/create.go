package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/IBM/sarama"

	"github.com/lifeboat-dr/lifeboat/internal/fault"
)

const (
	cleanupPolicy   = "cleanup.policy"
	maxMessageBytes = "max.message.bytes"
	retentionMillis = "retention.ms"
	retentionBytes  = "retention.bytes"
)

// TopicSpec says how to make a topic.
type TopicSpec struct {
	Name       string
	Partitions int32
	// Compact makes a topic of state for a Table, kept short by eager cleaning.
	Compact bool
	// Retention and RetentionBytes bound each partition. Zero leaves the
	// broker's default, and a negative value means no bound.
	Retention      time.Duration
	RetentionBytes int64
	// Settings, where set, replace the defaults, to make one topic like another.
	Settings Settings
	// Replicas, if positive, and Configs are what a user asked for. They win over all else.
	Replicas int16
	Configs  map[string]string
}

func (s TopicSpec) policy() string {
	if s.Compact {
		return "compact"
	}
	return cmp.Or(s.Settings.CleanupPolicy, "delete")
}

// EnsureTopic makes the topic unless it exists. An existing topic is kept as it
// is, but one whose cleanup policy would drop records that are needed is a fault.
func (c *Cluster) EnsureTopic(ctx context.Context, spec TopicSpec) (Topic, error) {
	var topic Topic
	err := retry(ctx, func() (err error) {
		topic, err = c.describe(ctx, spec.Name)
		if errors.Is(err, ErrUnknownTopic) {
			// The next try waits for the new topic to show in the metadata.
			return cmp.Or(c.create(ctx, spec), err)
		}
		return err
	})
	if errors.Is(err, sarama.ErrInvalidTopic) {
		return Topic{}, &fault.Error{
			Code: "kafka.topic_name", Msg: fmt.Sprintf("Kafka refuses the topic name %q", spec.Name), Err: err,
			Remedy: "use at most 249 letters, digits, dots, dashes and underscores",
		}
	}
	if err != nil {
		return Topic{}, err
	}
	return topic, c.checkPolicy(ctx, spec)
}

func (c *Cluster) checkPolicy(ctx context.Context, spec TopicSpec) error {
	settings, err := c.Settings(ctx, spec.Name)
	if err != nil || settings.CleanupPolicy == spec.policy() {
		return err
	}
	return &fault.Error{
		Code: "kafka.cleanup_policy",
		Msg: fmt.Sprintf("topic %s has cleanup.policy %s where %s is needed, so Kafka would drop the wrong records",
			spec.Name, settings.CleanupPolicy, spec.policy()),
		Remedy: fmt.Sprintf("set cleanup.policy=%s on the topic, or use another topic", spec.policy()),
	}
}

func (c *Cluster) create(ctx context.Context, spec TopicSpec) error {
	c.mu.Lock()
	replicas := min(3, c.brokers)
	c.mu.Unlock()
	if spec.Replicas > 0 {
		replicas = int(spec.Replicas)
	}
	request := &sarama.CreateTopicsRequest{Version: 4, Timeout: brokerTimeout, TopicDetails: map[string]*sarama.TopicDetail{
		spec.Name: {NumPartitions: max(1, spec.Partitions), ReplicationFactor: int16(replicas), ConfigEntries: spec.configs(replicas)},
	}}
	reply, err := askAny(ctx, c, (*sarama.Broker).CreateTopics, request)
	if err != nil {
		return err
	}
	if result := reply.TopicErrors[spec.Name]; result != nil && result.Err != sarama.ErrTopicAlreadyExists {
		return explain("create topic "+spec.Name, result.Err, result.ErrMsg)
	}
	return nil
}

func (s TopicSpec) configs(replicas int) map[string]*string {
	configs := map[string]*string{
		cleanupPolicy:                    new(s.policy()),
		"unclean.leader.election.enable": new("false"),
		"message.timestamp.type":         new("CreateTime"),
		"compression.type":               new("producer"),
	}
	set := func(key string, n int64) {
		if n != 0 {
			configs[key] = new(strconv.FormatInt(max(n, -1), 10))
		}
	}
	set("min.insync.replicas", int64(max(1, replicas-1)))
	set(retentionMillis, s.Retention.Milliseconds())
	set(retentionBytes, s.RetentionBytes)
	set(maxMessageBytes, int64(s.Settings.MaxMessageBytes))
	smallestSegment := max(4<<20, int64(s.Settings.MaxMessageBytes))
	switch {
	case s.Compact:
		// Kafka never cleans the open segment, and keeps every transaction's
		// marker for delete.retention.ms. Both are replayed at each start.
		set("segment.bytes", smallestSegment)
		set("delete.retention.ms", (15 * time.Minute).Milliseconds())
	case s.RetentionBytes > 0:
		// Kafka deletes whole segments, by default of 1 GiB.
		set("segment.bytes", max(smallestSegment, min(s.RetentionBytes/4, 1<<30)))
	}
	for key, value := range s.Configs {
		configs[key] = new(value)
	}
	return configs
}

// GrowTopic adds partitions to a topic until it has at least that many.
func (c *Cluster) GrowTopic(ctx context.Context, name string, partitions int32) error {
	request := &sarama.CreatePartitionsRequest{
		Version: 1, Timeout: brokerTimeout, TopicPartitions: map[string]*sarama.TopicPartition{name: {Count: partitions}},
	}
	return retry(ctx, func() error {
		topic, err := c.describe(ctx, name)
		if err != nil || topic.Partitions >= partitions {
			return err
		}
		reply, err := askAny(ctx, c, (*sarama.Broker).CreatePartitions, request)
		if err != nil {
			return err
		}
		if result := reply.TopicPartitionErrors[name]; result != nil && result.Err != sarama.ErrInvalidPartitions {
			err = explain("add partitions to topic "+name, result.Err, result.ErrMsg)
		}
		return cmp.Or(err, fmt.Errorf("topic %s does not show its new partitions yet", name))
	})
}

// explain joins a reply's code with the broker's own words, if it gave any.
func explain(action string, code sarama.KError, message *string) error {
	if code == sarama.ErrNoError {
		return nil
	}
	if message == nil {
		return fmt.Errorf("%s: %w", action, code)
	}
	return fmt.Errorf("%s: %w (%s)", action, code, *message)
}
