package control

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
	"github.com/lifeboat-dr/lifeboat/connect/logs"
)

const (
	// lease is how long a silent worker keeps its tasks.
	lease = 10 * time.Second
	// brokenPollLease replaces it once the worker's connection has closed,
	// which nearly always means that its process has ended.
	brokenPollLease = 500 * time.Millisecond
	// startLease is how long a new API waits for the owners that it read from Kafka.
	startLease = 4 * time.Second
	// maxReport keeps a status within what Kafka stores, since one that it refuses would hold up every change.
	maxReport = 64 << 10
)

// member is a worker that holds a lease.
type member struct {
	heartbeat.Worker
	// awaited is true for an owner that this API has not heard from yet.
	awaited bool
	expires time.Time
	// sequence is that of the latest beat, and poll that of the latest Poll.
	sequence, poll int64
	reports        map[heartbeat.TaskID]heartbeat.Report
}

// WorkerInfo is a registered worker and the tasks that are assigned to it.
type WorkerInfo struct {
	heartbeat.Worker
	Tasks []heartbeat.TaskID `json:"tasks"`
}

// Workers lists the registered workers by id.
func (p *Plane) Workers() []WorkerInfo {
	p.mu.Lock()
	defer p.mu.Unlock()
	workers := []WorkerInfo{}
	for id, m := range p.members {
		if !m.awaited {
			workers = append(workers, WorkerInfo{Worker: m.Worker, Tasks: p.tasksOf(id)})
		}
	}
	slices.SortFunc(workers, func(a, b WorkerInfo) int { return cmp.Compare(a.ID, b.ID) })
	return workers
}

// SpreadLevel has every worker, present or future, change a log level. It is not stored.
func (p *Plane) SpreadLevel(change logs.Change) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.levels = append(slices.DeleteFunc(p.levels, func(earlier logs.Change) bool { return earlier.Logger == change.Logger }), change)
	p.broadcast()
}

// Heartbeat takes a worker's beat. It holds a Poll until the worker's orders
// change or heartbeat.Interval has passed. Orders hold unmasked secrets.
func (p *Plane) Heartbeat(ctx context.Context, beat heartbeat.Beat) (orders heartbeat.Orders, err error) {
	if err := checkBeat(beat); err != nil {
		return orders, err
	}
	p.hear(beat)
	if beat.Kind != heartbeat.Poll {
		return orders, nil
	}
	held, cancel := context.WithTimeout(ctx, heartbeat.Interval)
	defer cancel()
	p.await(held, func() bool {
		orders = p.orders(beat.Worker.ID)
		return orders.Digest != beat.Known
	})
	if ctx.Err() != nil {
		p.pollBroke(beat)
		return heartbeat.Orders{}, refuse(Unavailable, "the poll was cut short")
	}
	if orders.Digest == beat.Known {
		return heartbeat.Orders{Digest: beat.Known}, nil
	}
	return orders, nil
}

func checkBeat(beat heartbeat.Beat) error {
	switch {
	case beat.Version != heartbeat.Version:
		return refuse(Invalid, "the worker speaks protocol %d and the API %d; run the same version of lifeboat for both",
			beat.Version, heartbeat.Version)
	case beat.Worker.ID == "" || len(beat.Worker.ID) > 512 || !slices.Contains(connect.Roles(), beat.Worker.Role):
		return refuse(Invalid, "a worker needs an id of at most 512 bytes and one of the roles %v", connect.Roles())
	case len(beat.Worker.Version) > 512 || slices.ContainsFunc(beat.Reports, oversized):
		return refuse(Invalid, "a worker's version may have 512 bytes, and a task's state and trace %d", maxReport)
	}
	return nil
}

func oversized(report heartbeat.Report) bool { return len(report.State)+len(report.Trace) > maxReport }

func (p *Plane) hear(beat heartbeat.Beat) {
	p.mu.Lock()
	defer p.mu.Unlock()
	m := p.members[beat.Worker.ID]
	if beat.Kind == heartbeat.Poll {
		if m == nil || m.awaited {
			p.options.Log.Info("worker joined", "worker", beat.Worker.ID)
			m = &member{Worker: beat.Worker}
			p.members[m.ID] = m
			p.wake()
		}
		m.expires, m.poll = time.Now().Add(lease), max(m.poll, beat.Sequence)
	}
	switch {
	case m == nil:
	case beat.Kind == heartbeat.Leave:
		p.drop(m, "it has stopped")
		p.wake()
	case !m.awaited && beat.Sequence > m.sequence:
		m.sequence = beat.Sequence
		p.takeReports(m, beat.Reports)
	}
}

func (p *Plane) takeReports(m *member, reports []heartbeat.Report) {
	previous := m.reports
	m.reports = make(map[heartbeat.TaskID]heartbeat.Report, len(reports))
	news := len(reports) != len(previous)
	for _, report := range reports {
		m.reports[report.Task] = report
		was := previous[report.Task]
		p.noteTopics(report, was)
		news = news || was.Generation != report.Generation || was.State != report.State || was.Trace != report.Trace
		if report.Progress != nil && p.state.assignment(report.Task).Generation == report.Generation {
			p.progress[report.Task] = Progress{Task: report.Task.Index, ReportedAt: time.Now().UTC(), Value: report.Progress}
		}
	}
	if news {
		p.wake()
		p.broadcast()
	}
}

func (p *Plane) pollBroke(beat heartbeat.Beat) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if m := p.members[beat.Worker.ID]; m != nil && m.poll == beat.Sequence {
		m.expires = time.Now().Add(brokenPollLease)
		time.AfterFunc(brokenPollLease, p.wake)
	}
}

// awaitOwners gives the stored owners time to come back, so that their tasks need not restart.
func (p *Plane) awaitOwners(now time.Time) {
	for _, a := range p.state.assignments {
		if a.Worker.ID != "" && !a.Worker.Embedded {
			p.members[a.Worker.ID] = &member{Worker: a.Worker, awaited: true, expires: now.Add(startLease)}
		}
	}
}

func (p *Plane) expireLeases(now time.Time) {
	for _, m := range p.members {
		if !now.Before(m.expires) {
			p.drop(m, "it no longer answers")
		}
	}
}

func (p *Plane) drop(m *member, why string) {
	p.options.Log.Info("worker left", "worker", m.ID, "because", why)
	delete(p.members, m.ID)
	p.broadcast()
}

// tasksOf lists the tasks that a worker should be running or holding paused.
func (p *Plane) tasksOf(worker string) []heartbeat.TaskID {
	tasks := []heartbeat.TaskID{}
	for _, name := range p.state.names() {
		for _, task := range p.state.tasks(name) {
			if _, failed := p.state.failure(task); !failed && p.state.assignment(task).Worker.ID == worker {
				tasks = append(tasks, task)
			}
		}
	}
	return tasks
}

func (p *Plane) orders(worker string) heartbeat.Orders {
	orders := heartbeat.Orders{Settings: p.options.Settings, Levels: slices.Clone(p.levels)}
	summary := fmt.Append(nil, orders.Settings, orders.Levels)
	for _, task := range p.tasksOf(worker) {
		order := heartbeat.Order{
			Task: task, Count: p.state.commits[task.Connector].Tasks, Generation: p.state.assignment(task).Generation,
			Paused: p.state.targets[task.Connector].StateV2 == Paused, Config: p.state.configs[task.Connector].Properties,
		}
		orders.Tasks = append(orders.Tasks, order)
		summary = fmt.Appendln(summary, task, order.Generation, order.Paused)
	}
	orders.Digest = fmt.Sprintf("%x", sha256.Sum256(summary))
	return orders
}
