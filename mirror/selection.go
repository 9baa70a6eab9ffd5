package mirror

import (
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

// selection is the parsed `topics` key.
type selection struct {
	entries  []string
	patterns []*regexp.Regexp
	reserved []string
}

func compile(entry string) (*regexp.Regexp, error) {
	// A name is taken as it is, so that its dots match only dots.
	if kafka.IsTopicName(entry) {
		entry = regexp.QuoteMeta(entry)
	} else if _, err := regexp.Compile(entry); err != nil {
		return nil, fmt.Errorf("%q is neither a topic name nor a regular expression: %w", entry, err)
	}
	return regexp.Compile("^(?:" + entry + ")$")
}

func checkTopics(entries []string) error {
	if len(entries) == 0 {
		return errors.New("must name at least one topic")
	}
	for _, entry := range entries {
		if _, err := compile(entry); err != nil {
			return err
		}
	}
	return nil
}

func newSelection(entries []string, groupID string) (selection, error) {
	s := selection{entries: entries, reserved: connect.InternalTopics(groupID)}
	for _, entry := range entries {
		if kafka.IsTopicName(entry) && s.internal(entry) {
			return selection{}, &connect.Error{
				Code: "mirror.internal_topic", Msg: "topic " + entry + " is internal, and a copy would overwrite this site's own state",
				Remedy: "remove it from " + topics.Name(),
			}
		}
		pattern, err := compile(entry)
		if err != nil {
			return selection{}, err
		}
		s.patterns = append(s.patterns, pattern)
	}
	return s, nil
}

func (s selection) internal(name string) bool {
	return strings.HasPrefix(name, "__") || slices.Contains(s.reserved, name)
}

// pick gives the topics to copy, and the entries that match none.
func (s selection) pick(all []kafka.Topic) (picked []kafka.Topic, missing []string) {
	for _, topic := range all {
		matches := func(pattern *regexp.Regexp) bool { return pattern.MatchString(topic.Name) }
		if !s.internal(topic.Name) && slices.ContainsFunc(s.patterns, matches) {
			picked = append(picked, topic)
		}
	}
	for i, pattern := range s.patterns {
		if !slices.ContainsFunc(picked, func(topic kafka.Topic) bool { return pattern.MatchString(topic.Name) }) {
			missing = append(missing, s.entries[i])
		}
	}
	return picked, missing
}

// owner gives the task that copies a partition. It depends on nothing but the
// count, so tasks agree even while they see different lists of topics.
func owner(p kafka.Partition, count int) int {
	return int((uint64(crc32.ChecksumIEEE([]byte(p.Topic))) + uint64(p.Index)) % uint64(count))
}

// Copies reports whether this configuration is a lifeboat.MirrorConnector's that copies the topic.
func Copies(values config.Values, topic string) bool {
	_, native := connect.Catalog{Connector{}}.Find(connect.ClassName.Get(values))
	return native && slices.ContainsFunc(topics.Get(values), func(entry string) bool {
		pattern, err := compile(entry)
		return err == nil && pattern.MatchString(topic)
	})
}
