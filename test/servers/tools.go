package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// apt lets one caller at a time refresh its lists.
var apt sync.Mutex

// Prometheus returns "prometheus" or "promtool", from PATH or else from Debian's
// package, which is unpacked in the cache. conda-forge's package has no promtool.
func Prometheus(ctx context.Context, program string) (string, error) {
	if path, err := exec.LookPath(program); err == nil {
		return path, nil
	}
	dir, err := cached(ctx, "prometheus", func(dir string) error {
		if _, err := FindTool("without it, put prometheus and promtool on PATH", "apt-get"); err != nil {
			return err
		}
		apt.Lock()
		defer apt.Unlock()
		// Only root can refresh the lists, and those at hand may do.
		const script = `mkdir -p "$0" && cd "$0" && { apt-get download prometheus || { apt-get update && apt-get download prometheus; }; } &&
			dpkg --extract prometheus_*.deb . && rm prometheus_*.deb`
		if _, err := RunTool(ctx, "sh", "-c", script, dir); err != nil {
			return fmt.Errorf("run apt-get update, or put prometheus and promtool on PATH: %w", err)
		}
		return nil
	})
	return filepath.Join(dir, "usr", "bin", program), err
}

// Chromium returns the browser on PATH. If there is none, root gets Debian's installed.
func Chromium(ctx context.Context) (string, error) {
	find := func() (string, error) {
		return FindTool("install one of them, as with apt-get install chromium", "chromium", "chromium-browser", "google-chrome")
	}
	path, missing := find()
	if _, err := exec.LookPath("apt-get"); missing == nil || err != nil || os.Geteuid() != 0 {
		return path, missing
	}
	apt.Lock()
	defer apt.Unlock()
	for _, args := range [][]string{{"update"}, {"install", "--yes", "--no-install-recommends", "chromium", "fonts-dejavu-core"}} {
		if _, err := RunTool(ctx, "apt-get", append([]string{"--quiet", "--option", "DPkg::Lock::Timeout=300"}, args...)...); err != nil {
			return "", errors.Join(missing, err)
		}
	}
	return find()
}
