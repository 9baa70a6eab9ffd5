package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/schemas/registry"
)

func secretOf(name string) string { return name + "-0123456789abcdef" }

// staff has one caller for each right, named after it.
func staff() (lines string) {
	for _, right := range []string{"read", "operate", "failover", "worker"} {
		lines += fmt.Sprintln(right, right, secretOf(right))
	}
	return lines
}

func as(name string) []string { return []string{"Authorization", "Bearer " + secretOf(name)} }

type operation struct {
	Summary  string
	Security []map[string][]string
}

func TestEveryRouteNeedsItsRight(t *testing.T) {
	dir := t.TempDir()
	s := newSite(t, "standalone", func(s *site) { s.Protection.CredentialsFile = put(t, dir, "credentials", staff()) })
	var document struct {
		Paths map[string]map[string]operation
	}
	require.NoError(t, json.Unmarshal([]byte(s.want(200, "GET /openapi.json", "", as("read")...)), &document))
	require.Greater(t, len(document.Paths), 30)
	for path, methods := range document.Paths {
		for method, described := range methods {
			line := strings.ToUpper(method) + " " + regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "1")
			if len(described.Security) == 0 {
				require.Equal(t, "get", method, "%s is public", line)
				continue
			}
			s.want(401, line, "")
			s.want(401, line, "", as("nobody")...)
			if rights := fmt.Sprint(described.Security); !strings.Contains(rights, "read") {
				s.want(403, line, "", as("read")...)
			} else if !strings.Contains(rights, "worker") {
				s.want(403, line, "", as("worker")...)
			}
		}
	}
	const create = `{"name":"c","config":{"connector.class":"Counter"}}`
	s.want(403, "POST /connectors", create, as("failover")...)
	s.want(403, "POST /workers/heartbeat", "{}", as("operate")...)
	s.want(403, "DELETE /subjects/s", "", as("worker")...)
	s.want(200, "GET /connectors", "", append(as("failover"), "Host", "api.example")...)
	s.want(403, "POST /connectors", create, append(as("operate"), "Sec-Fetch-Site", "cross-site")...)
	s.want(503, "POST /connectors", create, "Lifeboat-Forwarded", "wrong e30=")
	s.want(201, "POST /connectors", create, as("operate")...)
	s.token = secretOf("read")
	require.Equal(t, 1, s.positions()[0].Starts, "the process's own workers need no credential")

	for user, status := range map[string]int{"read": 0, "operate": 401} {
		basic, err := client.New(client.Options{URLs: []string{"http://" + user + ":" + secretOf("read") + "@" + s.address}})
		require.NoError(t, err)
		require.Equal(t, status, client.Status(basic.Call(t.Context(), http.MethodGet, "/connectors", nil, nil)))
	}
}

