package kafkasecurity

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/kafka/security"
)

const (
	patience = 2 * time.Minute
	pause    = 50 * time.Millisecond
)

func reach(t *testing.T, addr string, source *security.Source) (*kafka.Cluster, error) {
	cluster, err := kafka.Connect(t.Context(), kafka.Config{Brokers: []string{addr}, Security: source})
	if err == nil {
		t.Cleanup(cluster.Close)
	}
	return cluster, err
}

func open(t *testing.T, path string) *security.Source {
	source, err := security.Open(path)
	require.NoError(t, err)
	return source
}

// private makes a topic that only the user can see.
func private(t *testing.T, user string) (topic string) {
	topic = t.Name() + "-" + user
	require.NoError(t, prod.admin.CreateTopic(topic, &sarama.TopicDetail{NumPartitions: 1, ReplicationFactor: 1}, false))
	prod.grant(t, user, "Topic", topic, "Describe")
	return topic
}

// sees waits for a new connection to see the topic: users and rights take a moment to spread.
func sees(t *testing.T, addr string, source *security.Source, topic string) (cluster *kafka.Cluster) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var err error
		cluster, err = reach(t, addr, source)
		require.NoError(c, err)
		_, err = cluster.Topic(t.Context(), topic)
		require.NoError(c, err)
	}, patience, pause)
	return cluster
}

func inline(t *testing.T, key, name string) string {
	return key + "=" + strings.ReplaceAll(strings.TrimSpace(contents(t, name)), "\n", " \\\n  ")
}

func TestEveryWayToLogIn(t *testing.T) {
	topic, tokens := private(t, "api"), newIssuer(t, time.Hour)
	const awkward = secret + ` é;='`
	prod.setPassword(t, "api", awkward)
	write(t, file("token"), token("api", time.Hour), "")
	for name, lines := range map[string][]string{
		"SSL/PEM": {trust, "ssl.keystore.type=PEM", "ssl.keystore.location=$/api.pem", "ssl.enabled.protocols=TLSv1.2"},
		"SSL/PEM text": {
			inline(t, "ssl.truststore.certificates", "ca.crt"), inline(t, "ssl.keystore.certificate.chain", "api.crt"),
			inline(t, "ssl.keystore.key", "locked.key"), "ssl.key.password=" + secret + "-key",
		},
		"SSL/PKCS12": {
			"ssl.truststore.location=$/ca.p12", "ssl.truststore.password=" + secret,
			"ssl.keystore.location=$/api.p12", "ssl.keystore.password=" + secret,
		},
		"SSL/JKS": {
			"ssl.truststore.location=$/ca.jks", "ssl.truststore.password=" + secret,
			"ssl.keystore.location=$/api.jks", "ssl.keystore.password=" + secret, "ssl.key.password=" + secret + "-key",
		},
		"SASL_SSL/PLAIN":               {"ssl.truststore.location=$/ca.jks", login("plain", "api", secret)},
		"SASL_PLAINTEXT/SCRAM-SHA-256": {login("SCRAM-SHA-256", "api", awkward)},
		"SASL_SSL/SCRAM-SHA-512":       {trust, login("SCRAM-SHA-512", "api", awkward)},
		"SASL_SSL/OAUTHBEARER":         {trust, tokens.login("api", secret)},
		"SASL_SSL/token file":          {trust, "sasl.mechanism=OAUTHBEARER", "sasl.oauthbearer.token.endpoint.url=file://$/token"},
	} {
		t.Run(name, func(t *testing.T) {
			protocol, _, _ := strings.Cut(name, "/")
			sees(t, prod.listeners[protocol], open(t, properties(t, append(lines, "security.protocol="+protocol)...)), topic)
		})
	}
	require.EqualValues(t, 1, tokens.issued.Load())
}

