package compat

import (
	"context"
	"log"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

var (
	broker *servers.Kafka
	// binary is the lines example: lifeboat's runtime with counterparts of Kafka's FileStream connectors.
	binary, root string
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		log.Fatal(err)
	}
}

func run(m *testing.M) error {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "lifeboat-compat-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if root, err = servers.ModuleRoot(); err != nil {
		return err
	}
	binary = filepath.Join(dir, "lines")
	if _, err := servers.RunTool(ctx, "go", "build", "-C", root, "-o", binary, "./examples/lines"); err != nil {
		return err
	}
	if broker, err = servers.StartKafka(ctx, dir, servers.KafkaOptions{}); err != nil {
		return err
	}
	defer broker.Stop()
	m.Run()
	return nil
}

// workIn makes the working directory of the processes that a test starts, with a file for sources to read.
func workIn(t *testing.T, dir string) {
	require.NoError(t, os.WriteFile(filepath.Join(dir, "in.txt"), []byte("one\ntwo\n"), 0o600))
	t.Chdir(dir)
}

func start(t *testing.T, p *servers.Process, url string) {
	p.Ready = (&stack.API{URL: url}).Health
	require.NoError(t, p.Start(t.Context()))
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Log(p.LogTail(5))
		}
	})
}

func startLifeboat(t *testing.T, dir, group string, flags ...string) (url string) {
	address, err := servers.FreeAddress(t.Context())
	require.NoError(t, err)
	command := slices.Concat([]string{binary, "standalone", "--listen", address, "--group-id", group}, flags)
	start(t, &servers.Process{Name: group, Dir: dir, Command: command}, "http://"+address)
	return "http://" + address
}
