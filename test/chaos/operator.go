package chaos

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/lifeboat-dr/lifeboat/test/stack"
)

// stoppedError is a task that has FAILED.
type stoppedError struct {
	connector           *stack.Connector
	code, cause, remedy string
}

func (s *stoppedError) Error() string {
	return fmt.Sprintf("%s stopped with %s: %s Remedy: %s", s.connector.Name, s.code, s.cause, s.remedy)
}

var traceForm = regexp.MustCompile(`(?s)\A(?:.*?\b([a-z]+\.[a-z_]+): )?(.*?)(?:Remedy: (.*))?\z`)

// stopped gives the first task, from PROD to DR, that has failed.
func (t *trial) stopped(ctx context.Context) error {
	for _, connector := range t.chain.Connectors() {
		tasks, _ := connector.Tasks(ctx) // An API that is away tells of none.
		for _, task := range tasks {
			if task.State == stack.Failed {
				part := traceForm.FindStringSubmatch(task.Trace)
				return &stoppedError{connector, part[1], part[2], part[3]}
			}
		}
	}
	return nil
}

// await polls check for no longer than limit, and no further than a task's failure.
func (t *trial) await(ctx context.Context, promise string, limit time.Duration, check func() error) error {
	for began := time.Now(); ; {
		late := time.Since(began) > limit
		err := check()
		if err == nil || errors.Is(err, ErrViolation) {
			return err
		}
		if stop := t.stopped(ctx); stop != nil {
			return fmt.Errorf("%w: %w", violation(promise, "the pipeline stopped"), stop)
		}
		if late {
			return violation(promise, "%w, after %s: %w%s", errLate, limit, err, t.describe(ctx))
		}
		if err := sleep(ctx, 250*time.Millisecond); err != nil {
			return err
		}
	}
}

// describe gives what tells a stuck pipeline from a busy machine.
func (t *trial) describe(ctx context.Context) string {
	text := []byte("\n" + machineLoad())
	for _, connector := range t.chain.Connectors() {
		tasks, err := connector.Tasks(ctx)
		text = fmt.Appendf(text, "\n%s: %v %v", connector.Name, tasks, err)
	}
	return string(text)
}

// machineLoad is empty where the system does not tell.
func machineLoad() string {
	averages, err := os.ReadFile("/proc/loadavg")
	if err != nil {
		return ""
	}
	lastMinute, _, _ := strings.Cut(string(averages), " ")
	return fmt.Sprintf("load %s on %d cores", lastMinute, runtime.NumCPU())
}

// resume demands that DR, with no help, gets a step that PROD takes from now on.
func (t *trial) resume(ctx context.Context) error {
	began, wanted := time.Now(), t.ledger.acknowledged()+2
	defer time.AfterFunc(Promised, func() {
		t.logf("late, while PROD has taken %d steps: %s", t.ledger.acknowledged()+2-wanted, t.describe(ctx))
	}).Stop()
	err := t.await(ctx, "resumes", t.Resume, func() error {
		read := t.readState
		if t.tampered.Load() {
			read = func(ctx context.Context) (int64, error) { return stepIn(ctx, t.standby()) }
		}
		step, err := read(ctx)
		if err == nil && step < wanted {
			err = fmt.Errorf("DR is at step %d of %d", step, t.ledger.acknowledged())
		}
		return err
	})
	if err == nil {
		t.logf("caught up in %.1f s, at step %d", time.Since(began).Seconds(), wanted)
		t.tally.resumed(t.Seed, time.Since(began))
	}
	return err
}

func (t *trial) catchUp(ctx context.Context) error {
	if err := t.resume(ctx); err != nil {
		return err
	}
	return t.requireEqual(ctx)
}

