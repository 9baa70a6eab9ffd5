package mirror

import (
	"context"
	"fmt"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/kafka/security"
)

// Side is a cluster that a connector's keys describe.
type Side string

// The two ends of a copy.
const (
	Source Side = "source"
	Target Side = "target"
)

// Prefix starts the keys of the side.
func (s Side) Prefix() string { return string(s) + ".cluster." }

// Brokers declares the side's bootstrap.servers.
func (s Side) Brokers() config.Key[[]string] {
	return config.List(s.Prefix() + "bootstrap.servers").Check(checkBrokers)
}

// SecurityKeys declares the side's TLS and SASL keys.
func (s Side) SecurityKeys() (keys []config.Definition) {
	for _, key := range security.Keys {
		declare := config.String
		if key.Secret {
			declare = config.Password
		}
		keys = append(keys, declare(s.Prefix()+key.Name).Doc(key.Doc))
	}
	return keys
}

// Connect uses the connector's security keys or, if it has none, the process's
// own for these brokers. The two are never mixed, so a connector cannot weaken
// the link that the process's secrets travel on.
func (s Side) Connect(ctx context.Context, values config.Values, own *security.Source) (*kafka.Cluster, error) {
	brokers := s.Brokers().Get(values)
	credentials, err := security.Inline(s.Prefix(), values)
	if err == nil && credentials == nil {
		credentials, err = own.For(brokers)
	}
	var cluster *kafka.Cluster
	if err == nil {
		cluster, err = kafka.Connect(ctx, kafka.Config{Brokers: brokers, ClientID: "lifeboat-mirror", Security: credentials})
	}
	return cluster, s.Wrap(err)
}

// Wrap says which cluster an error came from. It keeps nil.
func (s Side) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s cluster: %w", s, err)
}

// CheckSecurity leaves keys with placeholders to the worker, which checks them once they are filled in.
func (s Side) CheckSecurity(values config.Values) error {
	for name, value := range values {
		if strings.HasPrefix(name, s.Prefix()) && config.Placeholder.MatchString(value) {
			return nil
		}
	}
	_, err := security.Inline(s.Prefix(), values)
	return err
}
