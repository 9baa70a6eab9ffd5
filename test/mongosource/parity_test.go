package mongosource

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/test/history"
)

func decimal(text string) bson.Decimal128 {
	number, _ := bson.ParseDecimal128(text)
	return number
}

func date(year int, millis int64) bson.DateTime {
	return bson.DateTime(time.Date(year, 1, 2, 3, 4, 0, 0, time.UTC).UnixMilli() + millis)
}

// ids has every type that an _id can have.
var ids = []any{
	nil, true, bson.MinKey{}, bson.MaxKey{}, -7, int64(1 << 40), 0.25, 1e7, 1.25e-4, math.Inf(-1), decimal("12.50"), "", "é\u0301ʰ\"\\\x7f\u2028🛟",
	bson.Symbol("sym"), bson.ObjectID{0xab, 1}, date(2020, 0), bson.Timestamp{T: 5, I: 6}, bson.JavaScript("f()"),
	bson.Binary{Subtype: 4, Data: bytes.Repeat([]byte{0xfb}, 16)}, bson.DBPointer{DB: "a.b"}, doc("a", 1, "b", bson.A{2.0}), doc(),
}

// values are the edges of the formatters and of inference.
var values = []any{
	9999999.0, 0.001, 123456.789e3, math.MaxFloat64, 2 * math.SmallestNonzeroFloat64 * 2, -1.5e-300, math.NaN(),
	date(1969, 1), date(2020, 7000), date(2020, 7100), date(2020, 120), date(9999, 0), date(10000, 0), date(0, 0), date(-12, 0), bson.DateTime(math.MaxInt64),
	decimal("1E+3"), decimal("-0.000001"), decimal("0.0000001"), decimal("-Infinity"), decimal("0"), decimal("-0"), decimal("9999999999999999999999999999999999"),
	bson.Binary{Subtype: 0x8a, Data: []byte{1}}, bson.Regex{Pattern: `"\d/`}, bson.Symbol("a\"\n"), bson.CodeWithScope{Code: "a\n", Scope: doc("n", int64(1))},
	"\b\f\n\r\t\x01\u00a0\u00ad\ufeff\ue000\uffff½Ⅷ€名", "cut \xe2\x82 \xf0\x9f\x9b \xed\xa0\x80 \xc0\xaf \xf4\x90\x80 \xe0\x80 \xed\xa0",
	bson.A{}, bson.A{nil}, bson.A{nil, 1}, bson.A{1, int64(1)}, bson.A{1, "a", doc()}, bson.A{int64(1), date(2020, 0)}, bson.A{decimal("1.0"), decimal("1.00")},
	bson.A{bson.A{}, bson.A{1}, nil}, bson.A{doc("b", 1, "_id", doc("x", 1)), doc("a", nil), doc("a", bson.A{doc("z", true)}, "b", 1.5)},
	doc("default", doc("a", doc()), "\uff00", 1, "🛟", 2, "_", 3, "Z", 4),
}

const givenSchema = `{"type": "record", "name": "Event", "namespace": "my.org", "fields": [
	{"name": "operationType", "type": "bytes"},
	{"name": "ns.coll", "type": ["null", "string"], "default": null},
	{"name": "wallTime", "type": {"type": "long", "logicalType": "timestamp-millis"}},
	{"name": "clusterTime", "type": "double"},
	{"name": "documentKey", "type": ["null", "bytes"]},
	{"name": "absent", "type": "int", "default": 7},
	{"name": "ns", "type": {"type": "map", "values": "string"}},
	{"name": "home", "type": ["null", {"type": "record", "name": "Home", "fields": [{"name": "city", "type": "string"}]}]},
	{"name": "fullDocument", "type": ["null", {"type": "record", "name": "other.Document", "fields": [
		{"name": "_id", "type": "string"},
		{"name": "n", "type": ["int", "null"]},
		{"name": "at", "type": ["int", "null"]},
		{"name": "sub.none", "type": "float", "default": 1.5},
		{"name": "point", "type": ["null", {"type": "array", "items": "float"}]},
		{"name": "v", "type": ["null", "int"]},
		{"name": "flag", "type": "boolean", "default": true},
		{"name": "place", "type": ["null", "my.org.Home"]},
		{"name": "list", "type": ["null", {"type": "array", "items": "string"}]}]}]}]}`

