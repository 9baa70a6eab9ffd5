package api

import (
	"net/http"

	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/connect/provider"
)

// Resolve fills in the placeholders of a connector's keys, such as
// connection.uri, with the providers that the API itself allows. The values
// must reach no reply, and an error from using them must pass through Hide.
func (o Options) Resolve(c control.Connector, keys ...string) (provider.Resolved, error) {
	wanted := map[string]string{}
	for _, key := range keys {
		wanted[key] = c.Config[key]
	}
	resolved, err := o.Providers.Resolve(wanted)
	if err != nil {
		return resolved, problem(http.StatusConflict, "for this call the API too needs the secrets of connector %s: %v", c.Name, err)
	}
	return resolved, nil
}
