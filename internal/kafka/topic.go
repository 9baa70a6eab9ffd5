package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/IBM/sarama"
)

// Topic describes a topic that exists.
type Topic struct {
	// ID changes when a topic is deleted and made again.
	Name, ID   string
	Partitions int32
}

// Topic describes one topic from fresh metadata, or returns ErrUnknownTopic.
func (c *Cluster) Topic(ctx context.Context, name string) (topic Topic, err error) {
	var unknown error
	err = retry(ctx, func() error {
		topic, err = c.describe(ctx, name)
		if errors.Is(err, ErrUnknownTopic) {
			unknown = err
			return nil
		}
		return err
	})
	return topic, cmp.Or(err, unknown)
}

// Topics lists the topics by name, without Kafka's own.
func (c *Cluster) Topics(ctx context.Context) (topics []Topic, err error) {
	err = retry(ctx, func() error {
		reply, err := c.metadata(ctx)
		if err != nil {
			return err
		}
		for _, t := range reply.Topics {
			if !t.IsInternal && len(t.Partitions) > 0 {
				topics = append(topics, topicOf(t))
			}
		}
		return nil
	})
	slices.SortFunc(topics, func(a, b Topic) int { return strings.Compare(a.Name, b.Name) })
	return topics, err
}

// FindTopic looks a name up in what Topics gave.
func FindTopic(topics []Topic, name string) (Topic, bool) {
	i, found := slices.BinarySearchFunc(topics, name, func(t Topic, name string) int { return strings.Compare(t.Name, name) })
	if !found {
		return Topic{}, false
	}
	return topics[i], true
}

func (c *Cluster) describe(ctx context.Context, name string) (Topic, error) {
	reply, err := c.metadata(ctx, name)
	switch {
	case err != nil:
	case len(reply.Topics) != 1:
		err = errNoAnswer
	case reply.Topics[0].Err == sarama.ErrUnknownTopicOrPartition:
		err = ErrUnknownTopic
	case reply.Topics[0].Err != sarama.ErrNoError:
		err = reply.Topics[0].Err
	default:
		return topicOf(reply.Topics[0]), nil
	}
	return Topic{}, fmt.Errorf("topic %s: %w", name, err)
}

func topicOf(t *sarama.TopicMetadata) Topic {
	return Topic{Name: t.Name, ID: t.Uuid.String(), Partitions: int32(len(t.Partitions))}
}

// Settings are the parts of a topic's configuration that decide which records
// it takes and keeps.
type Settings struct {
	// CleanupPolicy is "delete", "compact" or "compact,delete".
	CleanupPolicy   string
	MaxMessageBytes int
	// Retention and RetentionBytes are negative if they set no bound. A TopicSpec has its own.
	Retention      time.Duration
	RetentionBytes int64
}

// Compacts reports whether the topic drops records that a later one replaces.
func (s Settings) Compacts() bool { return strings.Contains(s.CleanupPolicy, "compact") }

// Settings reads a topic's settings.
func (c *Cluster) Settings(ctx context.Context, topic string) (Settings, error) {
	entries, err := c.configs(ctx, topic, cleanupPolicy, maxMessageBytes, retentionMillis, retentionBytes)
	if err != nil {
		return Settings{}, err
	}
	return settingsOf(entries)
}

func (c *Cluster) configs(ctx context.Context, topic string, names ...string) (entries []*sarama.ConfigEntry, err error) {
	request := &sarama.DescribeConfigsRequest{Version: 2, Resources: []*sarama.ConfigResource{
		{Type: sarama.TopicResource, Name: topic, ConfigNames: names},
	}}
	err = retry(ctx, func() error {
		reply, err := askAny(ctx, c, (*sarama.Broker).DescribeConfigs, request)
		if err != nil {
			return err
		}
		if len(reply.Resources) != 1 {
			return errNoAnswer
		}
		entries = reply.Resources[0].Configs
		return check(sarama.KError(reply.Resources[0].ErrorCode))
	})
	if err != nil {
		return nil, fmt.Errorf("read the settings of topic %s: %w", topic, err)
	}
	return entries, nil
}

func settingsOf(entries []*sarama.ConfigEntry) (settings Settings, err error) {
	for _, entry := range entries {
		switch entry.Name {
		case cleanupPolicy:
			policies := strings.Split(strings.ReplaceAll(entry.Value, " ", ""), ",")
			slices.Sort(policies)
			settings.CleanupPolicy = strings.Join(policies, ",")
		case maxMessageBytes:
			settings.MaxMessageBytes, err = strconv.Atoi(entry.Value)
		case retentionMillis:
			var millis int64
			millis, err = strconv.ParseInt(entry.Value, 10, 64)
			settings.Retention = time.Duration(min(millis, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
		case retentionBytes:
			settings.RetentionBytes, err = strconv.ParseInt(entry.Value, 10, 64)
		}
		if err != nil {
			break
		}
	}
	return settings, err
}

var topicName = regexp.MustCompile(`\A[\w.-]{1,249}\z`)

// IsTopicName reports whether Kafka allows a name.
func IsTopicName(name string) bool { return topicName.MatchString(name) }