func TestRefusalsNameTheCauseAndNoSecret(t *testing.T) {
	const wrong, tls, sasl = secret + "-wrong", "security.protocol=SSL", "security.protocol=SASL_SSL"
	mutual, secured := prod.listeners["SSL"], prod.listeners["SASL_SSL"]
	byName := strings.Replace(secured, "127.0.0.1", "localhost", 1)
	plain, anyHost := login("PLAIN", "api", secret), "ssl.endpoint.identification.algorithm="
	chain := inline(t, "ssl.keystore.certificate.chain", "api.crt")
	for _, c := range []struct {
		want, addr string
		lines      []string
	}{
		{"sasl.jaas.config", secured, []string{sasl, trust, login("PLAIN", "api", wrong)}},
		{"sasl.jaas.config", secured, []string{sasl, trust, login("SCRAM-SHA-512", "api", wrong)}},
		{"HTTP 401", secured, []string{sasl, trust, newIssuer(t, time.Hour).login("api", wrong)}},
		{"unknown authority", secured, []string{sasl, plain}},
		{"unknown authority", secured, []string{sasl, plain, anyHost, "ssl.truststore.location=$/stranger.crt"}},
		{"localhost", byName, []string{sasl, trust, plain}},
		{"cannot reach", mutual, []string{tls, trust}},
		{"cannot reach", mutual, []string{tls, trust, "ssl.keystore.location=$/stranger.pem"}},
		{"security.protocol", mutual, []string{"acks=all"}},
		{"security.protocol", prod.listeners["SASL_PLAINTEXT"], []string{"acks=all"}},
		{"security.protocol must be", "", []string{plain}},
		{"sasl.mechanism must be", "", []string{sasl, login("GSSAPI", "api", secret)}},
		{"must have the form", "", []string{sasl, "sasl.mechanism=PLAIN", `sasl.jaas.config=a.B required password="` + secret}},
		{"ssl.trustore.location is not supported", "", []string{tls, "ssl.trustore.location=$/ca.crt"}},
		{"ssl.keystore.password", "", []string{tls, "ssl.keystore.location=$/api.p12", "ssl.keystore.password=" + wrong}},
		{"ssl.key.password", "", []string{tls, "ssl.keystore.location=$/api.jks", "ssl.keystore.password=" + secret}},
		{"ssl.key.password", "", []string{tls, chain, inline(t, "ssl.keystore.key", "locked.key"), "ssl.key.password=" + wrong}},
		{"PBKDF2", "", []string{tls, chain, inline(t, "ssl.keystore.key", "costly.key")}},
		{"ssl.truststore.password", "", []string{tls, "ssl.truststore.location=$/ca.jks", "ssl.truststore.password=" + wrong}},
		{"https URL", "", []string{sasl, "sasl.mechanism=OAUTHBEARER", "sasl.oauthbearer.token.endpoint.url=http://api:" + secret + "@issuer.invalid"}},
	} {
		source, err := security.Open(properties(t, c.lines...))
		if c.addr != "" {
			require.NoError(t, err)
			_, err = reach(t, c.addr, source)
		}
		if assert.ErrorContains(t, err, c.want, c.lines) {
			assert.NotContains(t, err.Error(), secret)
			t.Log(err)
		}
	}
	_, err := reach(t, byName, open(t, properties(t, sasl, trust, plain, anyHost)))
	require.NoError(t, err)
}

func TestCertificateRotates(t *testing.T) {
	first, second := private(t, "api"), private(t, "second")
	store := write(t, filepath.Join(t.TempDir(), "store"), contents(t, "api.pem"))
	path := properties(t, "security.protocol=SSL", trust, "ssl.keystore.location="+store)
	source := open(t, path)
	write(t, store, contents(t, "second.key"))
	sees(t, prod.listeners["SSL"], source, first)
	write(t, store, contents(t, "second.pem"))
	sees(t, prod.listeners["SSL"], source, second)
	require.NoError(t, os.Truncate(path, 0))
	sees(t, prod.listeners["SSL"], source, second)
}

func TestPasswordsAndTokensRotateUnderOpenConnections(t *testing.T) {
	const protocol = "security.protocol=SASL_SSL"
	topic, tokens, addr := private(t, "rotor"), newIssuer(t, time.Second), prod.listeners["SASL_SSL"]
	prod.setPassword(t, "rotor", "old")
	path := properties(t, protocol, trust, login("SCRAM-SHA-512", "rotor", "old"))
	clusters := []*kafka.Cluster{
		sees(t, addr, open(t, path), topic),
		sees(t, addr, open(t, properties(t, protocol, trust, tokens.login("rotor", secret))), topic),
	}
	prod.setPassword(t, "rotor", "new")
	write(t, path, protocol, trust, login("SCRAM-SHA-512", "rotor", "new"))
	sees(t, addr, open(t, path), topic)
	// Each new token shows that the broker has made a connection log in again.
	for until := tokens.issued.Load() + 2; tokens.issued.Load() < until; time.Sleep(pause) {
		for _, cluster := range clusters {
			_, err := cluster.Topic(t.Context(), topic)
			require.NoError(t, err)
		}
	}
}

func TestAFilesSecretsGoOnlyToItsBrokers(t *testing.T) {
	site := open(t, properties(t, "security.protocol=SSL", "prod.bootstrap.servers=a:1, B:2", "prod.security.protocol=SSL"))
	for brokers, listed := range map[string]bool{"a:1": true, "b:2 a:1": true, "a:2": false, "a:1 c:3": false} {
		source, err := site.For(strings.Fields(brokers))
		require.NoError(t, err)
		require.Equal(t, listed, source != nil, brokers)
	}
}
