package api

import (
	"net/http"

	"github.com/lifeboat-dr/lifeboat/connect"
)

type offsetsBody struct {
	Offsets []connect.StoredOffset `json:"offsets"`
}

type messageBody struct {
	Message string `json:"message"`
}

func (s *server) readOffsets(r *http.Request) (reply, error) {
	offsets, err := s.plane.Offsets(r.Context(), nameOf(r))
	return reply{status: http.StatusOK, body: offsetsBody{offsets}}, err
}

func (s *server) alterOffsets(r *http.Request) (reply, error) {
	var body offsetsBody
	if err := decode(r, &body); err != nil {
		return reply{}, err
	}
	err := s.plane.AlterOffsets(r.Context(), nameOf(r), body.Offsets)
	return reply{status: http.StatusOK, body: messageBody{"The offsets for this connector have been altered successfully"}}, err
}

func (s *server) resetOffsets(r *http.Request) (reply, error) {
	err := s.plane.ResetOffsets(r.Context(), nameOf(r))
	return reply{status: http.StatusOK, body: messageBody{"The offsets for this connector have been reset successfully"}}, err
}
