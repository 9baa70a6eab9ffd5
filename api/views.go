package api

import (
	"net/http"
	"slices"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
)

type infoBody struct {
	Name     string             `json:"name"`
	Config   config.Values      `json:"config"`
	Tasks    []heartbeat.TaskID `json:"tasks"`
	Type     connect.Type       `json:"type"`
	Warnings []string           `json:"warnings,omitempty"`
}

type statusBody struct {
	Name      string               `json:"name"`
	Connector control.Condition    `json:"connector"`
	Tasks     []control.TaskStatus `json:"tasks"`
	Type      connect.Type         `json:"type"`
}

type taskBody struct {
	ID     heartbeat.TaskID `json:"id"`
	Config config.Values    `json:"config"`
}

type progressBody struct {
	Name  string             `json:"name"`
	Tasks []control.Progress `json:"tasks"`
}

type expandedBody struct {
	Status *statusBody `json:"status,omitempty"`
	Info   *infoBody   `json:"info,omitempty"`
}

// show serves one view of the connector in the path.
func show[Body any](s *server, view func(control.Connector) Body) http.HandlerFunc {
	return serve(func(r *http.Request) (reply, error) {
		connector, err := s.plane.Get(nameOf(r))
		if err != nil {
			return reply{}, err
		}
		return ok(view(connector))
	})
}

func infoOf(c control.Connector) infoBody {
	info := infoBody{Name: c.Name, Config: c.MaskedConfig(), Tasks: []heartbeat.TaskID{}, Type: c.Class.Type}
	for _, task := range c.Tasks {
		info.Tasks = append(info.Tasks, heartbeat.TaskID{Connector: c.Name, Index: task.ID})
	}
	return info
}

func statusOf(c control.Connector) statusBody {
	return statusBody{Name: c.Name, Connector: c.Condition, Tasks: c.Tasks, Type: c.Class.Type}
}

func progressOf(c control.Connector) progressBody {
	return progressBody{Name: c.Name, Tasks: c.Progress}
}

func tasksOf(c control.Connector) []taskBody {
	info, tasks := infoOf(c), []taskBody{}
	info.Config["task.class"] = c.Class.Name
	for _, id := range info.Tasks {
		tasks = append(tasks, taskBody{ID: id, Config: info.Config})
	}
	return tasks
}

func (s *server) listConnectors(r *http.Request) (reply, error) {
	expand := r.URL.Query()["expand"]
	names, expanded := []string{}, map[string]expandedBody{}
	for _, c := range s.plane.List() {
		var body expandedBody
		if slices.Contains(expand, "status") {
			body.Status = new(statusOf(c))
		}
		if slices.Contains(expand, "info") {
			body.Info = new(infoOf(c))
		}
		names, expanded[c.Name] = append(names, c.Name), body
	}
	if len(expand) == 0 {
		return ok(names)
	}
	return ok(expanded)
}
