package security

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/lifeboat-dr/lifeboat/internal/properties"
)

const brokersKey = "bootstrap.servers"

// Source gives one cluster's credentials as they are now. A nil Source is
// plaintext. It is safe for concurrent use.
type Source struct {
	// path is the properties file, or empty if the settings are fixed.
	path string
	// read gives the file's properties as they are now.
	read func() (map[string]string, error)
	// prefix picks the cluster in the file. A cluster with one must still have brokers there.
	prefix  string
	brokers []string

	mu      sync.Mutex
	current Credentials
	// digest covers the settings and stores that current was made from.
	digest [sha256.Size]byte
	warned string
	others map[string]*Source
}

// Open reads the site's own cluster from a properties file. An empty path gives nil.
func Open(path string) (*Source, error) {
	if path == "" {
		return nil, nil //nolint:nilnil // A nil Source is plaintext.
	}
	return OpenWith(path, func() (map[string]string, error) { return properties.Read(path) })
}

// OpenWith is Open for a file of another layout, which read translates.
func OpenWith(path string, read func() (map[string]string, error)) (*Source, error) {
	s := &Source{path: path, read: read, others: map[string]*Source{}}
	return s, s.reload()
}

// Inline takes the properties under prefix from someone who may not use this
// machine's files. It gives nil if there are none. A blank value counts as absent.
func Inline(prefix string, values map[string]string) (*Source, error) {
	given := under(prefix, values)
	maps.DeleteFunc(given, func(_, value string) bool { return value == "" })
	if len(given) == 0 {
		return nil, nil //nolint:nilnil // A nil Source is plaintext.
	}
	for _, key := range fileKeys {
		if given.get(key) != "" {
			return nil, fmt.Errorf("%s%s is for a store on the worker: give PEM text here, or describe the cluster in the worker's --kafka-config file", prefix, key.Name)
		}
	}
	if _, isFile := tokenFile(given.get(tokenURL)); isFile {
		return nil, fmt.Errorf("%s%s may name a file only in the worker's --kafka-config file", prefix, tokenURL.Name)
	}
	current, err := given.credentials()
	if err != nil {
		return nil, fmt.Errorf("under %s*: %w", prefix, err)
	}
	return &Source{current: current}, nil
}

// For finds another cluster in the file: one whose NAME.bootstrap.servers lists
// all of brokers. It gives nil if there is none, so the file's secrets go only
// to addresses that the file names.
func (s *Source) For(brokers []string) (*Source, error) {
	if s == nil {
		return nil, nil //nolint:nilnil // A nil Source is plaintext.
	}
	values, err := s.read()
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if prefix, ok := strings.CutSuffix(name, "."+brokersKey); ok && lists(values[name], brokers) {
			return s.other(prefix+".", brokers)
		}
	}
	return nil, nil //nolint:nilnil // A nil Source is plaintext.
}

// other keeps a cluster's Source, so that its last good credentials outlive a task's restart.
func (s *Source) other(prefix string, brokers []string) (*Source, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := prefix + strings.Join(brokers, ",")
	if s.others[id] == nil {
		other := &Source{path: s.path, read: s.read, prefix: prefix, brokers: brokers}
		if err := other.reload(); err != nil {
			return nil, err
		}
		s.others[id] = other
	}
	return s.others[id], nil
}

func lists(list string, brokers []string) bool {
	listed := strings.Split(strings.ToLower(strings.Join(strings.Fields(list), "")), ",")
	return !slices.ContainsFunc(brokers, func(addr string) bool { return !slices.Contains(listed, strings.ToLower(addr)) })
}

// Current reads the file and its stores again. While they are unusable, as in
// the middle of a rotation, it gives the last good credentials.
func (s *Source) Current() Credentials {
	if s == nil {
		return Credentials{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.path == "" {
		return s.current
	}
	if err := s.reload(); err == nil {
		s.warned = ""
	} else if err.Error() != s.warned {
		s.warned = err.Error()
		slog.Warn("keeping the earlier Kafka credentials", "error", err)
	}
	return s.current
}

func (s *Source) reload() error {
	values, err := s.read()
	if err != nil {
		return err
	}
	switch {
	case len(values) == 0:
		err = errors.New("it has no properties")
	case s.prefix != "" && !lists(values[s.prefix+brokersKey], s.brokers):
		err = fmt.Errorf("%s no longer lists these brokers", brokersKey)
	default:
		err = s.adopt(under(strings.ToLower(s.prefix), values))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", strings.TrimSpace(s.path+" "+strings.TrimSuffix(s.prefix, ".")), err)
	}
	return nil
}

// adopt skips settings that have not changed: opening a store is slow by design.
func (s *Source) adopt(given settings) error {
	// A store that cannot be read is reported when it is opened.
	trust, _ := os.ReadFile(given.get(trustFile))
	key, _ := os.ReadFile(given.get(keyFile))
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %x %x", given, sha256.Sum256(trust), sha256.Sum256(key)))
	if digest == s.digest {
		return nil
	}
	current, err := given.credentials()
	if err == nil {
		s.current, s.digest = current, digest
	}
	return err
}

// SecretFiles lists the properties file, and the keystores and tokens that it names for any cluster.
func (s *Source) SecretFiles() ([]string, error) {
	if s == nil {
		return nil, nil
	}
	values, err := s.read()
	files := []string{s.path}
	for name, value := range values {
		name = strings.ToLower(name)
		if path, ok := tokenFile(value); ok && strings.HasSuffix(name, tokenURL.Name) {
			files = append(files, path)
		} else if value != "" && strings.HasSuffix(name, keyFile.Name) {
			files = append(files, value)
		}
	}
	return files, err
}
