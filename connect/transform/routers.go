package transform

import (
	"errors"
	"regexp"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/connect/plugin"
)

var (
	routeRegex       = config.String("regex").Required().Doc("A regular expression that must match the whole topic name.")
	routeReplacement = config.String("replacement").Required().Doc("The new name, in which $1 or ${name} stands for a group.")
	topicFormat      = config.String("topic.format").Default("${topic}-${timestamp}").Doc("The new topic name.")
	routeTimeFormat  = config.String("timestamp.format").Default("yyyyMMdd").Doc("The Java date pattern for ${timestamp}, in UTC.")
)

func newRegexRouter(options config.Values) (Transform, error) {
	all, err := plugin.WholeMatch(routeRegex.Get(options))
	if err != nil {
		return nil, err
	}
	// Java tests the whole name, but then replaces the first match, which may be shorter.
	first := regexp.MustCompile(routeRegex.Get(options))
	template, err := plugin.Template(first, routeReplacement.Get(options))
	return func(r *data.Record) (bool, error) {
		if all.MatchString(r.Topic) {
			match := first.FindStringSubmatchIndex(r.Topic)
			r.Topic = string(first.ExpandString(nil, template, r.Topic, match)) + r.Topic[match[1]:]
		}
		return true, nil
	}, err
}

func newTimestampRouter(options config.Values) (Transform, error) {
	format := topicFormat.Get(options)
	pattern, err := parseDatePattern(routeTimeFormat.Get(options))
	return func(r *data.Record) (bool, error) {
		if r.Time.IsZero() {
			return false, errors.New("the record has no time")
		}
		r.Topic = strings.NewReplacer("${topic}", r.Topic, "${timestamp}", pattern.format(r.Time)).Replace(format)
		return true, nil
	}, err
}
