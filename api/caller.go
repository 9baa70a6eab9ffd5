package api

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/lifeboat-dr/lifeboat/api/access"
)

// visitor is who sent a request. It has no rights if it was not recognised.
type visitor struct {
	access.Caller
	From string `json:"from"`
	// Base is the scheme and host that the request was sent to.
	Base string `json:"base"`
	// forwarded says that another replica took the request first.
	forwarded bool
}

type visitorKey struct{}

func withVisitor(r *http.Request, v visitor) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), visitorKey{}, v))
}

func visitorOf(r *http.Request) visitor {
	v, _ := r.Context().Value(visitorKey{}).(visitor)
	return v
}

// callerOf returns the name of who sent a request, which is "anonymous" where the API has no credentials.
func callerOf(r *http.Request) string { return visitorOf(r).Name }

// identify finds out who is calling. Each route decides whether that is enough.
func (p *replica) identify(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := visitor{From: r.RemoteAddr, Base: "http://" + r.Host}
		if r.TLS != nil {
			v.Base = "https://" + r.Host
		}
		switch name, certified := access.Certified(r); {
		case r.Header.Get(forwardHeader) != "":
			var vouched bool
			if v, vouched = p.vouchedFor(r); !vouched {
				notServed(w, "this replica does not lead")
				return
			}
		case p.Protection.ClientCAFile != "" && !certified:
		case p.credentials == nil:
			v.Caller = access.Caller{Name: cmp.Or(name, "anonymous"), Rights: access.All}
		default:
			v.Caller, _ = p.credentials.Get().Identify(r)
		}
		next.ServeHTTP(w, withVisitor(r, v))
	})
}

// require lets through callers who have any of the rights.
func (p *replica) require(needs access.Rights, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := visitorOf(r)
		switch {
		case v.May(needs):
			next.ServeHTTP(w, r)
			return
		case v.Rights != 0:
			writeError(w, problem(http.StatusForbidden, "%s lacks the right %s", v.Name, strings.Join(needs.Names(), " or ")))
			p.audit.refused(r, http.StatusForbidden)
			return
		}
		wanted := "a valid token (Authorization: Bearer, or --api-token), or a name and secret by basic authentication"
		if _, certified := access.Certified(r); !certified && p.Protection.ClientCAFile != "" {
			wanted = "a client certificate"
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="lifeboat", charset="UTF-8"`)
		writeError(w, problem(http.StatusUnauthorized, "this API needs %s", wanted))
		p.audit.refused(r, http.StatusUnauthorized)
	})
}