func TestSecretsRotateAndChangesAreAudited(t *testing.T) {
	dir := t.TempDir()
	audit := filepath.Join(dir, "audit")
	protect := func(s *site) {
		s.Protection.CredentialsFile, s.Protection.AuditFile = put(t, dir, "credentials", staff()), audit
		s.token, s.Client.TokenFile = secretOf("operate"), put(t, dir, "token", secretOf("worker")+"\r\n")
	}
	_, s := leaderOf(newSite(t, "api", protect), newSite(t, "api", protect))
	s.start("worker", "worker")
	s.create(`,"store.password":"hunter2"`)
	before := s.positions()

	next := fmt.Sprintln("worker worker", secretOf("next"))
	put(t, dir, "credentials", staff()+next)
	s.await("the new secret", func() bool { status, _, _ := s.send("GET /subjects", "", as("next")...); return status == 200 })
	put(t, dir, "token", secretOf("next"))
	put(t, dir, "credentials", strings.Replace(staff(), secretOf("worker"), secretOf("next"), 1))
	s.await("the old secret to end", func() bool { status, _, _ := s.send("GET /subjects", "", as("worker")...); return status == 401 })
	put(t, dir, "credentials", "half a line")
	s.await("a complaint", func() bool {
		s.want(200, "GET /connectors", "")
		return strings.Contains(s.api.LogTail(5), "earlier contents stay in force")
	})
	require.Equal(t, before, s.positions())
	s.want(204, "POST /connectors/c/tasks/0/restart", "")
	require.Equal(t, 2, s.positions()[0].Starts, "the worker takes orders with the new secret")

	worker, err := client.New(s.Client)
	require.NoError(t, err)
	schemas, err := registry.NewClientOver(worker.Transport, worker.URL)
	require.NoError(t, err)
	_, err = schemas.Register(t.Context(), "s", `"int"`)
	require.NoError(t, err)
	s.want(403, "DELETE /connectors/c", "", as("read")...)

	logged, err := os.ReadFile(audit)
	require.NoError(t, err)
	require.NotRegexp(t, "hunter|abcdef", string(logged))
	var entries []string
	for line := range strings.Lines(string(logged)) {
		var e struct {
			Caller, Method, Path, Event string
			Status                      int
			Keys                        []string
		}
		require.NoError(t, json.Unmarshal([]byte(line), &e))
		entries = append(entries, fmt.Sprint(e))
	}
	require.Equal(t, []string{
		"{operate POST /connectors asked 0 []}", "{operate POST /connectors answered 201 [connector.class name store.password]}",
		"{operate POST /connectors/c/tasks/0/restart asked 0 []}", "{operate POST /connectors/c/tasks/0/restart answered 204 []}",
		"{worker POST /subjects/s/versions asked 0 []}", "{worker POST /subjects/s/versions answered 200 []}",
		"{read DELETE /connectors/c refused 403 []}",
	}, entries)
}

func TestMutualTLSRotates(t *testing.T) {
	dir, old, next := t.TempDir(), certify(t, "old", nil), certify(t, "next", nil)
	trusted := put(t, dir, "ca", old.pem)
	options := func(s *site, ca, name string, issuer *identity) client.Options {
		o := client.Options{URLs: []string{"https://" + s.address}, CAFile: ca}
		if issuer != nil {
			o.CertFile = put(t, dir, name, certify(t, name, issuer).pem)
			o.KeyFile = o.CertFile
		}
		return o
	}
	dial := func(o client.Options) *client.Client {
		c, err := client.New(o)
		require.NoError(t, err)
		return c
	}
	list := func(o client.Options) error {
		return dial(o).Call(t.Context(), http.MethodGet, "/connectors", nil, nil)
	}
	protect := func(s *site) {
		own := put(t, dir, "api", certify(t, "api", old).pem)
		s.Protection.CertFile, s.Protection.KeyFile, s.Protection.ClientCAFile = own, own, trusted
		s.Protection.CredentialsFile = put(t, dir, "credentials", staff()+"ann operate certificate\nw1 worker certificate")
		s.Client = options(s, trusted, "w1", old)
		s.scheme, s.web = "https", &http.Client{Transport: dial(options(s, trusted, "ann", old)).Transport}
	}
	_, s := leaderOf(newSite(t, "api", protect), newSite(t, "api", protect))
	s.start("worker", "worker")
	s.create("")
	before := s.positions()

	tokenOnly := options(s, trusted, "", nil)
	tokenOnly.Token = secretOf("read")
	require.ErrorContains(t, list(tokenOnly), "needs a client certificate")
	require.NoError(t, dial(tokenOnly).Call(t.Context(), http.MethodGet, "/health", nil, nil))
	require.Equal(t, 401, client.Status(list(options(s, trusted, "unlisted", old))))
	require.Error(t, list(options(s, trusted, "ann", next)))
	onlyNext := put(t, dir, "next", next.pem)
	require.ErrorContains(t, list(options(s, onlyNext, "ann", old)), "unknown authority")

	put(t, dir, "ca", old.pem+next.pem)
	s.await("the new authority", func() bool { return list(options(s, trusted, "ann", next)) == nil })
	put(t, dir, "api", certify(t, "api", next).pem)
	s.await("the new certificate", func() bool { return list(options(s, onlyNext, "ann", next)) == nil })
	s.await("the test's own client", func() bool { status, _, _ := s.send("GET /", ""); return status == 200 })
	require.Equal(t, before, s.positions())
}
