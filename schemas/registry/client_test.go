package registry

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/internal/fault"
)

func requireFault(t *testing.T, err error, code string) *fault.Error {
	t.Helper()
	var found *fault.Error
	require.ErrorAs(t, err, &found)
	require.Equal(t, code, found.Code)
	return found
}

func TestClientRegistersAndCaches(t *testing.T) {
	s := newSite(t)
	_, err := s.Schema(t.Context(), 1)
	require.ErrorIs(t, err, ErrUnknownSchema)
	id := s.add("orders", order)
	_, err = s.Register(t.Context(), "orders", required)
	require.ErrorContains(t, requireFault(t, err, "registry.incompatible"), `field "note"`)

	for _, mode := range []string{modeImport, modeReadOnly} {
		s.ok("PUT /mode/orders?force=true", `{"mode":"`+mode+`"}`)
		require.Equal(t, id, s.add("orders", order))
		_, err = s.Register(t.Context(), "orders", optional)
		require.ErrorContains(t, requireFault(t, err, "registry.refused"), mode)
	}

	before := s.requests.Load()
	for range 2 {
		text, err := s.Schema(t.Context(), id)
		require.NoError(t, err)
		require.Equal(t, order, text)
	}
	require.Equal(t, before+1, s.requests.Load())
}

func TestCredentialsWorkAndStayOutOfErrors(t *testing.T) {
	guarded := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ann" || password != "secret/1" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, body(order))
	}))
	defer guarded.Close()
	fetch := func(credentials string) error {
		client, err := NewClient(strings.Replace(guarded.URL, "//", "//"+credentials+"@", 1))
		if err == nil {
			_, err = client.Schema(t.Context(), 1)
		}
		if err != nil {
			require.NotContains(t, err.Error(), "secret")
		}
		return err
	}
	require.NoError(t, fetch("ann:secret%2F1"))
	require.ErrorContains(t, fetch("ann:secret"), "denies access")
	for _, unescaped := range []string{"ann:secret/1", "ann:1/secret", "ann:1#secret", "ann:secret%"} {
		require.ErrorContains(t, fetch(unescaped), "percent-encode")
	}
	guarded.Close()
	require.ErrorContains(t, fetch("ann:secret%2F1"), guarded.URL)
}
