package history

import (
	"context"
	"errors"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

var (
	caseless   = doc("locale", "en", "strength", 1)
	collations = []bson.D{caseless, doc("locale", "fr", "numericOrdering", true), doc("locale", "simple")}
	validators = []bson.D{
		doc(), doc("n", doc("$gte", 2)), doc("text", bson.Regex{Pattern: "fish", Options: "i"}), doc("$expr", doc("$ne", bson.A{"$n", 3})),
		doc("$jsonSchema", doc("required", bson.A{"key"}, "properties", doc("key", doc("bsonType", "int")))),
	}
)

func (h *History) ttl() int { return 1_000_000 + h.IntN(1000) }

func (h *History) validation() []any {
	return []any{"validator", pick(h.Dice, validators...), "validationLevel", pick(h.Dice, "strict", "moderate", "off"), "validationAction", pick(h.Dice, "error", "warn")}
}

// someOf joins each group of fields with a chance of one in three.
func (h *History) someOf(groups ...[]any) (fields []any) {
	for _, group := range groups {
		if h.oneIn(3) {
			fields = append(fields, group...)
		}
	}
	return fields
}

func (h *History) collation() []any { return []any{"collation", pick(h.Dice, collations...)} }

func (h *History) create(ctx context.Context, options ...any) error {
	c := h.anyName()
	options = append(options, h.someOf(h.collation(), h.validation(), []any{"changeStreamPreAndPostImages", doc("enabled", true)},
		[]any{"storageEngine", doc("wiredTiger", doc("configString", "block_compressor=zstd"))},
		[]any{"indexOptionDefaults", doc("storageEngine", doc("wiredTiger", doc("configString", "prefix_compression=false")))})...)
	if err := h.ddl(ctx, "create", c, options...); err != nil {
		return err
	}
	if h.oneIn(2) {
		if err := h.ddl(ctx, "createIndexes", c, "indexes", bson.A{uniqueKey}); err != nil {
			return err
		}
	}
	return h.fill(ctx, c, pick(h.Dice, 3, 3, 40))
}

func (h *History) createPlain(ctx context.Context) error {
	return h.create(ctx, h.someOf([]any{"idIndex", doc("key", doc("_id", 1), "name", "_id_", "v", pick(h.Dice, 1, 2))})...)
}

func (h *History) cappedSize() int { return pick(h.Dice, 4096, 10_001, 1<<20) }

func (h *History) createCapped(ctx context.Context) error {
	return h.create(ctx, append(h.someOf([]any{"max", 1 + h.IntN(20)}), "capped", true, "size", h.cappedSize())...)
}

func (h *History) createClustered(ctx context.Context) error {
	index := append(doc("key", doc("_id", 1), "unique", true), doc(h.someOf([]any{"name", "by id"})...)...)
	return h.create(ctx, append(h.someOf([]any{ttlField, h.ttl()}), "clusteredIndex", index)...)
}

func (h *History) createSeries(ctx context.Context) error {
	c := h.anyName()
	series := append(doc("timeField", "at"), pick(h.Dice, doc(), doc("metaField", "meta"), doc("metaField", "meta", "granularity", "minutes"),
		doc("metaField", "meta", "bucketMaxSpanSeconds", 600, "bucketRoundingSeconds", 600))...)
	if err := h.ddl(ctx, "create", c, append(h.someOf([]any{ttlField, h.ttl()}, h.collation()), "timeseries", series)...); err != nil {
		return h.tidySeries(ctx, c, err)
	}
	return h.measureInto(ctx, c)
}

// tidySeries drops the buckets that the server leaves when it cannot make their view.
func (h *History) tidySeries(ctx context.Context, c collection, err error) error {
	const collationsDiffer = 167
	if refusal, ok := errors.AsType[mongo.ServerError](err); ok && refusal.HasErrorCode(collationsDiffer) {
		return errors.Join(err, h.ddl(ctx, "drop", c))
	}
	return err
}

func (h *History) defineView(ctx context.Context) error {
	on := h.existing(anything)
	pipeline := pick(h.Dice, bson.A{}, bson.A{doc("$match", h.some()), doc("$sort", doc("n", -1, "key", 1))},
		bson.A{doc("$lookup", doc("from", h.nameBeside(on).Name, "localField", "n", "foreignField", "n", "as", "like"))})
	if old := h.existing(func(c collection) bool { return !isStored(c) }); !isStored(old) && h.oneIn(2) {
		return h.ddl(ctx, "collMod", old, "viewOn", on.Name, "pipeline", pipeline)
	}
	return h.ddl(ctx, "create", h.nameBeside(on), append(h.someOf(h.collation()), "viewOn", on.Name, "pipeline", pipeline)...)
}

func (h *History) drop(ctx context.Context) error { return h.ddl(ctx, "drop", h.existing(anything)) }

func (h *History) dropDatabase(ctx context.Context) error {
	if !h.oneIn(3) {
		// It would otherwise leave too little to compare.
		return errNothingToDo
	}
	h.stale = true
	return h.run(ctx, h.anyName().database, doc("dropDatabase", 1))
}

func (h *History) rename(ctx context.Context) error {
	from := h.existing(holdsDocuments)
	to := pick(h.Dice, h.anyName(), h.nameBeside(from))
	h.stale = true
	return h.run(ctx, "admin", doc("renameCollection", from.namespace(), "to", to.namespace(), "dropTarget", !h.oneIn(3)))
}

func (h *History) convertToCapped(ctx context.Context) error {
	return h.ddl(ctx, "convertToCapped", h.existing(holdsDocuments), "size", h.cappedSize())
}

func (h *History) cloneAsCapped(ctx context.Context) error {
	from := h.existing(holdsDocuments)
	return h.ddl(ctx, "cloneCollectionAsCapped", from, "toCollection", h.nameBeside(from).Name, "size", h.cappedSize())
}

func (h *History) modify(ctx context.Context) error {
	c := h.existing(isStored)
	ttl := []any{ttlField, pick[any](h.Dice, h.ttl(), "off")}
	choices := [][]any{h.validation(), h.validation()[:2], {"changeStreamPreAndPostImages", doc("enabled", h.oneIn(2))}}
	switch {
	case isSeries(c):
		span := 3600 * (1 + h.IntN(48))
		choices = [][]any{
			ttl, {"timeseriesBucketsMayHaveMixedSchemaData", true}, {"timeseries", doc("granularity", pick(h.Dice, "minutes", "hours"))},
			{"timeseries", doc("bucketMaxSpanSeconds", span, "bucketRoundingSeconds", span)},
		}
	case c.has("capped"):
		choices = append(choices[:1], []any{"cappedSize", h.cappedSize()}, []any{"cappedMax", h.IntN(20)})
	case c.has("clusteredIndex"):
		choices = append(choices, ttl, ttl)
	}
	return h.ddl(ctx, "collMod", c, pick(h.Dice, choices...)...)
}
