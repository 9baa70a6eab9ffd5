package watched

import (
	"bytes"
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/stretchr/testify/require"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/lifeboat-dr/lifeboat/internal/keystore"
)

func TestServesFromJavasStores(t *testing.T) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	key, certificate := donor.TLS.Certificates[0].PrivateKey, donor.Certificate()
	passwords := keystore.Passwords{Store: "store-secret", Key: "key-secret", Trust: "trust-secret"}
	save := func(data []byte, err error) string {
		require.NoError(t, err)
		path := filepath.Join(t.TempDir(), "store")
		require.NoError(t, os.WriteFile(path, data, 0o600))
		return path
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	java, written := jks.New(), new(bytes.Buffer)
	entry := jks.PrivateKeyEntry{PrivateKey: der, CertificateChain: []jks.Certificate{{Type: "X509", Content: certificate.Raw}}}
	require.NoError(t, java.SetPrivateKeyEntry("api", entry, []byte(passwords.Key)))
	require.NoError(t, java.Store(written, []byte(passwords.Store)))
	trusted := save(pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{certificate}, passwords.Trust))
	transport, err := TLSFiles{CA: trusted, Passwords: passwords}.Transport()
	require.NoError(t, err)

	for _, store := range []string{save(written.Bytes(), nil), save(pkcs12.Modern.Encode(key, certificate, nil, passwords.Store))} {
		_, err := TLSFiles{Cert: store, Key: store}.Server()
		require.ErrorContains(t, err, keystore.StorePassword)
		config, err := TLSFiles{Cert: store, Key: store, Passwords: passwords}.Server()
		require.NoError(t, err)
		server := httptest.NewUnstartedServer(http.NotFoundHandler())
		server.TLS = config.Get()
		require.Len(t, server.TLS.Certificates, 1, "or the test server would use its own")
		server.StartTLS()
		response, err := transport.Get().RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil))
		require.NoError(t, err)
		response.Body.Close()
		server.Close()
	}
}
