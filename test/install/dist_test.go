//go:build dist

package install

import (
	"debug/buildinfo"
	"debug/elf"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/servers"
)

var (
	version   = flag.String("version", "", "the version that make dist was given")
	platforms = flag.String("platforms", "", "the platforms that it was given")
)

// stranger has no lifeboat yet, and shares only Go's caches with the checkout.
func stranger(t *testing.T) (s *shell, checkout string) {
	checkout, err := filepath.Abs(root)
	require.NoError(t, err)
	s = newShell(t)
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOENV"} {
		value, err := servers.RunTool(t.Context(), "go", "env", name)
		require.NoError(t, err)
		s.export(name + "=" + strings.TrimSpace(value))
	}
	// Go's telemetry would still be writing to the home folder while that is removed.
	s.must("go", "telemetry", "off")
	return s, checkout
}

func (s *shell) runChain() {
	s.export("PATH=" + filepath.Join(s.dir, ".local/bin") + ":" + os.Getenv("PATH"))
	on, shop := s.trial()
	require.Contains(s.t, s.follow(twoSites), "EQUAL by checksum")
	requireFollowing(s.t, on, shop)
}

func TestDistHoldsAStaticBinaryForEachPlatform(t *testing.T) {
	s, checkout := stranger(t)
	sums := s.must("sh", "-c", `cd "$0/dist" && shasum -a 256 --check SHA256SUMS`, checkout)
	require.NotEmpty(t, *platforms)
	for platform := range strings.FieldsSeq(*platforms) {
		system, arch, _ := strings.Cut(platform, "/")
		name := strings.Join([]string{"lifeboat", *version, system, arch}, "-")
		require.Contains(t, sums, name+".tar.gz: OK")
		s.must("tar", "-xzf", filepath.Join(checkout, "dist", name+".tar.gz"))
		binary := filepath.Join(s.dir, name, "lifeboat")
		info, err := buildinfo.ReadFile(binary)
		require.NoError(t, err)
		for _, setting := range []string{"GOOS=" + system, "GOARCH=" + arch, "CGO_ENABLED=0"} {
			require.Contains(t, info.String(), setting)
		}
		if system == "linux" {
			file, err := elf.Open(binary)
			require.NoError(t, err)
			require.False(t, slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }), "%s needs a loader", name)
			require.NoError(t, file.Close())
		}
	}
}

func TestDistArchiveRunsTheChain(t *testing.T) {
	s, checkout := stranger(t)
	platform := runtime.GOOS + "-" + runtime.GOARCH
	name := "lifeboat-" + *version + "-" + platform
	s.must("cp", filepath.Join(checkout, "dist", name+".tar.gz"), filepath.Join(checkout, "dist/SHA256SUMS"), ".")
	s.place("linux-amd64", platform)
	require.Contains(t, s.follow(fromArchive), "lifeboat version "+*version+"\n")
	s.runChain()

	s.place("/usr/local/bin", filepath.Join(s.dir, ".local/bin"))
	for _, unit := range []string{"lifeboat.service", "lifeboat-worker@.service"} {
		s.write(unit, s.local(read(t, s.dir, name, "deploy/systemd", unit)))
	}
	require.Empty(t, s.must("systemd-analyze", "verify", "./lifeboat.service", "./lifeboat-worker@sink.service"))
}

func TestDistCloneRunsTheChain(t *testing.T) {
	s, checkout := stranger(t)
	s.export("REPOSITORY=file://" + checkout)
	require.Contains(t, s.follow(fromSource), "lifeboat version ")
	s.runChain()
}

func TestDistDockerfileBuildsFromItsContext(t *testing.T) {
	s, checkout := stranger(t)
	for line := range strings.Lines(read(t, root, ".dockerignore")) {
		if path, admitted := strings.CutPrefix(strings.TrimSpace(line), "!"); admitted {
			s.must("sh", "-c", `mkdir -p "$(dirname "$1")" && cp -R "$0/$1" "$1"`, checkout, path)
		}
	}
	dockerfile := read(t, root, "Dockerfile")
	s.export("VERSION=" + *version)
	s.script(regexp.MustCompile(`(?s)RUN (CGO_ENABLED.*?)\n\n`).FindStringSubmatch(dockerfile)[1])
	for _, copied := range regexp.MustCompile(`(?m)^COPY (?:--from=build /src/)?(\S+)`).FindAllStringSubmatch(dockerfile, -1) {
		s.script("ls -d " + copied[1])
	}
	require.Equal(t, "lifeboat version "+*version+"\n", s.must("bin/lifeboat", "--version"))
}
