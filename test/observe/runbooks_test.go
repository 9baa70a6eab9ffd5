package observe

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/recovery/status"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

// script runs a runbook's script, and gives all that it printed and its exit code.
func (s *sites) script(env []string, name string, args ...string) (string, int) {
	s.t.Helper()
	path := inRepository(s.t, "docs", "runbooks", name)
	require.FileExists(s.t, path+".md")
	cmd := exec.CommandContext(s.t.Context(), path+".sh", args...)
	names := []string{"SOURCE=" + s.Chain.Source.Name, "MIRROR=" + s.Chain.Mirror.Name, "SINK=" + s.Chain.Sink.Name, "PATIENCE=180"}
	cmd.Env = slices.Concat(os.Environ(), s.Env(), names, env)
	out, complaint, code := run(s.t, cmd)
	return out + complaint, code
}

func (s *sites) follow(env []string, name string, args ...string) {
	s.t.Helper()
	out, code := s.script(env, name, args...)
	require.Zero(s.t, code, out)
	require.Contains(s.t, out, "DR is protected")
	s.write(50)
	s.RequireEqual()
}

func TestRunbooks(t *testing.T) {
	t.Parallel()
	s := protectedSites(t, stacktest.Options{})
	for i, name := range []string{"source-down", "mirror-down", "sink-down"} {
		require.NoError(t, s.Chain.Connectors()[i].Pause(t.Context()))
		s.write(50)
		s.follow(nil, name)
	}

	out, code := s.script([]string{"CAUGHT_UP=true"}, "add-partitions", "3")
	require.Equal(t, 1, code)
	require.Contains(t, out, "cannot remove")
	seen := filepath.Join(t.TempDir(), "seen")
	s.follow([]string{`CAUGHT_UP=curl -s "$PROD_API/connectors/$SOURCE/status" >"$SEEN"`, "SEEN=" + seen}, "add-partitions", "9")
	whileWaiting, err := os.ReadFile(seen)
	require.NoError(t, err)
	require.Contains(t, string(whileWaiting), stack.Paused)
	ends, err := s.DR.TopicEnds(s.Chain.Topic)
	require.NoError(t, err)
	require.Len(t, ends, 9)

	saved := t.TempDir()
	s.follow(nil, "upgrade", "before", saved)
	require.FileExists(t, filepath.Join(saved, "prod-connectors.json"))
	for _, site := range [][]string{{"dr", stack.DRAPI, stack.Mirror, stack.Sink}, {"prod", stack.ProdAPI, stack.Source}} {
		for _, name := range site[1:] {
			s.Process(name).Terminate(t.Context())
			require.NoError(t, s.Process(name).Start(t.Context()))
		}
		s.follow(nil, "upgrade", "after", site[0])
	}
	s.await(status.Healthy, "")
}
