package security

import (
	"fmt"
	"regexp"
	"strings"
)

const optionPattern = `([\w.-]+)\s*=\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s;"']+)`

var (
	jaasEntry  = regexp.MustCompile(`^[\w.$]+\s+(?i:required|requisite|sufficient|optional)\b((?:\s*` + optionPattern + `)*)\s*;?$`)
	jaasOption = regexp.MustCompile(optionPattern)
	jaasEscape = regexp.MustCompile(`\\(.)`)
)

// jaasOptions reads the options of one login module. Its class does not
// matter, as sasl.mechanism says the same.
func jaasOptions(text string) (map[string]string, error) {
	options := map[string]string{}
	if text == "" {
		return options, nil
	}
	entry := jaasEntry.FindStringSubmatch(text)
	if entry == nil {
		return nil, fmt.Errorf(`%s must have the form: LoginModuleClass required name="value" name="value";`, jaas.Name)
	}
	for _, option := range jaasOption.FindAllStringSubmatch(entry[1], -1) {
		value := option[2]
		if strings.ContainsAny(value[:1], `"'`) {
			value = jaasEscape.ReplaceAllString(value[1:len(value)-1], "$1")
		}
		options[option[1]] = value
	}
	return options, nil
}
