// Package security turns the properties of Kafka's Java clients into TLS and
// SASL for connections. Its errors name keys and files, and quote no value.
package security

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/internal/keystore"
)

// Key is a client property.
type Key struct {
	Name, Doc string
	Secret    bool
}

// Keys are the properties that name no file, so a connector's config may hold them.
var Keys = []Key{
	protocol, tlsVersions, hostCheck, trustText, chainText, keyText, keyPassword,
	mechanism, jaas, tokenURL, clientID, clientSecret, scope,
}

var (
	protocol     = Key{Name: "security.protocol", Doc: "`PLAINTEXT` (the default), `SSL`, `SASL_PLAINTEXT` or `SASL_SSL`."}
	tlsVersions  = Key{Name: "ssl.enabled.protocols", Doc: "`TLSv1.2`, `TLSv1.3`, or both (the default)."}
	hostCheck    = Key{Name: "ssl.endpoint.identification.algorithm", Doc: "`https` (the default), or `none` to take a trusted certificate of any host name."}
	trustText    = Key{Name: "ssl.truststore.certificates", Doc: "The certificates to trust, as PEM. The default is the system's."}
	chainText    = Key{Name: "ssl.keystore.certificate.chain", Doc: "The client's certificate and its issuers, as PEM."}
	keyText      = Key{Name: "ssl.keystore.key", Doc: "The client's private key, as PEM.", Secret: true}
	keyPassword  = Key{Name: keystore.KeyPassword, Doc: "The password of an encrypted private key.", Secret: true}
	mechanism    = Key{Name: "sasl.mechanism", Doc: "`PLAIN`, `SCRAM-SHA-256`, `SCRAM-SHA-512` or `OAUTHBEARER`."}
	jaas         = Key{Name: "sasl.jaas.config", Doc: "The login module and its options, as for a Java client.", Secret: true}
	tokenURL     = Key{Name: "sasl.oauthbearer.token.endpoint.url", Doc: "Where to get tokens by the client credentials grant."}
	clientID     = Key{Name: "sasl.oauthbearer.client.credentials.client.id", Doc: "In place of the JAAS option `clientId`."}
	clientSecret = Key{Name: "sasl.oauthbearer.client.credentials.client.secret", Doc: "In place of the JAAS option `clientSecret`.", Secret: true}
	scope        = Key{Name: "sasl.oauthbearer.scope", Doc: "In place of the JAAS option `scope`."}
)

// The properties that only a file may hold.
var (
	trustFile     = Key{Name: "ssl.truststore.location"}
	trustPassword = Key{Name: keystore.TrustPassword}
	keyFile       = Key{Name: "ssl.keystore.location"}
	storePassword = Key{Name: keystore.StorePassword}
	fileKeys      = []Key{trustFile, trustPassword, keyFile, storePassword}
)

var (
	ours = regexp.MustCompile(`^(security|ssl|sasl)\.`)
	// javaOnly matches what only picks or tunes Java's own classes, or is for a listener. A store's type shows in its contents.
	javaOnly = regexp.MustCompile(`^(ssl\.(protocol|provider|client\.auth|(key|trust)store\.type|(key|trust)manager\.algorithm)|sasl\.login\..*)$`)
)

// settings are one cluster's security properties.
type settings map[string]string

func (s settings) get(key Key) string { return s[key.Name] }

// under picks the security properties that start with prefix, and cuts it off.
func under(prefix string, values map[string]string) settings {
	s := settings{}
	for name, value := range values {
		if name, ok := strings.CutPrefix(strings.ToLower(strings.TrimSpace(name)), prefix); ok && ours.MatchString(name) {
			s[name] = strings.TrimSpace(value)
		}
	}
	return s
}

// checkNames refuses a property that would be ignored, since its author relies on it.
func (s settings) checkNames() error {
	known := slices.Concat(Keys, fileKeys)
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if s[name] != "" && !javaOnly.MatchString(name) && !slices.ContainsFunc(known, func(key Key) bool { return key.Name == name }) {
			return fmt.Errorf("%s is not supported: correct or remove it (docs/kafka-security.md lists the properties)", name)
		}
	}
	return nil
}

// choice gives the one of allowed that the key's value means, in any letter case.
func (s settings) choice(key Key, allowed ...string) (string, error) {
	for _, option := range allowed {
		if strings.EqualFold(s.get(key), option) {
			return option, nil
		}
	}
	return "", fmt.Errorf("%s must be one of %s", key.Name, strings.Join(allowed, ", "))
}
