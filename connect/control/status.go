package control

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
)

// Connector is a snapshot of one connector.
type Connector struct {
	Name string
	// Class has the type "unknown" if this build lacks it.
	Class connect.Class
	// Config holds secrets. MaskedConfig is fit to be shown.
	Config config.Values
	Target Target
	Condition
	Tasks []TaskStatus
	// Progress has an entry for each task that has reported any.
	Progress []Progress
}

// MaskedConfig returns Config without its secrets.
func (c Connector) MaskedConfig() config.Values { return config.Mask(c.Class.AllKeys(), c.Config) }

// Condition is the state of a connector or a task. A RUNNING task makes
// progress only if it has no trace. A FAILED task's trace starts with its fault code.
type Condition struct {
	State    heartbeat.State `json:"state"`
	WorkerID string          `json:"worker_id"`
	Trace    string          `json:"trace,omitempty"`
	// Version is that of the build which runs it, if any does.
	Version string `json:"version"`
}

// TaskStatus is the condition of one task.
type TaskStatus struct {
	ID int `json:"id"`
	Condition
}

// Progress is what a task last gave to Report. It outlives the task's worker, but not the API.
type Progress struct {
	Task int `json:"id"`
	// ReportedAt is the time of the last heartbeat that carried Value.
	ReportedAt time.Time       `json:"reported_at"`
	Value      json.RawMessage `json:"progress"`
}

// List returns every connector, by name.
func (p *Plane) List() []Connector {
	p.mu.Lock()
	defer p.mu.Unlock()
	var connectors []Connector
	for _, name := range p.state.names() {
		connectors = append(connectors, p.snapshot(name))
	}
	return connectors
}

// Get returns one connector.
func (p *Plane) Get(name string) (Connector, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.state.require(name); err != nil {
		return Connector{}, err
	}
	return p.snapshot(name), nil
}

func (p *Plane) snapshot(name string) Connector {
	c := Connector{
		Name: name, Class: p.class(name), Config: maps.Clone(p.state.configs[name].Properties),
		Target: p.state.targets[name].StateV2, Condition: p.connectorStatus(name),
		Tasks: []TaskStatus{}, Progress: []Progress{},
	}
	for _, task := range p.state.tasks(name) {
		c.Tasks = append(c.Tasks, TaskStatus{ID: task.Index, Condition: p.taskStatus(task)})
		if progress, ok := p.progress[task]; ok {
			c.Progress = append(c.Progress, progress)
		}
	}
	return c
}

func (p *Plane) class(name string) connect.Class {
	className := connect.ClassName.Get(p.state.configs[name].Properties)
	if connector, ok := p.options.Connectors.Find(className); ok {
		return connector.Class()
	}
	return connect.Class{Name: className, Type: "unknown"}
}

func (p *Plane) connectorStatus(name string) Condition {
	_, address, _ := strings.Cut(p.options.URL, "://")
	status := Condition{State: heartbeat.Running, WorkerID: address, Version: p.options.Version}
	switch class, target := p.class(name), p.state.targets[name].StateV2; {
	case target == Stopped:
		status.State = heartbeat.Stopped
	case class.Role == "":
		status.State = heartbeat.Failed
		status.Trace = "this build of lifeboat has no class " + class.Name + "; run one that has, or delete the connector"
	case target == Paused:
		status.State = heartbeat.Paused
	}
	return status
}

func (p *Plane) taskStatus(task heartbeat.TaskID) Condition {
	if failure, failed := p.state.failure(task); failed {
		return Condition{State: heartbeat.Failed, WorkerID: failure.WorkerID, Trace: failure.Trace, Version: p.state.assignment(task).Worker.Version}
	}
	assigned := p.state.assignment(task)
	owner := p.members[assigned.Worker.ID]
	// Leases expire only while Kafka answers, but status must not wait for that.
	if owner == nil || time.Now().After(owner.expires) {
		return Condition{State: heartbeat.Unassigned, Trace: p.whyUnassigned(p.class(task.Connector).Role)}
	}
	switch report := owner.reports[task]; {
	case owner.awaited:
		return owner.shows(heartbeat.Unassigned, fmt.Sprintf("waiting for its %s worker to find the restarted API", owner.Role))
	case report.Generation == assigned.Generation:
		return owner.shows(report.State, report.Trace)
	case assigned.Restart:
		return owner.shows(heartbeat.Restarting, "")
	}
	return owner.shows(heartbeat.Unassigned, "waiting for its worker to start it")
}

func (m *member) shows(state heartbeat.State, trace string) Condition {
	return Condition{State: state, WorkerID: m.ID, Trace: trace, Version: m.Version}
}

func (p *Plane) whyUnassigned(role connect.Role) string {
	if role == "" {
		return "no worker can run an unknown class"
	}
	for _, m := range p.members {
		if m.Role == role && !m.awaited && time.Now().Before(m.expires) {
			return fmt.Sprintf("waiting to be assigned to a %s worker", role)
		}
	}
	return fmt.Sprintf("no worker has the role %[1]s; start one with: lifeboat worker --role %[1]s", role)
}
