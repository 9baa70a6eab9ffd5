package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/lifeboat-dr/lifeboat/test/servers"
)

// usage is what one process took while it was metered.
type usage struct {
	name       string
	isServer   bool
	cpuSeconds float64
	peakBytes  uint64

	process *process.Process
}

type meter struct {
	mu     sync.Mutex
	usages []usage
	// stop ends the sampling of memory.
	stop func()
}

func startMeter(ctx context.Context, chain, backends servers.Group) (*meter, error) {
	m := &meter{}
	for i, p := range slices.Concat(chain, backends) {
		m.usages = append(m.usages, usage{name: p.Name, isServer: i >= len(chain), process: &process.Process{Pid: int32(p.PID())}})
	}
	if err := addCPU(ctx, m.usages, -1); err != nil {
		return nil, err
	}
	sampling, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	m.stop = func() { cancel(); <-done }
	go func() {
		defer close(done)
		for {
			select {
			case <-sampling.Done():
				return
			case <-time.After(100 * time.Millisecond):
				m.sampleMemory(ctx)
			}
		}
	}()
	return m, nil
}

// read gives the usage so far.
func (m *meter) read(ctx context.Context) ([]usage, error) {
	m.sampleMemory(ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	usages := slices.Clone(m.usages)
	return usages, addCPU(ctx, usages, +1)
}

func (t *turn) metered(ctx context.Context, work func() error) ([]usage, error) {
	meter, err := startMeter(ctx, t.contender.processes, t.on.Processes)
	if err != nil {
		return nil, err
	}
	defer meter.stop()
	if err := work(); err != nil {
		return nil, err
	}
	return meter.read(ctx)
}

func addCPU(ctx context.Context, usages []usage, sign float64) error {
	for i, u := range usages {
		times, err := u.process.TimesWithContext(ctx)
		if err != nil {
			return fmt.Errorf("CPU time of %s: %w", u.name, err)
		}
		usages[i].cpuSeconds += sign * (times.User + times.System)
	}
	return nil
}

// sampleMemory passes over a process that has ended, which addCPU then reports.
func (m *meter) sampleMemory(ctx context.Context) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, u := range m.usages {
		if memory, err := u.process.MemoryInfoWithContext(ctx); err == nil {
			m.usages[i].peakBytes = max(u.peakBytes, memory.RSS)
		}
	}
}

func chainCPU(usages []usage) (seconds float64) {
	for _, u := range usages {
		if !u.isServer {
			seconds += u.cpuSeconds
		}
	}
	return seconds
}

func cpuPerEvent(usages []usage, events int) string {
	parts := make([]string, len(usages))
	for i, u := range usages {
		parts[i] = u.name + " " + figure(u.cpuSeconds*1e6/float64(events))
	}
	return strings.Join(parts, ", ")
}

func (t *turn) recordUsage(section string, usages []usage, events float64) {
	t.record(section, "CPU µs/event: the chain's processes", chainCPU(usages)*1e6/events)
	workers := slices.DeleteFunc(slices.Clone(usages), func(u usage) bool { return u.isServer || strings.HasSuffix(u.name, "-api") })
	var peak float64
	for _, u := range usages {
		t.record(section, "CPU µs/event:   "+u.name, u.cpuSeconds*1e6/events)
	}
	for _, u := range workers {
		peak += float64(u.peakBytes) / 1e6
	}
	t.record(section, "peak MB: the workers", peak)
	for _, u := range workers {
		t.record(section, "peak MB:   "+u.name, float64(u.peakBytes)/1e6)
	}
}
