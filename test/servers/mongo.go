package servers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// MongoOptions shapes a replica set. The zero value is one small member.
type MongoOptions struct {
	// Name names the set, and prefixes its pid files, logs and data folders. The default is "mongo".
	Name string
	// Members defaults to 1.
	Members int
	// Version defaults to "8.0".
	Version string
	// CacheGB defaults to 0.5.
	CacheGB float64
	// OplogMB defaults to 1024.
	OplogMB int
	// Args are added to each mongod's command line.
	Args []string
	// Detached lets the members outlive this process.
	Detached bool
}

// Mongo is a running replica set, with test commands such as configureFailPoint enabled.
type Mongo struct {
	URI string
	// Addresses and Members are in the same order. The first member starts as primary.
	Addresses []string
	Members   Group
}

// StartMongo starts a new replica set with its files under dir, and waits until it takes writes.
func StartMongo(ctx context.Context, dir string, opts MongoOptions) (*Mongo, error) {
	mongod, err := installMongo(ctx, cmp.Or(opts.Version, "8.0"))
	if err != nil {
		return nil, err
	}
	opts.Name = cmp.Or(opts.Name, "mongo")
	addresses, err := freeAddresses(ctx, cmp.Or(opts.Members, 1))
	if err != nil {
		return nil, err
	}
	set := &Mongo{URI: "mongodb://" + strings.Join(addresses, ",") + "/?replicaSet=" + opts.Name, Addresses: addresses}
	for i, address := range addresses {
		name := memberName(opts.Name, i, len(addresses))
		data := filepath.Join(dir, "data", name)
		if err := os.MkdirAll(data, 0o750); err != nil {
			return nil, err
		}
		set.Members = append(set.Members, &Process{
			Name: name, Dir: dir, Detached: opts.Detached,
			Command: mongodCommand(mongod, address, data, opts),
			Ready: func(ctx context.Context) error {
				return adminCommand(ctx, address, bson.D{{Key: "ping", Value: 1}}, &struct{}{})
			},
		})
	}
	if err := set.Members.Start(ctx); err != nil {
		return nil, err
	}
	if err := set.initiate(ctx, opts.Name); err != nil {
		set.Stop()
		return nil, err
	}
	return set, nil
}

// Stop kills the members. Their files stay, so Members.Start brings the set back.
func (m *Mongo) Stop() { m.Members.Kill() }

func mongodCommand(mongod, address, data string, opts MongoOptions) []string {
	host, port, _ := net.SplitHostPort(address)
	return append([]string{
		mongod, "--replSet", opts.Name, "--bind_ip", host, "--port", port, "--dbpath", data,
		"--nounixsocket", "--quiet",
		"--wiredTigerCacheSizeGB", fmt.Sprint(cmp.Or(opts.CacheGB, 0.5)),
		"--oplogSize", strconv.Itoa(cmp.Or(opts.OplogMB, 1024)),
		"--setParameter", "enableTestCommands=1",
		"--setParameter", "diagnosticDataCollectionEnabled=false",
	}, opts.Args...)
}

func (m *Mongo) initiate(ctx context.Context, name string) error {
	members := make([]bson.M, len(m.Addresses))
	for i, address := range m.Addresses {
		members[i] = bson.M{"_id": i, "host": address}
	}
	config := bson.M{"_id": name, "members": members}
	if err := adminCommand(ctx, m.Addresses[0], bson.D{{Key: "replSetInitiate", Value: config}}, &struct{}{}); err != nil {
		return fmt.Errorf("initiate replica set %s: %w", name, err)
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
		if err := adminCommand(ctx, address, bson.D{{Key: "hello", Value: 1}}, &hello); err != nil {
			return err
		}
		switch {
		case i == 0 && !hello.Primary && len(m.Addresses) == 1:
			return errors.New("it is not primary yet")
		case i == 0 && !hello.Primary:
			err := adminCommand(ctx, address, bson.D{{Key: "replSetStepUp", Value: 1}}, &struct{}{})
			return cmp.Or(err, errors.New("it is not primary yet"))
		case i > 0 && !hello.Secondary:
			return fmt.Errorf("%s is not a secondary yet", address)
		}
	}
	return nil
}

func adminCommand(ctx context.Context, address string, command bson.D, reply any) error {
	client, err := mongo.Connect(options.Client().SetHosts([]string{address}).SetDirect(true).
		SetServerSelectionTimeout(5 * time.Second))
	if err != nil {
		return err
	}
	err = client.Database("admin").RunCommand(ctx, command).Decode(reply)
	return errors.Join(err, client.Disconnect(ctx))
}
