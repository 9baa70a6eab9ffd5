package api_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/test/servers"
)

// site is an API process with a group of its own on the shared broker.
type site struct {
	*testing.T
	address, group, dir string
	api                 *servers.Process
	setup
	// web, scheme and token are how the test calls the API.
	web           *http.Client
	scheme, token string
}

func newSite(t *testing.T, kind string, options ...func(*site)) *site {
	address, err := servers.FreeAddress(t.Context())
	require.NoError(t, err)
	s := &site{T: t, address: address, group: fmt.Sprint(t.Name(), os.Getpid()), dir: t.TempDir()}
	s.web, s.scheme, s.Client.URLs = http.DefaultClient, "http", []string{address}
	for _, option := range options {
		option(s)
	}
	s.api = s.start(kind, kind)
	s.awaitHealth(http.StatusOK)
	return s
}

func (s *site) start(name, kind string) *servers.Process {
	self, err := os.Executable()
	require.NoError(s, err)
	setup, err := json.Marshal(s.setup)
	require.NoError(s, err)
	p := &servers.Process{Name: name, Dir: s.dir, Command: []string{self}, Env: []string{
		"TEST_PROCESS=" + kind, "TEST_ADDRESS=" + s.address, "TEST_BROKER=" + broker.Bootstrap, "TEST_GROUP=" + s.group,
		"TEST_SETUP=" + string(setup),
	}}
	require.NoError(s, p.Start(s.Context()))
	s.Cleanup(func() {
		p.Kill()
		if s.Failed() {
			s.Log(p.LogTail(30))
		}
	})
	return p
}

func (s *site) restartAPI() {
	s.api.Kill()
	require.NoError(s, s.api.Start(s.Context()))
	s.awaitHealth(http.StatusOK)
}

// send makes a request, given as "METHOD /path". Headers are pairs of name and value.
func (s *site) send(line, body string, headers ...string) (status int, reply string, header http.Header) {
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(s.Context(), method, s.scheme+"://"+s.address+path, strings.NewReader(body))
	require.NoError(s, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	if s.token != "" && request.Header.Get("Authorization") == "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	request.Host, request.Close = request.Header.Get("Host"), true
	response, err := s.web.Do(request)
	if err != nil {
		return 0, err.Error(), nil
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(s, err)
	return response.StatusCode, string(text), response.Header
}

func (s *site) want(status int, line, body string, headers ...string) string {
	s.Helper()
	got, reply, _ := s.send(line, body, headers...)
	require.Equal(s, status, got, "%s: %s", line, reply)
	return reply
}

func get[T any](s *site, path string) (body T) {
	s.Helper()
	require.NoError(s, json.Unmarshal([]byte(s.want(http.StatusOK, "GET "+path, "")), &body))
	return body
}

func (s *site) await(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		require.True(s, time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}

func (s *site) awaitHealth(want int) {
	s.Helper()
	s.await(fmt.Sprint("health ", want), func() bool {
		require.True(s, s.api.Running(), "the API has ended")
		status, _, _ := s.send("GET /health", "")
		return status == want
	})
}

// create makes the connector "c". The extra keys are JSON, each with a comma before it.
func (s *site) create(extra string) string {
	s.Helper()
	return s.want(http.StatusCreated, "POST /connectors", `{"name":"c","config":{"connector.class":"Counter"`+extra+`}}`)
}

func (s *site) tasks() []control.TaskStatus {
	return get[struct{ Tasks []control.TaskStatus }](s, "/connectors/c/status").Tasks
}

// awaitState waits until all tasks are in a state, with no trace or with one that holds the given text.
func (s *site) awaitState(state, trace string) (tasks []control.TaskStatus) {
	s.Helper()
	s.await(state+" "+trace, func() bool {
		tasks = s.tasks()
		for _, task := range tasks {
			if string(task.State) != state || !strings.Contains(task.Trace, trace) || trace == "" && task.Trace != "" {
				return false
			}
		}
		return len(tasks) > 0
	})
	return tasks
}

// positions waits until all tasks run, and returns what they report.
func (s *site) positions() (positions []position) {
	s.Helper()
	s.awaitState("RUNNING", "")
	for _, task := range get[struct{ Tasks []struct{ Progress position } }](s, "/connectors/c/progress").Tasks {
		positions = append(positions, task.Progress)
	}
	return positions
}

// trouble tells tasks how to go wrong, and returns the key that makes them listen.
func (s *site) trouble(kind string) string {
	file := filepath.Join(s.dir, "trouble")
	require.NoError(s, os.WriteFile(file, []byte(kind), 0o600))
	return fmt.Sprintf(`,"trouble.file":%q`, file)
}
