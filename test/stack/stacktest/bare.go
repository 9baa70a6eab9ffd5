package stacktest

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/stack"
)

// Binary is lifeboat, built from this checkout.
func Binary(t *testing.T) string {
	t.Helper()
	require.NotEmpty(t, home, "TestMain must call stacktest.Main")
	binary, err := builtBinary()
	require.NoError(t, err)
	return binary
}

// Bare gives servers to a test that starts lifeboat itself, and a name that no other test has.
func Bare(t *testing.T, options Options) (on *stack.Servers, id string) {
	t.Helper()
	require.NotEmpty(t, home, "TestMain must call stacktest.Main")
	id = fmt.Sprint("t", pipelines.Add(1))
	on, _ = serversFor(t, filepath.Join(home, id), options)
	return on, id
}
