package mirror

import (
	"context"
	"fmt"
	"strings"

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

// ConnectSource reaches the cluster that a mirror copies from. It uses the
// connector's security keys or, if it has none, the process's own for these
// brokers. The two are never mixed, so a connector cannot weaken the link that
// the process's secrets travel on.
func ConnectSource(ctx context.Context, values config.Values, own *security.Source) (*kafka.Cluster, error) {
	brokers := sourceBrokers.Get(values)
	credentials, err := security.Inline(sourcePrefix, values)
	if err == nil && credentials == nil {
		credentials, err = own.For(brokers)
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

// checkSecurity leaves keys with placeholders to the worker, which checks them once they are filled in.
func checkSecurity(values config.Values) error {
	for name, value := range values {
		if strings.HasPrefix(name, sourcePrefix) && config.Placeholder.MatchString(value) {
			return nil
		}
	}
	_, err := security.Inline(sourcePrefix, values)
	return err
}
