package watched

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"

	"github.com/lifeboat-dr/lifeboat/internal/keystore"
)

// TLSFiles names PEM files, of which any may be empty. CA may also be a PKCS12
// or JKS store, and so may Cert and Key if they are one file.
type TLSFiles struct {
	Cert, Key, CA string
	Passwords     keystore.Passwords
}

// Server follows a server's configuration. A client's certificate is checked if there is one.
func (f TLSFiles) Server() (*Value[*tls.Config], error) {
	return openTLS(f, func(config *tls.Config) *tls.Config {
		if config.RootCAs != nil {
			config.ClientCAs, config.ClientAuth = config.RootCAs, tls.VerifyClientCertIfGiven
		}
		return config
	})
}

// Transport follows an HTTP client's transport. Without a CA it trusts the system's.
func (f TLSFiles) Transport() (*Value[*http.Transport], error) {
	return openTLS(f, func(config *tls.Config) *http.Transport {
		transport := http.DefaultTransport.(*http.Transport).Clone()
		transport.TLSClientConfig = config
		return transport
	})
}

func openTLS[T any](f TLSFiles, finish func(*tls.Config) T) (*Value[T], error) {
	if (f.Cert == "") != (f.Key == "") {
		return nil, errors.New("a certificate and its key go together; give both files")
	}
	return Open(func(contents [][]byte) (none T, err error) {
		config := &tls.Config{MinVersion: tls.VersionTLS12}
		if f.Cert != "" {
			pair, err := f.identity(contents[0], contents[1])
			if err != nil {
				return none, err
			}
			config.Certificates = []tls.Certificate{pair}
		}
		if f.CA != "" {
			if config.RootCAs, err = keystore.Trust(nil, contents[2], f.Passwords.Trust); err != nil {
				return none, fmt.Errorf("the CA file: %w", err)
			}
		}
		return finish(config), nil
	}, f.Cert, f.Key, f.CA)
}

func (f TLSFiles) identity(cert, key []byte) (tls.Certificate, error) {
	if f.Cert == f.Key {
		return keystore.Identity(key, f.Passwords.Store, f.Passwords.Key)
	}
	return tls.X509KeyPair(cert, key)
}
