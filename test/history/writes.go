package history

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

func byID(document bson.Raw) bson.D { return doc("_id", doc("$eq", document.Lookup("_id"))) }

func (h *History) some() bson.D { return doc("n", h.IntN(10)) }

func (h *History) insertInto(ctx context.Context, c collection, documents ...any) error {
	fields := []any{"documents", documents, "ordered", false, "bypassDocumentValidation", h.oneIn(2)}
	if h.options.EmptyTimestamps {
		fields = append(fields, "bypassEmptyTsReplacement", true)
	}
	return h.command(ctx, "insert", c, fields...)
}

func (h *History) updateIn(ctx context.Context, c collection, query bson.D, update any, options ...any) error {
	return h.command(ctx, "update", c, "updates", bson.A{append(doc("q", query, "u", update), doc(options...)...)})
}

func (h *History) deleteFrom(ctx context.Context, c collection, query bson.D) error {
	return h.command(ctx, "delete", c, "deletes", bson.A{doc("q", query, "limit", 0)})
}

func (h *History) fill(ctx context.Context, c collection, count int) error {
	documents := make([]any, count)
	for i := range documents {
		documents[i] = h.Document(h.id())
	}
	return h.insertInto(ctx, c, documents...)
}

func (h *History) insert(ctx context.Context) error {
	c := h.existing(holdsDocuments)
	if h.oneIn(30) {
		c, h.stale = h.anyName(), true
	}
	return h.fill(ctx, c, pick(h.Dice, 1, 1, 3, 30))
}

// withDocument acts on a document of a collection that fits.
func (h *History) withDocument(ctx context.Context, fits func(collection) bool, act func(collection, bson.Raw) error) error {
	c := h.existing(fits)
	chosen, err := h.sample(ctx, c, 1)
	if err != nil {
		return err
	}
	return act(c, chosen[0])
}

func (h *History) update(ctx context.Context) error {
	return h.withDocument(ctx, holdsDocuments, func(c collection, document bson.Raw) error {
		return h.updateIn(ctx, c, byID(document), h.Update(document))
	})
}

func (h *History) updateMany(ctx context.Context) error {
	return h.withDocument(ctx, holdsDocuments, func(c collection, document bson.Raw) error {
		switch h.IntN(4) {
		case 0:
			return h.updateIn(ctx, c, doc("list", doc("$gt", 3)), doc("$set", doc("list.$", h.value(1))), "multi", true)
		case 1:
			return h.updateIn(ctx, c, h.some(), doc("$inc", doc("point.$[low]", 1)), "multi", true, "arrayFilters", bson.A{doc("low", doc("$lt", 50))})
		}
		return h.updateIn(ctx, c, h.some(), h.Update(document), "multi", true)
	})
}

func (h *History) replace(ctx context.Context) error {
	return h.withDocument(ctx, holdsDocuments, func(c collection, document bson.Raw) error {
		switch whole := h.Document(document.Lookup("_id")); h.IntN(3) {
		case 0:
			return h.updateIn(ctx, c, byID(document), bson.A{doc("$replaceWith", literal(whole))})
		case 1:
			return h.updateIn(ctx, c, byID(document), whole)
		}
		return h.updateIn(ctx, c, doc("_id", doc("$eq", h.id())), doc("$setOnInsert", doc("key", h.IntN(1<<30)), "$inc", doc("n", 1)), "upsert", true)
	})
}

func (h *History) delete(ctx context.Context) error {
	return h.withDocument(ctx, holdsDocuments, func(c collection, document bson.Raw) error {
		return h.deleteFrom(ctx, c, byID(document))
	})
}

func (h *History) deleteMany(ctx context.Context) error {
	return h.deleteFrom(ctx, h.existing(holdsDocuments), h.some())
}

// respell gives a document an _id that is equal, but of another type or letter case.
func (h *History) respell(ctx context.Context) error {
	return h.withDocument(ctx, holdsDocuments, func(c collection, document bson.Raw) error {
		var id any = document.Lookup("_id")
		if number, ok := document.Lookup("_id").AsInt64OK(); ok {
			id = h.spell(int(number))
		} else if text, ok := document.Lookup("_id").StringValueOK(); ok {
			id = pick(h.Dice, strings.ToUpper(text), strings.ToLower(text))
		}
		if h.oneIn(3) {
			return h.updateIn(ctx, c, byID(document), pick[any](h.Dice, bson.A{doc("$set", doc("_id", literal(id)))}, h.Document(id)))
		}
		return errors.Join(
			h.updateIn(ctx, c, byID(document), doc("$set", doc("n", -1))), h.deleteFrom(ctx, c, byID(document)),
			h.insertInto(ctx, c, h.Document(id)), h.updateIn(ctx, c, byID(document), doc("$inc", doc("n", 1))))
	})
}

