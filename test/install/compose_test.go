package install

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

// service is as `docker-compose config` gives it.
type service struct {
	Build       struct{ Target string }
	Command     []string
	Environment map[string]string
	Profiles    []string
	DependsOn   map[string]struct{ Condition string } `json:"depends_on"`
	Healthcheck struct{ Test []string }
	Volumes     []struct{ Type, Source, Target string }
	Ports       []struct {
		HostIP string `json:"host_ip"`
	}
}

func composeServices(t *testing.T) map[string]service {
	t.Helper()
	compose, err := servers.Compose(t.Context())
	require.NoError(t, err)
	// Reading the file tells the test cache of it.
	read(t, root, "docker-compose.yml")
	text, err := servers.RunTool(t.Context(), compose, "--file", filepath.Join(root, "docker-compose.yml"), "--profile", "*", "config", "--format", "json")
	require.NoError(t, err)
	var file struct{ Services map[string]service }
	// The output is a compose file again, in which a dollar sign is doubled.
	require.NoError(t, json.Unmarshal([]byte(strings.ReplaceAll(text, "$$", "$")), &file), text)
	require.NotEmpty(t, file.Services)
	return file.Services
}

func TestComposeFileIsSafeAndWhole(t *testing.T) {
	services := composeServices(t)
	for name, s := range services {
		for _, port := range s.Ports {
			assert.Equal(t, "127.0.0.1", port.HostIP, name)
		}
		for _, volume := range s.Volumes {
			if volume.Type == "bind" {
				assert.FileExists(t, volume.Source, name)
			}
		}
		for other, need := range s.DependsOn {
			assert.Equal(t, need.Condition == "service_healthy", services[other].Healthcheck.Test != nil, "%s waits for %s", name, other)
		}
		// The run below listens on loopback, where lifeboat would not demand these.
		assert.NotContains(t, s.Environment, "LIFEBOAT_INSECURE_NO_AUTH", name)
		assert.Equal(t, s.Environment["LIFEBOAT_LISTEN"] != "", s.Environment["LIFEBOAT_CREDENTIALS_FILE"] != "", name)
		assert.Equal(t, s.Environment["LIFEBOAT_METRICS_LISTEN"] != "", s.Environment["LIFEBOAT_METRICS_PUBLIC"] == "true", name)
	}
	assert.NotEqual(t, services["prod-kafka"].Environment["CLUSTER_ID"], services["dr-kafka"].Environment["CLUSTER_ID"], "the mirror would stop")
	assert.Regexp(t, `(?m)^USER [1-9]`, read(t, root, "Dockerfile"))
}

// project runs the services that the Dockerfile builds as processes, with the test's servers for the rest.
type project struct {
	t        *testing.T
	services map[string]service
	// addresses maps each service's HOST:PORT.
	addresses map[string]string
	// state stands for the volume of that name, and tools for what the target tools adds.
	state, tools string
	begun        map[string]bool
	running      map[string]*servers.Process
}

func newProject(t *testing.T, on *stack.Servers) *project {
	p := &project{
		t: t, services: composeServices(t), state: t.TempDir(), tools: t.TempDir(), begun: map[string]bool{}, running: map[string]*servers.Process{},
		addresses: map[string]string{
			"prod-mongo:27017": on.Prod.Mongo.Addresses[0], "prod-kafka:9092": on.Prod.Kafka.Bootstrap,
			"dr-mongo:27017": on.DR.Mongo.Addresses[0], "dr-kafka:9092": on.DR.Kafka.Bootstrap,
		},
	}
	for name, s := range p.services {
		if port := s.port(); port != "" {
			p.addresses[name+port] = freeAddress(t)
		}
	}
	_, err := servers.RunTool(t.Context(), "go", "build", "-C", root, "-o", p.tools, "./test/cmd/workload")
	require.NoError(t, err)
	return p
}

// port is the one on which lifeboat listens for other containers, with its colon.
func (s service) port() string {
	return strings.TrimPrefix(s.Environment["LIFEBOAT_LISTEN"]+s.Environment["LIFEBOAT_METRICS_LISTEN"], "0.0.0.0")
}

