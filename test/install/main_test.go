// Package install tests the ways in: the commands that the docs show, `lifeboat
// setup`, the systemd units, docker-compose.yml and, with the tag dist, the archives.
package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/compare"
	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
	"github.com/lifeboat-dr/lifeboat/test/workload"
)

const root = "../.."

func TestMain(m *testing.M) { stacktest.Main(m) }

// shell is a user's terminal, in a folder outside the checkout that is also the user's home.
type shell struct {
	t   *testing.T
	dir string
	env []string
	// places are pairs: an address or a folder in a text, and what stands for it here.
	places []string
}

// newShell has these folders in front of PATH.
func newShell(t *testing.T, path ...string) *shell {
	dir := t.TempDir()
	return &shell{t: t, dir: dir, env: []string{
		"HOME=" + dir, "PATH=" + strings.Join(append(path, os.Getenv("PATH")), ":"), "LIFEBOAT_PATIENCE=3m",
	}}
}

func installed(t *testing.T) string { return filepath.Dir(stacktest.Binary(t)) }

func (s *shell) export(assignments ...string) { s.env = append(s.env, assignments...) }

func (s *shell) place(pairs ...string) { s.places = append(s.places, pairs...) }

// foreign matches a default port or an example's host. The tests' own ports have five digits.
var foreign = regexp.MustCompile(`:\d{4}\b|:27017\b|example\.com`)

// local maps a text's places, and makes sure that it reaches only the test's own servers.
func (s *shell) local(text string) string {
	s.t.Helper()
	require.NotRegexp(s.t, foreign, s.without(text), "nothing stands for an address")
	return strings.NewReplacer(s.places...).Replace(text)
}

func (s *shell) without(text string) string {
	for i := 0; i < len(s.places); i += 2 {
		text = strings.ReplaceAll(text, s.places[i], "")
	}
	return text
}

// exec runs a program to its end, and gives all its output and its exit code.
func (s *shell) exec(args ...string) (string, int) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), 10*time.Minute)
	defer cancel()
	// env looks the program up in the shell's PATH.
	cmd := exec.CommandContext(ctx, "env", args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = s.dir, append(os.Environ(), s.env...), time.Second
	output, err := cmd.CombinedOutput()
	if _, ended := errors.AsType[*exec.ExitError](err); !ended {
		require.NoError(s.t, err)
	}
	return string(output), cmd.ProcessState.ExitCode()
}

func (s *shell) must(args ...string) string {
	s.t.Helper()
	output, code := s.exec(args...)
	require.Zero(s.t, code, "%s\n%s", args, output)
	return output
}

// await repeats a command until it succeeds.
func (s *shell) await(args ...string) (output string) {
	s.t.Helper()
	require.NoError(s.t, stack.Await(s.t.Context(), func() error {
		var code int
		if output, code = s.exec(args...); code != 0 {
			return fmt.Errorf("%s exits %d: %s", args, code, output)
		}
		return nil
	}))
	return output
}

// start leaves a program running until the test ends.
func (s *shell) start(args ...string) *servers.Process {
	s.t.Helper()
	process := &servers.Process{
		Name: "process", Dir: s.t.TempDir(), Env: s.env,
		Command: append([]string{"sh", "-c", `cd "$0" && exec "$@"`, s.dir}, args...),
	}
	require.NoError(s.t, process.Start(s.t.Context()))
	s.t.Cleanup(func() {
		process.Kill()
		if s.t.Failed() {
			s.t.Log(args, process.LogTail(15))
		}
	})
	return process
}

// askAgain repeats `lifeboat status`, which on a busy machine may see a hop stand still for a moment.
const askAgain = `lifeboat() {
	if [ "$1" = status ]; then for _ in $(seq 180); do command lifeboat "$@" && return; sleep 1; done; fi
	command lifeboat "$@"
}
`

// script runs lines as typed, and ends at the first that fails. Those that end in & are started first.
func (s *shell) script(text string) string {
	s.t.Helper()
	var rest strings.Builder
	rest.WriteString(askAgain)
	for line := range strings.Lines(s.local(text)) {
		if command, background := strings.CutSuffix(line, " &\n"); background {
			s.start("bash", "-c", "exec "+command)
		} else {
			rest.WriteString(line)
		}
	}
	output := s.must("bash", "-euo", "pipefail", "-c", rest.String())
	s.t.Log(output)
	return output
}

func (s *shell) write(name, text string) {
	s.t.Helper()
	require.NoError(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

func freeAddress(t *testing.T) string {
	t.Helper()
	address, err := servers.FreeAddress(t.Context())
	require.NoError(t, err)
	return address
}

func openShop(t *testing.T, on *stack.Servers, database string) *workload.Shop {
	t.Helper()
	shop := workload.NewShop(on.Prod.Client.Database(database), 1)
	require.NoError(t, shop.Write(t.Context(), workload.Inserts, 1000))
	return shop
}

func requireEqual(t *testing.T, on *stack.Servers) {
	t.Helper()
	require.NoError(t, stack.Await(t.Context(), func() error {
		summary, err := compare.Deployments(t.Context(), on.Prod.Client, on.DR.Client, compare.Options{TTL: compare.TTLParked})
		if err == nil && summary.Collections == 0 {
			return errors.New("there is nothing to compare")
		}
		return err
	}))
}

// requireFollowing changes PROD, and waits until DR has the same bytes.
func requireFollowing(t *testing.T, on *stack.Servers, shop *workload.Shop) {
	t.Helper()
	require.NoError(t, shop.Write(t.Context(), workload.EveryKind, 200))
	requireEqual(t, on)
}
