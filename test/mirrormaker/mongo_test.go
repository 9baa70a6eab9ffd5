//go:build java

package mirrormaker

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

func TestImportMongoSourceUnderLoad(t *testing.T) {
	ctx := t.Context()
	p := stacktest.New(t, stacktest.Options{})
	prod := open(t, p.Prod.Kafka)
	const text = "org.apache.kafka.connect.storage.StringConverter"
	_, java, properties := startConnect(t, p.Prod.Kafka, map[string]string{"key.converter": text, "value.converter": text})
	orders := p.Prod.Client.Database(p.Database("shop")).Collection("orders")
	topic := p.Database("shop") + ".orders"
	prod.create(topic, 1, nil)
	source := &stack.Connector{API: java, Name: "orders", Config: map[string]string{
		"connector.class": "com.mongodb.kafka.connect.MongoSourceConnector", "connection.uri": p.Prod.Mongo.URI,
		"database": p.Database("shop"), "collection": "orders", "publish.full.document.only": "true", "poll.await.time.ms": "100",
	}}
	require.NoError(t, stack.Await(ctx, func() error { return source.Put(ctx) }))
	written := 0
	stop := load(t, func(ctx context.Context, _ int) error {
		documents := make([]bson.D, 20)
		for i := range documents {
			documents[i] = bson.D{{Key: "_id", Value: fmt.Sprint(written)}}
			written++
		}
		_, err := orders.InsertMany(ctx, documents)
		return err
	})
	awaitGrowth(prod, topic)
	require.Equal(t, map[string]string{"orders": "moved RUNNING"},
		outcomes(t, p, 0, "--from", java.URL, "--api", p.Prod.API.URL, "--worker-config", properties, "--yes"))
	var moved map[string]string
	require.NoError(t, p.Prod.API.Call(ctx, http.MethodGet, "/connectors/orders/config", nil, &moved))
	require.Equal(t, "2.0", moved["output.java.release"])
	awaitGrowth(prod, topic)
	stop()
	_, err := orders.InsertOne(ctx, bson.D{{Key: "_id", Value: last}})
	require.NoError(t, err)

	// The stream begins wherever Java's source opened it, and has each insert once from there.
	records := prod.readUntil(topic, 0, `{"_id": "last"}`)
	records = records[:len(records)-1]
	for i, record := range records {
		var document map[string]string
		require.NoError(t, json.Unmarshal(record.Value, &document))
		require.Equal(t, fmt.Sprint(written-len(records)+i), document["_id"], "record %d of %d", i, len(records))
	}
}
