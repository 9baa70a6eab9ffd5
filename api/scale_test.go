//go:build scale

package api_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// The times are logged and not judged, since they depend on the machine.
func TestFiveHundredConnectors(t *testing.T) {
	const connectors = 500
	s := newSite(t, "api")
	for i := range connectors {
		s.want(201, fmt.Sprintf("PUT /connectors/c%d/config", i), `{"connector.class":"Counter"}`)
	}
	for _, line := range []string{"GET /connectors/c0/status", "GET /connectors?expand=status"} {
		times := make([]time.Duration, 50)
		for i := range times {
			began := time.Now()
			s.want(200, line, "")
			times[i] = time.Since(began)
		}
		slices.Sort(times)
		t.Logf("%s: median %s", line, times[len(times)/2])
	}
	began := time.Now()
	s.restartAPI()
	s.want(202, "PUT /connectors/c0/pause", "")
	t.Logf("from a kill to an acknowledged change: %s", time.Since(began))
	require.Len(t, get[[]string](s, "/connectors"), connectors)
}
