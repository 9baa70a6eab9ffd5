package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/control"
)

// reply is a successful answer. A nil body is left out.
type reply struct {
	status   int
	body     any
	location string
}

func ok(body any) (reply, error) { return reply{status: http.StatusOK, body: body}, nil }

// httpError is Kafka Connect's error body.
type httpError struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

func (e *httpError) Error() string { return e.Message }

func problem(status int, format string, args ...any) error {
	return &httpError{Code: status, Message: fmt.Sprintf(format, args...)}
}

var refusalCodes = map[control.Reason]int{
	control.Invalid:     http.StatusBadRequest,
	control.NotFound:    http.StatusNotFound,
	control.Conflict:    http.StatusConflict,
	control.Unavailable: http.StatusServiceUnavailable,
}

func serve(handle func(*http.Request) (reply, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxBody(r))
		answer, err := handle(r)
		if err != nil {
			writeError(w, err)
			return
		}
		answer.write(w)
	}
}

func (a reply) write(w http.ResponseWriter) {
	if a.location != "" {
		w.Header().Set("Location", a.location)
	}
	if a.body == nil {
		w.WriteHeader(a.status)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(a.status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false) // URIs stay readable, and nosniff keeps browsers from taking this for HTML
	_ = encoder.Encode(a.body)   // the client has gone
}

func writeError(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	if known, ok := errors.AsType[*httpError](err); ok {
		status = known.Code
	} else if refusal, ok := errors.AsType[*control.RefusalError](err); ok {
		status = refusalCodes[refusal.Reason]
	}
	reply{status: status, body: httpError{Code: status, Message: config.Redact(err.Error())}}.write(w)
}
