package changes_test

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/source/changes"
	"github.com/lifeboat-dr/lifeboat/test/history"
	"github.com/lifeboat-dr/lifeboat/test/servers"
)

var release = flag.String("mongodb", "8.0", "the release of MongoDB to test")

// Small batches make a stream change between the oplog and a cursor all the time, behind PROD and at its heels.
func TestTheOplogGivesTheEventsThatACursorGives(t *testing.T) {
	ctx := t.Context()
	server, err := servers.StartMongo(ctx, t.TempDir(), servers.MongoOptions{Version: *release, CacheGB: 1})
	require.NoError(t, err)
	defer server.Stop()
	client, err := mongodb.Connect(ctx, server.URI)
	require.NoError(t, err)
	defer client.Close()
	hello, err := client.Hello(ctx)
	require.NoError(t, err)
	database := client.Database("main")
	past := history.New(client.Client, history.Options{Seed: 1, Before8: *release < "8", Databases: []string{database.Name(), "É+(x)"}})
	require.NoError(t, past.Run(ctx, 400))
	writeInBulk(t, database.Collection("bulk"))

	var got [2][]string
	var fromOplog [2]int
	readers, reading := errgroup.WithContext(ctx)
	for i, watch := range []changes.Watch{{}, {BatchSize: 3, CatchUp: chosen}} {
		readers.Go(func() (err error) {
			got[i], fromOplog[i], err = readEvents(reading, client, watch, hello.Latest())
			return err
		})
	}
	require.NoError(t, past.Run(ctx, 400))
	require.NoError(t, database.CreateCollection(ctx, lastCollection))
	require.NoError(t, readers.Wait())

	for i := range min(len(got[0]), len(got[1])) {
		require.Equal(t, got[0][i], got[1][i], "event %d", i)
	}
	require.Len(t, got[1], len(got[0]))
	require.Zero(t, fromOplog[0])
	require.Greater(t, fromOplog[1], 1000)
}

const lastCollection = "the end"

func chosen(ns mongodb.Namespace) bool {
	return ns.HoldsUserData() && !strings.HasPrefix(ns.Collection(), history.Hidden)
}

// writeInBulk makes entries that hold many writes, and a transaction that takes several entries.
func writeInBulk(t *testing.T, collection *mongo.Collection) {
	documents := func(count, bytes int) (all []bson.M) {
		for range count {
			all = append(all, bson.M{"text": strings.Repeat("x", bytes)})
		}
		return all
	}
	for range 4 {
		_, err := collection.InsertMany(t.Context(), documents(1200, 10))
		require.NoError(t, err)
	}
	require.NoError(t, collection.Database().Client().UseSession(t.Context(), func(ctx context.Context) error {
		_, err := mongo.SessionFromContext(ctx).WithTransaction(ctx, func(ctx context.Context) (any, error) {
			return collection.InsertMany(ctx, documents(20, 1<<20))
		})
		return err
	}))
	_, err := collection.DeleteMany(t.Context(), bson.M{})
	require.NoError(t, err)
}

// readEvents spells what a source reads of each event after a time, until the last collection is made.
func readEvents(ctx context.Context, client *mongodb.Client, watch changes.Watch, whole mongodb.Time) (events []string, fromOplog int, err error) {
	watch.Options = bson.D{{Key: "showExpandedEvents", Value: true}, {Key: "showSystemEvents", Value: true}, {Key: "showRawUpdateDescription", Value: true}}
	stream, err := changes.Open(ctx, client, watch, changes.Position{Time: whole})
	if err != nil {
		return nil, 0, err
	}
	defer stream.Close()
	fetching, stop := context.WithCancel(ctx)
	go func() { err = stream.Fetch(fetching); close(stream.Batches) }()
	defer stop()
	for batch := range stream.Batches {
		for _, value := range mongodb.Fields(batch.Events) {
			event := value.Document()
			ns := mongodb.NamespaceOf(event.Lookup("ns", "db").StringValue(), strings.Trim(event.Lookup("ns", "coll").String(), `"`))
			if mongodb.TimeOf(event.Lookup("clusterTime")) <= whole || !chosen(ns) || fetching.Err() != nil {
				continue
			}
			if events = append(events, spell(event)); event.Lookup("_id").IsZero() {
				fromOplog++
			}
			if ns.Collection() == lastCollection {
				stop()
			}
		}
		whole = max(whole, batch.Whole)
	}
	if ctx.Err() == nil && fetching.Err() != nil {
		return events, fromOplog, nil
	}
	return nil, 0, err
}

func spell(event bson.Raw) string {
	var text strings.Builder
	for name := range strings.FieldsSeq("operationType clusterTime collectionUUID ns documentKey fullDocument rawUpdateDescription operationDescription") {
		fmt.Fprintf(&text, "%s=%q ", name, event.Lookup(name).Value)
	}
	return text.String()
}
