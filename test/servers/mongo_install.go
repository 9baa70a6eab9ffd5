package servers

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
)

// installMongo returns a mongod of that release (such as "8.0" or "8.0.23"), from PATH if that one fits.
func installMongo(ctx context.Context, version string) (string, error) {
	if path, err := exec.LookPath("mongod"); err == nil && mongodIs(ctx, path, version) {
		return path, nil
	}
	dir, err := fromConda(ctx, "mongodb", version, "install one of them to fetch MongoDB from conda-forge, or put mongod "+version+" on PATH")
	return filepath.Join(dir, "bin", "mongod"), err
}

func mongodIs(ctx context.Context, path, version string) bool {
	banner, err := RunTool(ctx, path, "--version")
	first, _, _ := strings.Cut(banner, "\n")
	return err == nil && strings.HasPrefix(first+".", "db version v"+version+".")
}
