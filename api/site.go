package api

import (
	"crypto/subtle"
	"net/http"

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

func (s *server) health(*http.Request) (reply, error) {
	answer := reply{status: http.StatusOK, body: healthBody{"healthy", "The API is ready to handle requests."}}
	if outage := s.plane.Health(); outage != nil {
		answer = reply{status: http.StatusInternalServerError, body: healthBody{"unhealthy", outage.Error()}}
	}
	return answer, nil
}

// starting answers every request until the API is ready.
func starting(cause string) http.Handler {
	return serve(func(r *http.Request) (reply, error) {
		if r.URL.Path == "/health" {
			return reply{status: http.StatusServiceUnavailable, body: healthBody{"starting", cause}}, nil
		}
		return reply{}, problem(http.StatusServiceUnavailable, "the API is starting: %s", cause)
	})
}

func (s *server) listWorkers(*http.Request) (reply, error) { return ok(s.plane.Workers()) }

// heartbeat is the one call whose reply holds secrets.
func (s *server) heartbeat(r *http.Request) (reply, error) {
	if r.Header.Get("Origin") != "" || r.Header.Get("Sec-Fetch-Site") != "" {
		return reply{}, problem(http.StatusForbidden, "a browser cannot be a worker")
	}
	presented, wanted := []byte(r.Header.Get("Authorization")), []byte("Bearer "+s.WorkerToken)
	if s.WorkerToken != "" && subtle.ConstantTimeCompare(presented, wanted) != 1 {
		return reply{}, problem(http.StatusUnauthorized, "give the worker the API's LIFEBOAT_WORKER_TOKEN")
	}
	var beat heartbeat.Beat
	if err := decode(r, &beat); err != nil {
		return reply{}, err
	}
	orders, err := s.plane.Heartbeat(r.Context(), beat)
	return reply{status: http.StatusOK, body: orders}, err
}
