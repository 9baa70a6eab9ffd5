package kafkasecurity

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// token is unsigned, which the brokers are set to take. They check its expiry.
func token(user string, life time.Duration) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"sub":%q,"exp":%d}`, user, time.Now().Add(life).Unix())
	return encode([]byte(`{"alg":"none"}`)) + "." + encode(claims) + "."
}

// issuer is a token endpoint whose refusals repeat the secret that they got.
type issuer struct {
	url    string
	issued atomic.Int64
}

func newIssuer(t *testing.T, life time.Duration) *issuer {
	i := &issuer{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		w.Header().Set("Content-Type", "application/json")
		if password != secret || r.FormValue("grant_type") != "client_credentials" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, password+r.FormValue("client_secret"))
			return
		}
		i.issued.Add(1)
		// The spare time is for a slow machine.
		fmt.Fprintf(w, `{"access_token":%q,"expires_in":%.0f}`, token(user, life+time.Minute), life.Seconds())
	}))
	pair, err := tls.LoadX509KeyPair(file("broker.crt"), file("broker.key"))
	require.NoError(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	server.StartTLS()
	t.Cleanup(server.Close)
	i.url = server.URL
	return i
}

func (i *issuer) login(user, password string) string {
	return fmt.Sprintf("sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url=%s\n"+
		"sasl.jaas.config=a.LoginModule required clientId=%s clientSecret='%s' scope=\"kafka\";", i.url, user, password)
}
