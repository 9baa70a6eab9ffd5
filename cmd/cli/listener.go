package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/spf13/pflag"

	"github.com/lifeboat-dr/lifeboat/internal/keystore"
)

const httpsPrefix = "listeners.https."

// address translates where the API listens and is found, unless --listen says so.
func (f workerFile) address(values map[string]string, declared *pflag.FlagSet) error {
	if declared.Changed("listen") {
		return nil
	}
	u, err := url.Parse(cmp.Or(f["listeners"], "http://"+declared.Lookup("listen").DefValue))
	if err != nil || u.Port() == "" || u.Path != "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("listeners must be one URL, such as http://127.0.0.1:8083")
	}
	values["listen"] = u.Host
	if host, port := f["rest.advertised.host.name"], f["rest.advertised.port"]; host != "" {
		scheme := strings.ToLower(cmp.Or(f["rest.advertised.listener"], u.Scheme))
		values["advertised-url"] = scheme + "://" + net.JoinHostPort(host, cmp.Or(port, u.Port()))
	}
	return nil
}

// encryption translates the listener's TLS, which holds on any address.
func (f workerFile) encryption(values map[string]string, declared *pflag.FlagSet) error {
	if !strings.Contains(strings.ToLower(f["listeners"]), "https:") {
		return nil
	}
	prefix := f.tlsPrefix()
	if !declared.Changed("tls-cert") {
		store := f[prefix+"ssl.keystore.location"]
		if store == "" {
			return fmt.Errorf("an https listener needs %sssl.keystore.location, or --tls-cert and --tls-key", prefix)
		}
		values["tls-cert"], values["tls-key"] = store, store
	}
	trusted := f[prefix+"ssl.truststore.location"]
	if auth := cmp.Or(f[prefix+"ssl.client.auth"], f["ssl.client.auth"], "none"); strings.EqualFold(auth, "none") {
		values["tls-replica-ca"] = trusted
	} else if values["tls-client-ca"] = trusted; trusted == "" && !declared.Changed("tls-client-ca") {
		return fmt.Errorf("%[1]sssl.client.auth needs %[1]sssl.truststore.location, or --tls-client-ca", prefix)
	}
	return nil
}

// tlsPrefix is empty if the listener has no properties of its own, since Kafka Connect then gives it Kafka's.
func (f workerFile) tlsPrefix() string {
	for key := range f {
		if strings.HasPrefix(key, httpsPrefix) {
			return httpsPrefix
		}
	}
	return ""
}

// passwords open the listener's stores.
func (f workerFile) passwords() keystore.Passwords {
	prefix := f.tlsPrefix()
	return keystore.Passwords{
		Store: f[prefix+keystore.StorePassword], Key: f[prefix+keystore.KeyPassword], Trust: f[prefix+keystore.TrustPassword],
	}
}
