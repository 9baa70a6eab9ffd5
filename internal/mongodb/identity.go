package mongodb

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// Hello is the part of the server's greeting that lifeboat reads.
type Hello struct {
	Msg            string    `bson:"msg"`
	SetName        string    `bson:"setName"`
	Hosts          []string  `bson:"hosts"`
	MaxWireVersion int32     `bson:"maxWireVersion"`
	LocalTime      time.Time `bson:"localTime"`
	Clock          struct {
		Time Time `bson:"clusterTime"`
	} `bson:"$clusterTime"`
	LastWrite struct {
		Latest   opTime `bson:"opTime"`
		Majority opTime `bson:"majorityOpTime"`
	} `bson:"lastWrite"`
}

type opTime struct {
	Time Time `bson:"ts"`
}

// Latest is a cluster time that no write seen so far lies after.
func (h *Hello) Latest() Time { return cmp.Or(h.LastWrite.Latest.Time, h.Clock.Time) }

// Committed is the newest cluster time that a majority holds. Through mongos,
// which does not know it, it is Latest.
func (h *Hello) Committed() Time { return cmp.Or(h.LastWrite.Majority.Time, h.Clock.Time) }

// Hello greets the primary, or a mongos.
func (c *Client) Hello(ctx context.Context) (hello Hello, err error) {
	err = c.Database("admin").RunCommand(ctx, bson.D{{Key: "hello", Value: 1}}).Decode(&hello)
	return hello, err
}

// Identity tells one deployment from another.
type Identity struct {
	// ID is the replica set's or the cluster's id. It is empty for a user without
	// clusterMonitor. A restore from a disk snapshot keeps it.
	ID string `bson:"id" json:"id"`
	// Members are the replica set's members, or the shards.
	Members []string `bson:"members" json:"members"`
	Sharded bool     `bson:"sharded,omitempty" json:"sharded,omitempty"`
}

// Same reports whether both are one running deployment.
func (i Identity) Same(other Identity) bool {
	return (i.ID == other.ID || i.ID == "" || other.ID == "") &&
		slices.ContainsFunc(i.Members, func(member string) bool { return slices.Contains(other.Members, member) })
}

// Identity reads what the user may see of the deployment's identity.
func (c *Client) Identity(ctx context.Context) (Identity, error) {
	read := c.replicaSetIdentity
	if c.Sharded {
		read = c.clusterIdentity
	}
	identity, err := read(ctx)
	if err != nil && !Refused(err) {
		return Identity{}, fmt.Errorf("read the deployment's identity: %w", err)
	}
	return identity, nil
}

func (c *Client) replicaSetIdentity(ctx context.Context) (identity Identity, err error) {
	hello, err := c.Hello(ctx)
	if err != nil {
		return identity, err
	}
	for _, host := range hello.Hosts {
		identity.Members = append(identity.Members, hello.SetName+"/"+host)
	}
	reply, err := c.Run(ctx, "admin", bson.D{{Key: "replSetGetConfig", Value: 1}})
	if id, ok := reply.Lookup("config", "settings", "replicaSetId").ObjectIDOK(); ok {
		identity.ID = id.Hex()
	}
	return identity, err
}

func (c *Client) clusterIdentity(ctx context.Context) (identity Identity, err error) {
	identity.Members, identity.Sharded = slices.Clone(c.Seeds), true
	var version struct {
		ClusterID bson.ObjectID `bson:"clusterId"`
	}
	if err := c.Database("config").Collection("version").FindOne(ctx, bson.D{}).Decode(&version); err != nil {
		return identity, err
	}
	identity.ID = version.ClusterID.Hex()
	var shards []string
	err = c.Database("config").Collection("shards").Distinct(ctx, "host", bson.D{}).Decode(&shards)
	identity.Members = append(identity.Members, shards...)
	return identity, err
}
