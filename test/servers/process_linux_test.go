package servers_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/servers"
)

func TestProcessEndsWhenItsParentIsKilled(t *testing.T) {
	const parentDir = "SERVERS_TEST_PARENT_DIR"
	if dir := os.Getenv(parentDir); dir != "" {
		child := servers.Process{Name: "child", Dir: dir, Command: []string{"sleep", "600"}}
		require.NoError(t, child.Start(t.Context()))
		time.Sleep(10 * time.Minute)
	}

	dir := t.TempDir()
	var pid string
	parent := servers.Process{
		Name: "parent", Dir: dir, Env: []string{parentDir + "=" + dir},
		Command: []string{os.Args[0], "-test.run=" + t.Name()},
		Ready: func(context.Context) error {
			text, _ := os.ReadFile(filepath.Join(dir, "child.pid"))
			if pid = strings.TrimSpace(string(text)); pid == "" {
				return os.ErrNotExist
			}
			return nil
		},
	}
	childRuns := func() bool {
		command, _ := os.ReadFile("/proc/" + pid + "/cmdline")
		return strings.HasPrefix(string(command), "sleep")
	}
	require.NoError(t, parent.Start(t.Context()))
	defer parent.Kill()
	require.Eventually(t, childRuns, time.Minute, 10*time.Millisecond)

	parent.Kill()
	require.Eventually(t, func() bool { return !childRuns() }, time.Minute, 10*time.Millisecond)
}

func TestOnlyAProcessThatAsksLosesItsYields(t *testing.T) {
	filters := func(noYield bool) string {
		process := servers.Process{Name: "grep", Dir: t.TempDir(), NoYield: noYield, Command: []string{"grep", "Seccomp_filters", "/proc/self/status"}}
		require.NoError(t, process.Start(t.Context()))
		require.Eventually(t, func() bool { return !process.Running() }, time.Minute, 10*time.Millisecond)
		output, err := os.ReadFile(process.LogPath())
		require.NoError(t, err)
		return string(output)
	}
	before := filters(false)
	require.NotEqual(t, before, filters(true))
	require.Equal(t, before, filters(false))
}
