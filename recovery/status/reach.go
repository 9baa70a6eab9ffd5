package status

import (
	"context"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/connect/provider"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/kafka/security"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/mirror"
	"github.com/lifeboat-dr/lifeboat/sink"
)

// Reach connects to the servers that connectors name, with this process's own
// credentials and providers. Any error from using them must pass through Hide.
type Reach struct {
	Security  *security.Source
	Providers provider.Set
}

// Mongo connects to the MongoDB of a source or a sink, whose key is the same.
func (r Reach) Mongo(ctx context.Context, c *control.Connector) (*mongodb.Client, error) {
	resolved, err := r.Providers.Resolve(c.Config)
	if err != nil {
		return nil, err
	}
	return mongodb.Connect(ctx, sink.URI.Get(resolved.Values))
}

// Kafka connects to the cluster that a mirror copies from.
func (r Reach) Kafka(ctx context.Context, c *control.Connector) (*kafka.Cluster, error) {
	resolved, err := r.Providers.Resolve(c.Config)
	if err != nil {
		return nil, err
	}
	return mirror.Source.Connect(ctx, resolved.Values, r.Security)
}

// Hide takes a connector's secrets out of an error's text. The connector may be nil.
func (r Reach) Hide(c *control.Connector, err error) error {
	if c == nil || err == nil {
		return err
	}
	resolved, _ := r.Providers.Resolve(c.Config) // What cannot be read was not used.
	return &hiddenError{err, config.RedactValues(c.Class.Keys, c.Config, resolved.Hide(err.Error()))}
}

type hiddenError struct {
	cause error
	text  string
}

func (e *hiddenError) Error() string { return e.text }
func (e *hiddenError) Unwrap() error { return e.cause }
