package api

import "net/http"

type topicsBody struct {
	Topics []string `json:"topics"`
}

func (s *server) listTopics(r *http.Request) (reply, error) {
	if s.NoTopicTracking {
		return reply{}, problem(http.StatusForbidden, "Topic tracking is disabled.")
	}
	return ok(map[string]topicsBody{nameOf(r): {s.plane.Topics(nameOf(r))}})
}

func (s *server) resetTopics(r *http.Request) (reply, error) {
	if s.NoTopicTracking || s.NoTopicReset {
		return reply{}, problem(http.StatusForbidden, "Topic tracking or its reset is disabled.")
	}
	return reply{status: http.StatusAccepted}, s.plane.ResetTopics(r.Context(), nameOf(r))
}
