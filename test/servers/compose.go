package servers

import (
	"context"
	"path/filepath"
)

// Compose returns docker-compose, which can read a file without an engine.
func Compose(ctx context.Context) (string, error) {
	dir, err := fromConda(ctx, "docker-compose", "5.5.1", "install one of them to fetch docker-compose from conda-forge")
	return filepath.Join(dir, "bin", "docker-compose"), err
}
