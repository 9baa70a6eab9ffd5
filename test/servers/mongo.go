package servers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// MongoOptions shapes a replica set or a sharded cluster. The zero value is one small member.
type MongoOptions struct {
	// Name names the set, and prefixes its pid files, logs and data folders. The default is "mongo".
	Name string
	// Members defaults to 1.
	Members int
	// Shards, if set, makes a cluster of that many replica sets, and Routers (default 1) is its number of mongos.
	Shards, Routers int
	// Secure demands TLS and a password.
	Secure bool
	// Version defaults to "8.0".
	Version string
	// CacheGB defaults to 0.5.
	CacheGB float64
	// OplogMB defaults to 1024.
	OplogMB int
	// Args are added to each mongod's command line.
	Args []string
	// Front, if set, puts a proxy before each member of a replica set.
	Front Front
	// Detached lets the members outlive this process.
	Detached bool
}

// Mongo is a running deployment, with test commands such as configureFailPoint enabled.
type Mongo struct {
	// URI may do everything.
	URI string
	// Addresses and Members are in the same order. The first member starts as primary.
	// Of a cluster, Addresses are the routers, and Members go on with all other processes.
	Addresses []string
	Members   Group
	// Shards are named as their replica sets.
	Shards []*Mongo
	// Name is the replica set's. A cluster has none.
	Name string

	security security
}

// StartMongo starts a new deployment with its files under dir, and waits until it takes writes.
func StartMongo(ctx context.Context, dir string, opts MongoOptions) (m *Mongo, err error) {
	opts.Name = cmp.Or(opts.Name, "mongo")
	plan := mongoPlan{MongoOptions: opts, dir: dir}
	if plan.mongod, err = installMongo(ctx, cmp.Or(opts.Version, "8.0")); err != nil {
		return nil, err
	}
	if opts.Secure {
		if plan.security, err = newSecurity(filepath.Join(dir, "data", opts.Name+"-keys")); err != nil {
			return nil, err
		}
	}
	if opts.Shards > 0 {
		return plan.startCluster(ctx)
	}
	if m, err = plan.startSet(ctx); err != nil {
		return nil, err
	}
	if err := m.addRoot(ctx); err != nil {
		m.Stop()
		return nil, err
	}
	return m, nil
}

type mongoPlan struct {
	MongoOptions
	dir, mongod string
	security    security
}

func (p mongoPlan) startSet(ctx context.Context) (*Mongo, error) {
	addresses, err := freeAddresses(ctx, cmp.Or(p.Members, 1))
	if err != nil {
		return nil, err
	}
	set := &Mongo{Name: p.Name, Addresses: addresses, security: p.security}
	set.URI = set.uri(nil)
	for i, address := range addresses {
		name := memberName(p.Name, i, len(addresses))
		data := filepath.Join(p.dir, "data", name)
		if err := os.MkdirAll(data, 0o750); err != nil {
			return nil, err
		}
		set.Members = append(set.Members, p.process(name, p.mongod, address, append([]string{
			"--replSet", p.Name, "--dbpath", data,
			"--wiredTigerCacheSizeGB", fmt.Sprint(cmp.Or(p.CacheGB, 0.5)),
			"--oplogSize", strconv.Itoa(cmp.Or(p.OplogMB, 1024)),
			"--setParameter", "shutdownTimeoutMillisForSignaledShutdown=100",
		}, p.Args...)))
	}
	if err := set.Members.Start(ctx); err != nil {
		return nil, err
	}
	if err := set.initiate(ctx, p.Front); err != nil {
		set.Stop()
		return nil, err
	}
	return set, nil
}

func (p mongoPlan) process(name, program, address string, args []string) *Process {
	host, port, _ := net.SplitHostPort(address)
	return &Process{
		Name: name, Dir: p.dir, Detached: p.Detached,
		// conda-forge's 8.0 and 8.3 yield at every read lock of the storage engine. On a busy
		// machine each yield costs a turn, and an insert of 0.2 s can take 45 s.
		NoYield: true,
		Command: slices.Concat([]string{
			program, "--bind_ip", host, "--port", port, "--nounixsocket", "--quiet",
			"--setParameter", "enableTestCommands=1",
			"--setParameter", "diagnosticDataCollectionEnabled=false",
		}, p.security.args(), args),
		Ready: func(ctx context.Context) error {
			return p.security.admin(ctx, address, bson.D{{Key: "ping", Value: 1}}, &struct{}{})
		},
	}
}

func (m *Mongo) uri(user *url.Userinfo) string {
	query := m.security.query()
	if m.Name != "" {
		query.Set("replicaSet", m.Name)
	}
	return (&url.URL{Scheme: "mongodb", User: user, Host: strings.Join(m.Addresses, ","), Path: "/", RawQuery: query.Encode()}).String()
}

// Stop kills the members. Their files stay, so Members.Start brings the set back.
func (m *Mongo) Stop() { m.Members.Kill() }

func (m *Mongo) initiate(ctx context.Context, front Front) error {
	hosts, err := front.before(ctx, m.Addresses)
	if err != nil {
		return err
	}
	members := make([]bson.M, len(m.Addresses))
	for i, address := range hosts {
		members[i] = bson.M{"_id": i, "host": address}
	}
	config := bson.M{"_id": m.Name, "members": members}
	if err := m.security.admin(ctx, m.Addresses[0], bson.D{{Key: "replSetInitiate", Value: config}}, &struct{}{}); err != nil {
		return fmt.Errorf("initiate replica set %s: %w", m.Name, err)
	}
	return m.Members[0].await(ctx, m.firstLeads)
}

// firstLeads calls an election, which a new set would otherwise wait ten seconds for.
func (m *Mongo) firstLeads(ctx context.Context) error {
	for i, address := range m.Addresses {
		var hello struct {
			Primary   bool `bson:"isWritablePrimary"`
			Secondary bool `bson:"secondary"`
		}
		if err := m.security.admin(ctx, address, bson.D{{Key: "hello", Value: 1}}, &hello); err != nil {
			return err
		}
		switch {
		case i == 0 && !hello.Primary && len(m.Addresses) == 1:
			return errors.New("it is not primary yet")
		case i == 0 && !hello.Primary:
			err := m.security.admin(ctx, address, bson.D{{Key: "replSetStepUp", Value: 1}}, &struct{}{})
			return cmp.Or(err, errors.New("it is not primary yet"))
		case i > 0 && !hello.Secondary:
			return fmt.Errorf("%s is not a secondary yet", address)
		}
	}
	return nil
}
