package plugin

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// WholeMatch compiles a regular expression that must match all of a text, as Kafka Connect's do.
func WholeMatch(pattern string) (*regexp.Regexp, error) {
	if _, err := regexp.Compile(pattern); err != nil {
		return nil, fmt.Errorf("%w (the syntax is RE2, which has no look-around and no back references)", err)
	}
	return regexp.Compile(`^(?:` + pattern + `)$`)
}

var replacementPart = regexp.MustCompile(`(?s)\\.?|\$(\{\w+\}|\d*)`)

// Template translates Java's replacement text, where $1x is group 1 and then x.
func Template(pattern *regexp.Regexp, replacement string) (template string, err error) {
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
