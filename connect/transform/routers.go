package transform

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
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
	template, err := goTemplate(first, routeReplacement.Get(options))
	return func(r *data.Record) (bool, error) {
		if all.MatchString(r.Topic) {
			match := first.FindStringSubmatchIndex(r.Topic)
			r.Topic = string(first.ExpandString(nil, template, r.Topic, match)) + r.Topic[match[1]:]
		}
		return true, nil
	}, err
}

var replacementPart = regexp.MustCompile(`(?s)\\.?|\$(\{\w+\}|\d*)`)

// goTemplate translates Java's replacement text, where $1x is group 1 and then x.
func goTemplate(pattern *regexp.Regexp, replacement string) (template string, err error) {
	template = replacementPart.ReplaceAllStringFunc(replacement, func(part string) string {
		rest := part[1:]
		if part[0] == '\\' && rest != "" {
			return strings.ReplaceAll(rest, "$", "$$")
		}
		if strings.HasPrefix(rest, "{") && pattern.SubexpIndex(strings.Trim(rest, "{}")) >= 0 {
			return part
		}
		for end := len(rest); end > 0; end-- {
			if group, bad := strconv.Atoi(rest[:end]); bad == nil && group <= pattern.NumSubexp() {
				return fmt.Sprintf("${%d}%s", group, rest[end:])
			}
		}
		err = fmt.Errorf("replacement has %q, which names no group of regex", part)
		return ""
	})
	return template, err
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
