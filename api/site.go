package api

import (
	"net/http"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
)

type rootBody struct {
	Version   string `json:"version"`
	Commit    string `json:"commit"`
	ClusterID string `json:"kafka_cluster_id"`
}

type healthBody struct {
	Status  string `json:"status"`
	Message string `json:"message"`
}

func (s *server) root(*http.Request) (reply, error) {
	return ok(rootBody{Version: s.Version, Commit: s.Commit, ClusterID: s.kafka.ID()})
}

// health says whether this replica leads or knows who does.
func (p *replica) health(*http.Request) (reply, error) {
	if s := p.leading.Load(); s != nil {
		if outage := s.plane.Health(); outage != nil {
			return reply{status: http.StatusInternalServerError, body: healthBody{"unhealthy", config.Redact(outage.Error())}}, nil
		}
		return ok(healthBody{"healthy", "The API is ready to handle requests."})
	}
	leader, _, err := p.election.Leader()
	if err != nil {
		return reply{status: http.StatusServiceUnavailable, body: healthBody{"starting", config.Redact(err.Error())}}, nil
	}
	return ok(healthBody{"healthy", "The API forwards requests to its leader, " + leader.URL + "."})
}

// starting answers every request until the API is ready.
func starting(cause string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/live":
			live(w, r)
		case "/health", "/ready":
			reply{status: http.StatusServiceUnavailable, body: healthBody{"starting", cause}}.write(w)
		default:
			notServed(w, "the API is starting: "+cause)
		}
	})
}

func (s *server) listWorkers(*http.Request) (reply, error) { return ok(s.plane.Workers()) }

// heartbeat is the one call whose reply holds secrets.
func (s *server) heartbeat(r *http.Request) (reply, error) {
	if r.Header.Get("Origin") != "" || r.Header.Get("Sec-Fetch-Site") != "" {
		return reply{}, problem(http.StatusForbidden, "a browser cannot be a worker")
	}
	var beat heartbeat.Beat
	if err := decode(r, &beat); err != nil {
		return reply{}, err
	}
	orders, err := s.plane.Heartbeat(r.Context(), beat)
	return reply{status: http.StatusOK, body: orders}, err
}
