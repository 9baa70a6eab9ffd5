package mongosource

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// stagesFor gives the pipeline that makes insert events of a collection's documents.
func (c *copier) stagesFor(ctx context.Context, ns mongodb.Namespace) (bson.A, error) {
	key, err := c.documentKey(ctx, ns)
	envelope := bson.D{{Key: "$replaceWith", Value: bson.D{
		{Key: "_id", Value: bson.D{{Key: "_id", Value: "$_id"}, {Key: "copyingData", Value: true}}},
		{Key: "operationType", Value: "insert"},
		{Key: "ns", Value: literal(bson.D{{Key: "db", Value: ns.Database()}, {Key: "coll", Value: ns.Collection()}})},
		{Key: "documentKey", Value: key},
		{Key: "fullDocument", Value: "$$ROOT"},
	}}}
	return slices.Concat(valid(parseStages(copyPipeline.Get(c.Config))), bson.A{envelope}, valid(parseStages(pipeline.Get(c.Config)))), err
}

func literal(value any) bson.D { return bson.D{{Key: "$literal", Value: value}} }

// documentKey is an expression for the key that the stream gives a document.
// Without the shard key, a copy would go to another partition than the changes
// that follow it, and could be read after them.
func (c *copier) documentKey(ctx context.Context, ns mongodb.Namespace) (key bson.D, err error) {
	var sharded struct{ Key bson.D }
	if c.client.Sharded {
		err = c.client.Database("config").Collection("collections").FindOne(ctx, bson.D{{Key: "_id", Value: ns}}).Decode(&sharded)
	}
	if err != nil && !errors.Is(err, mongo.ErrNoDocuments) {
		return nil, fmt.Errorf("read the shard key: %w", err)
	}
	if len(sharded.Key) == 0 {
		return bson.D{{Key: "_id", Value: "$_id"}}, nil
	}
	key = literal(bson.D{})
	// A path is one name here, dots and all. A second _id leaves the first in its place.
	for _, path := range append(sharded.Key, bson.E{Key: "_id"}) {
		key = bson.D{{Key: "$setField", Value: bson.D{{Key: "field", Value: literal(path.Key)}, {Key: "input", Value: key}, {Key: "value", Value: "$" + path.Key}}}}
	}
	return key, nil
}

// withNamespaceLast gives a copied event the order of fields that Java's has.
func withNamespaceLast(event bson.Raw) bson.Raw {
	start, out := bsoncore.AppendDocumentStart(make([]byte, 0, len(event)))
	var ns bson.RawValue
	for name, value := range mongodb.Fields(event) {
		if string(name) == "ns" {
			ns = value
		} else {
			out = mongodb.AppendField(out, string(name), value)
		}
	}
	if !ns.IsZero() {
		out = mongodb.AppendField(out, "ns", ns)
	}
	return valid(bsoncore.AppendDocumentEnd(out, start))
}
