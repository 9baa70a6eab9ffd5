package config

import "regexp"

// Placeholder matches ${provider:key} and ${provider:path:key}, with those three as its groups.
var Placeholder = regexp.MustCompile(`\$\{([\w.-]+):(?:([^}]*?):)?([^}]*)\}`)
