package source

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

const (
	samplePeriod = 500 * time.Millisecond
	oplogPeriod  = 10 * time.Second
	// stallAfter is how long the position may stand still while PROD is ahead of it.
	stallAfter = 20 * time.Second
)

// monitor watches PROD's clock and oplog. It tells how fresh the stream is, and
// notices one that returns nothing although PROD has taken writes.
type monitor struct {
	task   *connect.Task
	client *mongodb.Client

	mu sync.Mutex
	// samples are the oldest greeting that the stream has not caught up with, if
	// any, and the newest.
	samples   [2]mongodb.Hello
	sampledAt time.Time
	captured  time.Time
	oplog     mongodb.Oplog
	oplogRead time.Time
	position  mongodb.Time
	// movedAt is when the position last moved, or had nowhere to move to.
	movedAt    time.Time
	commitTook time.Duration
}

func newMonitor(ctx context.Context, task *connect.Task, client *mongodb.Client, position mongodb.Time) (*monitor, error) {
	m := &monitor{task: task, client: client, position: position, movedAt: time.Now()}
	return m, m.sample(ctx)
}

func (m *monitor) run(ctx context.Context) error {
	return every(ctx, samplePeriod, func() error { return m.sample(ctx) })
}

func (m *monitor) sample(ctx context.Context) error {
	hello, err := m.client.Hello(ctx)
	if err != nil {
		return fmt.Errorf("reach PROD: %w", err)
	}
	oplog := m.oplog
	if !m.client.Sharded && time.Since(m.oplogRead) > oplogPeriod {
		m.oplogRead = time.Now()
		if oplog, err = m.client.Oplog(ctx); err != nil && !mongodb.Refused(err) {
			return fmt.Errorf("read PROD's oplog: %w", err)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.samples[0].Latest() <= m.position {
		m.samples[0] = hello
	}
	m.samples[1], m.sampledAt, m.oplog = hello, time.Now(), oplog
	if hello.Latest() <= m.position {
		m.movedAt = time.Now()
	}
	if time.Since(m.movedAt) > stallAfter {
		m.task.Stalled(fmt.Errorf("PROD has writes up to cluster time %s, a majority of it holds them up to %s, and the stream has stood at %s since %s",
			hello.Latest(), hello.Committed(), m.position, m.movedAt.UTC().Format(time.RFC3339)))
	}
	return nil
}

// vitals describes PROD for a frame that holds every change up to a time.
func (m *monitor) vitals(position mongodb.Time) schemas.Vitals {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.captureUpTo(position.Wall())
	for i := range m.samples {
		if m.samples[i].Latest() <= position {
			m.captureUpTo(m.samples[i].LocalTime)
		}
	}
	newest := &m.samples[1]
	return schemas.Vitals{
		Captured: m.captured, Sent: newest.LocalTime.Add(time.Since(m.sampledAt)), Oplog: m.oplog, CommitMillis: m.commitTook.Milliseconds(),
		MajorityLagSeconds: int64(newest.Latest().Wall().Sub(newest.Committed().Wall()).Seconds()),
	}
}

func (m *monitor) captureUpTo(at time.Time) {
	if at.After(m.captured) {
		m.captured = at
	}
}

// committed notes that Kafka holds every change up to a time.
func (m *monitor) committed(position mongodb.Time, took time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.commitTook = took
	if position > m.position {
		m.position, m.movedAt = position, time.Now()
	}
	switch {
	case time.Since(m.movedAt) <= stallAfter:
		m.task.Healthy()
	case time.Since(m.sampledAt) > stallAfter:
		m.task.Stalled(fmt.Errorf("PROD has not answered since %s", m.sampledAt.UTC().Format(time.RFC3339)))
	}
}
