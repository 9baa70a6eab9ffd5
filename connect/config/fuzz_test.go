package config_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/connect/config"
)

func FuzzMask(f *testing.F) {
	f.Add("ann", "p@ss/word", "db:27017/?w=1")
	f.Add("${env:USER}", "a", "${env:HOST}/?authMechanismProperties=${file:/a:b}")
	keys := []config.Definition{config.Password("uri")}
	f.Fuzz(func(t *testing.T, user, password, rest string) {
		const marker = "MARKER"
		if strings.Contains(user+rest, marker) {
			return
		}
		uri := "mongodb://" + url.QueryEscape(user) + ":" + marker + url.QueryEscape(password) + "@" + rest
		shown := config.Mask(keys, config.Values{"uri": uri})["uri"]
		require.NotContains(t, shown, marker)
		require.NotContains(t, config.Redact("cannot reach "+uri), marker)
		back, err := config.Unmask(keys, "uri", shown, uri)
		require.NoError(t, err)
		require.Equal(t, uri, back)
	})
}

func TestPlaceholdersAreNoSecret(t *testing.T) {
	keys := []config.Definition{config.Password("uri")}
	for value, plain := range map[string]bool{
		"${env:URI}": true, "mongodb://${env:U}:${file:/a:b}@db/": true,
		"hunter${env:N}": false, "mongodb://${env:U}:hunter@db/": false, "mongodb://ann:hunter@${env:H}/": false,
	} {
		shown := config.Mask(keys, config.Values{"uri": value})["uri"]
		require.Equal(t, plain, shown == value, shown)
		require.NotContains(t, shown, "hunter")
	}
}
