package main

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/lifeboat-dr/lifeboat/test/servers"
)

const plainLogin = "org.apache.kafka.common.security.plain.PlainLoginModule required "

// keys are what a client needs to reach the brokers by SASL over TLS, and a JVM to trust MongoDB.
type keys struct {
	servers.Certificate
	password, mongoTrust string
}

func newKeys(dir string) (*keys, error) {
	home := filepath.Join(dir, "data", "kafka-keys")
	certificate, err := servers.NewCertificate(home)
	return &keys{certificate, rand.Text(), filepath.Join(home, "mongo.p12")}, err
}

func (k *keys) guard(ctx context.Context, broker *servers.KafkaOptions) error {
	address, err := servers.FreeAddress(ctx)
	broker.Listeners = append(broker.Listeners, servers.Listener{Name: "SASL_SSL", Address: address})
	broker.Properties["ssl.keystore.type"], broker.Properties["ssl.keystore.location"] = "PEM", k.WithKey
	broker.Properties["sasl.enabled.mechanisms"] = "PLAIN"
	broker.Properties["listener.name.sasl_ssl.plain.sasl.jaas.config"] = plainLogin + fmt.Sprintf("user_bench=%q;", k.password)
	return err
}

// admit adds a Kafka client's properties under each prefix, if there are keys.
func (k *keys) admit(properties map[string]string, prefixes ...string) map[string]string {
	if k == nil {
		return properties
	}
	for _, prefix := range prefixes {
		properties[prefix+"security.protocol"], properties[prefix+"sasl.mechanism"] = "SASL_SSL", "PLAIN"
		properties[prefix+"sasl.jaas.config"] = plainLogin + fmt.Sprintf("username=\"bench\" password=%q;", k.password)
		properties[prefix+"ssl.truststore.type"], properties[prefix+"ssl.truststore.location"] = "PEM", k.Alone
	}
	return properties
}

// trustMongo stores the authorities that the URIs name, since Java's driver reads none from a URI.
func (k *keys) trustMongo(uris ...string) error {
	var authorities []*x509.Certificate
	for _, uri := range uris {
		parsed, err := url.Parse(uri)
		if err != nil {
			return err
		}
		text, err := os.ReadFile(parsed.Query().Get("tlsCAFile"))
		if err != nil {
			return err
		}
		block, _ := pem.Decode(text)
		authority, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return err
		}
		authorities = append(authorities, authority)
	}
	store, err := pkcs12.Modern.EncodeTrustStore(authorities, k.password)
	return errors.Join(err, os.WriteFile(k.mongoTrust, store, 0o600))
}
