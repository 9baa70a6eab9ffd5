package stack

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
)

// The states of a task that callers wait for.
const (
	Running = "RUNNING"
	Paused  = "PAUSED"
	Failed  = "FAILED"
)

// Connector is a connector at one API. It need not exist yet.
type Connector struct {
	API    *API
	Name   string
	Config map[string]string
}

// Task is one task's status.
type Task struct{ State, Trace string }

// Call is API.Call for a path below the connector's own.
func (c *Connector) Call(ctx context.Context, method, path string, body, into any) error {
	return c.API.Call(ctx, method, "/connectors/"+url.PathEscape(c.Name)+path, body, into)
}

// Put creates the connector, or updates it to Config.
func (c *Connector) Put(ctx context.Context) error {
	return c.Call(ctx, http.MethodPut, "/config", c.Config, nil)
}

// Delete removes the connector.
func (c *Connector) Delete(ctx context.Context) error {
	return c.Call(ctx, http.MethodDelete, "", nil, nil)
}

// Pause returns once every task is paused.
func (c *Connector) Pause(ctx context.Context) error {
	if err := c.Call(ctx, http.MethodPut, "/pause", nil, nil); err != nil {
		return err
	}
	_, err := c.Await(ctx, Paused)
	return err
}

// Resume does not wait, since the task may well fail.
func (c *Connector) Resume(ctx context.Context) error {
	return c.Call(ctx, http.MethodPut, "/resume", nil, nil)
}

// Restart restarts the connector and its tasks, and does not wait.
func (c *Connector) Restart(ctx context.Context) error {
	return c.Call(ctx, http.MethodPost, "/restart?includeTasks=true", nil, nil)
}

// Tasks returns the status of each task.
func (c *Connector) Tasks(ctx context.Context) ([]Task, error) {
	var status struct{ Tasks []Task }
	err := c.Call(ctx, http.MethodGet, "/status", nil, &status)
	return status.Tasks, err
}

// Await waits until every task is in the state, and returns the first one's trace.
// A task that shows an error does not count as running.
func (c *Connector) Await(ctx context.Context, state string) (trace string, err error) {
	err = Await(ctx, func() error {
		tasks, err := c.Tasks(ctx)
		if err != nil {
			return err
		}
		if len(tasks) == 0 {
			return fmt.Errorf("%s has no tasks", c.Name)
		}
		for _, task := range tasks {
			if task.State != state || state == Running && task.Trace != "" {
				return c.describe(task)
			}
		}
		trace = tasks[0].Trace
		return nil
	})
	return trace, err
}

func (c *Connector) describe(task Task) error {
	if task.State == Failed {
		return fmt.Errorf("%s has failed, so %w: %s", c.Name, ErrHopeless, task.Trace)
	}
	return fmt.Errorf("%s is %s %s", c.Name, task.State, task.Trace)
}

// Progress decodes what the first task last reported.
func (c *Connector) Progress(ctx context.Context, into any) error {
	var reply struct {
		Tasks []struct{ Progress json.RawMessage }
	}
	if err := c.Call(ctx, http.MethodGet, "/progress", nil, &reply); err != nil {
		return err
	}
	if len(reply.Tasks) == 0 {
		return fmt.Errorf("%s has reported no progress", c.Name)
	}
	return json.Unmarshal(reply.Tasks[0].Progress, into)
}
