package main

import (
	"context"
	"fmt"
	"slices"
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
	usages []usage
	// stop ends the sampling of memory. It may be called again.
	stop func()
}

func startMeter(ctx context.Context, chain, backends servers.Group) (*meter, error) {
	m := &meter{}
	for i, p := range slices.Concat(chain, backends) {
		m.usages = append(m.usages, usage{name: p.Name, isServer: i >= len(chain), process: &process.Process{Pid: int32(p.PID())}})
	}
	if err := m.addCPU(ctx, -1); err != nil {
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

func (m *meter) read(ctx context.Context) ([]usage, error) {
	m.stop()
	m.sampleMemory(ctx)
	return m.usages, m.addCPU(ctx, +1)
}

func (m *meter) addCPU(ctx context.Context, sign float64) error {
	for i, u := range m.usages {
		times, err := u.process.TimesWithContext(ctx)
		if err != nil {
			return fmt.Errorf("CPU time of %s: %w", u.name, err)
		}
		m.usages[i].cpuSeconds += sign * (times.User + times.System)
	}
	return nil
}

// sampleMemory passes over a process that has ended, which addCPU then reports.
func (m *meter) sampleMemory(ctx context.Context) {
	for i, u := range m.usages {
		if memory, err := u.process.MemoryInfoWithContext(ctx); err == nil {
			m.usages[i].peakBytes = max(u.peakBytes, memory.RSS)
		}
	}
}

func (t *turn) recordUsage(section string, usages []usage, events float64) {
	record := func(unit string, of func(usage) float64) {
		var chain float64
		for _, u := range usages {
			if !u.isServer {
				chain += of(u)
			}
		}
		t.record(section, unit+": the chain's processes", chain)
		for _, u := range usages {
			t.record(section, unit+":   "+u.name, of(u))
		}
	}
	record("CPU µs/event", func(u usage) float64 { return u.cpuSeconds * 1e6 / events })
	record("peak MB", func(u usage) float64 { return float64(u.peakBytes) / 1e6 })
}
