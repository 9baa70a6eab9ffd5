package api_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/api"
	"github.com/lifeboat-dr/lifeboat/connect/control"
)

func TestConnectorLifecycle(t *testing.T) {
	s := newSite(t, "standalone")
	require.NotEmpty(t, get[map[string]string](s, "/")["kafka_cluster_id"])
	require.JSONEq(t, `[]`, s.want(200, "GET /connectors", ""))
	require.JSONEq(t, `[]`, s.want(200, "GET /subjects", ""))

	const config = `{"name":"c","connector.class":"Counter","tasks.max":"1"}`
	const info = `{"name":"c","type":"source","config":` + config + `,"tasks":[{"connector":"c","task":0}]}`
	status, reply, header := s.send("POST /connectors/", "\ufeff"+`{"name":" c ","config":{"connector.class":"Counter","tasks.max":1}}`+"\r\n")
	require.Equal(t, 201, status, reply)
	require.JSONEq(t, info, reply)
	require.Equal(t, "http://"+s.address+"/connectors/c", header.Get("Location"))
	s.want(409, "POST /connectors", `{"name":"c","config":`+config+`}`)

	task := fmt.Sprintf(`{"id":0,"state":"RUNNING","version":"1","worker_id":%q}`, s.awaitState("RUNNING", "")[0].WorkerID)
	running := `{"name":"c","type":"source","connector":{"state":"RUNNING","version":"1","worker_id":"` + s.address + `"},"tasks":[` + task + `]}`
	for path, want := range map[string]string{
		"": `["c"]`, "/c": info, "/c/config": config, "/c/status": running, "/c/tasks/0/status": task,
		"?expand=info&expand=status": `{"c":{"info":` + info + `,"status":` + running + `}}`,
		"/c/tasks":                   `[{"id":{"connector":"c","task":0},"config":{"task.class":"test.CounterConnector",` + config[1:] + `}]`,
	} {
		require.JSONEq(t, want, s.want(200, "GET /connectors"+path, ""), path)
	}

	first := s.positions()
	s.want(200, "PUT /connectors/c/config", config)
	s.want(204, "POST /connectors/c/restart", "")
	s.want(202, "POST /connectors/c/restart?includeTasks=true&onlyFailed=TRUE", "")
	require.Equal(t, first, s.positions(), "none of these restarts a healthy task")

	s.want(202, "PUT /connectors/c/pause", "")
	s.awaitState("PAUSED", "")
	s.want(202, "PUT /connectors/c/resume", "")
	require.Equal(t, 2, s.positions()[0].Starts)
	require.Contains(t, s.want(202, "POST /connectors/c/restart?includeTasks=true", ""), `"id":0,"state":"RESTARTING"`)
	require.Equal(t, 3, s.positions()[0].Starts)
	s.want(204, "POST /connectors/c/tasks/0/restart", "")
	require.Equal(t, 4, s.positions()[0].Starts)

	s.want(200, "PATCH /connectors/c/config", `{"tasks.max":3}`)
	require.Len(t, s.positions(), 3)
	s.want(200, "PATCH /connectors/c/config", `{"tasks.max":null}`)
	require.Len(t, s.positions(), 1)

	s.want(204, "DELETE /connectors/c", "")
	require.JSONEq(t, `{"error_code":404,"message":"Connector c not found"}`, s.want(404, "GET /connectors/c/status", ""))
	s.want(201, "PUT /connectors/c/config", config)
	require.Greater(t, s.positions()[0].Starts, 6, "offsets survive a delete")

	for _, name := range []string{"a%2Fb", "100%25", "%2525", "%C3%A9%20-1"} {
		s.want(201, "PUT /connectors/"+name+"/config", `{"connector.class":"counter"}`)
		s.want(200, "GET /connectors/"+name+"/", "")
	}
	s.restartAPI()
	require.JSONEq(t, `["%25","100%","a/b","c","é -1"]`, s.want(200, "GET /connectors", ""))
}

