package control

import (
	"context"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
)

// endTimeout is how long Stop and Delete wait for a worker to end a task.
const endTimeout = 5 * time.Second

// Target is the state that a connector is asked to be in.
type Target string

// The targets.
const (
	Started Target = "STARTED"
	Paused  Target = "PAUSED"
	Stopped Target = "STOPPED"
)

// Pause idles the tasks on their workers. Each shows PAUSED once it has ended its work.
func (p *Plane) Pause(ctx context.Context, name string) error { return p.aim(ctx, name, Paused) }

// Resume runs a paused or stopped connector. It leaves FAILED tasks as they are.
func (p *Plane) Resume(ctx context.Context, name string) error { return p.aim(ctx, name, Started) }

// Stop removes the connector's tasks, and waits a few seconds at most for them to end.
func (p *Plane) Stop(ctx context.Context, name string) error {
	if err := p.aim(ctx, name, Stopped); err != nil {
		return err
	}
	p.awaitEnd(ctx, name)
	return nil
}

// Delete removes a connector and waits as Stop does. Its offsets stay.
func (p *Plane) Delete(ctx context.Context, name string) error {
	err := p.submit(ctx, func(c *change) error {
		p.planTasks(c, name, nil, Stopped)
		for _, prefix := range []string{connectorPrefix, targetPrefix, commitPrefix} {
			c.delete(prefix + name)
		}
		return p.state.require(name)
	})
	if err == nil {
		p.awaitEnd(ctx, name)
	}
	return err
}

// Restart gives the connector's tasks, or only its FAILED ones, a new
// generation. It returns the indexes of those that it chose.
func (p *Plane) Restart(ctx context.Context, name string, onlyFailed bool) (restarted []int, err error) {
	err = p.submit(ctx, func(c *change) error {
		for _, task := range p.state.tasks(name) {
			if !onlyFailed || p.taskStatus(task).State == heartbeat.Failed {
				p.planRestart(c, task)
				restarted = append(restarted, task.Index)
			}
		}
		return p.state.require(name)
	})
	return restarted, err
}

// RestartTask gives one task a new generation.
func (p *Plane) RestartTask(ctx context.Context, task heartbeat.TaskID) error {
	return p.submit(ctx, func(c *change) error {
		if task.Index < 0 || task.Index >= p.state.commits[task.Connector].Tasks {
			return refuse(NotFound, "Task %s not found", task)
		}
		p.planRestart(c, task)
		return nil
	})
}

func (p *Plane) planRestart(c *change, task heartbeat.TaskID) {
	c.assign(task, assignment{Worker: p.state.assignment(task).Worker, Restart: true})
}

func (p *Plane) aim(ctx context.Context, name string, target Target) error {
	return p.submit(ctx, func(c *change) error {
		current := p.state.targets[name].StateV2
		if err := p.state.require(name); err != nil || current == target {
			return err
		}
		c.setTarget(name, target)
		if current == Stopped || target == Stopped {
			p.planTasks(c, name, p.state.configs[name].Properties, target)
		}
		return nil
	})
}

func (c *change) setTarget(name string, target Target) {
	record := targetRecord{State: target, StateV2: target}
	if target == Stopped {
		record.State = Paused
	}
	c.put(targetPrefix+name, record)
}

// planTasks replaces a connector's tasks. Each stays with its worker if that has the right role.
func (p *Plane) planTasks(c *change, name string, values config.Values, target Target) {
	count := 0
	connector, known := p.options.Connectors.Find(connect.ClassName.Get(values))
	if known && target != Stopped {
		count = connector.TaskCount(values)
	}
	for index := range max(count, p.state.commits[name].Tasks) {
		task := heartbeat.TaskID{Connector: name, Index: index}
		if index >= count {
			c.delete(taskPrefix + task.String())
			c.delete(assignmentPrefix + task.String())
			continue
		}
		var to assignment
		if worker := p.state.assignment(task).Worker; worker.Role == connector.Class().Role {
			to.Worker = worker
		}
		c.put(taskPrefix+task.String(), propertiesRecord{values})
		c.assign(task, to)
	}
	c.put(commitPrefix+name, commitRecord{count})
}

func (p *Plane) awaitEnd(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(ctx, endTimeout)
	defer cancel()
	p.await(ctx, func() bool {
		for _, m := range p.members {
			for task := range m.reports {
				if task.Connector == name {
					return false
				}
			}
		}
		return true
	})
}
