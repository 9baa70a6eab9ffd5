package api

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/lifeboat-dr/lifeboat/api/access"
)

// route is one call. Routing, rights, the audit log and the OpenAPI document all follow from it.
type route struct {
	// line is the method and the path, as in "GET /connectors/{name}".
	line string
	// needs lists the rights of which a caller must have one. Zero means public.
	needs   access.Rights
	handler http.HandlerFunc
	doc     doc
}

// doc describes a route. Only the summary is needed.
type doc struct {
	summary string
	// takes and gives are values of the bodies' types, or nil.
	takes, gives any
	// status lists the codes of success, if they are not just 200.
	status []int
	query  []string
}

// changes says that a call belongs in the audit log.
func (r route) changes() bool {
	return r.needs&(access.Operate|access.Failover) != 0 && !strings.HasPrefix(r.line, http.MethodGet)
}

func (p *replica) mount(routes []route) chi.Router {
	router := chi.NewRouter()
	router.Use(routeEscaped, middleware.StripSlashes, middleware.GetHead)
	router.NotFound(serve(func(r *http.Request) (reply, error) {
		return reply{}, problem(http.StatusNotFound, "there is nothing at %s", r.URL.EscapedPath())
	}))
	router.MethodNotAllowed(serve(func(r *http.Request) (reply, error) {
		return reply{}, problem(http.StatusMethodNotAllowed, "%s does not take %s", r.URL.EscapedPath(), r.Method)
	}))
	for _, route := range routes {
		handler := http.Handler(route.handler)
		if route.changes() {
			handler = p.audit.record(handler)
		}
		if route.needs != 0 {
			handler = p.require(route.needs, handler)
		}
		method, path, _ := strings.Cut(route.line, " ")
		router.Method(method, path, handler)
	}
	return router
}

// routeEscaped makes chi route on the escaped path even when it drops a
// trailing slash, so that a name may hold any character.
func routeEscaped(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		chi.RouteContext(r.Context()).RoutePath = r.URL.RawPath
		next.ServeHTTP(w, r)
	})
}

// nameOf returns the {name} in the path. chi leaves it escaped only if the request has a RawPath.
func nameOf(r *http.Request) string {
	name := chi.URLParam(r, "name")
	if plain, err := url.PathUnescape(name); err == nil && r.URL.RawPath != "" {
		return plain
	}
	return name
}
