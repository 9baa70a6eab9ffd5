package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/connect/provider"
)

func TestKafkaCredentialsStayOutOfPlaceholdersReach(t *testing.T) {
	own, stores, tokens := t.TempDir(), t.TempDir(), t.TempDir()
	path := filepath.Join(own, "kafka.properties")
	text := "prod.ssl.keystore.location=" + stores + "/key\nprod.sasl.oauthbearer.token.endpoint.url=file:" + tokens + "/token"
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	for _, allowed := range []string{own, stores, tokens} {
		for _, provide := range []provider.Provider{provider.File(allowed), provider.Directory(allowed)} {
			_, err := openKafkaConfig(path, provider.Set{"p": provide})
			require.ErrorContains(t, err, "could read "+allowed)
		}
	}
	providers, err := (&providerFlags{env: []string{".*"}, paths: []string{t.TempDir()}}).open(nil)
	require.NoError(t, err)
	_, err = openKafkaConfig(path, providers)
	require.NoError(t, err)
}

func TestOwnSecretsStayOutOfPlaceholdersReach(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "secret")
	require.NoError(t, os.WriteFile(path, []byte("listeners.https.ssl.keystore.password=hunter2"), 0o600))
	for _, flag := range []string{"--peer 127.0.0.1:1 --peer-token-file ", "--worker-config "} {
		// The bad address ends the command if the check is missing.
		err := run(t, "api --bootstrap-servers 127.0.0.1:1 --listen bad --allow-paths "+dir+" "+flag+path)
		require.ErrorContains(t, err, "could read "+path)
	}
}
