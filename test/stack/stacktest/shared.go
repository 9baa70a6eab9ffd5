// Package stacktest gives each test a clean pipeline of its own, on servers that
// start once for the whole test package. The package's TestMain must call Main.
package stacktest

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

var (
	home    string
	started *stack.Servers
)

// Main runs the tests, then stops the servers. It keeps the logs if a test failed.
func Main(m *testing.M) {
	var err error
	if home, err = os.MkdirTemp("", "lifeboat-test-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	if started != nil {
		started.Stop()
	}
	unwanted := []string{home}
	if code != 0 {
		fmt.Fprintln(os.Stderr, "the logs are in", home)
		unwanted, _ = filepath.Glob(filepath.Join(home, "*", "data"))
		unwanted = append(unwanted, filepath.Join(home, "lifeboat"))
	}
	for _, path := range unwanted {
		if err := os.RemoveAll(path); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
	}
	os.Exit(code)
}

var sharedServers = sync.OnceValues(func() (_ *stack.Servers, err error) {
	started, err = stack.StartServers(context.Background(), filepath.Join(home, "servers"), stack.ServerOptions{})
	return started, err
})

var builtBinary = sync.OnceValues(func() (string, error) {
	root, err := servers.ModuleRoot()
	if err != nil {
		return "", err
	}
	// The test cache knows only of files that the test itself has looked at.
	if _, err := Sources(root); err != nil {
		return "", err
	}
	binary := filepath.Join(home, "lifeboat")
	_, err = servers.RunTool(context.Background(), "go", "build", "-C", root, "-ldflags=-s -w", "-o", binary, "./cmd/lifeboat")
	return binary, err
})

// Sources lists the module's Go files, tests aside, by their paths from its root.
func Sources(root string) ([]string, error) {
	var files []string
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go"):
			files = append(files, path)
		}
		return nil
	})
	return files, err
}
