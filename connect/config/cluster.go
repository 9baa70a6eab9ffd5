package config

import (
	"regexp"
	"strings"
)

// clusterPrefix groups the keys that say how to reach another cluster.
var clusterPrefix = regexp.MustCompile(`^.*\.cluster\.`)

func isClusterSecret(name string) bool {
	return clusterPrefix.MatchString(name) && secretName.MatchString(name) && !strings.HasSuffix(name, ".url")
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
