package api

import (
	"encoding/json"
	"io"
	"net/http"

	"github.com/lifeboat-dr/lifeboat/api/access"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/recovery"
)

// peerRoutes are what the other site's API asks of this one during an operation.
func (s *server) peerRoutes() []route {
	return []route{
		peerRoute(s, recovery.DescribeCall, access.Read),
		peerRoute(s, recovery.InspectCall, access.Read),
		peerRoute(s, recovery.WritesCall, access.Read),
		peerRoute(s, recovery.ResumableCall, access.Read),
		peerRoute(s, recovery.RequestCall, access.Operate|access.Failover),
		peerRoute(s, recovery.BlockCall, access.Failover),
		peerRoute(s, recovery.CedeCall, access.Failover),
		peerRoute(s, recovery.UnblockCall, access.Failover),
		peerRoute(s, recovery.FenceCall, access.Failover),
		peerRoute(s, recovery.LeadCall, access.Failover),
		peerRoute(s, recovery.FollowCall, access.Failover),
		peerRoute(s, recovery.RetireCall, access.Failover),
		{"POST " + recovery.DigestsPath, access.Failover, unhurried(s.digests),
			doc{summary: "For the other site: give the digests of a promoted standby, as JSON lines", takes: recovery.Since{}}},
	}
}

func peerRoute[Ask, Answer any](s *server, call recovery.Call[Ask, Answer], needs access.Rights) route {
	return route{"POST /peer/" + call.Name, needs, serve(func(r *http.Request) (reply, error) {
		var ask Ask
		if err := decode(r, &ask); err != nil {
			return reply{}, err
		}
		answer, err := call.Serve(s.recovery, r.Context(), ask)
		return reply{status: http.StatusOK, body: answer}, err
	}), doc{summary: "For the other site: " + call.Summary, takes: *new(Ask), gives: *new(Answer)}}
}

func (s *server) digests(w http.ResponseWriter, r *http.Request) {
	serveLines(w, r, func(out io.Writer) error {
		var ask recovery.Since
		if err := decode(r, &ask); err != nil {
			return err
		}
		return s.recovery.Digests(r.Context(), ask, out)
	})
}

func (s *server) stranded(w http.ResponseWriter, r *http.Request) {
	serveLines(w, r, func(out io.Writer) error {
		order, err := decodeOrder(r)
		if err != nil {
			return err
		}
		return s.recovery.Stranded(r.Context(), order, out)
	})
}

// serveLines streams JSON lines. An error after the first of them becomes the last.
func serveLines(w http.ResponseWriter, r *http.Request, write func(io.Writer) error) {
	r.Body = http.MaxBytesReader(w, r.Body, maxBody(r))
	w.Header().Set("Content-Type", "application/x-ndjson")
	out := &watchedWriter{Writer: w}
	switch err := write(out); {
	case err == nil:
	case !out.used:
		writeError(w, err)
	default:
		_ = json.NewEncoder(w).Encode(recovery.Trailer{Error: config.Redact(err.Error())}) // the client has gone
	}
}

type watchedWriter struct {
	io.Writer
	used bool
}

func (w *watchedWriter) Write(data []byte) (int, error) {
	w.used = true
	return w.Writer.Write(data)
}
