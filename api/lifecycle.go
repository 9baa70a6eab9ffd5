package api

import (
	"context"
	"net/http"
	"slices"
	"strconv"

	"github.com/go-chi/chi/v5"

	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
)

// act serves a call on a connector that has no body either way.
func act(do func(ctx context.Context, name string) error, status int) http.HandlerFunc {
	return serve(func(r *http.Request) (reply, error) {
		return reply{status: status}, do(r.Context(), nameOf(r))
	})
}

// restart leaves healthy tasks alone unless includeTasks is set, as Kafka
// Connect does. It always revives failed ones: there is no connector instance
// to restart, and doing nothing would leave the caller believing that it helped.
func (s *server) restart(r *http.Request) (reply, error) {
	includeTasks, err := flag(r, "includeTasks")
	if err != nil {
		return reply{}, err
	}
	onlyFailed, err := flag(r, "onlyFailed")
	if err != nil {
		return reply{}, err
	}
	restarted, err := s.plane.Restart(r.Context(), nameOf(r), onlyFailed || !includeTasks)
	if err != nil || !includeTasks && !onlyFailed {
		return reply{status: http.StatusNoContent}, err
	}
	connector, err := s.plane.Get(nameOf(r))
	status := statusOf(connector)
	if !onlyFailed {
		status.Connector.State = heartbeat.Restarting
	}
	for i, task := range status.Tasks {
		if slices.Contains(restarted, task.ID) {
			status.Tasks[i].State, status.Tasks[i].Trace = heartbeat.Restarting, ""
		}
	}
	return reply{status: http.StatusAccepted, body: status}, err
}

func (s *server) taskStatus(r *http.Request) (reply, error) {
	task, err := s.findTask(r)
	return reply{status: http.StatusOK, body: task}, err
}

func (s *server) restartTask(r *http.Request) (reply, error) {
	task, err := s.findTask(r)
	if err == nil {
		err = s.plane.RestartTask(r.Context(), heartbeat.TaskID{Connector: nameOf(r), Index: task.ID})
	}
	return reply{status: http.StatusNoContent}, err
}

func (s *server) findTask(r *http.Request) (control.TaskStatus, error) {
	connector, err := s.plane.Get(nameOf(r))
	if err != nil {
		return control.TaskStatus{}, err
	}
	text := chi.URLParam(r, "task")
	index, err := strconv.Atoi(text)
	if err != nil || index < 0 || index >= len(connector.Tasks) {
		return control.TaskStatus{}, problem(http.StatusNotFound, "Task %s-%s not found", connector.Name, text)
	}
	return connector.Tasks[index], nil
}
