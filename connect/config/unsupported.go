package config

import (
	"regexp"
	"strings"
)

// foreignKeys are settings of Kafka Connect and of other MongoDB and mirror
// connectors that decide what is copied, from where, or in what form.
var foreignKeys = []struct {
	names  *regexp.Regexp
	reason string
}{
	{
		regexp.MustCompile(`^(transforms?|predicates?|post\.processor|(key|value)\.projection|field\.renamer)(\.|$)`),
		"the standby must hold the same bytes as production, so records are never transformed or filtered",
	},
	{
		regexp.MustCompile(`^((key|value|header)\.converter|output\.format)(\.|$)`),
		"the stream has one fixed format, so there is no converter to choose",
	},
	{
		regexp.MustCompile(`^errors\.deadletterqueue\.topic\.name$`),
		"no record is ever set aside; one that cannot be replicated stops the task",
	},
	{
		regexp.MustCompile(`^(namespaces?|databases?|collections?|pipeline)(\.|$)|^topics(\.|$)|` +
			`^topic(\.(prefix|suffix|namespace\.map|mapper|override\..*))?$|(^|\.)(include|exclude|whitelist|blacklist)(\.|$)`),
		"ignoring it would replicate other data than it asks for, or to another place",
	},
	{
		regexp.MustCompile(`^(startup\.mode|copy\.existing|snapshot\.mode|offsets\.storage\.topic)(\.|$)`),
		"ignoring it would start from another position than it asks for",
	},
}

// unsupported says why an undeclared key cannot be ignored, or returns "".
func unsupported(name, value string) string {
	value = strings.TrimSpace(value)
	if value == "" {
		return ""
	}
	if strings.HasSuffix(name, "errors.tolerance") && !strings.EqualFold(value, "none") {
		return "nothing is ever skipped, so the only tolerance is none"
	}
	for _, foreign := range foreignKeys {
		if foreign.names.MatchString(name) {
			return foreign.reason
		}
	}
	return ""
}
