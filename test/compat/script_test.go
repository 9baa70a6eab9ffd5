package compat

const (
	source     = `"connector.class":"SOURCE","file":"in.txt","topic":"TOPIC"`
	sink       = `"connector.class":"SINKConnector","file":"TOPIC.txt","topics":"TOPIC"`
	running    = `"tasks":[{"id":0,"state":"RUNNING"`
	validation = "PUT /connector-plugins/SOURCE/config/validate"
)

func create(body string, status int) step {
	return step{line: "POST /connectors", body: body, status: status}
}

// mistake is a client's mistake to which Kafka Connect answers 500.
func mistake(line, body string) step {
	return step{line: line, body: body, status: 500, differs: "mistakes", ours: 400}
}

func await(path, text string) step {
	return step{line: "GET /connectors" + path, status: 200, until: text}
}

var siteSteps = []step{
	{line: "GET /", status: 200},
	{line: "GET /health", status: 200},
	{line: "GET /connectors", status: 200},
	{line: "GET /nothing", status: 404},
	{line: "DELETE /connectors", status: 405},
}

var pluginSteps = []step{
	{line: "GET /connector-plugins", status: 200},
	{line: "GET /connector-plugins?connectorsOnly=false", status: 200, until: `"type":"predicate"`},
	{line: "GET /connector-plugins/SOURCEConnector/config", status: 200},
	{line: "GET /connector-plugins/JsonConverter/config", status: 200},
	{line: "GET /connector-plugins/Other/config", status: 404},
	{line: validation, body: `{"name":"c",` + source + `}`, status: 200, until: `"error_count":0`},
	{line: validation, body: `{` + source + `}`, status: 200, until: `"error_count":1`},
	{line: validation, body: `{"name":"c","tasks.max":"0",` + source + `}`, status: 200, until: `"error_count":1`},
	{line: validation, body: `{"name":"c",` + sink + `}`, status: 400},
	{line: validation, body: `{"name":"c"}`, status: 500, differs: "validate-class", ours: 200},
	{line: "PUT /connector-plugins/Other/config/validate", body: `{"connector.class":"Other"}`, status: 500, differs: "validate-class", ours: 404},
}

var mistakeSteps = []step{
	create(`{"name":"","config":{`+source+`}}`, 400),
	create(`{"name":"a\u0001b","config":{`+source+`}}`, 400),
	create(`{"name":"c","config":{"name":"d",`+source+`}}`, 400),
	create(`{"name":"c","config":{"file":"in.txt"}}`, 400),
	create(`{"name":"c","config":{"connector.class":"SOURCE"}}`, 400),
	create(`{"name":"c","config":{"tasks.max":"many",`+source+`}}`, 400),
	create(`{"name":"c","config":{"tasks.max":null,`+source+`}}`, 400),
	create(`{"name":"c","config":{"topics.regex":"a.*",`+sink+`}}`, 400),
	create(`{"name":"c","config":{"errors.deadletterqueue.topic.name":"TOPIC",`+sink+`}}`, 400),
	mistake("POST /connectors", `{"name":"c","initial_state":"asleep","config":{`+source+`}}`),
	mistake("POST /connectors", `{"name":`),
	mistake("POST /connectors", `{"name":"c"}`),
	mistake("POST /connectors", `{"name":"c","confg":{}}`),
	create(`{"name":"c","config":{"connector.class":"Other"}}`, 400),
	mistake("POST /connectors", `{"name":"c","config":{"tasks.max":[1],`+source+`}}`),
	mistake("PUT /connectors/c/config", `{"name":"c","config":{`+source+`}}`),
	{line: "PUT /connectors/c/config", body: `{"name":"d",` + source + `}`, status: 400},
}

func missingSteps() []step {
	steps := []step{
		{line: "PATCH /connectors/c/config", body: `{"a":"b"}`, status: 404},
		{line: "PATCH /connectors/c/offsets", body: `{"offsets":[{"partition":{"a":"b"},"offset":null}]}`, status: 404},
		{line: "GET /connectors/c/topics", status: 200},
		{line: "PUT /connectors/c/topics/reset", status: 202},
	}
	for _, line := range []string{
		"GET /connectors/c", "DELETE /connectors/c", "GET /connectors/c/config", "GET /connectors/c/status",
		"POST /connectors/c/restart", "POST /connectors/c/restart?includeTasks=true",
		"PUT /connectors/c/pause", "PUT /connectors/c/resume", "PUT /connectors/c/stop",
		"GET /connectors/c/tasks", "GET /connectors/c/tasks/0/status", "POST /connectors/c/tasks/0/restart",
		"GET /connectors/c/offsets", "DELETE /connectors/c/offsets",
	} {
		steps = append(steps, step{line: line, status: 404})
	}
	return steps
}

