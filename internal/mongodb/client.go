// Package mongodb is the MongoDB plumbing that the source, the sink and the
// recovery commands share: connecting, naming, the catalog and _id ranges.
package mongodb

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/event"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/connstring"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/xoptions"

	"github.com/lifeboat-dr/lifeboat/internal/fault"
	"github.com/lifeboat-dr/lifeboat/internal/urioptions"
)

// The wire versions of server releases.
const (
	Wire60 = 17 // the first to put DDL in a change stream
	Wire70 = 21
	Wire80 = 25
)

const srvScheme = "mongodb+srv://"

// Client is a connection to a replica set or a sharded cluster.
type Client struct {
	*mongo.Client
	// Seeds are the hosts that the URI names.
	Seeds []string
	// Sharded says that the URI leads to mongos.
	Sharded bool
	// WireVersion tells the server's release.
	WireVersion int32
	// Unguarded says that the server refuses collectionUUID, so that Run leaves it out.
	Unguarded bool

	standalone bool
	pass       *blockPass
}

// CheckURI says what is wrong with a connection string. It never quotes the
// string, makes no DNS look-up and opens no file, which may be another machine's.
func CheckURI(uri string) error {
	if strings.HasPrefix(uri, srvScheme) {
		return nil
	}
	if _, err := connstring.ParseAndValidate(uri); err != nil {
		return errBadURI
	}
	return nil
}

// The driver's own message can quote part of a password.
var errBadURI = errors.New("is not a valid MongoDB connection string: write mongodb://host:port/?options, with any user, colon, password and @ before the host, " +
	"percent-encode any of : / ? # [ ] @ % in the user and password, and check the files that it names")

// checkFiles comes before the driver, which would read a device or a pipe without end.
func checkFiles(uri string) error {
	for _, option := range urioptions.Of(uri) {
		if !option.IsFile() {
			continue
		}
		if info, err := os.Stat(option.Value); err != nil || !info.Mode().IsRegular() || info.Size() == 0 || info.Size() > 1<<20 {
			return errors.New("each file that the URI names must be on this machine, and hold up to 1 MiB of PEM text")
		}
	}
	return nil
}

// Connect reaches the deployment's primary. The read and write settings that
// the promises rest on replace any in the URI.
//
// Of several mongos it uses one, because a cursor that is run by commands lives
// on the router that opened it. Connect again after an error to get another.
func Connect(ctx context.Context, uri string, adjust ...func(*options.ClientOptions)) (*Client, error) {
	client, err := ConnectAny(ctx, uri, adjust...)
	if err == nil && client.standalone {
		client.Close()
		return nil, &fault.Error{
			Code:   "mongodb.standalone",
			Msg:    "the server is not in a replica set, so it has no change stream and no transactions",
			Remedy: "start mongod with --replSet and run rs.initiate(); one member is enough",
		}
	}
	return client, err
}

// ConnectAny is Connect for work that a server outside a replica set can do too.
func ConnectAny(ctx context.Context, uri string, adjust ...func(*options.ClientOptions)) (*Client, error) {
	if err := checkFiles(uri); err != nil {
		return nil, err
	}
	all, err := connect(ctx, clientOptions(uri, adjust))
	if err != nil || !all.Sharded || len(all.Seeds) == 1 {
		return all, err
	}
	all.Close()
	for _, i := range rand.Perm(len(all.Seeds)) {
		opts := clientOptions(uri, adjust).SetHosts(all.Seeds[i : i+1])
		if strings.HasPrefix(uri, srvScheme) {
			opts.SetSRVMaxHosts(1)
		}
		var one *Client
		if one, err = connect(ctx, opts); err == nil {
			one.Seeds = all.Seeds
			return one, nil
		}
	}
	return nil, err
}

func clientOptions(uri string, adjust []func(*options.ClientOptions)) *options.ClientOptions {
	dialer := &links{open: map[*link]bool{}}
	opts := options.Client().
		SetAppName("lifeboat").
		SetDialer(dialer).
		SetServerMonitor(&event.ServerMonitor{ServerHeartbeatFailed: dialer.heartbeatFailed}).
		SetConnectTimeout(5 * time.Second).
		SetHeartbeatInterval(5 * time.Second).
		SetServerSelectionTimeout(5 * time.Second).
		ApplyURI(uri).
		SetReadPreference(readpref.Primary()).
		SetReadConcern(readconcern.Local()).
		SetWriteConcern(writeconcern.Majority())
	opts.Timeout = nil
	for _, change := range adjust {
		change(opts)
	}
	return opts
}

func connect(ctx context.Context, opts *options.ClientOptions) (*Client, error) {
	pass := &blockPass{}
	if err := xoptions.SetInternalClientOptions(opts, "crypt", pass); err != nil {
		return nil, err
	}
	driver, err := mongo.Connect(opts)
	if err != nil {
		return nil, fmt.Errorf("the URI's DNS records cannot be read, or it %w", errBadURI)
	}
	client := &Client{Client: driver, Seeds: opts.Hosts, pass: pass}
	if err := client.identify(ctx); err != nil {
		client.Close()
		return nil, err
	}
	return client, nil
}

func (c *Client) identify(ctx context.Context) error {
	hello, err := c.Hello(ctx)
	if err != nil {
		return fmt.Errorf("reach MongoDB: %w", err)
	}
	c.Sharded, c.WireVersion = hello.Msg == "isdbgrid", hello.MaxWireVersion
	c.standalone = !c.Sharded && hello.SetName == ""
	if c.WireVersion < Wire60 {
		return &fault.Error{Code: "mongodb.too_old", Msg: "the server is older than MongoDB 6.0", Remedy: "upgrade it to 6.0 or later"}
	}
	return nil
}

// Close drops the connections without waiting long for a server that is away.
func (c *Client) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.Disconnect(ctx) // Nothing is lost if the goodbye fails.
}

// Run sends one command to a database and returns the reply.
func (c *Client) Run(ctx context.Context, database string, command bson.D) (bson.Raw, error) {
	if c.Unguarded {
		command = withoutGuards(command)
	}
	return c.Database(database).RunCommand(ctx, command).Raw()
}

// Majority is the writeConcern field of a command that must survive an election.
func Majority() bson.E {
	return bson.E{Key: "writeConcern", Value: bson.D{{Key: "w", Value: "majority"}}}
}
