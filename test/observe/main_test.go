// Package observe tests what an operator sees, from outside: status, plan,
// doctor, the metrics, the dashboard and the runbooks.
package observe

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/recovery/status"
	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
	"github.com/lifeboat-dr/lifeboat/test/workload"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

// sites is a pipeline, as its operator sees it.
type sites struct {
	*stacktest.Pipeline
	t    testing.TB
	shop *workload.Shop
}

// newSites has some orders on PROD, and no connectors yet.
func newSites(t testing.TB, options stacktest.Options) *sites {
	t.Helper()
	s := &sites{Pipeline: stacktest.New(t, options), t: t}
	s.shop = workload.NewShop(s.Prod.Client.Database(s.Database("shop")), 1)
	s.write(200)
	return s
}

func protectedSites(t testing.TB, options stacktest.Options) *sites {
	t.Helper()
	s := newSites(t, options)
	s.Create()
	s.await(status.Healthy, "")
	return s
}

func (s *sites) write(count int) {
	s.t.Helper()
	require.NoError(s.t, s.shop.Write(s.t.Context(), workload.Mixed, count))
}

// eventually waits for a check to pass.
func eventually(t testing.TB, check func() error) {
	t.Helper()
	require.NoError(t, stack.Await(t.Context(), check))
}

// until waits until the DR API's report passes a test.
func (s *sites) until(passes func(*status.Report) bool) {
	s.t.Helper()
	eventually(s.t, func() error {
		var report status.Report
		if err := s.DR.API.Call(s.t.Context(), http.MethodGet, "/status", nil, &report); err != nil || passes(&report) {
			return err
		}
		var text bytes.Buffer
		report.Print(&text)
		return fmt.Errorf("status is:\n%s", &text)
	})
}

func (s *sites) await(state status.State, cause status.HopName) {
	s.t.Helper()
	s.until(func(r *status.Report) bool { return r.State == state && r.Cause == cause })
}

// run gives a program's standard output, its standard error and its exit code.
func run(t testing.TB, cmd *exec.Cmd) (out, complaint string, code int) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		require.ErrorAs(t, err, new(*exec.ExitError))
	}
	return stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()
}

func (s *sites) lifeboat(args ...string) (out, complaint string, code int) {
	s.t.Helper()
	return run(s.t, exec.CommandContext(s.t.Context(), s.Process(stack.DRAPI).Command[0], args...))
}

// ask runs a command with --json, and gives its answer and exit code.
func ask[Answer any](s *sites, args ...string) (answer Answer, code int) {
	s.t.Helper()
	out, complaint, code := s.lifeboat(append(args, "--json")...)
	require.NoError(s.t, json.Unmarshal([]byte(out), &answer), complaint)
	return answer, code
}

func inRepository(t testing.TB, path ...string) string {
	t.Helper()
	root, err := servers.ModuleRoot()
	require.NoError(t, err)
	return filepath.Join(append([]string{root}, path...)...)
}
