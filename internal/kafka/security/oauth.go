package security

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

const (
	tokenTimeout = 5 * time.Second
	// assumedLife is for a token that does not say when it expires.
	assumedLife = 30 * time.Second
)

// tokens keeps an OAuth token fresh.
type tokens struct {
	fetch      func(context.Context) (*oauth2.Token, error)
	extensions map[string]string

	mu              sync.Mutex
	token           string
	renewAt, expiry time.Time
}

func (s settings) tokens(options map[string]string) (t *tokens, err error) {
	t = &tokens{extensions: map[string]string{}}
	for name, value := range options {
		if name, ok := strings.CutPrefix(name, "extension_"); ok {
			t.extensions[name] = value
		}
	}
	endpoint, err := url.Parse(s.get(tokenURL))
	switch path, isFile := tokenFile(s.get(tokenURL)); {
	case isFile:
		t.fetch = func(context.Context) (*oauth2.Token, error) {
			data, err := os.ReadFile(path) //nolint:gosec // Only the operator's own file may name it.
			return &oauth2.Token{AccessToken: strings.TrimSpace(string(data))}, err
		}
	case err == nil && fitForSecrets(endpoint):
		t.fetch, err = s.grant(options)
	default:
		err = fmt.Errorf("%s must be an https URL without a user or password; http will do on loopback", tokenURL.Name)
	}
	return t, err
}

func tokenFile(endpoint string) (path string, ok bool) {
	u, err := url.Parse(endpoint)
	if err != nil || u.Scheme != "file" {
		return "", false
	}
	return cmp.Or(u.Path, u.Opaque), true
}

func fitForSecrets(u *url.URL) bool {
	loopback := u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
	return u.User == nil && u.Host != "" && (u.Scheme == "https" || u.Scheme == "http" && loopback)
}

// grant prepares the client credentials grant.
func (s settings) grant(options map[string]string) (func(context.Context) (*oauth2.Token, error), error) {
	grant := clientcredentials.Config{
		TokenURL: s.get(tokenURL), Scopes: strings.Fields(cmp.Or(s.get(scope), options["scope"])),
		ClientID: cmp.Or(s.get(clientID), options["clientId"]), ClientSecret: cmp.Or(s.get(clientSecret), options["clientSecret"]),
	}
	if grant.ClientID == "" || grant.ClientSecret == "" {
		return nil, fmt.Errorf(`%s needs the options clientId="..." and clientSecret="..." for OAUTHBEARER`, jaas.Name)
	}
	system, _ := x509.SystemCertPool() // without one, the truststore alone counts
	roots, err := s.trust(system)
	client := &http.Client{
		Timeout: tokenTimeout,
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		},
		// A redirect would take the secret to an address that nobody configured.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return func(ctx context.Context) (*oauth2.Token, error) {
		token, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
		return token, withoutReply(err)
	}, err
}

// withoutReply keeps the endpoint's body, which may repeat the secret, out of an error.
func withoutReply(err error) error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return fmt.Errorf("the endpoint answers HTTP %d; check the URL, client id, secret and scope", refusal.Response.StatusCode)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return errors.New("the endpoint's answer holds no token")
}

// get renews the token before brokers ask for a new one, which sarama does at
// 85% of its life. If that fails, the old one serves until it expires.
func (t *tokens) get(ctx context.Context) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if now.Before(t.renewAt) {
		return t.token, nil
	}
	fresh, err := t.fetch(ctx)
	if err != nil && time.Now().Before(t.expiry) {
		t.renewAt = time.Now().Add(min(tokenTimeout, time.Until(t.expiry)))
		return t.token, nil
	}
	if err != nil {
		return "", fmt.Errorf("get a token from %s: %w", tokenURL.Name, err)
	}
	t.token, t.expiry = fresh.AccessToken, cmp.Or(fresh.Expiry, now.Add(assumedLife))
	t.renewAt = now.Add(t.expiry.Sub(now) * 3 / 4)
	return t.token, nil
}

func (t *tokens) forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.renewAt = time.Time{}
}

// Token implements sarama.AccessTokenProvider.
func (t *tokens) Token() (*sarama.AccessToken, error) {
	token, err := t.get(context.Background())
	return &sarama.AccessToken{Token: token, Extensions: t.extensions}, err
}
