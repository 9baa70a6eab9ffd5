package client

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/lifeboat-dr/lifeboat/internal/watched"
)

// NotServed is a header by which a replica says that it did nothing with a request.
const NotServed = "Lifeboat-Not-Served"

// transport stays with one replica until that fails.
type transport struct {
	replicas []*url.URL
	current  atomic.Int64
	token    func() string
	network  *watched.Value[*http.Transport]
}

func newTransport(o Options) (t *transport, err error) {
	t = &transport{token: func() string { return strings.TrimSpace(o.Token) }}
	for _, address := range o.URLs {
		u, err := ParseURL(address)
		if err != nil {
			return nil, err
		}
		if u.Scheme == "http" && o.CAFile+o.CertFile != "" {
			return nil, errors.New("a CA or a certificate is given, so the API's URL must start with https://")
		}
		t.replicas = append(t.replicas, u)
	}
	switch {
	case len(t.replicas) == 0:
		return nil, errors.New("give the API's URL, such as " + DefaultURL)
	case o.Token != "" && o.TokenFile != "":
		return nil, errors.New("give a token or a token file, not both")
	case o.TokenFile != "":
		file, err := watched.Open(parseToken, o.TokenFile)
		if err != nil {
			return nil, err
		}
		t.token = file.Get
	}
	t.network, err = watched.TLSFiles{Cert: o.CertFile, Key: o.KeyFile, CA: o.CAFile}.Transport()
	return t, err
}

// RoundTrip tries each replica once at most, and never repeats a change that may have been made.
func (t *transport) RoundTrip(r *http.Request) (response *http.Response, err error) {
	first, count := t.current.Load(), int64(len(t.replicas))
	for i := range count {
		at := (first + i) % count
		attempt := t.address(r, t.replicas[at])
		if i > 0 && r.GetBody != nil {
			if attempt.Body, err = r.GetBody(); err != nil {
				return nil, err
			}
		}
		response, err = t.network.Get().RoundTrip(attempt)
		if err == nil && response.Header.Get(NotServed) == "" {
			break
		}
		t.current.CompareAndSwap(at, (at+1)%count)
		spent := r.Body != nil && r.GetBody == nil
		if i == count-1 || spent || r.Context().Err() != nil || err != nil && !Repeatable(r, err) {
			break
		}
		if err == nil {
			response.Body.Close()
		}
	}
	return response, err
}

// Repeatable reports whether a request that failed with err can have changed nothing.
func Repeatable(r *http.Request, err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return r.Method == http.MethodGet || untrusted || ok && failure.Op == "dial"
}

func (t *transport) address(r *http.Request, replica *url.URL) *http.Request {
	out := r.Clone(r.Context())
	out.Host, out.URL.Scheme, out.URL.Host = "", replica.Scheme, replica.Host
	out.URL.Path, out.URL.RawPath = replica.Path+r.URL.Path, replica.EscapedPath()+r.URL.EscapedPath()
	if password, basic := replica.User.Password(); basic {
		out.SetBasicAuth(replica.User.Username(), password)
	} else if token := t.token(); token != "" {
		out.Header.Set("Authorization", "Bearer "+token)
	}
	return out
}
