package observe

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/recovery/status"
	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(inRepository(t, path...))
	require.NoError(t, err)
	return string(text)
}

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	path, err := servers.Prometheus(t.Context(), "promtool")
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Stdin = strings.NewReader(input)
	out, complaint, code := run(t, cmd)
	require.Zero(t, code, out+complaint)
}

func TestAlertsFireAndNameTheirRunbooks(t *testing.T) {
	t.Parallel()
	promtool(t, "", "test", "rules", inRepository(t, "deploy", "prometheus", "alerts_test.yml"))
	tests := read(t, "deploy", "prometheus", "alerts_test.yml")
	rules := strings.Split(read(t, "deploy", "prometheus", "alerts.yml"), "- alert: ")[1:]
	require.NotEmpty(t, rules)
	for _, rule := range rules {
		require.Contains(t, tests, "alertname: "+strings.Fields(rule)[0]+"\n")
		runbook := regexp.MustCompile(`runbook: ([^#\s]+)#?(\S*)`).FindStringSubmatch(rule)
		require.NotNil(t, runbook, rule)
		require.Contains(t, strings.ToLower(read(t, runbook[1])), "# "+strings.ReplaceAll(runbook[2], "-", " "))
	}
}

func startPrometheus(t *testing.T, targets ...string) *stack.API {
	t.Helper()
	path, err := servers.Prometheus(t.Context(), "prometheus")
	require.NoError(t, err)
	address, err := servers.FreeAddress(t.Context())
	require.NoError(t, err)
	dir := t.TempDir()
	config := filepath.Join(dir, "prometheus.yml")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil,
		"scrape_configs: [{job_name: lifeboat, scrape_interval: 2s, static_configs: [{targets: ['%s']}]}]", strings.Join(targets, "', '")), 0o600))
	server := &servers.Process{Name: "prometheus", Dir: dir, Command: []string{
		path, "--config.file", config, "--storage.tsdb.path", dir, "--web.listen-address", address,
	}}
	require.NoError(t, server.Start(t.Context()))
	t.Cleanup(server.Kill)
	return &stack.API{URL: "http://" + address}
}

func awaitSeries(t *testing.T, prometheus *stack.API, query string) {
	t.Helper()
	eventually(t, func() error {
		var reply struct {
			Data struct{ Result []json.RawMessage }
		}
		err := prometheus.Call(t.Context(), http.MethodGet, "/api/v1/query?query="+url.QueryEscape(query), nil, &reply)
		if err == nil && len(reply.Data.Result) == 0 {
			return fmt.Errorf("%s finds nothing", query)
		}
		return err
	})
}

func TestQueriesFindTheRealMetrics(t *testing.T) {
	t.Parallel()
	s := newSites(t, stacktest.Options{APIArgs: []string{"--retention-bytes", "1000000000"}})
	address, err := servers.FreeAddress(t.Context())
	require.NoError(t, err)
	worker, monitor := s.Process(stack.Sink), &stack.API{URL: "http://" + address}
	worker.Terminate(t.Context())
	worker.Command = append(worker.Command, "--metrics-listen", address)
	require.NoError(t, worker.Start(t.Context()))
	s.Create()
	prometheus := startPrometheus(t, address, strings.TrimPrefix(s.DR.API.URL, "http://"), strings.TrimPrefix(s.Prod.API.URL, "http://"))
	s.await(status.Healthy, "")
	s.write(300)

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, "deploy", "grafana", "lifeboat.json")), &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			awaitSeries(t, prometheus, strings.NewReplacer("$stream", s.Chain.Topic, "$__rate_interval", "1m").Replace(target.Expr))
		}
	}
	documented := read(t, "docs", "monitoring.md")
	for _, name := range regexp.MustCompile(`lifeboat_\w+`).FindAllString(read(t, "deploy", "prometheus", "alerts.yml")+documented, -1) {
		awaitSeries(t, prometheus, name)
	}
	awaitSeries(t, prometheus, "lifeboat_sink_writes_total >= 300")
	awaitSeries(t, prometheus, `lifeboat_oplog_window_seconds{standby=""}`)

	for _, process := range []*stack.API{s.DR.API, monitor} {
		require.NoError(t, process.Call(t.Context(), http.MethodGet, "/ready", nil, nil))
		text, complaint, code := run(t, exec.CommandContext(t.Context(), "curl", "--silent", "--show-error", "--fail", process.URL+"/metrics"))
		require.Zero(t, code, complaint)
		promtool(t, text, "check", "metrics")
		for _, name := range regexp.MustCompile(`(?m)^lifeboat_\w+`).FindAllString(text, -1) {
			require.Contains(t, documented, "`"+name+"`")
		}
	}

	// A worker that has lost its API is not ready, and must not be restarted for that.
	s.Process(stack.DRAPI).Kill()
	awaitSeries(t, prometheus, "lifeboat_worker_registered == 0")
	require.ErrorContains(t, monitor.Call(t.Context(), http.MethodGet, "/ready", nil, nil), "503")
	require.NoError(t, monitor.Call(t.Context(), http.MethodGet, "/live", nil, nil))
}
