package mm2

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/IBM/sarama"

	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/mirror"
)

const (
	cleanupPolicy   = "cleanup.policy"
	maxMessageBytes = "max.message.bytes"
)

// settingsSync gives copies the settings of their source topics.
type settingsSync struct {
	link
	excluded       func(setting string) bool
	sourceDefaults bool
}

func newSettingsSync(l link) settingsSync {
	return settingsSync{l, filter(l.Config, settingsExcluded, settingsOld), means(useDefaults.Get(l.Config), string(mirror.Source))}
}

// changes gives what a copy lacks. Nil stands for the target's default, and a nil target for a copy to be made.
func (s settingsSync) changes(source, target kafka.TopicConfig) map[string]*string {
	changes := map[string]*string{}
	for name, wanted := range source {
		has, known := target[name]
		switch {
		case s.excluded(name), target != nil && !known:
		case name == maxMessageBytes:
			// Compression differs between the two sides, so an operator may have had to raise it.
			if number(wanted.Value) > number(has.Value) {
				changes[name] = new(wanted.Value)
			}
		case name != cleanupPolicy && wanted.Source == sarama.SourceStaticBroker:
		case name != cleanupPolicy && wanted.Source == sarama.SourceDefault && !s.sourceDefaults:
			if has.Source == sarama.SourceTopic {
				changes[name] = nil
			}
		case wanted.Value != has.Value:
			changes[name] = new(wanted.Value)
		}
	}
	return changes
}

func number(text string) int {
	n, _ := strconv.Atoi(text) // It is a broker's number, or empty.
	return n
}

func (s settingsSync) read(ctx context.Context, topics []string) (sources, targets map[string]kafka.TopicConfig, err error) {
	if sources, err = s.source.Configs(ctx, topics...); err != nil {
		return nil, nil, mirror.Source.Wrap(err)
	}
	copies := make([]string, len(topics))
	for i, topic := range topics {
		copies[i] = s.policy.rename(topic)
	}
	targets, err = s.target.Configs(ctx, copies...)
	return sources, targets, mirror.Target.Wrap(err)
}

func (s settingsSync) sync(ctx context.Context, topics []string) error {
	sources, targets, err := s.read(ctx, topics)
	for topic, source := range sources {
		name := s.policy.rename(topic)
		if changes := s.changes(source, targets[name]); targets[name] != nil && len(changes) > 0 {
			err = errors.Join(err, mirror.Target.Wrap(s.target.AlterConfig(ctx, name, changes)))
		}
	}
	return err
}

// spec is mirror.Flow's Spec. A copy that exists may have a cleanup policy of its
// own, unless by accident it drops records that the source keeps.
func (s settingsSync) spec(ctx context.Context, topic string, source kafka.Settings) (spec kafka.TopicSpec, err error) {
	name := s.policy.rename(topic)
	if _, err := s.target.Topic(ctx, name); errors.Is(err, kafka.ErrUnknownTopic) {
		return s.newCopy(ctx, topic, source)
	}
	has, err := s.target.Settings(ctx, name)
	if err != nil {
		return spec, mirror.Target.Wrap(err)
	}
	spec = kafka.TopicSpec{Settings: has, Replicas: int16(replicas.Get(s.Config))}
	differs := has.CleanupPolicy != source.CleanupPolicy && !s.excluded(cleanupPolicy)
	if syncConfigs.on(s.Config) && (differs || has.MaxMessageBytes < source.MaxMessageBytes) {
		// Records must not be written before the copy takes and keeps them.
		if err := s.sync(ctx, []string{topic}); err != nil {
			return spec, err
		}
		if differs {
			return spec, fmt.Errorf("topic %s is being given the %s of its source", name, cleanupPolicy)
		}
	}
	if differs && has.Compacts() && !source.Compacts() {
		spec.Settings = source
	}
	return spec, nil
}

func (s settingsSync) newCopy(ctx context.Context, topic string, source kafka.Settings) (kafka.TopicSpec, error) {
	spec := kafka.TopicSpec{Replicas: int16(replicas.Get(s.Config)), Configs: map[string]string{}}
	if !s.excluded(cleanupPolicy) {
		spec.Settings.CleanupPolicy = source.CleanupPolicy
	}
	sources, err := s.source.Configs(ctx, topic)
	for name, value := range s.changes(sources[topic], nil) {
		spec.Configs[name] = *value
	}
	return spec, mirror.Source.Wrap(err)
}