func formatter(name string) settings {
	return settings{"output.json.formatter": javaPackage + "source.json.formatter." + name}
}

// layouts are the configurations that both connectors run. One that starts with "copy" copies.
var layouts = map[string]settings{
	"default":    {"topic.namespace.map": ""},
	"extended":   merged(formatter("ExtendedJson"), settings{"change.stream.show.expanded.events": "true", "change.stream.document.key.as.key": "false"}),
	"simplified": merged(formatter("SimplifiedJson"), settings{"change.stream.full.document": "updateLookup", "value.converter": jsonConverter}),
	"bson":       merged(asBSON, settings{"change.stream.full.document": "whenAvailable", "change.stream.full.document.before.change": "whenAvailable", "database": "kinds"}),
	"schema":     merged(asSchema, settings{"output.format.key": "schema", "key.converter": jsonConverter, "change.stream.show.expanded.events": "true"}),
	"given": merged(asSchema, formatter("SimplifiedJson"), settings{
		"output.schema.value": givenSchema, "output.format.key": "schema", "mongo.errors.tolerance": "all", "mongo.errors.log.enable": "true",
		"output.schema.key": `{"type": "record", "name": "K", "fields": [{"name": "documentKey._id", "type": ["null", "string"]}]}`,
	}),
	"inferred": merged(asSchema, settings{"output.schema.infer.value": "true", "errors.tolerance": "all"}),
	"state": {
		"publish.full.document.only": "true", "publish.full.document.only.tombstone.on.delete": "true", "server.api.version": "1",
		"pipeline": `[{$match: {'ns.coll': {$not: /^ID/i}, "ns.db": {$in: ["KINDS"]}}}]`, "collation": `{"locale": "en", "strength": 2}`,
	},
	"mapped": {
		"topic.separator": "_", "topic.suffix": "v1", "topic.creation.default.partitions": "1", "pipeline": `[{"$project": {"ns": 1, "documentKey": 1}}]`,
		"topic.namespace.map": `{"kinds.ids": "exact", "kinds.dice": "", "spare": "whole", "/kinds\.(val|di)\w+": "x{sep}{coll_sep}{db}{sep_coll_sep}y", "*": "rest"}`,
	},
	"copy": {"topic.namespace.map": "", "poll.max.batch.size": "7"},
	"copyshaped": merged(asBSON, settings{
		"startup.mode": "", "copy.existing": "true", "copy.existing.namespace.regex": `ds\.(dice|val)`, "poll.max.batch.size": "16",
		"startup.mode.copy.existing.pipeline": `[{"$match": {"text": {"$ne": "poisson"}}}, {"$unset": "deep"}]`,
		"pipeline":                            `[{"$addFields": {"from": "$ns.coll"}}]`,
	}),
	"copytop": merged(asSchema, formatter("SimplifiedJson"), settings{
		"database": "kinds", "collection": "dice", "publish.full.document.only": "true", "output.schema.infer.value": "true",
		"startup.mode.copy.existing.pipeline": `[{"$sort": {"key": 1}}, {"$limit": 20}, {"$project": {"key": 1, "at": 1}}]`, "poll.max.batch.size": "6",
	}),
}

