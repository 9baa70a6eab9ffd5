package api

import (
	"net/http"
	"net/url"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
)

func (s *server) routes() chi.Router {
	r := chi.NewRouter()
	r.Use(routeEscaped, middleware.StripSlashes, middleware.GetHead)
	r.NotFound(serve(func(r *http.Request) (reply, error) {
		return reply{}, problem(http.StatusNotFound, "there is nothing at %s", r.URL.EscapedPath())
	}))
	r.MethodNotAllowed(serve(func(r *http.Request) (reply, error) {
		return reply{}, problem(http.StatusMethodNotAllowed, "%s does not take %s", r.URL.EscapedPath(), r.Method)
	}))

	r.Get("/", serve(s.root))
	r.Get("/health", serve(s.health))
	r.Get("/workers", serve(s.listWorkers))
	r.Post(heartbeat.Path, serve(s.heartbeat))

	r.Get("/connectors", serve(s.listConnectors))
	r.Post("/connectors", serve(s.create))
	r.Get("/connectors/{name}", show(s, infoOf))
	r.Delete("/connectors/{name}", act(s.plane.Delete, http.StatusNoContent))
	r.Get("/connectors/{name}/config", show(s, control.Connector.MaskedConfig))
	r.Put("/connectors/{name}/config", serve(s.putConfig))
	r.Patch("/connectors/{name}/config", serve(s.patchConfig))
	r.Get("/connectors/{name}/status", show(s, statusOf))
	r.Get("/connectors/{name}/progress", show(s, progressOf))
	r.Put("/connectors/{name}/pause", act(s.plane.Pause, http.StatusAccepted))
	r.Put("/connectors/{name}/resume", act(s.plane.Resume, http.StatusAccepted))
	r.Put("/connectors/{name}/stop", act(s.plane.Stop, http.StatusNoContent))
	r.Post("/connectors/{name}/restart", serve(s.restart))
	r.Get("/connectors/{name}/tasks", show(s, tasksOf))
	r.Get("/connectors/{name}/tasks/{task}/status", serve(s.taskStatus))
	r.Post("/connectors/{name}/tasks/{task}/restart", serve(s.restartTask))
	r.Get("/connectors/{name}/offsets", serve(s.readOffsets))
	r.Patch("/connectors/{name}/offsets", serve(s.alterOffsets))
	r.Delete("/connectors/{name}/offsets", serve(s.resetOffsets))

	r.Get("/streams", serve(s.listStreams))

	r.Get("/connector-plugins", serve(s.listPlugins))
	r.Get("/connector-plugins/{name}/config", serve(s.describePlugin))
	r.Put("/connector-plugins/{name}/config/validate", serve(s.validate))

	if s.registry != nil {
		s.registry.Routes(r)
	}
	return r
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
