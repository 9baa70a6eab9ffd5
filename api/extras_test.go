package api_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/connect/logs"
)

func TestTopicsAndLoggers(t *testing.T) {
	s := newSite(t, "api")
	worker := s.start("worker", "worker")
	s.create("")
	const none, counts = `{"c":{"topics":[]}}` + "\n", `{"c":{"topics":["counts"]}}` + "\n"
	topics := func() string { return s.want(200, "GET /connectors/c/topics", "") }
	s.await("the topic", func() bool { return topics() == counts })
	s.want(202, "PUT /connectors/c/topics/reset", "")
	require.Equal(t, none, topics())

	require.JSONEq(t, `{"root":{"level":"INFO","last_modified":null}}`, s.want(200, "GET /admin/loggers", ""))
	s.want(404, "GET /admin/loggers/connector.c", "")
	s.want(400, "PUT /admin/loggers/root", `{"level":"loud"}`)
	require.NotContains(t, worker.LogTail(50), "counted")
	s.want(204, "PUT /admin/loggers/connector.c?scope=cluster", `{"level":"debug"}`)
	s.want(204, "POST /connectors/c/tasks/0/restart", "")
	s.await("the topic's return", func() bool { return topics() == counts })
	s.positions()
	require.Contains(t, worker.LogTail(50), "counted")
	require.JSONEq(t, `["connector.c","root"]`, s.want(200, "PUT /admin/loggers/ROOT", `{"level":"WARN"}`))
	require.Equal(t, "WARN", get[logs.Setting](s, "/admin/loggers/connector.c").Level)

	s.restartAPI()
	require.Equal(t, counts, topics())
	s.want(204, "DELETE /connectors/c", "")
	require.Equal(t, none, topics())
}

func TestPlaceholdersResolveOnTheWorker(t *testing.T) {
	s := newSite(t, "api")
	s.Secrets = t.TempDir()
	worker := s.start("worker", "worker")
	s.want(204, "PUT /admin/loggers/root?scope=cluster", `{"level":"debug"}`)
	placeholder := "${directory:" + s.Secrets + ":password}"
	require.Contains(t, s.create(fmt.Sprintf(`,"store.password":%q,"connection.uri":%[1]q`, placeholder)+s.trouble("quoting")),
		`"store.password":"`+placeholder)
	s.awaitState("RUNNING", "no such file")
	put(t, s.Secrets, "password", "hunter\"2\n")
	s.awaitState("RUNNING", `"`+placeholder+`" was refused`)
	s.trouble("")
	require.Equal(t, 2*len(`hunter"2`), s.positions()[0].Secrets)
	put(t, s.Secrets, "password", "hunter-twenty")
	s.await("the rotated secret", func() bool { return s.positions()[0].Secrets == 2*len("hunter-twenty") })

	s.want(200, "PATCH /connectors/c/config", fmt.Sprintf(`{"batch.size":%q}`, placeholder))
	s.awaitState("FAILED", "batch.size: is not valid once its placeholders are filled in")
	s.want(200, "PATCH /connectors/c/config", fmt.Sprintf(`{"batch.size":"${directory:%s:trouble}"}`, s.dir))
	s.awaitState("FAILED", "config.not_allowed")
	s.want(400, "PATCH /connectors/c/config", fmt.Sprintf(`{"tasks.max":%q}`, placeholder))

	logged, err := os.ReadFile(worker.LogPath())
	require.NoError(t, err)
	require.Contains(t, string(logged), "counted")
	require.NotRegexp(t, "(?i)hunter", string(logged))
}
