package config

import (
	"maps"
	"regexp"
	"strings"
)

// clusterPrefix groups the keys that say how to reach another cluster. Names
// alone decide, so that a detour through another class changes nothing.
var clusterPrefix = regexp.MustCompile(`^.*\.cluster\.`)

func isClusterSecret(name string) bool {
	return clusterPrefix.MatchString(name) && secretName.MatchString(name) && !strings.HasSuffix(name, ".url")
}

// MaskClusterSecrets returns a copy of stored values to base a change on. The
// masks in it make Redirects apply to the secrets that the change leaves alone.
func MaskClusterSecrets(stored Values) Values {
	masked := maps.Clone(stored)
	for name, value := range stored {
		if isClusterSecret(name) && value != "" {
			masked[name] = maskValue(nil, name, value)
		}
	}
	return masked
}

// Redirects reports whether sent keeps a cluster's stored secret by its mask
// while changing where or how that secret is sent.
func Redirects(name string, sent, stored Values) bool {
	if !isClusterSecret(name) || !strings.Contains(sent[name], Masked) {
		return false
	}
	for _, values := range []Values{sent, stored} {
		for other := range values {
			if strings.HasPrefix(strings.ToLower(strings.TrimSpace(other)), clusterPrefix.FindString(name)) &&
				!isClusterSecret(other) && sent[other] != stored[other] {
				return true
			}
		}
	}
	return false
}
