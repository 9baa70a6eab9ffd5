package recovery

import (
	"cmp"
	"context"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/source"
)

// The source and the sink give these keys the same names.
var (
	uriKey   = source.URI.Name()
	adminKey = source.AdminURI.Name()
)

// address is a MongoDB's URI, or why its placeholders cannot be filled in.
type address struct {
	uri string
	err error
}

func (a address) connect(ctx context.Context) (*mongodb.Client, error) {
	if a.err != nil {
		return nil, a.err
	}
	client, err := mongodb.Connect(ctx, a.uri)
	if err != nil {
		return nil, err
	}
	if err := client.PassWriteBlock(ctx); err != nil {
		client.Close()
		return nil, err
	}
	return client, nil
}

func (s *Site) address(c control.Connector, key string) address {
	resolved, err := s.Resolve(c, key)
	return address{source.URI.Get(config.Values{uriKey: resolved.Values[key]}), err}
}

// adminAddress has the rights to block writes, and to serve the reversed stream.
func (s *Site) adminAddress(c control.Connector) address {
	if source.AdminURI.Get(c.Config) == "" {
		return s.address(c, uriKey)
	}
	return s.address(c, adminKey)
}

// adminURI is that address as it is stored, with any placeholders.
func adminURI(c control.Connector) string {
	return cmp.Or(source.AdminURI.Get(c.Config), source.URI.Get(c.Config))
}

func withMongo[T any](ctx context.Context, at address, use func(*mongodb.Client) (T, error)) (none T, err error) {
	client, err := at.connect(ctx)
	if err != nil {
		return none, err
	}
	defer client.Close()
	return use(client)
}
