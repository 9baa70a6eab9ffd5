package e2e

import (
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

const module = "github.com/lifeboat-dr/lifeboat/"

// A top folder may import itself and those of a lower layer.
var layers = map[string]int{
	"examples": 8, "test": 7, "cmd": 6, "api": 5, "recovery": 4,
	"source": 3, "mirror": 3, "sink": 3,
	"connect": 2, "schemas": 1, "internal": 0,
}

// These judge or host the product, so they must share nothing with it.
var independent = map[string]bool{"test/compare": true, "test/servers": true, "test/workload": true}

func TestImportsPointDown(t *testing.T) {
	root, err := servers.ModuleRoot()
	require.NoError(t, err)
	files, err := stacktest.Sources(root)
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		from, _, _ := strings.Cut(file, "/")
		require.Contains(t, layers, from, "give the folder of %s a layer", file)
		parsed, err := parser.ParseFile(token.NewFileSet(), filepath.Join(root, file), nil, parser.ImportsOnly)
		require.NoError(t, err)
		for _, spec := range parsed.Imports {
			imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module)
			to, _, _ := strings.Cut(imported, "/")
			if ours && (independent[path.Dir(file)] || to != from && layers[to] >= layers[from]) {
				t.Errorf("%s must not import %s", file, imported)
			}
		}
	}
}
