package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/connect/plugin"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

const (
	creationPrefix = "topic.creation."
	// topicRefresh is how soon a source notices added partitions.
	topicRefresh = time.Minute
)

var (
	creationGroups = config.List(creationPrefix + "groups").
			Doc("Groups of settings for new topics. Each, and `default`, has keys under `topic.creation.<group>.`: " +
			"`include`, `exclude`, `partitions`, `replication.factor` and any topic setting.")

	groupInclude    = config.List("include")
	groupExclude    = config.List("exclude")
	groupPartitions = config.Int("partitions").Min(-1).Max(math.MaxInt32)
	groupReplicas   = config.Int("replication.factor").Min(-1).Max(math.MaxInt16)
)

// group says how to make the topics that it covers.
type group struct {
	include, exclude []*regexp.Regexp
	spec             kafka.TopicSpec
}

// parseGroups gives the groups in order, with the default last.
func parseGroups(values config.Values) (groups []group, err error) {
	names := append(slices.DeleteFunc(creationGroups.Get(values), func(name string) bool { return name == "default" }), "default")
	for key := range plugin.Under(values, creationPrefix) {
		if key != "groups" && !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(key, name+".") }) {
			return nil, fmt.Errorf("%s%s would have no effect; list its group in %s", creationPrefix, key, creationGroups.Name())
		}
	}
	for _, name := range names {
		g, err := parseGroup(plugin.Under(values, creationPrefix+name+"."))
		if err == nil && name != "default" && len(g.include) == 0 {
			err = errors.New("include is required")
		}
		if err != nil {
			return nil, fmt.Errorf("%s%s: %w", creationPrefix, name, err)
		}
		groups = append(groups, g)
	}
	return groups, nil
}

func parseGroup(options config.Values) (g group, err error) {
	compile := func(key config.Key[[]string]) (patterns []*regexp.Regexp) {
		for _, text := range key.Get(options) {
			pattern, bad := plugin.WholeMatch(text)
			patterns, err = append(patterns, pattern), cmp.Or(err, bad)
		}
		return patterns
	}
	g.include, g.exclude = compile(groupInclude), compile(groupExclude)
	g.spec = kafka.TopicSpec{Partitions: int32(groupPartitions.Get(options)), Replicas: int16(groupReplicas.Get(options)), Configs: options}
	for _, key := range []config.Definition{groupInclude, groupExclude, groupPartitions, groupReplicas} {
		if bad := key.Validate(options); bad != nil {
			return g, fmt.Errorf("%s %w", key.Spec().Name, bad)
		}
		delete(options, key.Spec().Name)
	}
	return g, err
}

func (g group) covers(topic string) bool {
	matches := func(pattern *regexp.Regexp) bool { return pattern.MatchString(topic) }
	return slices.ContainsFunc(g.include, matches) && !slices.ContainsFunc(g.exclude, matches)
}

// router makes a source's topics and picks partitions.
type router struct {
	site   *connect.Site
	groups []group
	known  map[string]knownTopic
	// turn spreads records without a key, a batch at a time.
	turn uint32
}

type knownTopic struct {
	partitions int32
	until      time.Time
}

func (r *router) route(ctx context.Context, record data.Record, key []byte) (kafka.Partition, error) {
	to := kafka.Partition{Topic: record.Topic}
	known := r.known[to.Topic]
	if time.Now().After(known.until) {
		topic, err := ensureTopic(ctx, r.site, r.specFor(to.Topic))
		if err != nil {
			return to, err
		}
		known = knownTopic{topic.Partitions, time.Now().Add(topicRefresh)}
		r.known[to.Topic] = known
	}
	switch {
	case record.Partition != nil:
		to.Index = *record.Partition
	case key != nil:
		to.Index = kafka.PartitionFor(key, known.partitions)
	default:
		to.Index = int32(r.turn % uint32(known.partitions))
	}
	if to.Index < 0 || to.Index >= known.partitions {
		return to, &connect.Error{
			Code: "connect.no_partition", Msg: fmt.Sprintf("a record is for partition %d of topic %s, which has %d", to.Index, to.Topic, known.partitions),
			Remedy: "add partitions to the topic and restart the task",
		}
	}
	return to, nil
}

func (r *router) specFor(topic string) kafka.TopicSpec {
	fallback := r.groups[len(r.groups)-1].spec
	spec := fallback
	if i := slices.IndexFunc(r.groups, func(g group) bool { return g.covers(topic) }); i >= 0 {
		spec = r.groups[i].spec
	}
	spec.Name, spec.Partitions, spec.Replicas = topic, cmp.Or(spec.Partitions, fallback.Partitions), cmp.Or(spec.Replicas, fallback.Replicas)
	return spec
}

// ensureTopic takes an existing topic as it is, whatever its cleanup policy.
func ensureTopic(ctx context.Context, site *connect.Site, spec kafka.TopicSpec) (kafka.Topic, error) {
	if internal(site, spec.Name) || !kafka.IsTopicName(spec.Name) {
		return kafka.Topic{}, &connect.Error{
			Code: "connect.bad_topic", Msg: fmt.Sprintf("cannot write to topic %q", spec.Name),
			Remedy: "use up to 249 letters, digits, dots, dashes and underscores, and none of the site's internal topics",
		}
	}
	topic, err := site.Kafka.Topic(ctx, spec.Name)
	if !errors.Is(err, kafka.ErrUnknownTopic) {
		return topic, err
	}
	spec.Retention, spec.RetentionBytes = site.Retention, site.RetentionBytes
	policies := strings.Split(strings.ReplaceAll(spec.Configs["cleanup.policy"], " ", ""), ",")
	slices.Sort(policies)
	spec.Settings.CleanupPolicy = strings.Join(policies, ",")
	return site.Kafka.EnsureTopic(ctx, spec)
}

// internal reports whether a topic holds the site's own state, with its secrets.
func internal(site *connect.Site, topic string) bool {
	return slices.Contains(connect.InternalTopics(site.GroupID), topic)
}