func TestOffsets(t *testing.T) {
	s := newSite(t, "standalone")
	offsets := func(value string) string { return `{"offsets":[{"partition":{"task":0},"offset":` + value + `}]}` }
	const path = " /connectors/c/offsets"
	s.want(201, "POST /connectors", `{"name":"c","initial_state":"stopped","config":{"connector.class":"Counter"}}`)
	require.Contains(t, s.want(200, "GET /connectors/c/status", ""), `"state":"STOPPED"`)
	require.Empty(t, s.tasks())
	s.want(200, "PATCH"+path, offsets(`{"starts": 41}`))
	s.want(202, "PUT /connectors/c/resume", "")
	require.Equal(t, 42, s.positions()[0].Starts)
	require.JSONEq(t, offsets(`{"starts":42}`), s.want(200, "GET"+path, ""))
	require.Contains(t, s.want(400, "DELETE"+path, ""), "STOPPED")

	s.want(204, "PUT /connectors/c/stop", "")
	for _, bad := range []string{
		`{"offsets":[]}`, offsets(`7`), offsets(`{"a":[1]}`), `{"offsets":[{"partition":{"task":0}}]}`,
		`{"offsets":[{"partition":{"lifeboat.claim":0},"offset":null}]}`,
	} {
		s.want(400, "PATCH"+path, bad)
	}
	s.want(200, "DELETE"+path, "")
	require.JSONEq(t, `{"offsets":[]}`, s.want(200, "GET"+path, ""))
	s.want(202, "PUT /connectors/c/resume", "")
	require.Equal(t, 1, s.positions()[0].Starts)
}

func TestMistakes(t *testing.T) {
	s := newSite(t, "api")
	with := func(keys string) string { return `{"name":"c","config":{"connector.class":"Counter",` + keys + `}}` }
	for body, cause := range map[string]string{
		``: "JSON object", `{"name":`: "unexpected EOF", `{} x`: "text follows", `{"name":"c"}`: "config",
		`{"name":7}`: "name cannot be a JSON number", `{"name":"c","confg":{}}`: "confg", "{\"name\":\"\xff\"}": "UTF-8",
		`{"config":{"connector.class":"Counter"}}`:                 "name: is required",
		`{"name":"a\nb","config":{"connector.class":"Counter"}}`:   "control characters",
		`{"name":"c","config":{"connector.class":"Other"}}`:        "use one of test.CounterConnector",
		`{"name":"c","initial_state":"asleep","config":{"a":"b"}}`: "initial_state",
		with(`"name":"d"`):                  "differs",
		with(`"tasks.max":"many"`):          "whole number",
		with(`"tasks.max":0`):               "at least 1",
		with(`"tasks.max":null`):            "null",
		with(`"tasks.max":1,"tasks.max":2`): "twice",
		with(`"namespaces.exclude":["a"]`):  "write a list",
		with(`"namespaces.exlude":"a"`):     `nearest real key is \"namespaces.exclude\"`,
		with(`"connection.uri":"mongodb://db/?authMechanism=MONGODB-OIDC"`): "own credentials",
		with(`"transforms":"a"`):         "never transformed",
		with(`"errors.tolerance":"all"`): "nothing is ever skipped",
	} {
		require.Contains(t, s.want(400, "POST /connectors", body), cause, body)
	}
	require.Contains(t, s.want(400, "POST /compare", `{"prod_uri":"?","dr_uri":"?authMechanism=MONGODB-OIDC"}`), "own credentials")
	s.want(413, "POST /connectors", with(`"a":"`+strings.Repeat("x", 1<<20)+`"`))
	for _, line := range []string{
		"GET /nothing", "DELETE /connectors/c", "PUT /connectors/c/pause", "PUT /connectors/c/stop", "POST /connectors/c/restart",
		"PATCH /connectors/c/config", "GET /connectors/c/offsets", "GET /connector-plugins/Other/config",
	} {
		require.Contains(t, s.want(404, line, "{}"), `"error_code":404`)
	}
	require.JSONEq(t, `[]`, s.want(200, "GET /connectors", ""))

	require.Contains(t, s.create(`,"tasks.mx":2`), `"warnings":["tasks.mx: is not a key and has no effect; the nearest real key is \"tasks.max\""]`)
	s.want(404, "GET /connectors/c/tasks/1/status", "")
	s.want(400, "POST /connectors/c/restart?includeTasks=yes", "")
	s.want(405, "POST /connectors/c/pause", "")

	require.JSONEq(t, `[{"class":"test.CounterConnector","type":"source","version":"1"}]`, s.want(200, "GET /connector-plugins", ""))
	require.Contains(t, s.want(200, "GET /connector-plugins/CounterConnector/config", ""), `"name":"tasks.max","type":"LONG","required":false,"default_value":"1"`)
	const validate = "PUT /connector-plugins/Counter/config/validate"
	require.Contains(t, s.want(200, validate, `{"tasks.max":0}`), `"error_count":2`)
	require.Contains(t, s.want(200, validate, `{"name":"d"}`), `"error_count":0`)
	s.want(400, validate, `{"connector.class":"Other"}`)
}