// enter gives a shell like the service's container, and its image's entry point.
func (p *project) enter(name string) (_ *shell, entrypoint []string) {
	service, path := p.services[name], []string{installed(p.t)}
	if service.Build.Target == "tools" {
		runbooks, err := filepath.Abs(filepath.Join(root, "docs/runbooks"))
		require.NoError(p.t, err)
		path = append(path, p.tools, runbooks)
	}
	dockerfile := read(p.t, root, "Dockerfile")
	_, stage, found := strings.Cut(dockerfile, " AS "+service.Build.Target+"\n")
	require.True(p.t, found, "the Dockerfile lacks the target of %s", name)
	stage, _, _ = strings.Cut(stage, "\nFROM ")
	if _, list, has := strings.Cut(stage, "ENTRYPOINT "); has {
		require.NoError(p.t, json.Unmarshal([]byte(list), &entrypoint))
	}
	s := newShell(p.t, path...)
	for _, volume := range service.Volumes {
		require.Contains(p.t, dockerfile, "WORKDIR "+volume.Target+"\n")
		s.dir = p.state
	}
	for from, to := range p.addresses {
		s.place(from, to)
	}
	if port := service.port(); port != "" {
		s.place("0.0.0.0"+port, p.addresses[name+port], "127.0.0.1"+port, p.addresses[name+port])
	}
	for key, value := range service.Environment {
		s.export(key + "=" + s.local(value))
	}
	return s, entrypoint
}

func (s *shell) locals(texts []string) (mapped []string) {
	for _, text := range texts {
		mapped = append(mapped, s.local(text))
	}
	return mapped
}

func (p *project) up() {
	clear(p.begun)
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(p.services)), func(name string) bool { return p.services[name].Profiles != nil })
	for _, name := range names {
		p.begin(name, false)
	}
	for _, name := range names {
		p.awaitHealth(name)
	}
}

func (p *project) awaited(name string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(p.services)), func(s service) bool {
		return s.DependsOn[name].Condition == "service_completed_successfully"
	})
}

// begin starts a service after those that it depends on, and runs it to its end if another waits for that.
func (p *project) begin(name string, healthy bool) {
	service := p.services[name]
	if service.Build.Target != "" && !p.begun[name] && p.running[name] == nil {
		p.begun[name] = true
		for other := range service.DependsOn {
			p.begin(other, true)
		}
		s, entrypoint := p.enter(name)
		if command := slices.Concat(entrypoint, s.locals(service.Command)); p.awaited(name) {
			s.must(command...)
		} else {
			p.running[name] = s.start(command...)
		}
	}
	if healthy {
		p.awaitHealth(name)
	}
}

func (p *project) awaitHealth(name string) {
	if check := p.services[name].Healthcheck.Test; check != nil && p.running[name] != nil {
		s, _ := p.enter(name)
		s.await(s.locals(check[1:])...)
	}
}

// do carries out one line of the docs.
func (p *project) do(line string) {
	if strings.HasPrefix(line, "docker compose up ") {
		p.up()
		return
	}
	rest, known := strings.CutPrefix(line, "docker compose run --rm ")
	require.True(p.t, known, line)
	words := strings.Fields(rest)
	s, entrypoint := p.enter(words[0])
	run := s.must
	if words[1] == "status" {
		run = s.await
	}
	p.t.Log(line, run(append(entrypoint, words[1:]...)...))
}

func TestComposeServicesRunFromTheirOwnCommands(t *testing.T) {
	t.Parallel()
	on, _ := stacktest.Bare(t, stacktest.Options{OwnMongo: &servers.MongoOptions{}})
	p := newProject(t, on)
	for line := range strings.Lines(withCompose.commands(t)) {
		p.do(line)
	}
	requireEqual(t, on)

	secrets := read(t, p.state, "credentials")
	p.up()
	require.Equal(t, secrets, read(t, p.state, "credentials"), "a second start keeps the secrets")
	s, _ := p.enter("cli")
	require.JSONEq(t, `["source"]`, s.script(`curl -sS -u "operator:$(cat operator.token)" dr-api:8083/connectors`), "a second start keeps the direction")

	for _, name := range []string{"prod-api:8083", "dr-api:8083"} {
		err := (&stack.API{URL: "http://" + p.addresses[name]}).Call(t.Context(), http.MethodGet, "/connectors", nil, nil)
		require.ErrorContains(t, err, fmt.Sprint(": ", http.StatusUnauthorized))
	}
	prometheus := read(t, root, "deploy/compose/prometheus.yml")
	token := regexp.MustCompile(`credentials_file: /var/lib/lifeboat/(.*)`).FindStringSubmatch(prometheus)[1]
	for name, service := range p.services {
		if target := name + service.port(); target != name {
			require.Contains(t, prometheus, `"`+target+`"`)
			require.Contains(t, s.must("curl", "-sS", "--oauth2-bearer", strings.TrimSpace(read(t, p.state, token)), s.local(target)+"/metrics"), "lifeboat_build_info")
		}
	}
}
