package security

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"

	"github.com/lifeboat-dr/lifeboat/internal/keystore"
)

func (s settings) tlsConfig() (config *tls.Config, err error) {
	config = &tls.Config{MinVersion: tls.VersionTLS12}
	if list := strings.ToLower(s.get(tlsVersions)); list != "" {
		switch v12, v13 := strings.Contains(list, "tlsv1.2"), strings.Contains(list, "tlsv1.3"); {
		case !v12 && !v13:
			return nil, fmt.Errorf("%s must list TLSv1.2 or TLSv1.3", tlsVersions.Name)
		case !v12:
			config.MinVersion = tls.VersionTLS13
		case !v13:
			config.MaxVersion = tls.VersionTLS12
		}
	}
	if config.RootCAs, err = s.trust(nil); err != nil {
		return nil, err
	}
	if config.Certificates, err = s.identity(); err != nil {
		return nil, err
	}
	// Java clients switch the check off with a blank value.
	if value, set := s[hostCheck.Name]; set {
		chosen, err := s.choice(hostCheck, "https", "none")
		if err != nil && value != "" {
			return nil, err
		}
		if chosen != "https" {
			config.InsecureSkipVerify, config.VerifyConnection = true, verifyChain(config.RootCAs)
		}
	}
	return config, nil
}

// verifyChain makes every usual check but that of the host name.
func verifyChain(roots *x509.CertPool) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, issuer := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(issuer)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}
}

// trust adds the truststore to pool, which may be nil. Without a truststore it gives pool as it is.
func (s settings) trust(pool *x509.CertPool) (*x509.CertPool, error) {
	data, from, err := s.store(trustFile, trustText)
	if err != nil || from == "" {
		return pool, err
	}
	if pool, err = keystore.Trust(pool, data, s.get(trustPassword)); err != nil {
		return nil, fmt.Errorf("%s: %w", from, err)
	}
	return pool, nil
}

func (s settings) identity() ([]tls.Certificate, error) {
	data, from, err := s.store(keyFile, keyText, chainText)
	if err != nil || from == "" {
		return nil, err
	}
	pair, err := keystore.Identity(data, s.get(storePassword), s.get(keyPassword))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", from, err)
	}
	return []tls.Certificate{pair}, nil
}

// store gives a store's contents, from its file or its PEM text, and the key that they came from, if any.
func (s settings) store(file Key, texts ...Key) (data []byte, from string, err error) {
	for _, key := range texts {
		if s.get(key) != "" {
			data, from = append(data, s.get(key)...), texts[0].Name
		}
	}
	switch {
	case from != "" && !keystore.IsPEM(data):
		return nil, "", fmt.Errorf("%s must be PEM text, with its BEGIN and END lines", from)
	case s.get(file) == "":
		return data, from, nil
	case from != "":
		return nil, "", fmt.Errorf("set only one of %s and %s", file.Name, from)
	}
	if data, err = os.ReadFile(s.get(file)); err != nil {
		return nil, "", fmt.Errorf("%s: %w", file.Name, err)
	}
	return data, file.Name, nil
}
