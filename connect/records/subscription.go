package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/connect/plugin"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

const (
	// discoverEvery is how soon a sink notices new topics and partitions.
	discoverEvery = 3 * time.Second
	// renewEvery keeps idle partitions' offsets, which Kafka expires in a group without members.
	renewEvery = 30 * time.Second

	offsetRemedy = "to go on without those records, stop the connector, alter or reset its offsets, and resume it"
)

var (
	topicNames  = config.List("topics").Doc("The topics to read. Set this or `topics.regex`.")
	topicsRegex = config.String("topics.regex").Doc("A regular expression for the whole names of the topics to read.")
	groupID     = config.String("consumer.override.group.id").Doc("The consumer group that holds the offsets. Blank means `connect-<name>`.")
	offsetReset = plugin.Choice("consumer.override.auto.offset.reset", "earliest", "latest").Default("earliest").
			Doc("Where to start in a partition that has no offset: `earliest` or `latest`. An offset out of range always fails the task.")
)

func groupOf(name string, values config.Values) string {
	return cmp.Or(groupID.Get(values), "connect-"+name)
}

func selector(values config.Values) (func(topic string) bool, error) {
	names, text := topicNames.Get(values), topicsRegex.Get(values)
	if (len(names) == 0) == (text == "") {
		return nil, errors.New("set exactly one of topics and topics.regex")
	}
	pattern, err := plugin.WholeMatch(text)
	if err != nil {
		return nil, fmt.Errorf("topics.regex: %w", err)
	}
	return func(topic string) bool { return slices.Contains(names, topic) || pattern.MatchString(topic) }, nil
}

func checkTopics(values config.Values) error {
	selects, err := selector(values)
	if letters := letterTopic.Get(values); err == nil && letters != "" && selects(letters) {
		return fmt.Errorf("the sink would read its own dead letter queue %s; name another topic", letters)
	}
	return err
}

// subscription reads one task's share of a sink's partitions.
type subscription struct {
	task   *connect.Task
	writer *connect.Writer
	reader *kafka.Reader
	// committed holds the group's offset for each partition that reader reads.
	committed map[kafka.Partition]kafka.Position
	// next holds the offset after what was taken, which is further on while a record is held.
	next                map[kafka.Partition]int64
	discovered, renewed time.Time
}

func (s *subscription) group() string { return groupOf(s.task.Connector, s.task.Config) }

func (s *subscription) poll(ctx context.Context, wait time.Duration) ([]kafka.Fetched, error) {
	if time.Since(s.discovered) > discoverEvery {
		if err := s.discover(ctx); err != nil {
			return nil, err
		}
		s.discovered = time.Now()
	}
	fetched, err := s.reader.Poll(ctx, wait)
	if _, lost := errors.AsType[*kafka.OutOfRangeError](err); lost {
		return nil, &connect.Error{
			Code: "connect.offset_out_of_range", Msg: "Kafka no longer has the records that come next", Err: err,
			Remedy: offsetRemedy,
		}
	}
	return fetched, err
}

// share lists this task's partitions. A partition's task does not depend on
// which other topics exist, so tasks agree without talking to each other.
func (s *subscription) share(ctx context.Context) (share []kafka.Position, err error) {
	selects, err := selector(s.task.Config)
	if err != nil {
		return nil, err
	}
	topics, err := s.task.Site.Kafka.Topics(ctx)
	for _, topic := range topics {
		if !selects(topic.Name) || internal(s.task.Site, topic.Name) {
			continue
		}
		first := slices.Index(topicNames.Get(s.task.Config), topic.Name)
		if first < 0 {
			first = int(crc32.ChecksumIEEE([]byte(topic.Name)) >> 2)
		}
		for index := range topic.Partitions {
			if (first+int(index))%s.task.Count == s.task.Index {
				share = append(share, kafka.Position{Topic: topic.Name, Index: index, TopicID: topic.ID})
			}
		}
	}
	return share, err
}

// discover starts a new reader, from the group's offsets, if the share has changed.
func (s *subscription) discover(ctx context.Context) error {
	share, err := s.share(ctx)
	isNew := func(at kafka.Position) bool { return s.committed[at.Partition].TopicID != at.TopicID }
	if err != nil || s.reader != nil && len(share) == len(s.committed) && !slices.ContainsFunc(share, isNew) {
		return err
	}
	s.close()
	cluster := s.task.Site.Kafka
	stored, err := cluster.Committed(ctx, s.group())
	if err != nil {
		return err
	}
	s.committed, s.next = map[kafka.Partition]kafka.Position{}, map[kafka.Partition]int64{}
	for i, at := range share {
		offset, found := stored[at.Partition]
		if !found {
			if offset, err = s.firstOffset(ctx, at); err != nil {
				return err
			}
		}
		share[i].Offset = offset
		s.committed[at.Partition] = share[i]
	}
	// Storing the start at once means that records deleted before the first Put are missed loudly.
	s.renewed = time.Time{}
	if err := s.commit(ctx, nil, nil); err != nil {
		return err
	}
	if err := s.markBegun(ctx, share); err != nil {
		return err
	}
	s.reader, err = cluster.NewReader(ctx, share)
	return err
}

// commit stores the positions after what was fetched, but none past a held record.
func (s *subscription) commit(ctx context.Context, fetched []kafka.Fetched, held []data.Origin) error {
	due := time.Since(s.renewed) > renewEvery
	for _, f := range fetched {
		s.next[f.Partition] = f.Next
	}
	for partition, next := range s.next {
		for _, origin := range held {
			if partition == partitionOf(origin) {
				next = min(next, origin.Offset)
			}
		}
		at := s.committed[partition]
		due, at.Offset = due || at.Offset != next, next
		s.committed[partition] = at
	}
	if !due || len(s.committed) == 0 {
		return nil
	}
	s.renewed = time.Now()
	return s.task.Site.Kafka.CommitGroupOffsets(ctx, s.group(), slices.Collect(maps.Values(s.committed)))
}

func partitionOf(at data.Origin) kafka.Partition {
	return kafka.Partition{Topic: at.Topic, Index: at.Partition}
}

func (s *subscription) close() {
	if s.reader != nil {
		s.reader.Close()
		s.reader = nil
	}
}
