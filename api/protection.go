package api

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/api/access"
	"github.com/lifeboat-dr/lifeboat/internal/keystore"
	"github.com/lifeboat-dr/lifeboat/internal/watched"
)

// Protection says who may call. The zero value admits every local process and
// nobody else. Its files are read again when they change.
type Protection struct {
	CredentialsFile string
	// NoAuth allows an address other than loopback without credentials.
	NoAuth bool
	// AllowedHosts are the dotted names by which an API without credentials may be called.
	AllowedHosts []string
	// CertFile and KeyFile turn TLS on, and ClientCAFile mutual TLS.
	CertFile, KeyFile, ClientCAFile string
	// ReplicaCAFile is trusted for other replicas. The default is ClientCAFile, or else the system's authorities.
	ReplicaCAFile string
	// Passwords are for those of these files that are PKCS12 or JKS stores.
	Passwords keystore.Passwords
	// AuditFile takes the audit log in place of standard error.
	AuditFile string
}

// Listen opens a TCP listener on a loopback address, and refuses any other.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	return Protection{}.Listen(ctx, address)
}

// Listen opens a TCP listener on an address that s allows.
func (s Protection) Listen(ctx context.Context, address string) (net.Listener, error) {
	address, err := s.allow(address)
	if err != nil {
		return nil, err
	}
	return new(net.ListenConfig).Listen(ctx, "tcp", address)
}

func (s Protection) allow(address string) (string, error) {
	host, port, err := net.SplitHostPort(strings.TrimSpace(address))
	switch {
	case err != nil:
		return "", fmt.Errorf("cannot listen on %q: write HOST:PORT, such as 127.0.0.1:8083", address)
	case !isLoopback(host) && s.CredentialsFile == "" && !s.NoAuth:
		return "", fmt.Errorf("refusing to listen on %q: without authentication only loopback is allowed, such as 127.0.0.1:%s; "+
			"an API takes --credentials-file, or --insecure-no-auth", address, port)
	case strings.EqualFold(host, "localhost"):
		host = "127.0.0.1" // whatever the resolver would say
	}
	return net.JoinHostPort(host, port), nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

// credentials returns nil if there are none.
func (s Protection) credentials() (*watched.Value[access.Credentials], error) {
	switch {
	case s.CredentialsFile == "":
		return nil, nil
	case s.NoAuth:
		return nil, errors.New("give --credentials-file or --insecure-no-auth, not both")
	}
	return watched.Open(func(contents [][]byte) (access.Credentials, error) {
		return access.ParseCredentials(string(contents[0]))
	}, s.CredentialsFile)
}

// encrypt puts TLS on the listener if there is a certificate.
func (s Protection) encrypt(listener net.Listener) (_ net.Listener, scheme string, err error) {
	switch {
	case s.CertFile+s.KeyFile+s.ClientCAFile == "":
		return listener, "http", nil
	case s.CertFile == "":
		return nil, "", errors.New("TLS needs --tls-cert and --tls-key")
	}
	config, err := watched.TLSFiles{Cert: s.CertFile, Key: s.KeyFile, CA: s.ClientCAFile, Passwords: s.Passwords}.Server()
	if err != nil {
		return nil, "", err
	}
	current := func(*tls.ClientHelloInfo) (*tls.Config, error) { return config.Get(), nil }
	return tls.NewListener(listener, &tls.Config{GetConfigForClient: current}), "https", nil
}

// knownHost refuses a name that a web page could own and point at this API.
// With credentials the name is no matter, since a browser holds none for it.
func (s Protection) knownHost(host string) bool {
	if s.CredentialsFile != "" || isLoopback(host) {
		return true
	}
	_, err := netip.ParseAddr(host)
	listed := slices.ContainsFunc(s.AllowedHosts, func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), host) })
	return listed || s.NoAuth && (err == nil || !strings.Contains(host, "."))
}

// guard keeps web pages of other origins out. No reply has CORS headers, so they cannot read one either.
func (s Protection) guard(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("X-Frame-Options", "DENY")
		w.Header().Set("Cache-Control", "no-store")
		switch {
		case !s.knownHost((&url.URL{Host: r.Host}).Hostname()):
			writeError(w, problem(http.StatusForbidden, "the Host header %q is not loopback and not in --allowed-hosts", r.Host))
		case origins.Check(r) != nil || embeddedElsewhere(r):
			writeError(w, problem(http.StatusForbidden, "a web page on another origin may not use this API"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// embeddedElsewhere finds the reads that another origin's page makes unseen. Some
// scan Kafka or PROD, so only a link that a person follows may come from there.
func embeddedElsewhere(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return (site == "cross-site" || site == "same-site") && r.Header.Get("Sec-Fetch-Dest") != "document"
}
