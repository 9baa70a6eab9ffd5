// Package watched follows small files that change while the process runs, such
// as certificates and credentials.
package watched

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	interval = time.Second
	maxBytes = 1 << 20
)

// Value is what a set of files holds. It is safe for concurrent use.
type Value[T any] struct {
	paths []string
	parse func(contents [][]byte) (T, error)

	mu       sync.Mutex
	checked  time.Time
	contents [][]byte
	current  T
	warned   string
}

// Open reads the files, and gives parse their contents in order. An empty path has nil contents.
func Open[T any](parse func(contents [][]byte) (T, error), paths ...string) (*Value[T], error) {
	v := &Value[T]{paths: paths, parse: parse}
	if err := v.refresh(); err != nil {
		return nil, err
	}
	return v, nil
}

// Get returns a value that is at most a second old. While the files are
// unusable, as between the writing of a certificate and of its key, it returns the last good one.
func (v *Value[T]) Get() T {
	v.mu.Lock()
	defer v.mu.Unlock()
	if time.Since(v.checked) < interval {
		return v.current
	}
	if err := v.refresh(); err == nil {
		v.warned = ""
	} else if err.Error() != v.warned {
		v.warned = err.Error()
		slog.Error("a changed file is not usable, so its earlier contents stay in force", "error", err)
	}
	return v.current
}

func (v *Value[T]) refresh() (err error) {
	v.checked = time.Now()
	contents := make([][]byte, len(v.paths))
	for i, path := range v.paths {
		if path == "" {
			continue
		}
		if contents[i], err = Read(os.Open(path)); err != nil {
			return err
		}
	}
	if v.contents != nil && slices.EqualFunc(contents, v.contents, bytes.Equal) {
		return nil
	}
	parsed, err := v.parse(contents)
	if err != nil {
		return fmt.Errorf("%s: %w", strings.TrimSpace(strings.Join(v.paths, " ")), err)
	}
	v.contents, v.current = contents, parsed
	return nil
}

// Read takes the results of opening a file of at most 1 MiB, and returns its
// text without a byte order mark.
func Read(file *os.File, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	switch {
	case len(text) > maxBytes:
		return nil, fmt.Errorf("%s is larger than %d bytes", file.Name(), maxBytes)
	case bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")):
		return nil, fmt.Errorf("%s is in UTF-16; save it as UTF-8", file.Name())
	}
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
}
