package history

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
)

const ttlField = "expireAfterSeconds"

var uniqueKey = doc("key", doc("key", 1), "name", "unique key", "unique", true, "sparse", true)

func (h *History) index(c collection) bson.D {
	kinds := []bson.D{
		doc("key", doc("n", 1)),
		doc("key", doc("text", -1, "n", 1.0, "2", int64(1), "1", 1)),
		doc("key", doc("list", 1), "sparse", true),
		doc("key", doc("key", -1), "unique", true, "partialFilterExpression", doc("key", doc("$gt", 0))),
		doc("key", doc("key", 1, "n", 1)),
		doc("key", doc("at", 1), ttlField, h.ttl()),
		doc("key", doc("at", -1), ttlField, int64(h.ttl()), "partialFilterExpression", doc("n", 1)),
		doc("key", doc("text", "hashed")),
		doc("key", doc("n", 1, "text", "text", "sub.a", "text"), "weights", doc("text", 5), "default_language", "french", "collation", doc("locale", "simple")),
		doc("key", doc("point", "2dsphere")),
		doc("key", doc("point", "2d"), "bits", 20, "min", -500, "max", 500, "collation", doc("locale", "simple")),
		doc("key", doc("sub.$**", 1)),
		doc("key", doc("$**", 1), "wildcardProjection", doc("pad", 0, "deep", 0)),
	}
	if isSeries(c) {
		kinds = []bson.D{
			doc("key", doc("meta.sensor", 1, "at", -1)), doc("key", doc("n", 1)), doc("key", doc("n", -1), "partialFilterExpression", doc("n", doc("$gt", 5))),
			doc("key", doc("at", 1), ttlField, h.ttl(), "partialFilterExpression", doc("meta.sensor", 1)),
		}
	}
	index := append(pick(h.Dice, kinds...), doc("name", fmt.Sprint(pick(h.Dice, "index ", "$é.*"), h.IntN(6)))...)
	return append(index, pick(h.Dice, doc(), doc(), doc("hidden", true), doc("background", true), doc("v", 1), doc(h.collation()...))...)
}

func (h *History) createIndexes(ctx context.Context) error {
	c := h.existing(isStored)
	indexes := bson.A{h.index(c)}
	if h.oneIn(4) {
		indexes = append(indexes, h.index(c))
	}
	return h.command(ctx, "createIndexes", c, "indexes", indexes)
}

func (h *History) withIndex(ctx context.Context, act func(collection, bson.Raw) error) error {
	c := h.existing(isStored)
	chosen, err := h.choose(ctx, c, doc("listIndexes", c.Name), 1)
	if err != nil {
		return err
	}
	return act(c, chosen[0])
}

func (h *History) dropIndexes(ctx context.Context) error {
	return h.withIndex(ctx, func(c collection, index bson.Raw) error {
		return h.command(ctx, "dropIndexes", c, "index", pick[any](h.Dice, index.Lookup("name"), index.Lookup("key"), "*"))
	})
}

func (h *History) modifyIndex(ctx context.Context) error {
	return h.withIndex(ctx, func(c collection, index bson.Raw) error {
		which := pick(h.Dice, doc("name", index.Lookup("name")), doc("keyPattern", index.Lookup("key")))
		change := func(fields ...any) error {
			return h.command(ctx, "collMod", c, "index", append(doc(fields...), which...))
		}
		switch h.IntN(4) {
		case 0:
			if bytes.Contains(index.Lookup("key").Value, []byte("$**")) {
				// The server aborts when it gives a wildcard index a TTL.
				return errNothingToDo
			}
			return change(ttlField, h.ttl())
		case 1:
			return change(pick(h.Dice, "prepareUnique", "prepareUnique", "forceNonUnique"), !h.oneIn(3))
		case 2:
			if index.Lookup("key", "key").IsZero() {
				// The server aborts when it makes a wildcard index unique.
				return errNothingToDo
			}
			return errors.Join(change("prepareUnique", true), change("unique", true))
		}
		return change("hidden", !h.oneIn(3))
	})
}
