package servers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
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
	_, err := NewCertificate(dir)
	return s, errors.Join(err, writeFile(s.file("key"), rand.Text()))
}

func (s security) file(name string) string { return filepath.Join(s.dir, name) }

func (s security) args() []string {
	if s.dir == "" {
		return nil
	}
	return []string{
		"--keyFile", s.file("key"), "--tlsMode", "requireTLS", "--tlsCertificateKeyFile", s.file(certificateWithKey),
		"--tlsCAFile", s.file(certificateAlone), "--tlsAllowConnectionsWithoutCertificates",
	}
}

func (s security) query() url.Values {
	if s.dir == "" {
		return url.Values{}
	}
	return url.Values{"tls": {"true"}, "tlsCAFile": {s.file(certificateAlone)}}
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
