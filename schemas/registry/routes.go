package registry

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/go-chi/chi/v5"
)

// Routes mounts Confluent's REST API on r.
func (s *Server) Routes(r chi.Router) {
	read := func(handle handler) http.HandlerFunc { return serve(s.read, handle) }
	write := func(handle handler) http.HandlerFunc { return serve(s.write, handle) }

	r.Get("/subjects", read(listSubjects))
	r.Post("/subjects/{subject}", read(lookUp))
	r.Delete("/subjects/{subject}", write(deleteSubject))
	r.Get("/subjects/{subject}/versions", read(listVersions))
	r.Post("/subjects/{subject}/versions", write(register))
	r.Get("/subjects/{subject}/versions/{version}", read(onVersion(showVersion)))
	r.Delete("/subjects/{subject}/versions/{version}", write(deleteVersion))
	r.Get("/subjects/{subject}/versions/{version}/schema", read(onVersion(showText)))
	r.Get("/subjects/{subject}/versions/{version}/referencedby", read(onVersion(listReferrers)))

	r.Get("/schemas", read(listSchemas))
	r.Get("/schemas/types", read(listTypes))
	r.Get("/schemas/ids/{id}", read(onID(showSchema)))
	r.Get("/schemas/ids/{id}/schema", read(onID(showText)))
	r.Get("/schemas/ids/{id}/subjects", read(onID(listSubjectsOfID)))
	r.Get("/schemas/ids/{id}/versions", read(onID(listVersionsOfID)))

	r.Post("/compatibility/subjects/{subject}/versions", read(testCompatibility))
	r.Post("/compatibility/subjects/{subject}/versions/{version}", read(testCompatibility))

	for _, scope := range []string{"", "/", "/{subject}"} {
		r.Get("/config"+scope, read(levelSetting.get))
		r.Put("/config"+scope, write(putLevel))
		r.Delete("/config"+scope, write(levelSetting.reset))
		r.Get("/mode"+scope, read(modeSetting.get))
		r.Put("/mode"+scope, write(putMode))
		r.Delete("/mode"+scope, write(modeSetting.reset))
	}
}

// bareText is a reply that is sent as it is.
type bareText string

func serve(run func(*call, handler) (any, error), handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), serveTimeout)
		defer cancel()
		var reply any
		c, err := newCall(ctx, w, r)
		if err == nil {
			reply, err = run(c, handle)
		}
		w.Header().Set("Content-Type", "application/vnd.schemaregistry.v1+json")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if err != nil {
			failure := asAPIError(err)
			w.WriteHeader(failure.status())
			reply = failure
		}
		// A failed write means that the caller has gone.
		if text, ok := reply.(bareText); ok {
			_, _ = w.Write([]byte(text))
		} else {
			_ = json.NewEncoder(w).Encode(reply)
		}
	}
}

func asAPIError(err error) *apiError {
	if refusal, ok := errors.AsType[*apiError](err); ok {
		return refusal
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return &apiError{Code: codeTimeout, Message: "the request timed out: check that Kafka is up, and try again"}
	}
	return &apiError{Code: codeStore, Message: "the registry cannot use its Kafka topic: " + err.Error()}
}
