package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// ModuleRoot finds the folder of go.mod, from the working directory upwards.
func ModuleRoot() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for {
		if exists(filepath.Join(dir, "go.mod")) {
			return dir, nil
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", errors.New("no go.mod here or above: run this inside the lifeboat repository")
		}
		dir = parent
	}
}

// cached returns the cache's folder of that name, and has install fill it the
// first time. Parallel callers wait for one installer. The folder counts only
// once it is marked, so an install that was cut off is done again.
func cached(ctx context.Context, name string, install func(dir string) error) (string, error) {
	cache, err := cacheRoot()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, name)
	mark := filepath.Join(dir, ".installed")
	if exists(mark) {
		return dir, nil
	}
	lock, err := waitForLock(ctx, dir+".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if exists(mark) {
		return dir, nil
	}
	fmt.Fprintf(os.Stderr, "installing %s into %s\n", name, cache)
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := install(dir); err != nil {
		return "", fmt.Errorf("install %s: %w", name, err)
	}
	return dir, os.WriteFile(mark, nil, 0o600)
}

// fromConda returns the cache's folder with a package of conda-forge. The advice is for a machine without conda.
func fromConda(ctx context.Context, name, version, advice string) (string, error) {
	return cached(ctx, name+"-"+version, func(dir string) error {
		conda, err := FindTool(advice, "micromamba", "mamba", "conda")
		if err != nil {
			return err
		}
		_, err = RunTool(ctx, conda, "create", "--yes", "--quiet", "--prefix", dir,
			"--override-channels", "--channel", "conda-forge", name+"="+version)
		return err
	})
}

func cacheRoot() (string, error) {
	root, err := ModuleRoot()
	if err != nil {
		return "", err
	}
	cache := filepath.Join(root, ".cache")
	if err := os.MkdirAll(cache, 0o750); err != nil {
		return "", err
	}
	// Installers record absolute paths, which must hold for all who share the cache.
	return filepath.EvalSymlinks(cache)
}

// tryLock takes a lock that ends when the file is closed or the process dies.
func tryLock(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func waitForLock(ctx context.Context, path string) (*os.File, error) {
	for {
		file, err := tryLock(path)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return file, err
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("wait for %s: %w", path, ctx.Err())
		case <-time.After(pollInterval):
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// FindTool returns the path of the first of the names that is on PATH. If none
// is, the error gives the advice.
func FindTool(advice string, names ...string) (string, error) {
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not on PATH: %s", strings.Join(names, " or "), advice)
}

// RunTool runs a program to its end. Its output is returned, and is part of any error.
func RunTool(ctx context.Context, path string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, path, args...)
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	done, err := launch(cmd, false, false)
	if err == nil {
		err = <-done
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", filepath.Base(path), err, output.String())
	}
	return output.String(), nil
}
