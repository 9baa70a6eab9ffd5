package api

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"

	"github.com/go-chi/chi/v5/middleware"

	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
)

// auditLog has a JSON line before each change and one after it, so that a
// crash in between hides nothing. No log level silences it.
type auditLog struct{ log *slog.Logger }

func openAudit(path string) (auditLog, error) {
	var out io.Writer = os.Stderr
	if path != "" {
		if err := auditFile(path).append(nil); err != nil {
			return auditLog{}, fmt.Errorf("--audit-log: %w", err)
		}
		out = auditFile(path)
	}
	return auditLog{slog.New(slog.NewJSONHandler(out, nil))}, nil
}

func (a auditLog) about(r *http.Request) *slog.Logger {
	return a.log.With("caller", callerOf(r), "from", visitorOf(r).From, "method", r.Method, "path", fmt.Sprintf("%.1024s", r.URL.EscapedPath()))
}

// refused passes over reads, since a browser's first request always fails, and over beats, which repeat for ever.
func (a auditLog) refused(r *http.Request, status int) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead && r.URL.Path != heartbeat.Path {
		a.about(r).Warn("audit", "event", "refused", "status", status)
	}
}

type notesKey struct{}

// noteInAudit adds a fact that the path does not give to the outcome of a change. It must hold no secret.
func noteInAudit(r *http.Request, key string, value any) {
	if notes, ok := r.Context().Value(notesKey{}).(*[]any); ok {
		*notes = append(*notes, key, value)
	}
}

func (a auditLog) record(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		log, notes := a.about(r).With("id", rand.Text()[:10]), []any{}
		log.Info("audit", "event", "asked")
		seen := middleware.NewWrapResponseWriter(w, r.ProtoMajor)
		next.ServeHTTP(seen, r.WithContext(context.WithValue(r.Context(), notesKey{}, &notes)))
		log.With(notes...).Info("audit", "event", "answered", "status", seen.Status())
	})
}

// auditFile is opened for each line, so that it can be rotated by renaming.
type auditFile string

// Write falls back on standard error, since a full disk must not stop a failover.
func (f auditFile) Write(line []byte) (int, error) {
	if err := f.append(line); err != nil {
		slog.Error("cannot write the audit log", "error", err)
		return os.Stderr.Write(line)
	}
	return len(line), nil
}

func (f auditFile) append(line []byte) error {
	file, err := os.OpenFile(string(f), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.Write(line)
	return err
}
