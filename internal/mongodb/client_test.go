package mongodb

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFilesInAURIAreReadOnlyToConnectAndWithinALimit(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "large"), make([]byte, 1<<20+1), 0o600))
	for _, name := range []string{"missing", "pipe", "large"} {
		uri := "mongodb://db/?tlsCAFile=" + filepath.Join(dir, name)
		require.NoError(t, CheckURI(uri), "the file may be the worker's")
		require.ErrorContains(t, checkFiles(uri), "up to 1 MiB")
	}
}