// recover does what each stop's remedy says, and nothing else, until DR is byte-equal.
func (t *trial) recover(ctx context.Context, s *schedule, allowed []string) error {
	const mostStops = 8
	// How many stops there are depends on timing, which must not move the schedule.
	faults, dice := s.quick.deal(s.dice, 8), newDice(s.dice)
	// Damage to a partition shows only when a record is due from it.
	for enough := t.ledger.acknowledged() + stretch; t.ledger.acknowledged() < enough; {
		if err := sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	for range mostStops {
		err := t.catchUp(ctx)
		stop, stopped := errors.AsType[*stoppedError](err)
		if !stopped || !slices.Contains(allowed, stop.code) {
			return err
		}
		t.logf("%v", stop)
		if err := together(func() error { return t.follow(ctx, stop) }, func() error { return t.strike(ctx, dice, faults) }); err != nil {
			return err
		}
		faults = nil
	}
	return violation("loud", "%d remedies have not brought the pipeline back", mostStops)
}

var (
	lossRemedy    = regexp.MustCompile(`add (\S+) to accept\.loss`)
	commandRemedy = regexp.MustCompile("`lifeboat (rewind|verify --repair)`")
)

func (t *trial) follow(ctx context.Context, stop *stoppedError) (err error) {
	var done string
	switch loss, command := lossRemedy.FindStringSubmatch(stop.remedy), commandRemedy.FindStringSubmatch(stop.remedy); {
	case loss != nil:
		stop.connector.Config["accept.loss"] = loss[1]
		done, err = "accept.loss", t.put(ctx, stop.connector)
	case strings.Contains(stop.remedy, "reset its offsets"):
		done, err = "DELETE offsets", resetOffsets(ctx, stop.connector)
	case command != nil:
		done, err = command[1], t.insist(ctx, strings.Fields(command[1])...)
	default:
		return violation("loud", "the remedy cannot be followed: %v", stop)
	}
	if err == nil {
		t.tampered.Store(false)
		t.tally.remedy(stop.code, "`"+done+"`")
	}
	return err
}

func resetOffsets(ctx context.Context, connector *stack.Connector) error {
	for _, call := range [][2]string{{http.MethodPut, "/stop"}, {http.MethodDelete, "/offsets"}, {http.MethodPut, "/resume"}} {
		if err := stack.Await(ctx, func() error { return connector.Call(ctx, call[0], call[1], nil, nil) }); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) put(ctx context.Context, connector *stack.Connector) error {
	return stack.Await(ctx, func() error { return connector.Put(ctx) })
}

// verify demands that a verification under live writes finds nothing.
func (t *trial) verify(ctx context.Context) error {
	err := t.insist(ctx, "verify", "--rate", "100KB/s")
	if err == nil {
		t.tally.check("verifications that found DR equal")
	}
	return err
}

// insist runs a command again until it succeeds, as an operator would whose API was killed under it.
func (t *trial) insist(ctx context.Context, args ...string) error {
	const unfavourable = 2
	name := "lifeboat " + strings.Join(args, " ")
	t.operation.Store(new("`" + strings.TrimSuffix(name, " --rate 100KB/s") + "`"))
	defer t.operation.Store(nil)
	ctx, cancel := context.WithTimeoutCause(ctx, 2*time.Minute+2*t.Resume, violation("resumes", "%w: %s does not end", errLate, name))
	defer cancel()
	for {
		command := exec.CommandContext(ctx, t.Binary, append(args, "--yes", "--prod", t.Prod.API.URL, "--dr", t.DR.API.URL)...)
		output, err := command.CombinedOutput()
		output = bytes.TrimSpace(output)
		t.logf("%s: %v: %s", name, command.ProcessState, output[bytes.LastIndexByte(output, '\n')+1:])
		switch {
		case err == nil:
			return nil
		case bytes.Contains(output, []byte("Not ready")):
			t.logf("%s", output)
			if args[0] == "rewind" && bytes.Contains(output, []byte("run `lifeboat verify --repair`")) {
				return t.insist(ctx, "verify", "--repair")
			}
		case command.ProcessState.ExitCode() == unfavourable:
			return violation("exact", "%s says:\n%s", name, output)
		}
		if err := sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}
