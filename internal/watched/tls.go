package watched

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
)

// TLSFiles names PEM files. Any may be empty.
type TLSFiles struct{ Cert, Key, CA string }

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
	return Open(func(pem [][]byte) (none T, err error) {
		config := &tls.Config{MinVersion: tls.VersionTLS12}
		if f.Cert != "" {
			pair, err := tls.X509KeyPair(pem[0], pem[1])
			if err != nil {
				return none, err
			}
			config.Certificates = []tls.Certificate{pair}
		}
		if f.CA != "" {
			if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem[2]) {
				return none, errors.New("the CA file holds no certificate in PEM form")
			}
		}
		return finish(config), nil
	}, f.Cert, f.Key, f.CA)
}
