package servers

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// Python returns the interpreter of a virtual environment that holds what a requirements file lists.
func Python(ctx context.Context, requirements string) (string, error) {
	pinned, err := os.ReadFile(requirements)
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256(pinned)
	home, err := cached(ctx, fmt.Sprintf("python-%x", digest[:4]), func(dir string) error {
		python, err := FindTool("install Python 3.15 or later, with its venv module", "python3")
		if err == nil {
			_, err = RunTool(ctx, python, "-m", "venv", dir)
		}
		if err == nil {
			_, err = RunTool(ctx, filepath.Join(dir, "bin", "python"), "-m", "pip", "install", "--quiet", "--requirement", requirements)
		}
		return err
	})
	return filepath.Join(home, "bin", "python"), err
}
