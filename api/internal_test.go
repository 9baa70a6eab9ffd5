package api

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/api/access"
	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/schemas/registry"
)

func TestOpenAPIMatchesTheRoutes(t *testing.T) {
	s := &server{replica: &replica{registry: &registry.Server{}}}
	answer, err := s.openAPI(nil)
	require.NoError(t, err)
	var described, mounted []string
	for path, methods := range answer.body.(object)["paths"].(map[string]object) {
		for method, operation := range methods {
			described = append(described, strings.ToUpper(method)+" "+path)
			require.NotEmpty(t, operation.(object)["summary"], "%s %s", method, path)
		}
	}
	for _, routes := range [][]route{s.routes(), s.localRoutes()} {
		require.NoError(t, chi.Walk(s.mount(routes), func(method, path string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
			mounted = append(mounted, method+" "+path)
			return nil
		}))
	}
	require.ElementsMatch(t, mounted, described)

	for _, route := range s.routes() {
		require.NotZero(t, route.needs, "%s must name a right", route.line)
		if route.needs&access.Read != 0 {
			require.NotRegexp(t, "^(PUT|PATCH|DELETE)", route.line, "a reader may change nothing")
		}
	}
	schema, err := json.Marshal(schemaOf(reflect.TypeFor[[]control.TaskStatus](), nil))
	require.NoError(t, err)
	require.JSONEq(t, `{"type":"array","items":{"type":"object","properties":{"id":{"type":"integer"},
		"state":{"type":"string"},"worker_id":{"type":"string"},"trace":{"type":"string"},"version":{"type":"string"}}}}`, string(schema))
}

func TestOtherAddressesNeedAChoice(t *testing.T) {
	guarded, open := Protection{CredentialsFile: "file"}, Protection{NoAuth: true, AllowedHosts: []string{"API.example"}}
	for _, address := range []string{":8083", "0.0.0.0:8083", "[::]:8083", "api.example:8083"} {
		for _, refusing := range []Protection{{}, {CertFile: "file", ClientCAFile: "file"}} {
			_, err := refusing.allow(address)
			require.ErrorContains(t, err, "--credentials-file")
		}
		for _, allowing := range []Protection{guarded, open} {
			allowed, err := allowing.allow(address)
			require.NoError(t, err)
			require.Equal(t, address, allowed)
		}
	}
	for host, want := range map[string][3]bool{
		"localhost": {true, true, true}, "::1": {true, true, true}, "192.0.2.1": {false, true, true}, "prod-api": {false, true, true},
		"api.example": {false, true, true}, "page.example": {false, true, false},
	} {
		require.Equal(t, want, [3]bool{Protection{}.knownHost(host), guarded.knownHost(host), open.knownHost(host)}, host)
	}
}

func FuzzConfigBody(f *testing.F) {
	for _, seed := range []string{`{"a":"b","n":1.5,"t":true}`, "\ufeff{\"a\":null}", `{"a":[1]}`, `{"a":1,"a":2}`, `{} x`} {
		f.Add([]byte(seed))
	}
	read := func(body []byte) (map[string]string, error) {
		return decodeConfig(httptest.NewRequestWithContext(context.Background(), http.MethodPut, "/", bytes.NewReader(body)))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		values, err := read(body)
		if err != nil {
			require.IsType(t, &httpError{}, err)
			return
		}
		written, err := json.Marshal(values)
		require.NoError(t, err)
		again, err := read(written)
		require.NoError(t, err)
		require.Equal(t, values, again)
	})
}
