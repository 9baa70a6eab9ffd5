package api

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/lifeboat-dr/lifeboat/api/access"
	"github.com/lifeboat-dr/lifeboat/connect/logs"
)

type levelBody struct {
	Level string `json:"level"`
}

func (s *server) loggerRoutes() []route {
	return []route{
		{"GET /admin/loggers", access.Read, serve(s.listLoggers), doc{summary: "List the leader's log levels", gives: map[string]logs.Setting{}}},
		{"GET /admin/loggers/{name}", access.Read, serve(s.showLogger), doc{summary: "Show a logger's level", gives: logs.Setting{}}},
		{"PUT /admin/loggers/{name}", access.Operate, serve(s.setLogger), doc{
			summary: "Set a level in the leader, and with scope=cluster in the workers too",
			takes:   levelBody{}, gives: []string{}, status: []int{http.StatusOK, http.StatusNoContent}, query: []string{"scope"},
		}},
	}
}

func (s *server) listLoggers(*http.Request) (reply, error) { return ok(s.levels.All()) }

func (s *server) showLogger(r *http.Request) (reply, error) {
	if setting, found := s.levels.All()[loggerOf(r)]; found {
		return ok(setting)
	}
	return reply{}, problem(http.StatusNotFound, "Logger %s not found", nameOf(r))
}

func (s *server) setLogger(r *http.Request) (reply, error) {
	var body levelBody
	if err := decode(r, &body); err != nil {
		return reply{}, err
	}
	scope := strings.ToLower(strings.TrimSpace(r.URL.Query().Get("scope")))
	if scope != "" && scope != "worker" && scope != "cluster" {
		return reply{}, problem(http.StatusBadRequest, "scope must be worker or cluster, not %q", scope)
	}
	change := logs.Change{Logger: loggerOf(r), Level: body.Level, At: time.Now().UTC()}
	affected, err := s.levels.Apply(change)
	if err != nil {
		return reply{}, problem(http.StatusBadRequest, "%v", err)
	}
	noteInAudit(r, "new_level", body.Level)
	if scope == "cluster" {
		s.plane.SpreadLevel(change)
		return reply{status: http.StatusNoContent}, nil
	}
	slices.Sort(affected)
	return ok(affected)
}

func loggerOf(r *http.Request) string {
	if name := nameOf(r); !strings.EqualFold(name, logs.Root) {
		return name
	}
	return logs.Root
}
