package servers

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"path/filepath"
	"time"
)

const (
	certificateAlone   = "ca.pem"
	certificateWithKey = "server.pem"
)

// Certificate is for loopback, and is its own authority. The fields are paths of PEM files.
type Certificate struct{ Alone, WithKey string }

// NewCertificate writes one into dir.
func NewCertificate(dir string) (Certificate, error) {
	c := Certificate{filepath.Join(dir, certificateAlone), filepath.Join(dir, certificateWithKey)}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return c, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "lifeboat test " + filepath.Base(dir)},
		IPAddresses: []net.IP{net.ParseIP(loopback)}, DNSNames: []string{loopback},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0), IsCA: true, BasicConstraintsValid: true,
	}
	signed, errSigned := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	private, errPrivate := x509.MarshalPKCS8PrivateKey(key)
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))
	return c, errors.Join(errSigned, errPrivate,
		writeFile(c.Alone, certificate),
		writeFile(c.WithKey, certificate+string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))))
}
