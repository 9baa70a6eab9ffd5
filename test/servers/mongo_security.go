package servers

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// security is where one deployment's certificate and shared key are, and who
// administers it. The zero value is a deployment without TLS and passwords.
type security struct {
	dir string
	// root is nil until the first user is made, which anyone on loopback may do.
	root *url.Userinfo
}

func newSecurity(dir string) (security, error) {
	s := security{dir: dir}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return s, err
	}
	// The certificate is its own authority.
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "lifeboat test"}, IPAddresses: []net.IP{net.ParseIP(loopback)}, DNSNames: []string{loopback},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0), IsCA: true, BasicConstraintsValid: true,
	}
	signed, errSigned := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	private, errPrivate := x509.MarshalPKCS8PrivateKey(key)
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))
	return s, errors.Join(errSigned, errPrivate,
		writeFile(s.file("ca.pem"), certificate),
		writeFile(s.file("server.pem"), certificate+string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))),
		writeFile(s.file("key"), rand.Text()))
}

func (s security) file(name string) string { return filepath.Join(s.dir, name) }

func (s security) args() []string {
	if s.dir == "" {
		return nil
	}
	return []string{
		"--keyFile", s.file("key"), "--tlsMode", "requireTLS", "--tlsCertificateKeyFile", s.file("server.pem"),
		"--tlsCAFile", s.file("ca.pem"), "--tlsAllowConnectionsWithoutCertificates",
	}
}

func (s security) query() url.Values {
	if s.dir == "" {
		return url.Values{}
	}
	return url.Values{"tls": {"true"}, "tlsCAFile": {s.file("ca.pem")}}
}

// admin runs a command on one server.
func (s security) admin(ctx context.Context, address string, command bson.D, reply any) error {
	opts := options.Client().ApplyURI("mongodb://" + address + "/?" + s.query().Encode()).
		SetDirect(true).SetServerSelectionTimeout(5 * time.Second)
	if password, ok := s.root.Password(); ok {
		opts.SetAuth(options.Credential{Username: s.root.Username(), Password: password})
	}
	client, err := mongo.Connect(opts)
	if err != nil {
		return err
	}
	err = client.Database("admin").RunCommand(ctx, command).Decode(reply)
	return errors.Join(err, client.Disconnect(ctx))
}

// AddUser makes a user of the admin database with a random password, and returns its URI.
func (m *Mongo) AddUser(ctx context.Context, name string, roles ...string) (string, error) {
	user, err := m.addUser(ctx, name, roles...)
	return m.uri(user), err
}

func (m *Mongo) addRoot(ctx context.Context) (err error) {
	if m.security.dir != "" {
		m.security.root, err = m.addUser(ctx, "root", "root")
		m.URI = m.uri(m.security.root)
	}
	return err
}

func (m *Mongo) addUser(ctx context.Context, name string, roles ...string) (*url.Userinfo, error) {
	password := rand.Text()
	create := bson.D{{Key: "createUser", Value: name}, {Key: "pwd", Value: password}, {Key: "roles", Value: append([]string{}, roles...)}}
	if err := m.security.admin(ctx, m.Addresses[max(m.Primary(ctx), 0)], create, &struct{}{}); err != nil {
		return nil, fmt.Errorf("create user %s: %w", name, err)
	}
	return url.UserPassword(name, password), nil
}
