// Package kafkasecurity tests TLS, SASL and the documented ACLs against brokers that enforce them.
package kafkasecurity

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/test/servers"
)

// secret is part of every password, so that one search finds any leak.
const secret = "hunter2"

var (
	home     string
	prod, dr broker
)

// broker has the authorizer on. Only its plaintext listener gives every right.
type broker struct {
	*servers.Kafka
	// listeners are addresses by security protocol.
	listeners map[string]string
	admin     sarama.ClusterAdmin
}

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		log.Fatal(err)
	}
}

func run(m *testing.M) (err error) {
	if home, err = os.MkdirTemp("", "lifeboat-security-"); err != nil {
		return err
	}
	defer os.RemoveAll(home)
	if err := shell(makeCertificates); err != nil {
		return err
	}
	var starts errgroup.Group
	starts.Go(func() error { return shell(makeStores) })
	for name, b := range map[string]*broker{"prod": &prod, "dr": &dr} {
		starts.Go(func() error { return b.start(name) })
		defer b.stop()
	}
	if err := starts.Wait(); err != nil {
		return err
	}
	m.Run()
	return nil
}

const makeCertificates = `
new() { name=$1; shift; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=$name -keyout $name.key -out $name.crt "$@"; }
new ca
new stranger
for name in broker api second; do
	new $name -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1
done
for name in broker api second stranger; do cat $name.key $name.crt > $name.pem; done`

const makeStores = `
openssl pkcs8 -topk8 -in api.key -passout pass:$SECRET-key -out locked.key
openssl pkcs8 -topk8 -in api.key -passout pass:$SECRET-key -scrypt -out costly.key
openssl pkcs12 -export -in api.pem -name api -passout pass:$SECRET -out api.p12
keytool -importkeystore -srckeystore api.p12 -srcstorepass $SECRET -alias api \
	-destkeystore api.jks -deststoretype JKS -deststorepass $SECRET -destkeypass $SECRET-key
keytool -importcert -noprompt -file ca.crt -keystore ca.jks -storetype JKS -storepass $SECRET
keytool -importcert -noprompt -file ca.crt -keystore ca.p12 -storetype PKCS12 -storepass $SECRET`

func shell(script string) error {
	_, err := servers.RunTool(context.Background(), "sh", "-ec", `cd "$0"; SECRET=$1`+script, home, secret)
	return err
}

func (b *broker) start(name string) (err error) {
	const modules = "org.apache.kafka.common.security."
	options := servers.KafkaOptions{Name: name, Properties: map[string]string{
		"authorizer.class.name":          "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":                    "User:ANONYMOUS",
		"listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL,SASL_PLAINTEXT:SASL_PLAINTEXT",
		"ssl.keystore.type":              "PEM",
		"ssl.keystore.location":          file("broker.pem"),
		"ssl.truststore.type":            "PEM",
		"ssl.truststore.location":        file("ca.crt"),
		"ssl.client.auth":                "required",
		"ssl.principal.mapping.rules":    "RULE:^CN=(.*)$/$1/",
		"sasl.enabled.mechanisms":        "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
		// Every SASL connection has to log in again and again.
		"connections.max.reauth.ms": "2000",
	}}
	b.listeners = map[string]string{}
	for _, protocol := range []string{"SSL", "SASL_SSL", "SASL_PLAINTEXT"} {
		if b.listeners[protocol], err = servers.FreeAddress(context.Background()); err != nil {
			return err
		}
		options.Listeners = append(options.Listeners, servers.Listener{Name: protocol, Address: b.listeners[protocol]})
		for mechanism, module := range map[string]string{
			"plain":         fmt.Sprintf(`plain.PlainLoginModule required user_api="%[1]s" user_sink="%[1]s";`, secret),
			"scram-sha-256": "scram.ScramLoginModule required;",
			"scram-sha-512": "scram.ScramLoginModule required;",
			"oauthbearer":   `oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
		} {
			options.Properties["listener.name."+strings.ToLower(protocol)+"."+mechanism+".sasl.jaas.config"] = modules + module
		}
	}
	if b.Kafka, err = servers.StartKafka(context.Background(), home, options); err != nil {
		return err
	}
	config := sarama.NewConfig()
	config.Version = sarama.V4_0_0_0
	b.admin, err = sarama.NewClusterAdmin(b.Addresses, config)
	return err
}

func (b *broker) stop() {
	if b.admin != nil {
		_ = b.admin.Close()
	}
	if b.Kafka != nil {
		b.Stop()
	}
}

func (b *broker) setPassword(t *testing.T, user, password string) {
	for _, mechanism := range []sarama.ScramMechanismType{sarama.SCRAM_MECHANISM_SHA_256, sarama.SCRAM_MECHANISM_SHA_512} {
		results, err := b.admin.UpsertUserScramCredentials([]sarama.AlterUserScramCredentialsUpsert{
			{Name: user, Mechanism: mechanism, Iterations: 4096, Salt: []byte("salt"), Password: []byte(password)},
		})
		require.NoError(t, err)
		require.Equal(t, sarama.ErrNoError, results[0].ErrorCode)
	}
}

func file(name string) string { return filepath.Join(home, name) }

func contents(t *testing.T, name string) string {
	data, err := os.ReadFile(file(name))
	require.NoError(t, err)
	return string(data)
}

// write puts lines in a file, with $ standing for the folder of the stores.
func write(t *testing.T, path string, lines ...string) string {
	require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(strings.Join(lines, "\n"), "$", home)), 0o600))
	return path
}

func properties(t *testing.T, lines ...string) string {
	return write(t, filepath.Join(t.TempDir(), "kafka.properties"), lines...)
}

const trust = "ssl.truststore.location=$/ca.crt"

func login(mechanism, user, password string) string {
	return fmt.Sprintf("sasl.mechanism=%s\nsasl.jaas.config=a.LoginModule required \\\n  username=%q password=%q;", mechanism, user, password)
}
