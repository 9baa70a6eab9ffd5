package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/lifeboat-dr/lifeboat/test/stack"
)

// down ends what up started and deletes its data. The logs stay until the next up.
func down(ctx context.Context) error {
	dir, err := runDir()
	if err != nil {
		return err
	}
	running := runningIn(ctx, dir)
	for _, p := range running {
		if err := p.KillWithContext(ctx); err != nil && belongs(ctx, p, dir) {
			return fmt.Errorf("end process %d: %w", p.Pid, err)
		}
	}
	err = stack.Await(ctx, func() error {
		if left := runningIn(ctx, dir); len(left) > 0 {
			return fmt.Errorf("process %d does not end", left[0].Pid)
		}
		return nil
	})
	if err != nil {
		return err
	}
	awaitReaping(ctx, running)
	for _, path := range append(pidFiles(dir), filepath.Join(dir, "env"), filepath.Join(dir, "data")) {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	fmt.Printf("Ended %d processes.\n", len(running))
	return nil
}

// awaitReaping gives init a moment to free the ids of ended processes. In a container it may never do so.
func awaitReaping(ctx context.Context, ended []*process.Process) {
	deadline := time.Now().Add(5 * time.Second)
	for _, p := range ended {
		for syscall.Kill(int(p.Pid), 0) == nil && ctx.Err() == nil && time.Now().Before(deadline) {
			time.Sleep(20 * time.Millisecond)
		}
	}
}

func pidFiles(dir string) []string {
	entries, _ := os.ReadDir(dir) // No folder, no files.
	var files []string
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".pid" {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	return files
}

func runningIn(ctx context.Context, dir string) []*process.Process {
	var running []*process.Process
	for _, file := range pidFiles(dir) {
		text, _ := os.ReadFile(file)
		pid, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 32)
		if p := (&process.Process{Pid: int32(pid)}); err == nil && pid > 0 && belongs(ctx, p, dir) {
			running = append(running, p)
		}
	}
	return running
}

// belongs guards against an old pid file whose number now names a stranger.
func belongs(ctx context.Context, p *process.Process, dir string) bool {
	args, err := p.CmdlineSliceWithContext(ctx)
	if err != nil || len(args) == 0 {
		return false
	}
	return filepath.Base(args[0]) == "lifeboat" || strings.Contains(strings.Join(args, " "), filepath.Join(dir, "data"))
}