func TestSecretsStayHidden(t *testing.T) {
	s := newSite(t, "standalone", func(s *site) { s.Twin, s.RegistryURL = true, "http://ann:hunter4@"+s.address })
	const secrets = `,"connection.uri":"mongodb://ann:hunter2@db1/","store.password":"hunter3"`
	shown := s.create(secrets + s.trouble("transient"))
	s.awaitState("RUNNING", "retrying: cannot reach mongodb://ann:********@db1/")
	for _, path := range []string{"/c", "/c/config", "/c/tasks", "/c/status", "?expand=info&expand=status"} {
		require.NotContains(t, s.want(200, "GET /connectors"+path, ""), "hunter")
	}
	shown += s.want(200, "PUT /connector-plugins/Counter/config/validate", `{"name":"c"`+secrets+`}`)
	s.trouble("")
	before := s.positions()

	masked := s.want(200, "GET /connectors/c/config", "")
	s.want(200, "PUT /connectors/c/config", masked)
	require.Equal(t, before, s.positions(), "a masked config is the same config")
	s.want(200, "PUT /connectors/c/config", strings.Replace(masked, "db1/", "db1/?w=1", 1))
	require.Equal(t, before[0].Secrets+len("?w=1"), s.positions()[0].Secrets)
	shown += s.want(400, "PUT /connectors/c/config", strings.Replace(masked, "db1", "db2", 1))
	require.Contains(t, s.want(400, "PATCH /connectors/c/config", `{"connector.class":"Twin"}`), "send the real secret")
	s.want(200, "PATCH /connectors/c/config", `{"batch.size":1}`)
	require.Equal(t, before[0].Secrets+len("?w=1"), s.positions()[0].Secrets, "a patch keeps the secrets")
	for _, line := range []string{"POST /peer/describe", "GET /streams", "GET /status", "GET /workers", "GET /doctor"} {
		require.NotContains(t, s.want(200, line, "{}"), "hunter")
	}

	logged, err := os.ReadFile(s.api.LogPath())
	require.NoError(t, err)
	require.NotContains(t, shown+string(logged), "hunter")
}

func TestGuards(t *testing.T) {
	s := newSite(t, "api")
	s.create("")
	s.want(200, "GET /connectors", "", "Host", "localhost:1")
	s.want(403, "GET /connectors", "", "Host", "rebound.example")
	s.want(403, "PUT /connectors/c/stop", "", "Origin", "http://page.example")
	s.want(403, "PUT /connectors/c/stop", "", "Sec-Fetch-Site", "same-site")
	s.want(403, "GET /destructive", "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "image")
	s.want(200, "GET /dashboard/", "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document")
	require.Len(t, s.tasks(), 1)

	const beat, line = `{"version":1,"kind":"poll","worker":{"id":"w","role":"source"}}`, "POST /workers/heartbeat"
	s.want(403, line, beat, "Sec-Fetch-Site", "same-origin")
	require.Contains(t, s.want(400, line, `{"version":2}`), "same version")
	require.Contains(t, s.want(400, line, beat[:len(beat)-1]+`,"reports":[{"trace":"`+strings.Repeat("x", 1<<20)+`"}]}`), "trace")
	require.Empty(t, get[[]control.WorkerInfo](s, "/workers"))

	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "host.example:0"} {
		_, err := api.Listen(t.Context(), address)
		require.ErrorContains(t, err, "only loopback")
	}
}
