package api

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// Listen opens a TCP listener on a loopback address, and refuses any other.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(strings.TrimSpace(address))
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: write HOST:PORT, such as 127.0.0.1:8083", address)
	}
	if !isLoopback(host) {
		return nil, fmt.Errorf("refusing to listen on %q: there is no authentication, so only loopback is allowed; "+
			"use 127.0.0.1:%s, and an SSH tunnel to reach it from elsewhere", address, port)
	}
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1" // whatever the resolver would say
	}
	return new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, port))
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

// guard keeps web pages of other origins out. Such a page cannot read a reply,
// since none has CORS headers, unless it points its own name at loopback.
func guard(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("X-Frame-Options", "DENY")
		w.Header().Set("Cache-Control", "no-store")
		switch {
		case !isLoopback((&url.URL{Host: r.Host}).Hostname()):
			writeError(w, problem(http.StatusForbidden, "the Host header must be localhost or a loopback address, not %q", r.Host))
		case origins.Check(r) != nil:
			writeError(w, problem(http.StatusForbidden, "a web page on another origin may not use this API"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}
