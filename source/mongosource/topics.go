package mongosource

import (
	"fmt"
	"regexp"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/plugin"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

const mostCachedTopics = 10_000

// topicRules are topic.namespace.map.
type topicRules struct {
	// exact holds the names of databases and collections, and "*".
	exact    map[string]string
	patterns []topicPattern
}

type topicPattern struct {
	namespace *regexp.Regexp
	template  string
}

func parseNamespaceMap(text string) (topicRules, error) {
	rules := topicRules{exact: map[string]string{}}
	object, err := parseObject(text)
	for raw, value := range mongodb.Fields(object) {
		name := string(raw)
		topic, isText := value.StringValueOK()
		expression, isPattern := strings.CutPrefix(name, "/")
		switch {
		case !isText:
			return rules, fmt.Errorf("the topic of %q must be a string", name)
		case !isPattern && strings.Contains(name, "/"):
			return rules, fmt.Errorf("%q may have a slash only at its start, where it marks a regular expression", name)
		case !isPattern:
			rules.exact[name] = topic
		case strings.ContainsAny(expand(topic, "", "", ""), "{}"):
			return rules, fmt.Errorf("%q may have only the variables {db}, {sep}, {coll}, {sep_coll}, {coll_sep} and {sep_coll_sep}", topic)
		case topic != "":
			pattern, err := plugin.WholeMatch(expression)
			if err != nil {
				return rules, err
			}
			rules.patterns = append(rules.patterns, topicPattern{pattern, topic})
		}
	}
	return rules, err
}

func expand(template, db, coll, separator string) string {
	beside := separator
	if coll == "" {
		beside = ""
	}
	return strings.NewReplacer("{db}", db, "{sep}", separator, "{coll}", coll,
		"{sep_coll}", beside+coll, "{coll_sep}", coll+beside, "{sep_coll_sep}", beside+coll+beside).Replace(template)
}

// topics names the topic of each namespace.
type topics struct {
	topicRules
	prefix, suffix, separator string
	// known is keyed by the bytes of an event's ns.
	known map[string]string
}

func newTopics(values config.Values) *topics {
	t := &topics{topicRules: valid(parseNamespaceMap(namespaceMap.Get(values))), separator: topicSeparator.Get(values), known: map[string]string{}}
	if text, set := values[topicSeparator.Name()]; set {
		t.separator = strings.TrimSpace(text)
	}
	if prefix := topicPrefix.Get(values); prefix != "" {
		t.prefix = prefix + t.separator
	}
	if suffix := topicSuffix.Get(values); suffix != "" {
		t.suffix = t.separator + suffix
	}
	return t
}

// of gives the topic for {db, coll}, or "" if there is no db.
func (t *topics) of(ns bson.Raw) string {
	topic, known := t.known[string(ns)]
	if known {
		return topic
	}
	if db, _ := ns.Lookup("db").StringValueOK(); db != "" {
		coll, _ := ns.Lookup("coll").StringValueOK()
		topic = t.prefix + t.bare(db, coll) + t.suffix
	}
	if len(t.known) >= mostCachedTopics {
		clear(t.known)
	}
	t.known[string(ns)] = topic
	return topic
}

func (t *topics) bare(db, coll string) string {
	const plain = "{db}{sep_coll}"
	namespace := string(mongodb.NamespaceOf(db, coll))
	if topic := t.exact[namespace]; topic != "" {
		return topic
	}
	if renamed := t.exact[db]; renamed != "" {
		return expand(plain, renamed, coll, t.separator)
	}
	for _, pattern := range t.patterns {
		if pattern.namespace.MatchString(namespace) {
			return expand(pattern.template, db, coll, t.separator)
		}
	}
	if topic := t.exact["*"]; topic != "" {
		return topic
	}
	return expand(plain, db, coll, t.separator)
}