// handOver passes the values of "key", which may be unique, from one document to the next.
func (h *History) handOver(ctx context.Context) error {
	c := h.existing(holdsDocuments)
	pair, err := h.sample(ctx, c, 2)
	if err != nil {
		return err
	}
	first, second := pair[0].Lookup("key"), pair[1].Lookup("key")
	if first.IsZero() || second.IsZero() {
		return errNothingToDo
	}
	set := func(document bson.Raw, key any) error {
		return h.updateIn(ctx, c, byID(document), doc("$set", doc("key", key)))
	}
	return errors.Join(
		set(pair[0], h.IntN(1<<30)), set(pair[1], first), h.insertInto(ctx, c, doc("_id", h.id(), "key", second)),
		h.deleteFrom(ctx, c, byID(pair[1])), set(pair[0], first))
}

// inTransaction commits most of the transactions whose writes succeed.
func (h *History) inTransaction(ctx context.Context, writes func(context.Context) error) error {
	return h.client.UseSession(ctx, func(ctx context.Context) error {
		session := mongo.SessionFromContext(ctx)
		if err := session.StartTransaction(); err != nil {
			return err
		}
		if err := writes(ctx); err != nil || h.oneIn(10) {
			return errors.Join(err, errNothingToDo, session.AbortTransaction(ctx))
		}
		return session.CommitTransaction(ctx)
	})
}

func (h *History) transaction(ctx context.Context) error {
	all := h.catalog
	defer func() { h.catalog = all }()
	h.catalog = slices.DeleteFunc(slices.Clone(all), func(c collection) bool { return !takesTransactions(c) })
	return h.inTransaction(ctx, func(ctx context.Context) error {
		for range 1 + h.IntN(4) {
			if err := pick(h.Dice, h.insert, h.update, h.replace, h.delete, h.deleteMany, h.respell, h.handOver)(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

func (h *History) transactionThatCreates(ctx context.Context) error {
	old, made, implied := h.existing(takesTransactions), h.anyName(), h.anyName()
	return h.inTransaction(ctx, func(ctx context.Context) error {
		return errors.Join(
			h.fill(ctx, old, 1), h.ddl(ctx, "create", made), h.ddl(ctx, "createIndexes", made, "indexes", bson.A{uniqueKey}),
			h.fill(ctx, made, 2), h.fill(ctx, implied, 1))
	})
}

func (h *History) measureInto(ctx context.Context, c collection) error {
	documents := make([]any, 1+h.IntN(20))
	for i := range documents {
		documents[i] = doc("_id", h.IntN(1<<30), "at", h.date(), "meta", doc("sensor", h.IntN(3)), "n", h.spell(h.IntN(100)), "odd", h.value(1))
	}
	return h.command(ctx, "insert", c, "documents", documents)
}

func (h *History) measure(ctx context.Context) error {
	if c := h.existing(isSeries); isSeries(c) {
		return h.measureInto(ctx, c)
	}
	return errNothingToDo
}

func (h *History) changeMeasurements(ctx context.Context) error {
	c, sensor := h.existing(isSeries), doc("meta.sensor", h.IntN(3))
	if !isSeries(c) {
		return errNothingToDo
	}
	if h.oneIn(2) {
		return h.updateIn(ctx, c, sensor, doc("$set", doc("meta.room", h.IntN(3))), "multi", true)
	}
	return h.deleteFrom(ctx, c, pick(h.Dice, sensor, doc("n", doc("$lt", 30))))
}

func (h *History) storeFile(ctx context.Context) error {
	bucket, id := h.client.Database(h.anyName().database).GridFSBucket(), h.IntN(2)
	if err := bucket.Delete(ctx, id); !errors.Is(err, mongo.ErrFileNotFound) {
		return err
	}
	return bucket.UploadFromStreamWithID(ctx, id, "file", bytes.NewReader(bytes.Repeat([]byte{byte(h.IntN(256))}, h.IntN(300_000))))
}

func (h *History) storeScript(ctx context.Context) error {
	scripts, id := collection{database: h.anyName().database, Name: "system.js"}, doc("_id", pick(h.Dice, "f", "g"))
	if h.oneIn(4) {
		return h.deleteFrom(ctx, scripts, id)
	}
	return h.updateIn(ctx, scripts, id, doc("$set", doc("value", bson.JavaScript("() => 1"), "pad", padding), "$inc", doc("n", 1)), "upsert", true)
}

func (h *History) aggregate(ctx context.Context, from collection, last bson.D) error {
	return h.ddl(ctx, "aggregate", from, "pipeline", bson.A{doc("$limit", 100), last}, "cursor", doc())
}

func (h *History) out(ctx context.Context) error {
	from, to := h.existing(isStored), h.anyName()
	target := doc("db", to.database, "coll", to.Name)
	if isSeries(from) {
		target = append(target, doc("timeseries", doc("timeField", "at", "metaField", "meta"))...)
	}
	return h.tidySeries(ctx, to, h.aggregate(ctx, from, doc("$out", target)))
}

func (h *History) merge(ctx context.Context) error {
	to := h.existing(holdsDocuments)
	return h.aggregate(ctx, h.existing(holdsDocuments),
		doc("$merge", doc("into", doc("db", to.database, "coll", to.Name), "whenMatched", pick(h.Dice, "merge", "replace", "keepExisting"))))
}
