package api

import (
	"net/http"

	"github.com/lifeboat-dr/lifeboat/recovery"
)

// streams returns the site's streams, or the one that ?stream= names.
func (s *server) streams(r *http.Request) ([]recovery.Stream, error) {
	return recovery.Choose(recovery.Streams(s.plane.List()), r.URL.Query().Get("stream"))
}

func (s *server) listStreams(r *http.Request) (reply, error) {
	streams, err := s.streams(r)
	summaries := []recovery.Summary{}
	for _, stream := range streams {
		summaries = append(summaries, stream.Summary())
	}
	return reply{status: http.StatusOK, body: summaries}, err
}
