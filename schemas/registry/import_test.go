package registry

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// mortal gives a carrier of which only so many requests arrive, as if it were
// killed then. Without force, the target acts like an outside registry.
func mortal(t *testing.T, prod, dr *site, requests int64, force bool) *Carrier {
	target, err := url.Parse(dr.url)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	var seen atomic.Int64
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if seen.Add(1) > requests {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		if !force && r.Method == http.MethodPost {
			r.URL.RawQuery = ""
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	client, err := NewClient(front.URL)
	require.NoError(t, err)
	return NewCarrier(FromRegistry(prod.Client), client)
}

func TestAKillAtAnyRequestLeavesNoImportMode(t *testing.T) {
	prod, dr := newSite(t), newSite(t)
	for _, builtIn := range []bool{true, false} {
		leftInImport := 0
		for requests, done := int64(0), false; !done; requests++ {
			topic := fmt.Sprintf("t%t%d", builtIn, requests)
			subject := topic + "-value"
			records := using(prod.add(subject, record(topic)))
			done = mortal(t, prod, dr, requests, builtIn).Carry(t.Context(), topic, records) == nil
			if status, _ := dr.send("GET /mode/"+subject, ""); status == http.StatusOK {
				leftInImport++
			}
			require.NoError(t, mortal(t, prod, dr, 100, builtIn).Carry(t.Context(), topic, records))
			dr.shows("/subjects/"+subject+"/versions", `[1]`)
			dr.refuses("GET /mode/"+subject, "", codeNoMode)
		}
		require.Equal(t, builtIn, leftInImport == 0, "only an outside registry needs the next run")
	}
}
