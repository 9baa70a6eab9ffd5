// Package mm2 has MirrorMaker 2's three connectors, with their keys, topics
// and record formats. The copying itself is package mirror's.
package mm2

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/plugin"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/mirror"
)

const (
	javaPackage    = "org.apache.kafka.connect.mirror."
	defaultPolicy  = javaPackage + "DefaultReplicationPolicy"
	identityPolicy = javaPackage + "IdentityReplicationPolicy"
	byteArrays     = "org.apache.kafka.connect.converters.ByteArrayConverter"
)

// The keys of all three connectors.
var (
	sourceAlias = config.String("source.cluster.alias").Required().Check(checkName).
			Doc("A name for the source cluster, which goes into the names of topics and into stored positions.")
	targetAlias   = config.String("target.cluster.alias").Default("target").Check(checkName).Doc("A name for the target cluster.")
	sourceBrokers = mirror.Source.Brokers().Doc("Brokers of the source cluster, as HOST:PORT, separated by commas.")
	targetBrokers = mirror.Target.Brokers().
			Doc("Brokers of the target cluster. The default is this site's, and only heartbeats may go to another.")
	enabled     = config.Bool("enabled").Default(true).Doc("False runs no tasks, except for heartbeats.")
	policyClass = oneOf("replication.policy.class", defaultPolicy, identityPolicy).
			Doc("`DefaultReplicationPolicy` puts the source's alias before a topic's name. `IdentityReplicationPolicy` keeps the name.")
	separator         = config.String("replication.policy.separator").Default(".").Check(checkName).Doc("What stands between alias and name.")
	internalSeparator = config.Bool("replication.policy.internal.topic.separator.enabled").Default(true).
				Doc("Whether the topics of offset syncs and checkpoints use that separator too.")

	commonKeys = slices.Concat(
		[]config.Definition{sourceAlias, targetAlias, targetBrokers, enabled, policyClass, separator, internalSeparator},
		onlyValues(byteArrays, "key.converter", "value.converter", "header.converter"),
		onlyValues("org.apache.kafka.clients.admin.ForwardingAdmin", "forwarding.admin.class"),
		onlyValues("none", "errors.tolerance"),
		mirror.Source.SecurityKeys(), mirror.Target.SecurityKeys(),
	)
)

// The keys of the source and the checkpoint connector.
var (
	topics = patterns("topics", ".*").
		Doc("Regular expressions for the whole names of the topics to copy, separated by commas.")
	topicsExclude = patterns("topics.exclude", `mm2.*\.internal`, `.*\.replica`, "__.*").Doc("Topics to leave out, even if `topics` matches.")
	topicsOld     = formerName("topics.blacklist", topicsExclude)
	syncsLocation = oneOf("offset-syncs.topic.location", string(mirror.Source), string(mirror.Target)).
			Doc("The cluster that holds the offset syncs: `source`, which takes the right to write there, or `target`.")

	topicKeys = slices.Concat(
		[]config.Definition{sourceBrokers.Required(), topics, topicsExclude, topicsOld, syncsLocation},
		onlyValues(javaPackage+"DefaultTopicFilter", "topic.filter.class"),
	)
)

// The keys of the source connector.
var (
	replicas         = replicationFactor("replication.factor", "each new copy")
	syncsReplicas    = replicationFactor("offset-syncs.topic.replication.factor", "the topic of offset syncs")
	refreshTopics    = newChore("refresh.topics", true, 2, "look for new topics", " The mirror looks every two seconds even if it is more.")
	syncConfigs      = newChore("sync.topic.configs", true, 30, "give copies their source's settings", "")
	syncACLs         = newChore("sync.topic.acls", true, 30, "give copies their source's ACLs", "")
	emitSyncs        = config.Bool("emit.offset-syncs.enabled").Default(true).Doc("Whether to write offset syncs, which checkpoints need.")
	offsetLag        = config.Int("offset.lag.max").Default(100).Min(0).Doc("Source offsets between two offset syncs.")
	copyHeartbeats   = config.Bool("heartbeats.replication.enabled").Default(true).Doc("Whether heartbeat topics are copied whatever `topics` says.")
	useDefaults      = oneOf("use.defaults.from", string(mirror.Target), string(mirror.Source)).Doc("Whose defaults a copy has: `target` or `source`.")
	settingsExcluded = patterns("config.properties.exclude",
		`follower\.replication\.throttled\.replicas`, `leader\.replication\.throttled\.replicas`, `message\.timestamp\.difference\.max\.ms`,
		`message\.timestamp\.type`, `unclean\.leader\.election\.enable`, `min\.insync\.replicas`,
	).Doc("Topic settings that are never copied.")
	settingsOld = formerName("config.properties.blacklist", settingsExcluded)

	sourceKeys = slices.Concat(
		[]config.Definition{replicas, syncsReplicas, emitSyncs, offsetLag, copyHeartbeats, useDefaults, settingsExcluded, settingsOld},
		refreshTopics.keys(), syncConfigs.keys(), syncACLs.keys(),
		onlyValues(javaPackage+"DefaultConfigPropertyFilter", "config.property.filter.class"),
		mirror.CopyKeys(),
	)
)

