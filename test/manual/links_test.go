package manual_test

import (
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/manual"
)

const root = "../.."

// brokenLinks gives each relative link whose file or heading is missing.
func brokenLinks(t *testing.T, root string) (broken []string) {
	t.Helper()
	paths, err := manual.Paths(root)
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	pages := map[string]manual.Page{}
	for _, name := range paths {
		pages[name], err = manual.Read(filepath.Join(root, name))
		require.NoError(t, err)
	}
	for _, name := range paths {
		for _, link := range pages[name].Links {
			to, err := url.Parse(link)
			require.NoError(t, err, name)
			if to.IsAbs() {
				continue
			}
			target := name
			if to.Path != "" {
				target = path.Join(path.Dir(name), to.Path)
			}
			_, err = os.Stat(filepath.Join(root, target))
			page, isPage := pages[target]
			if err != nil || !filepath.IsLocal(target) || isPage && to.Fragment != "" && !slices.Contains(page.Anchors, to.Fragment) {
				broken = append(broken, name+": "+link)
			}
		}
	}
	return broken
}

func TestEveryRelativeLinkResolves(t *testing.T) {
	require.Empty(t, brokenLinks(t, root))
}

func TestBrokenLinksAreFound(t *testing.T) {
	dir := t.TempDir()
	const page = "# The mirror's `keys`\n[a](#the-mirrors-keys) [b](a.md#gone) [c](https://example.com/x) `[d](code)` [e](..)\n\n" +
		"| A |\n|---|\n| ![f](gone.png) |\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a.md"), []byte(page), 0o600))
	require.Equal(t, []string{"a.md: a.md#gone", "a.md: ..", "a.md: gone.png"}, brokenLinks(t, dir))
}

func TestTheIndexListsEveryRunbook(t *testing.T) {
	index, err := manual.Read(root + "/docs/runbooks/README.md")
	require.NoError(t, err)
	runbooks, err := manual.Paths(root + "/docs/runbooks")
	require.NoError(t, err)
	require.Subset(t, append(index.Links, "README.md"), runbooks)
}
