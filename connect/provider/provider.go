// Package provider fills in a configuration's placeholders, such as
// ${env:NAME}, from the parts of its own machine that a process allows.
package provider

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/fault"
	"github.com/lifeboat-dr/lifeboat/internal/properties"
	"github.com/lifeboat-dr/lifeboat/internal/urioptions"
	"github.com/lifeboat-dr/lifeboat/internal/watched"
)

// Provider gives the value for a placeholder's path and key. Its errors hold nothing that it has read.
type Provider func(path, key string) (string, error)

// Set is providers by the names that placeholders use. A nil Set allows nothing.
type Set map[string]Provider

const notAllowedCode = "config.not_allowed"

var errNotAllowed = errors.New("this process does not allow it")

// Env gives the variables whose whole name matches one of the patterns. It
// never gives lifeboat's own settings, among which is the process's credential.
func Env(patterns ...string) (Provider, error) {
	var allowed []*regexp.Regexp
	for _, pattern := range patterns {
		compiled, err := regexp.Compile(strings.TrimSpace(pattern))
		if err != nil {
			return nil, err
		}
		compiled.Longest()
		allowed = append(allowed, compiled)
	}
	return func(path, name string) (string, error) {
		matches := slices.ContainsFunc(allowed, func(pattern *regexp.Regexp) bool { return pattern.FindString(name) == name })
		if path != "" || name == "" || !matches || strings.HasPrefix(name, "LIFEBOAT_") {
			return "", errNotAllowed
		}
		if value, set := os.LookupEnv(name); set {
			return value, nil
		}
		return "", errors.New("the variable is not set")
	}, nil
}

// File gives a key of a properties file that is, or lies under, one of the allowed paths.
func File(allowed ...string) Provider {
	return func(path, key string) (string, error) {
		text, err := readWithin(allowed, path)
		if err != nil {
			return "", err
		}
		values, err := properties.Parse(path, text)
		if value, found := values[key]; found || err != nil {
			return value, err
		}
		return "", errors.New("the file has no such key")
	}
}

// Directory gives the text of the file that the key names, without its last line break.
func Directory(allowed ...string) Provider {
	return func(path, key string) (string, error) {
		text, err := readWithin(allowed, filepath.Join(path, key))
		return strings.TrimRight(string(text), "\r\n"), err
	}
}

// readWithin follows a link only while it stays inside the allowed folder.
func readWithin(allowed []string, path string) ([]byte, error) {
	for _, base := range allowed {
		base = strings.TrimSpace(base)
		inner, err := filepath.Rel(base, path)
		if err != nil || base == "" || !filepath.IsLocal(inner) {
			continue
		}
		if inner == "." {
			base, inner = filepath.Dir(base), filepath.Base(base)
		}
		root, err := os.OpenRoot(base)
		if err != nil {
			return nil, err
		}
		return readRegular(root, inner)
	}
	return nil, errNotAllowed
}

func readRegular(root *os.Root, name string) ([]byte, error) {
	defer root.Close()
	// Opening a pipe would wait for ever.
	if info, err := root.Stat(name); err == nil && !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "read", Path: name, Err: errors.New("not a regular file")}
	}
	return watched.Read(root.Open(name))
}

// Resolve fills in every placeholder, once: a value that looks like one stays
// as it is. What is not allowed is a fault, and what is missing may yet appear.
func (s Set) Resolve(values config.Values) (Resolved, error) {
	resolved := Resolved{Values: maps.Clone(values)}
	hidden := map[string]string{}
	var failure error
	for _, name := range slices.Sorted(maps.Keys(values)) {
		resolved.Values[name] = config.Placeholder.ReplaceAllStringFunc(values[name], func(placeholder string) string {
			value, err := s.lookUp(placeholder)
			if err != nil && failure == nil {
				failure = explain(name, placeholder, err)
			}
			hidden[value] = placeholder
			return value
		})
		if err := CheckLogin(values[name], resolved.Values[name]); err != nil && failure == nil {
			failure = &fault.Error{Code: notAllowedCode, Msg: "cannot use " + name, Err: err, Remedy: "change the connector's configuration"}
		}
	}
	if failure != nil {
		return Resolved{}, failure
	}
	resolved.hideAll(hidden)
	return resolved, nil
}

// CheckLogin lets a URI log in as this machine only if it is written as one
// placeholder, so that the machine's owner has chosen the hosts.
func CheckLogin(written, filled string) error {
	err := urioptions.CheckLogin(filled)
	if err == nil || config.Placeholder.FindString(written) == strings.TrimSpace(written) {
		return nil
	}
	return fmt.Errorf("%w; keep the whole URI on the worker, and name it with a placeholder such as ${env:MONGO_URI}", err)
}

func (s Set) lookUp(placeholder string) (string, error) {
	parts := config.Placeholder.FindStringSubmatch(placeholder)
	if provide := s[parts[1]]; provide != nil {
		return provide(strings.TrimSpace(parts[2]), strings.TrimSpace(parts[3]))
	}
	return "", errNotAllowed
}

func explain(key, placeholder string, cause error) error {
	if !errors.Is(cause, errNotAllowed) {
		return fmt.Errorf("cannot fill in %s in %s: %w", placeholder, key, cause)
	}
	return &fault.Error{
		Code: notAllowedCode, Msg: fmt.Sprintf("cannot fill in %s in %s", placeholder, key), Err: cause,
		Remedy: "use the provider env, file or directory, and start the process with --allow-env or --allow-paths to cover it",
	}
}

// Reaches reports whether a placeholder may read a file, by its own path or its link's target.
func (s Set) Reaches(path string) bool {
	path, _ = filepath.Abs(path)
	target, _ := filepath.EvalSymlinks(path)
	for _, provide := range s {
		for _, candidate := range []string{path, target} {
			if _, err := provide(candidate, ""); !errors.Is(err, errNotAllowed) {
				return true
			}
		}
	}
	return false
}