// writeHistory makes every kind of event, of documents with every type.
func writeHistory(t *testing.T, db *mongo.Database) {
	command(t, db, "create", "dice", "changeStreamPreAndPostImages", doc("enabled", true))
	var byID, byValue, thrown []any
	for _, id := range ids {
		byID = append(byID, doc("_id", id))
	}
	for i, value := range values {
		byValue = append(byValue, doc("_id", i, "v", value))
	}
	dice := history.NewDice(1)
	for i := range 150 {
		thrown = append(thrown, dice.Document(i))
	}
	insert(t, db, "ids", byID...)
	insert(t, db, "values", byValue...)
	insert(t, db, "dice", thrown...)
	insert(t, db, "dice", doc("_id", "x", "list", bson.A{1, 2, strings.Repeat("3", 200), 4}, "gone", 1, "m", doc("0", 1), "place", doc("city", "Oslo"), "flag", false))
	update(t, db, "dice", "x", bson.A{doc("$set", doc("list", doc("$slice", bson.A{"$list", 3})))})
	update(t, db, "dice", "x", doc("$set", doc("m.0", 2.5), "$unset", doc("gone", 1)))
	update(t, db, "dice", 1, doc("replaced", true))
	update(t, db, "dice", 2, doc("$inc", doc("key", 1)))
	remove(t, db, "dice", 2)
	remove(t, db, "ids", 1e7)
	require.NoError(t, db.Client().UseSession(t.Context(), func(ctx context.Context) error {
		_, err := mongo.SessionFromContext(ctx).WithTransaction(ctx, func(ctx context.Context) (any, error) {
			return db.Collection("values").InsertMany(ctx, []any{doc("_id", "t1"), doc("_id", "t2")})
		})
		return err
	}))
	command(t, db, "createIndexes", "dice", "indexes", bson.A{doc("key", doc("key", 1), "name", "key")})
	insert(t, db, "old", doc("_id", 1))
	rename(t, db, "old", "new")
	command(t, db, "drop", "new")
	spare := db.Client().Database("spare")
	insert(t, spare, "c", doc("_id", 1))
	command(t, spare, "dropDatabase", 1)
}

func TestBothSourcesWriteTheSameRecords(t *testing.T) {
	db, began := site.Client.Database("kinds"), now(t)
	writeHistory(t, db)
	pairs := map[string][2]source{}
	for name, layout := range layouts {
		start := from(began)
		if strings.HasPrefix(name, "copy") {
			start = merged(copying, settings{"database": "kinds"})
		}
		both := func(r *runtime) source {
			return r.create(t, name, start, settings{
				"topic.namespace.map": oneTopic, "topic.creation.default.partitions": "3", "errors.deadletterqueue.topic.name": r.name + "-" + name + ".dead",
			}, layout)
		}
		pairs[name] = [2]source{both(java), both(ours)}
	}
	for _, pair := range pairs {
		pair[0].awaitOffsets(func(stored []storedOffset) bool {
			return len(stored) > 0 && stored[0].Offset["copy"] == nil || copied(pair)
		})
		pair[1].pass(began)
	}
	ended := insert(t, db, "dice", doc("_id", "end"))
	for name, pair := range pairs {
		t.Run(name, func(t *testing.T) {
			pair[0].t, pair[1].t = t, t
			pair[0].pass(ended)
			pair[1].pass(ended)
			requireSame(t, pair[0].read(), pair[1].read(), strings.HasPrefix(name, "copy"))
			require.Equal(t, pair[0].offsets().Offsets[0].Partition, pair[1].offsets().Offsets[0].Partition)
		})
	}
}

// copied tells when Java has ended a copy whose last offset does not say so.
func copied(pair [2]source) bool {
	count := func(s source) (n int) {
		for _, records := range s.read() {
			n += len(records)
		}
		return n
	}
	if len(pair[0].offsets().Offsets) == 0 {
		return false
	}
	pair[1].pass(bson.Timestamp{})
	return count(pair[0]) >= count(pair[1])
}

// requireSame compares partition by partition. Copies have no order.
func requireSame(t *testing.T, want, got map[string][]record, anyOrder bool) {
	require.ElementsMatch(t, slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(got)))
	total := 0
	for place, records := range want {
		lines := func(records []record) (lines []string) {
			for _, r := range records {
				lines = append(lines, fmt.Sprintf("%s %t %d %s", r.Key, r.Value == nil, r.Headers, r.Value))
			}
			if anyOrder {
				slices.Sort(lines)
			}
			return lines
		}
		theirs, mine := lines(records), lines(got[place])
		for i := range min(len(theirs), len(mine)) {
			if at := firstDifference(theirs[i], mine[i]); at >= 0 {
				t.Fatalf("record %d of %s, %.80q, differs at byte %d:\njava %.300q\nours %.300q", i, place, mine[i], at, theirs[i][max(0, at-150):], mine[i][max(0, at-150):])
			}
		}
		require.Equal(t, len(theirs), len(mine), place)
		if !strings.HasPrefix(place, "dead/") {
			total += len(records)
		}
	}
	require.Greater(t, total, 20, "records that are not dead letters")
	t.Logf("%d records in %d partitions", total, len(want))
}

func firstDifference(a, b string) int {
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return i
		}
	}
	if a == b {
		return -1
	}
	return min(len(a), len(b))
}
