package e2e

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
	"github.com/lifeboat-dr/lifeboat/test/workload"
)

// requireLastingFault also demands that a restart does not get the connector past the fault.
func requireLastingFault(t *testing.T, p *stacktest.Pipeline, connector *stack.Connector, worker, code string) string {
	t.Helper()
	p.RequireFault(connector, code)
	// Status alone cannot tell the second failure from the first.
	logged := func() int {
		log, err := os.ReadFile(p.Process(worker).LogPath())
		require.NoError(t, err)
		return strings.Count(string(log), code)
	}
	before := logged()
	require.NoError(t, connector.Restart(t.Context()))
	require.NoError(t, stack.Await(t.Context(), func() error {
		if logged() == before {
			return errors.New("the restarted task has not failed again")
		}
		return nil
	}))
	return p.RequireFault(connector, code)
}

func TestStopsWhenTheOplogPassedTheResumeToken(t *testing.T) {
	t.Parallel()
	// The server keeps the oplog since its last checkpoint, which by default may be a minute old.
	p, shop := replicatedShop(t, stacktest.Options{OwnMongo: &servers.MongoOptions{OplogMB: 5, Args: []string{"--syncdelay", "1"}}})
	require.NoError(t, p.Chain.Source.Pause(t.Context()))
	before := fingerprint(t, p.DR, p.Database("shop"))

	rollOplog(t, p.Prod, shop)
	require.NoError(t, p.Chain.Source.Resume(t.Context()))

	requireLastingFault(t, p, p.Chain.Source, stack.Source, "source.history_lost")
	require.Equal(t, before, fingerprint(t, p.DR, p.Database("shop")))
}

// rollOplog writes until the oplog has dropped the first of those writes.
func rollOplog(t *testing.T, site stack.Site, shop *workload.Shop) {
	t.Helper()
	oplogEnd := func(direction int) bson.Timestamp {
		var reply struct {
			Cursor struct {
				FirstBatch []struct{ TS bson.Timestamp } `bson:"firstBatch"`
			}
		}
		find := bson.D{{Key: "find", Value: "oplog.rs"}, {Key: "sort", Value: bson.M{"$natural": direction}}, {Key: "limit", Value: 1}}
		require.NoError(t, site.Client.Database("local").RunCommand(t.Context(), find).Decode(&reply))
		return reply.Cursor.FirstBatch[0].TS
	}
	change(t, shop)
	mustGo := oplogEnd(-1)
	require.NoError(t, stack.Await(t.Context(), func() error {
		require.NoError(t, shop.Write(t.Context(), workload.Inserts, 2000))
		if !oplogEnd(1).After(mustGo) {
			return errors.New("the oplog has not rolled over")
		}
		return nil
	}))
}

func TestStopsWhenRetentionPassedAReader(t *testing.T) {
	t.Parallel()
	for _, role := range []string{stack.Mirror, stack.Sink} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			p, shop := replicatedShop(t, stacktest.Options{})
			reader, site := p.Chain.Mirror, p.Prod
			if role == stack.Sink {
				reader, site = p.Chain.Sink, p.DR
			}
			require.NoError(t, reader.Pause(t.Context()))
			before := fingerprint(t, p.DR, p.Database("shop"))

			changeAsFarAs(t, p, shop, site)
			require.NoError(t, site.ExpireTopic(p.Chain.Topic))
			// These stay in the topic, for a reader that would skip ahead to find.
			changeAsFarAs(t, p, shop, site)
			require.NoError(t, reader.Resume(t.Context()))

			requireLastingFault(t, p, reader, role, role+".retention_passed")
			require.Equal(t, before, fingerprint(t, p.DR, p.Database("shop")))
		})
	}
}

func TestStopsWhenDRHoldsTheCollectionAndGoesOnOnceItIsDropped(t *testing.T) {
	t.Parallel()
	p := stacktest.New(t, stacktest.Options{})
	shop := openShop(t, p, "shop", 100)
	foreign := p.DR.Client.Database(p.Database("shop")).Collection(workload.ShopCollections[1])
	_, err := foreign.InsertOne(t.Context(), bson.M{"_id": int64(1), "owner": "someone else"})
	require.NoError(t, err)
	before := fingerprint(t, p.DR, p.Database("shop"))[foreign.Name()]
	p.Create()

	trace := requireLastingFault(t, p, p.Chain.Sink, stack.Sink, "sink.collection_exists")
	require.Contains(t, trace, p.Database("shop")+"."+foreign.Name())
	require.Equal(t, before, fingerprint(t, p.DR, p.Database("shop"))[foreign.Name()])

	change(t, shop)
	require.NoError(t, foreign.Drop(t.Context()))
	require.NoError(t, p.Chain.Sink.Restart(t.Context()))
	p.RequireEqual()
}

func TestStopsWhenTheSinkPointsAtPRODAndGoesOnOnceItPointsAtDR(t *testing.T) {
	t.Parallel()
	p := stacktest.New(t, stacktest.Options{})
	openShop(t, p, "shop", 100)
	before := fingerprint(t, p.Prod, p.Database("shop"))
	// Another spelling of PROD's URI, so that comparing the text would not notice.
	p.Chain.Sink.Config["connection.uri"] = "mongodb://" + p.Prod.Mongo.Addresses[0] + "/?directConnection=true"
	p.Create()

	requireLastingFault(t, p, p.Chain.Sink, stack.Sink, "sink.same_cluster")
	require.Equal(t, before, fingerprint(t, p.Prod, p.Database("shop")))
	require.Empty(t, fingerprint(t, p.Prod, "__lifeboat"), "the sink wrote its state to PROD")

	p.Chain.Sink.Config["connection.uri"] = p.DR.Mongo.URI
	require.NoError(t, p.Chain.Sink.Put(t.Context()))
	p.RequireEqual()
}