// The keys of the checkpoint connector.
var (
	groups             = patterns("groups", ".*").Doc("Regular expressions for the whole names of the consumer groups to translate.")
	groupsExclude      = patterns("groups.exclude", "console-consumer-.*", "connect-.*", "__.*").Doc("Groups to leave out, even if `groups` matches.")
	groupsOld          = formerName("groups.blacklist", groupsExclude)
	checkpointReplicas = replicationFactor("checkpoints.topic.replication.factor", "the topic of checkpoints")
	refreshGroups      = newChore("refresh.groups", true, 60, "look for new groups", " Each round of checkpoints looks even if it is more.")
	emitCheckpoints    = newChore("emit.checkpoints", true, 60, "write checkpoints", "")
	syncGroups         = newChore("sync.group.offsets", false, 60, "move the target's idle groups forward to their translated offsets", "")

	checkpointKeys = slices.Concat(
		[]config.Definition{groups, groupsExclude, groupsOld, checkpointReplicas},
		refreshGroups.keys(), emitCheckpoints.keys(), syncGroups.keys(),
		onlyValues(javaPackage+"DefaultGroupFilter", "group.filter.class"),
	)
)

// The keys of the heartbeat connector.
var (
	heartbeatReplicas = replicationFactor("heartbeats.topic.replication.factor", "the topic of heartbeats")
	emitHeartbeats    = newChore("emit.heartbeats", true, 1, "write heartbeats", "")

	heartbeatKeys = append(emitHeartbeats.keys(), heartbeatReplicas)
)

// chore is the two keys of something that is done again and again.
type chore struct {
	enabled config.Key[bool]
	seconds config.Key[int64]
}

func newChore(name string, on bool, seconds int64, what, note string) chore {
	return chore{
		config.Bool(name + ".enabled").Default(on).Doc("Whether to " + what + "."),
		config.Int(name + ".interval.seconds").Default(seconds).Max(math.MaxInt32).Doc("How often to " + what + "; never if negative." + note),
	}
}

func (c chore) keys() []config.Definition { return []config.Definition{c.enabled, c.seconds} }

func (c chore) on(values config.Values) bool {
	return c.enabled.Get(values) && c.seconds.Get(values) >= 0
}

func (c chore) every(values config.Values) time.Duration {
	return max(100*time.Millisecond, time.Duration(c.seconds.Get(values))*time.Second)
}

func replicationFactor(name, of string) config.Key[int64] {
	return config.Int(name).Min(-1).Max(math.MaxInt16).Doc("Replicas of " + of + ". The default, and -1, is three or as many as there are brokers.")
}

// oneOf declares a key whose default is the first choice. A class may go by its simple name.
func oneOf(name string, choices ...string) config.Key[string] {
	return config.String(name).Default(choices[0]).Check(func(value string) error {
		if slices.ContainsFunc(choices, func(choice string) bool { return means(value, choice) }) {
			return nil
		}
		return fmt.Errorf("cannot be honoured as %q: it must be %s", value, strings.Join(choices, " or "))
	})
}

func means(value, choice string) bool { return plugin.Info{Name: choice}.Is(value) }

func onlyValues(value string, names ...string) (keys []config.Definition) {
	for _, name := range names {
		keys = append(keys, oneOf(name, value).Doc("Any other value is refused."))
	}
	return keys
}

func patterns(name string, fallback ...string) config.Key[[]string] {
	return config.List(name).Default(fallback).Check(checkPatterns)
}

func formerName(name string, of config.Key[[]string]) config.Key[[]string] {
	return config.List(name).Check(checkPatterns).Doc("The name of `" + of.Name() + "` before Kafka 4.")
}

func checkPatterns(entries []string) error {
	_, err := plugin.WholeMatch(strings.Join(entries, "|"))
	return err
}

// filter tests whole names against the expressions of a key, or of its former name.
// As in MirrorMaker 2, a key that is given and blank matches nothing.
func filter(values config.Values, names ...config.Key[[]string]) func(string) bool {
	key := names[0]
	for _, candidate := range slices.Backward(names) {
		if _, given := values[candidate.Name()]; given {
			key = candidate
		}
	}
	if text, given := values[key.Name()]; given && strings.TrimSpace(text) == "" {
		return func(string) bool { return false }
	}
	pattern, _ := plugin.WholeMatch(strings.Join(key.Get(values), "|")) // It passed validation.
	return pattern.MatchString
}

func checkName(text string) error {
	if !kafka.IsTopicName(text) {
		return fmt.Errorf("goes into the names of topics, so it may hold only letters, digits, dots, dashes and underscores, not %q", text)
	}
	return nil
}
