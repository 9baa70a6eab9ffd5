package setup

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/recovery"
)

// Site is a site's API, and what it held when it was surveyed.
type Site struct {
	api *client.Client
	recovery.Description
	clusterID string
}

// Survey asks a site's API what it holds.
func Survey(ctx context.Context, api *client.Client) (*Site, error) {
	s := &Site{api: api}
	var root struct {
		ClusterID string `json:"kafka_cluster_id"`
	}
	if err := s.call(ctx, http.MethodGet, "/", nil, &root); err != nil {
		return nil, err
	}
	s.clusterID = root.ClusterID
	return s, s.call(ctx, http.MethodPost, "/peer/"+recovery.DescribeCall.Name, struct{}{}, &s.Description)
}

func (s *Site) call(ctx context.Context, method, path string, body, into any) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	return s.api.Call(ctx, method, path, body, into)
}

// part returns the connector of that name, or nil.
func (s *Site) part(name string) *recovery.Part {
	if i := slices.IndexFunc(s.Parts, func(p recovery.Part) bool { return p.Name == name }); i >= 0 {
		return &s.Parts[i]
	}
	return nil
}

func connectorPath(name, rest string) string { return "/connectors/" + url.PathEscape(name) + rest }

// validate has the API judge a configuration, since only that site has the files that it may name.
func (s *Site) validate(ctx context.Context, values config.Values) (warnings []string, err error) {
	var verdict struct {
		Configs []struct {
			Value struct{ Errors, Warnings []string }
		}
	}
	path := "/connector-plugins/" + url.PathEscape(connect.ClassName.Get(values)) + "/config/validate"
	if err := s.call(ctx, http.MethodPut, path, values, &verdict); err != nil {
		return nil, err
	}
	var mistakes []string
	for _, key := range verdict.Configs {
		mistakes, warnings = append(mistakes, key.Value.Errors...), append(warnings, key.Value.Warnings...)
	}
	if len(mistakes) > 0 {
		return nil, fmt.Errorf("connector %s: %s", connect.Name.Get(values), strings.Join(mistakes, "; "))
	}
	return warnings, nil
}
