package api

import (
	"net/http"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/lifeboat-dr/lifeboat/api/access"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
	"github.com/lifeboat-dr/lifeboat/recovery"
)

var (
	accepted  = []int{http.StatusAccepted}
	noContent = []int{http.StatusNoContent}
)

// routes are the calls that the leader serves. Other replicas forward them.
func (s *server) routes() []route {
	return slices.Concat(
		s.siteRoutes(),
		s.connectorRoutes(),
		s.lifecycleRoutes(),
		s.pluginRoutes(),
		s.observeRoutes(),
		s.recoveryRoutes(),
		s.peerRoutes(),
		s.loggerRoutes(),
	)
}

func (s *server) siteRoutes() []route {
	return []route{
		{"GET /", access.Read, serve(s.root), doc{summary: "Show the version and the Kafka cluster", gives: rootBody{}}},
		{"GET /openapi.json", access.Read, serve(s.openAPI), doc{summary: "Show this document"}},
		{"GET /streams", access.Read, serve(s.listStreams),
			doc{summary: "List the streams", gives: []recovery.Summary{}, query: []string{"stream"}}},
		{"GET /workers", access.Read, serve(s.listWorkers), doc{summary: "List the workers", gives: []control.WorkerInfo{}}},
		{"POST " + heartbeat.Path, access.Worker, serve(s.heartbeat),
			doc{summary: "Report a worker's tasks and take its orders", takes: heartbeat.Beat{}, gives: heartbeat.Orders{}}},
	}
}

func (s *server) connectorRoutes() []route {
	return []route{
		{"GET /connectors", access.Read, serve(s.listConnectors),
			doc{summary: "List the connectors' names, or with expand=status or expand=info give an object by name", query: []string{"expand"}}},
		{"POST /connectors", access.Operate, serve(s.create),
			doc{summary: "Create a connector", takes: createBody{}, gives: infoBody{}, status: []int{http.StatusCreated}}},
		{"GET /connectors/{name}", access.Read, show(s, infoOf), doc{summary: "Show a connector", gives: infoBody{}}},
		{"DELETE /connectors/{name}", access.Operate, act(s.plane.Delete, http.StatusNoContent),
			doc{summary: "Delete a connector, and keep its offsets", status: noContent}},
		{"GET /connectors/{name}/config", access.Read, show(s, control.Connector.MaskedConfig),
			doc{summary: "Show the configuration, with secrets masked", gives: config.Values{}}},
		{"PUT /connectors/{name}/config", access.Operate, serve(s.putConfig), doc{
			summary: "Replace the configuration, or create the connector",
			takes:   sentConfig{}, gives: infoBody{}, status: []int{http.StatusOK, http.StatusCreated},
		}},
		{"PATCH /connectors/{name}/config", access.Operate, serve(s.patchConfig),
			doc{summary: "Set keys, and remove those that are null", takes: sentConfig{}, gives: infoBody{}}},
		{"GET /connectors/{name}/topics", access.Read, serve(s.listTopics), doc{summary: "List the topics in use", gives: map[string]topicsBody{}}},
		{"PUT /connectors/{name}/topics/reset", access.Operate, serve(s.resetTopics), doc{summary: "Empty that list", status: accepted}},
		{"GET /connectors/{name}/offsets", access.Read, serve(s.readOffsets), doc{summary: "Show the offsets", gives: offsetsBody{}}},
		{"PATCH /connectors/{name}/offsets", access.Operate, serve(s.alterOffsets),
			doc{summary: "Set offsets of a stopped connector", takes: offsetsBody{}, gives: messageBody{}}},
		{"DELETE /connectors/{name}/offsets", access.Operate, serve(s.resetOffsets),
			doc{summary: "Clear the offsets of a stopped connector", gives: messageBody{}}},
	}
}

func (s *server) lifecycleRoutes() []route {
	return []route{
		{"GET /connectors/{name}/status", access.Read, show(s, statusOf), doc{summary: "Show the states", gives: statusBody{}}},
		{"GET /connectors/{name}/progress", access.Read, show(s, progressOf), doc{summary: "Show what the tasks report", gives: progressBody{}}},
		{"PUT /connectors/{name}/pause", access.Operate, act(s.plane.Pause, http.StatusAccepted), doc{summary: "Idle the tasks", status: accepted}},
		{"PUT /connectors/{name}/resume", access.Operate, act(s.plane.Resume, http.StatusAccepted),
			doc{summary: "Run a paused or stopped connector", status: accepted}},
		{"PUT /connectors/{name}/stop", access.Operate, act(s.plane.Stop, http.StatusNoContent), doc{summary: "Remove the tasks", status: noContent}},
		{"POST /connectors/{name}/restart", access.Operate, serve(s.restart), doc{
			summary: "Restart failed tasks, or with includeTasks=true all", gives: statusBody{},
			status: []int{http.StatusAccepted, http.StatusNoContent}, query: []string{"includeTasks", "onlyFailed"},
		}},
		{"GET /connectors/{name}/tasks", access.Read, show(s, tasksOf), doc{summary: "List the tasks", gives: []taskBody{}}},
		{"GET /connectors/{name}/tasks/{task}/status", access.Read, serve(s.taskStatus),
			doc{summary: "Show a task's state", gives: control.TaskStatus{}}},
		{"POST /connectors/{name}/tasks/{task}/restart", access.Operate, serve(s.restartTask), doc{summary: "Restart a task", status: noContent}},
	}
}

func (s *server) pluginRoutes() []route {
	return []route{
		{"GET /connector-plugins", access.Read, serve(s.listPlugins),
			doc{summary: "List the classes", gives: []pluginBody{}, query: []string{"connectorsOnly"}}},
		{"GET /connector-plugins/{name}/config", access.Read, serve(s.describePlugin), doc{summary: "List a class's keys", gives: []definitionBody{}}},
		// Not Read: its verdict on a masked secret depends on the stored one.
		{"PUT /connector-plugins/{name}/config/validate", access.Operate, serve(s.validate),
			doc{summary: "Judge a configuration without storing it", takes: sentConfig{}, gives: validationBody{}}},
	}
}

// localRoutes are the calls that every replica serves itself.
func (p *replica) localRoutes() []route {
	routes := []route{{"GET /health", 0, serve(p.health), doc{summary: "Say whether this replica is ready", gives: healthBody{}}}}
	routes = append(routes, p.probeRoutes()...)
	if p.registry == nil {
		return routes
	}
	mounted := chi.NewRouter()
	p.registry.Routes(mounted)
	_ = chi.Walk(mounted, func(method, path string, handler http.Handler, _ ...func(http.Handler) http.Handler) error {
		if !strings.HasSuffix(path, "/") { // a trailing slash is dropped before routing
			routes = append(routes, route{method + " " + path, registryRights(method, path), handler.ServeHTTP,
				doc{summary: "Schema registry, as in Confluent's API"}})
		}
		return nil
	})
	return routes
}

// registryRights lets a worker do what registering and mirroring schemas takes.
func registryRights(method, path string) access.Rights {
	switch {
	case method == http.MethodGet || method == http.MethodPost && (path == "/subjects/{subject}" || strings.HasPrefix(path, "/compatibility/")):
		return access.Read | access.Worker
	case method == http.MethodPost || strings.HasPrefix(path, "/mode/"):
		return access.Operate | access.Worker
	}
	return access.Operate
}
