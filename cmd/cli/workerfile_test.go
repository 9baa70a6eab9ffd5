package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/api"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/keystore"
)

const distributed = `# connect-distributed.properties
bootstrap.servers=one:9092, SSL://two:9092
group.id=connect-cluster
plugin.path=/opt/plugins
key.converter=org.apache.kafka.connect.json.JsonConverter
listeners=HTTPS://127.0.0.1:8443
listeners.https.ssl.keystore.type=PEM
listeners.https.ssl.keystore.location=/keys/api.pem
rest.advertised.host.name=api1
topic.tracking.allow.reset=False
security.protocol=SSL
config.providers=vars
config.providers.vars.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider
config.providers.vars.param.allowlist.pattern=DB_.*
`

func loadFile(t *testing.T, text string, args ...string) (*siteFlags, *processFlags, error) {
	path := filepath.Join(t.TempDir(), "worker.properties")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	site, process, flags := &siteFlags{}, &processFlags{}, pflag.NewFlagSet("", pflag.ContinueOnError)
	site.declare(flags)
	process.declare(flags)
	require.NoError(t, flags.Parse(args))
	var err error
	process.file, err = readWorkerFile(path, flags)
	return site, process, err
}

func TestWorkerFile(t *testing.T) {
	t.Setenv("DB_USER", "ann")
	for _, text := range []string{distributed, "\ufeff" + strings.NewReplacer("\n", " \t\r\n  ", "=", " = ").Replace(distributed)} {
		site, process, err := loadFile(t, text, "--group-id", "from-flag")
		require.NoError(t, err)
		require.NoError(t, site.check())
		require.Equal(t, []string{"one:9092", "two:9092"}, site.Brokers)
		require.Equal(t, []string{"from-flag", "127.0.0.1:8443", "https://api1:8443", "/keys/api.pem"},
			[]string{site.GroupID, site.listen, site.advertisedURL, site.protection.KeyFile})
		require.True(t, site.tracking && !site.trackingReset)
		require.FileExists(t, process.kafkaConfig)
		require.Equal(t, []string{"plugin.path"}, process.file.unused())
		require.Equal(t, config.Values{"key.converter": "org.apache.kafka.connect.json.JsonConverter"}, process.file.converters())
		providers, err := process.allowed.open(process.file)
		require.NoError(t, err)
		resolved, err := providers.Resolve(config.Values{"user": "${vars:DB_USER}"})
		require.NoError(t, err)
		require.Equal(t, "ann", resolved.Values["user"])
		_, err = providers.Resolve(config.Values{"user": "${env:DB_USER}"})
		require.ErrorContains(t, err, "--allow-env")
	}
	for text, cause := range map[string]string{
		"listeners=http://a:1,http://b:2": "one URL", "listeners=https://:8443": "keystore.location", "rest.extension.classes=Auth": "--credentials-file",
		"sasl.jaas.config=${env:JAAS}": "placeholder", "topic.tracking.enable=perhaps": "topic-tracking",
	} {
		_, _, err := loadFile(t, text)
		require.ErrorContains(t, err, cause)
	}
}

func TestListenerKeepsItsTLSOnAnotherAddress(t *testing.T) {
	const stores = "@keystore.location=api.jks\n@keystore.password=a\n@key.password=b\n@truststore.location=ca.p12\n@truststore.password=c\n@client.auth=required"
	for _, prefix := range []string{"ssl.", "listeners.https.ssl."} {
		site, process, err := loadFile(t, "listeners=https://:8443\n"+strings.ReplaceAll(stores, "@", prefix), "--listen", "127.0.0.1:9")
		require.NoError(t, err)
		require.Equal(t, "127.0.0.1:9", site.listen)
		require.Equal(t, api.Protection{CertFile: "api.jks", KeyFile: "api.jks", ClientCAFile: "ca.p12"}, site.protection)
		require.Equal(t, keystore.Passwords{Store: "a", Key: "b", Trust: "c"}, process.file.passwords())
		require.Empty(t, process.file.unused())
	}
	site, _, err := loadFile(t, "rest.advertised.host.name=api1")
	require.NoError(t, err)
	require.Equal(t, "http://api1:8083", site.advertisedURL)
}

func FuzzWorkerFile(f *testing.F) {
	f.Add(distributed)
	f.Fuzz(func(t *testing.T, text string) {
		site, process, err := loadFile(t, text)
		if err == nil {
			_, _ = process.allowed.open(process.file)
		}
		require.False(t, site.protection.NoAuth, "no property switches authentication off")
	})
}
