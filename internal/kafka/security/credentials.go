package security

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"

	"github.com/IBM/sarama"
)

// Credentials are what one connection is opened with. The zero value is plaintext.
type Credentials struct {
	tls   *tls.Config
	login *login
}

func (s settings) credentials() (c Credentials, err error) {
	if err := s.checkNames(); err != nil {
		return c, err
	}
	// Without a protocol, other properties would be ignored and the link left open.
	if len(s) == 0 {
		return c, nil
	}
	chosen, err := s.choice(protocol, "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
	if err == nil && strings.HasSuffix(chosen, "SSL") {
		c.tls, err = s.tlsConfig()
	}
	if err == nil && strings.HasPrefix(chosen, "SASL") {
		c.login, err = s.login()
	}
	return c, err
}

// Encrypt runs the TLS handshake with the broker at addr, if the protocol has one.
func (c Credentials) Encrypt(ctx context.Context, socket net.Conn, addr string) (net.Conn, error) {
	if c.tls == nil {
		return socket, nil
	}
	config := c.tls.Clone()
	config.ServerName, _, _ = net.SplitHostPort(addr)
	secured := tls.Client(socket, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		return nil, fmt.Errorf("TLS handshake: %w (check %s and the truststore)", err, protocol.Name)
	}
	return secured, nil
}

// Authenticate makes config log in, if the protocol has SASL.
func (c Credentials) Authenticate(ctx context.Context, config *sarama.Config) error {
	if c.login == nil {
		return nil
	}
	return c.login.apply(ctx, config)
}

// Refused says that a broker turned the login down, so that no token is tried twice.
func (c Credentials) Refused() {
	if c.login != nil && c.login.tokens != nil {
		c.login.tokens.forget()
	}
}
