//go:build outage

package compat

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// Kafka Connect takes 90 s to give up on a change, which is why this has a build tag.
func TestSameAnswersWithoutKafka(t *testing.T) {
	java, ours := startBoth(t, map[string]string{})
	play(t, java, ours, []step{create(`{"name":"c","config":{`+source+`}}`, 201), await("/c/status", running)})
	broker.Stop()
	defer func() { require.NoError(t, broker.Brokers.Start(t.Context())) }()
	play(t, java, ours, []step{
		{line: "PUT /connectors/d/config", body: `{` + source + `}`, status: 500, differs: "try-again", ours: 503},
		{line: "GET /health", status: 500, until: `"unhealthy"`},
		await("/c/status", running),
		await("", `["c"]`),
	})
}
