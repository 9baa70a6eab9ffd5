package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	pollInterval = 50 * time.Millisecond
	// readyTimeout is generous, for a machine that starts many servers at once.
	readyTimeout = 4 * time.Minute
)

// Process is a program that can be killed and started again. It keeps
// Dir/Name.pid while it runs, and appends its output to Dir/Name.log.
type Process struct {
	Name string
	Dir  string
	// Command is the program and its arguments.
	Command []string
	// Env adds to the parent's environment.
	Env []string
	// Detached lets the process outlive its parent.
	Detached bool
	// NoYield makes its calls of sched_yield return at once, on Linux.
	NoYield bool
	// Ready, if set, is polled by Start until it returns nil.
	Ready func(context.Context) error

	mu      sync.Mutex
	current *os.Process
	exited  chan struct{}
}

// Start runs the process and waits until it is ready. It may be called again after Kill.
func (p *Process) Start(ctx context.Context) error {
	if err := p.spawn(); err != nil {
		return fmt.Errorf("start %s: %w", p.Name, err)
	}
	if p.Ready == nil {
		return nil
	}
	if err := p.await(ctx, p.Ready); err != nil {
		p.Kill()
		return err
	}
	return nil
}

func (p *Process) spawn() error {
	if p.Running() {
		return errors.New("it is already running")
	}
	if err := os.MkdirAll(p.Dir, 0o750); err != nil {
		return err
	}
	log, err := os.OpenFile(p.LogPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.CommandContext(context.Background(), p.Command[0], p.Command[1:]...)
	cmd.Env = append(os.Environ(), p.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	done, err := launch(cmd, p.Detached, p.NoYield)
	if err != nil {
		return err
	}
	exited := make(chan struct{})
	p.mu.Lock()
	p.current, p.exited = cmd.Process, exited
	p.mu.Unlock()
	pidFile := filepath.Join(p.Dir, p.Name+".pid")
	err = os.WriteFile(pidFile, []byte(strconv.Itoa(cmd.Process.Pid)+"\n"), 0o600)
	go func() {
		<-done                 //nolint:errcheck // Only the end matters, and the log has the cause.
		_ = os.Remove(pidFile) // The folder may be gone already.
		close(exited)
	}()
	return err
}

// launch starts cmd and delivers the result of waiting for it.
func launch(cmd *exec.Cmd, detached, noYield bool) (<-chan error, error) {
	cmd.SysProcAttr = tiedToParent()
	if detached {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	}
	started, done := make(chan error), make(chan error, 1)
	go func() {
		// The kernel ties a child to the thread that started it, so that thread must last.
		// It stays locked, and so ends with this goroutine.
		runtime.LockOSThread()
		if noYield {
			ignoreYields()
		}
		err := cmd.Start()
		started <- err
		if err == nil {
			done <- cmd.Wait()
		}
	}()
	return done, <-started
}

// await polls check, and gives up at once if the process ends.
func (p *Process) await(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	_, exited := p.state()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-exited:
			return fmt.Errorf("%s ended before it was ready\n%s", p.Name, p.LogTail(30))
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready: %w\n%s", p.Name, errors.Join(ctx.Err(), err), p.LogTail(30))
		case <-time.After(pollInterval):
		}
	}
}

func (p *Process) state() (*os.Process, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current, p.exited
}

// Running reports whether the process was started and has not ended.
func (p *Process) Running() bool {
	current, exited := p.state()
	select {
	case <-exited:
		return false
	default:
		return current != nil
	}
}

// PID is the id of the latest start, or 0 before the first.
func (p *Process) PID() int {
	if current, _ := p.state(); current != nil {
		return current.Pid
	}
	return 0
}

// Signal sends a signal, such as SIGSTOP or SIGCONT.
func (p *Process) Signal(signal syscall.Signal) error {
	current, _ := p.state()
	if current == nil {
		return fmt.Errorf("%s was never started", p.Name)
	}
	return current.Signal(signal)
}

// Kill sends SIGKILL and waits until the process is gone. It does nothing to one that is not running.
func (p *Process) Kill() { p.end(syscall.SIGKILL) }

// Terminate sends SIGTERM and waits until the process is gone, killing it if ctx ends first.
func (p *Process) Terminate(ctx context.Context) {
	defer context.AfterFunc(ctx, p.Kill)()
	p.end(syscall.SIGTERM)
}

func (p *Process) end(signal syscall.Signal) {
	if current, exited := p.state(); current != nil {
		_ = current.Signal(signal) // It fails only if the process has ended.
		<-exited
	}
}

// LogPath is the file that holds the output of all starts.
func (p *Process) LogPath() string { return filepath.Join(p.Dir, p.Name+".log") }

// LogTail returns the last lines of the log under a heading, for a failure report.
func (p *Process) LogTail(lines int) string {
	text, err := os.ReadFile(p.LogPath())
	if err != nil {
		return err.Error()
	}
	all := strings.Split(strings.TrimSpace(string(text)), "\n")
	return "--- " + p.LogPath() + "\n" + strings.Join(all[max(0, len(all)-lines):], "\n")
}