var sourceSteps = []step{
	create(`{"name":" c ","config":{"tasks.max":1,"colour":true,`+source+`}}`, 201),
	await("/c/offsets", `"position":8`),
	await("/c/status", running),
	create(`{"name":"c","config":{`+source+`}}`, 409),
	create(`{"name":"c","config":{"tasks.max":0,`+source+`}}`, 400),
	await("", `["c"]`),
	await("?expand=status&expand=info", running),
	await("?expand=info", `"type":"source"`),
	await("?expand=other", ""),
	await("/c", `"tasks":[{"connector":"c","task":0}]`),
	await("/c/config", `"colour":"true"`),
	await("/c/tasks", `"task.class"`),
	await("/c/tasks/0/status", `"state":"RUNNING"`),
	await("/c/topics", `{"c":{"topics":["TOPIC"]}}`),
	{line: "PUT /connectors/c/topics/reset", status: 202},
	await("/c/topics", `{"c":{"topics":[]}}`),
	{line: "GET /connectors/c/tasks-config", status: 404},
	{line: "GET /connectors/c/tasks/7/status", status: 404},
	{line: "GET /connectors/c/tasks/x/status", status: 404},
	{line: "POST /connectors/c/tasks/7/restart", status: 404},
	{line: "POST /connectors/c/tasks", body: `[]`, status: 400, differs: "internal-calls", ours: 405},
	{line: "PUT /connectors/c/fence", body: `{}`, status: 400, differs: "internal-calls", ours: 404},
	{line: "POST /connectors/c/restart", status: 204},
	{line: "POST /connectors/c/tasks/0/restart", status: 204},
	await("/c/tasks/0/status", `"state":"RUNNING"`),
	{line: "POST /connectors/c/restart?includeTasks=true", status: 202},
	await("/c/status", running),
	{line: "POST /connectors/c/restart?includeTasks=true&onlyFailed=true", status: 202},
	{line: "POST /connectors/c/restart?includeTasks=perhaps", status: 204, differs: "strict-input", ours: 400},
	{line: "PUT /connectors/c/config", body: `{` + source + `}`, status: 200},
	{line: "PATCH /connectors/c/config", body: `{"tasks.max":1,"colour":null}`, status: 200},
	{line: "PATCH /connectors/c/config", body: `{"tasks.max":0}`, status: 400},
	{line: "PUT /connectors/c/pause", status: 202},
	{line: "PUT /connectors/c/pause", status: 202},
	await("/c/status", `"tasks":[{"id":0,"state":"PAUSED"`),
	{line: "PUT /connectors/c/resume", status: 202},
	await("/c/status", running),
	{line: "DELETE /connectors/c/offsets", status: 400},
	{line: "PATCH /connectors/c/offsets", body: `{"offsets":[{"partition":{"PARTITION":"in.txt"},"offset":{"position":4}}]}`, status: 400},
	{line: "PUT /connectors/c/stop", status: 204},
	{line: "PUT /connectors/c/stop", status: 204},
	await("/c/status", `"tasks":[]`),
	await("/c/status", `"state":"STOPPED"`),
	{line: "PATCH /connectors/c/offsets", body: `{"offsets":[]}`, status: 400},
	{line: "PATCH /connectors/c/offsets", body: `{"offsets":[{"partition":{"PARTITION":"in.txt"},"offset":{"position":4}}]}`, status: 200},
	await("/c/offsets", `"position":4`),
	{line: "DELETE /connectors/c", status: 204},
	create(`{"name":"c","initial_state":"stopped","config":{`+source+`}}`, 201),
	await("/c/status", `"state":"STOPPED"`),
	await("/c/offsets", `"position":4`),
	{line: "DELETE /connectors/c/offsets", status: 200},
	await("/c/offsets", `{"offsets":[]}`),
	create(`{"name":"f","config":{"transforms":"t","transforms.t.type":"org.apache.kafka.connect.transforms.ExtractField$Value",`+
		`"transforms.t.field":"none",`+source+`}}`, 201),
	await("/f/status", `"state":"FAILED"`),
	{line: "PUT /connectors/f/stop", status: 204},
	{line: "DELETE /connectors/f", status: 204},
}

func sinkOffset(partition, offset string, status int) step {
	return step{line: "PATCH /connectors/TOPIC/offsets", status: status,
		body: `{"offsets":[{"partition":{"kafka_topic":"TOPIC"` + partition + `},"offset":` + offset + `}]}`}
}

// The sinks have different names, since each has a consumer group on the one broker.
var sinkSteps = []step{
	{line: "PUT /connectors/TOPIC/config", body: `{` + sink + `}`, status: 201},
	await("/TOPIC/offsets", `"kafka_offset"`),
	await("/TOPIC/status", `"type":"sink"`),
	{line: "GET /connectors/TOPIC/topics", status: 200, until: `["TOPIC"]`},
	{line: "PUT /connectors/TOPIC/stop", status: 204},
	await("/TOPIC/status", `"tasks":[]`),
	sinkOffset(``, `{"kafka_offset":1}`, 400),
	sinkOffset(`,"kafka_partition":0`, `{"kafka_offset":"x"}`, 400),
	{line: "DELETE /connectors/TOPIC/offsets", status: 200, until: "reset successfully"},
	await("/TOPIC/offsets", `{"offsets":[]}`),
	sinkOffset(`,"kafka_partition":"0"`, `{"kafka_offset":"1"}`, 200),
	await("/TOPIC/offsets", `"kafka_offset":1`),
	sinkOffset(`,"kafka_partition":0`, `null`, 200),
	await("/TOPIC/offsets", `{"offsets":[]}`),
	{line: "PUT /connectors/twin/config", body: `{"consumer.override.group.id":"connect-TOPIC",` + sink + `}`, status: 201},
	await("/TOPIC/offsets", `"kafka_offset"`),
	{line: "DELETE /connectors/TOPIC/offsets", status: 500, differs: "shared-group", ours: 200},
}

var loggerSteps = []step{
	{line: "GET /admin/loggers", status: 200},
	{line: "GET /admin/loggers/root", status: 200},
	{line: "GET /admin/loggers/nothing", status: 404},
	{line: "PUT /admin/loggers/some.name", body: `{"level":"debug"}`, status: 200, until: `["some.name"]`},
	{line: "GET /admin/loggers/some.name", status: 200, until: `"DEBUG"`},
	{line: "PUT /admin/loggers/some.name?scope=cluster", body: `{"level":"ERROR"}`, status: 204},
	{line: "PUT /admin/loggers/some.name", body: `{}`, status: 400},
	{line: "PUT /admin/loggers/some.name", body: `{"level":"loud"}`, status: 404, differs: "mistakes", ours: 400},
}
