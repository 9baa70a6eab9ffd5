package control

import (
	"context"
	"maps"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
)

// reconcile stores what has happened to tasks, then moves those that must move.
// In that order, a task that failed just before its worker died stays FAILED.
func (p *Plane) reconcile(ctx context.Context) error {
	if err := p.commit(ctx, p.planStatuses); err != nil {
		return err
	}
	return p.commit(ctx, func(c *change) {
		p.expireLeases(time.Now())
		for _, role := range connect.Roles() {
			p.planAssignments(c, role)
		}
	})
}

func (p *Plane) planAssignments(c *change, role connect.Role) {
	var workers []string
	for id, m := range p.members {
		if m.Role == role && !m.awaited {
			workers = append(workers, id)
		}
	}
	tasks, current := p.movableTasks(role)
	owners := assign(tasks, workers, current)
	for _, task := range tasks {
		if owners[task] == current[task] {
			continue
		}
		var to assignment
		if m := p.members[owners[task]]; m != nil {
			to.Worker = m.Worker
		}
		c.assign(task, to)
	}
}

// movableTasks leaves out failed tasks and those whose owner is still awaited.
func (p *Plane) movableTasks(role connect.Role) (tasks []heartbeat.TaskID, owners map[heartbeat.TaskID]string) {
	owners = map[heartbeat.TaskID]string{}
	for _, name := range p.state.names() {
		if p.class(name).Role != role {
			continue
		}
		for _, task := range p.state.tasks(name) {
			owner := p.state.assignment(task).Worker.ID
			if m := p.members[owner]; m != nil && m.awaited || p.taskStatus(task).State == heartbeat.Failed {
				continue
			}
			tasks, owners[task] = append(tasks, task), owner
		}
	}
	return tasks, owners
}

// planStatuses brings the status topic up to date, and forgets what no longer exists.
func (p *Plane) planStatuses(c *change) {
	p.planTopics(c)
	stale := maps.Clone(p.state.statuses)
	record := func(key string, now Condition, generation int64) {
		status := statusRecord{State: now.State, Trace: now.Trace, WorkerID: now.WorkerID, Generation: generation}
		if stale[key] != status {
			c.put(key, status)
		}
		delete(stale, key)
	}
	for _, name := range p.state.names() {
		record(connectorStatusPrefix+name, p.connectorStatus(name), p.store.term)
		for _, task := range p.state.tasks(name) {
			record(taskStatusPrefix+task.String(), p.taskStatus(task), p.state.assignment(task).Generation)
		}
	}
	for key := range stale {
		c.delete(key)
	}
	maps.DeleteFunc(p.progress, func(task heartbeat.TaskID, _ Progress) bool {
		return p.state.assignment(task).Generation == 0
	})
}
