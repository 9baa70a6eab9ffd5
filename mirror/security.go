package mirror

import (
	"context"
	"fmt"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/kafka/security"
)

const sourcePrefix = "source.cluster."

func securityKeys() (keys []config.Definition) {
	for _, key := range security.Keys {
		declare := config.String
		if key.Secret {
			declare = config.Password
		}
		keys = append(keys, declare(sourcePrefix+key.Name).Doc(key.Doc))
	}
	return keys
}

// connectSource uses the connector's security keys or, if it has none, the
// worker's for these brokers. The two are never mixed, so a connector cannot
// weaken the link that the worker's secrets travel on.
func connectSource(ctx context.Context, task *connect.Task) (*kafka.Cluster, error) {
	brokers := sourceBrokers.Get(task.Config)
	credentials, err := security.Inline(sourcePrefix, task.Config)
	if err == nil && credentials == nil {
		credentials, err = task.Site.Security.For(brokers)
	}
	var source *kafka.Cluster
	if err == nil {
		source, err = kafka.Connect(ctx, kafka.Config{Brokers: brokers, ClientID: "lifeboat-mirror", Security: credentials})
	}
	if err != nil {
		return nil, fmt.Errorf("source cluster: %w", err)
	}
	return source, nil
}
