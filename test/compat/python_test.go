package compat

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/servers"
)

func TestPythonClients(t *testing.T) {
	const secret = "a-secret-of-some-length"
	dir, testdata := t.TempDir(), filepath.Join(root, "test", "compat", "testdata")
	python, err := servers.Python(t.Context(), filepath.Join(testdata, "requirements.txt"))
	require.NoError(t, err)
	workIn(t, dir)
	require.NoError(t, os.WriteFile("credentials", []byte("ann operate "+secret), 0o600))
	url := startLifeboat(t, dir, "python", "--bootstrap-servers", broker.Bootstrap, "--credentials-file", "credentials")
	output, err := servers.RunTool(t.Context(), python, filepath.Join(testdata, "clients.py"), url, "ann:"+secret, broker.Bootstrap)
	require.NoError(t, err)
	require.Contains(t, output, "read back: [{'line': 'one'}, {'line': 'two'}]")
}
