package plugin

import (
	"fmt"
	"regexp"
)

// WholeMatch compiles a regular expression that must match all of a text, as Kafka Connect's do.
func WholeMatch(pattern string) (*regexp.Regexp, error) {
	if _, err := regexp.Compile(pattern); err != nil {
		return nil, fmt.Errorf("%w (the syntax is RE2, which has no look-around and no back references)", err)
	}
	return regexp.Compile(`^(?:` + pattern + `)$`)
}
