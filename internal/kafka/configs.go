package kafka

import (
	"cmp"
	"context"
	"fmt"

	"github.com/IBM/sarama"
)

// TopicConfig is a topic's settings by name, without those that cannot be read or changed.
type TopicConfig map[string]ConfigValue

// ConfigValue is a setting's value, and where it comes from.
type ConfigValue struct {
	Value  string
	Source sarama.ConfigSource
}

// Configs reads the settings of many topics at once. It leaves out topics that do not exist.
func (c *Cluster) Configs(ctx context.Context, topics ...string) (configs map[string]TopicConfig, err error) {
	request := &sarama.DescribeConfigsRequest{Version: 2}
	for _, topic := range topics {
		request.Resources = append(request.Resources, &sarama.ConfigResource{Type: sarama.TopicResource, Name: topic})
	}
	err = retry(ctx, func() error {
		reply, err := askAny(ctx, c, (*sarama.Broker).DescribeConfigs, request)
		if err != nil {
			return err
		}
		configs = map[string]TopicConfig{}
		for _, topic := range reply.Resources {
			if code := sarama.KError(topic.ErrorCode); code == sarama.ErrUnknownTopicOrPartition {
				continue
			} else if code != sarama.ErrNoError {
				return fmt.Errorf("read the settings of topic %s: %w", topic.Name, code)
			}
			configs[topic.Name] = TopicConfig{}
			for _, entry := range topic.Configs {
				if !entry.ReadOnly && !entry.Sensitive {
					configs[topic.Name][entry.Name] = ConfigValue{entry.Value, entry.Source}
				}
			}
		}
		return nil
	})
	return configs, err
}

// AlterConfig changes some of a topic's settings. Nil gives one back to the broker's default.
func (c *Cluster) AlterConfig(ctx context.Context, topic string, changes map[string]*string) error {
	entries := map[string]sarama.IncrementalAlterConfigsEntry{}
	for name, value := range changes {
		entry := sarama.IncrementalAlterConfigsEntry{Operation: sarama.IncrementalAlterConfigsOperationSet, Value: value}
		if value == nil {
			entry.Operation = sarama.IncrementalAlterConfigsOperationDelete
		}
		entries[name] = entry
	}
	request := &sarama.IncrementalAlterConfigsRequest{
		Resources: []*sarama.IncrementalAlterConfigsResource{{Type: sarama.TopicResource, Name: topic, ConfigEntries: entries}},
	}
	return retry(ctx, func() error {
		reply, err := askAny(ctx, c, (*sarama.Broker).IncrementalAlterConfigs, request)
		if err != nil {
			return err
		}
		for _, result := range reply.Resources {
			err = cmp.Or(err, explain("change the settings of topic "+topic, sarama.KError(result.ErrorCode), &result.ErrorMsg))
		}
		return err
	})
}
