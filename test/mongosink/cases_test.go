package mongosink

// parity is records that both sinks must turn into the same documents.
type parity struct {
	name, settings string
	records        []string
	// documents is how many there must be.
	documents int
	// fresh are the fields that each sink makes up, of which only type and size are compared.
	fresh []string
}

const (
	idBy      = " document.id.strategy=~processor.id.strategy."
	overwrite = " document.id.strategy.overwrite.existing=true "
	writeBy   = " writemodel.strategy=~writemodel.strategy."
	chain     = " post.processor.chain=~processor."
	tombstone = " delete.on.null.values=true "
	keyPart   = idBy + "PartialKeyStrategy document.id.strategy.partial.key.projection.type=AllowList document.id.strategy.partial.key.projection.list=k,n.x "
	valuePart = idBy + "PartialValueStrategy value.projection.type=allowlist value.projection.list=a,b.c "
	allow     = chain + "AllowListValueProjector value.projection.list=_id,"
	block     = chain + "BlockListValueProjector value.projection.list="
	series    = " timeseries.timefield=t timeseries.timefield.auto.convert=true "
)

var (
	keyed = []string{
		`{_id: 1, k: "a", n: {x: 1, y: 2}} => {z: 1, a: 1, b: {c: 1, d: 2}}`,
		`{_id: {p: 1, q: 2}, k: "b", n: {x: 2, y: 2}} => {a: 2, b: {c: 1}, y: 0}`,
		`{_id: 1, k: "a", n: {x: 1, y: 2}} => {a: 1, b: {c: 1, d: 3}, m: 2, e: 3}`,
	}
	thenDeleted = append(keyed[:3:3], `{_id: 1, k: "a", n: {x: 1, y: 2}} => `)
	nested      = []string{`{_id: 1, name: "n", nick: null, age: 3, home: {city: "c", geo: {lat: 1, lon: null}, zip: 5},
		work: {city: "w", geo: {lat: 2}}, pets: [{name: "p", age: null, toy: {a: 1}}, 7, null, [{name: null}]], "d.e": 1}`}
	id    = []string{"_id"}
	times = []string{"_insertedTS", "_modifiedTS"}
)

var textCases = []parity{
	{"JSON", "", []string{
		`{"a": 1, "_id": 1, "b": 2147483648, "c": -0.0, "d": 1e400, "e": NaN, "f": -Infinity, "a": 2, "g": "\u00e9\ud83d\ude00\n\u0000", "h": 007, "": []}`,
		`{_id: 2, a: ObjectId("0123456789abcdef01234567"), b: ISODate("2020-02-03T04:05:06.789+02:00"), c: NumberLong(5), d: NumberInt("6"),
			e: NumberDecimal("1.10"), f: UUID("00112233-4455-6677-8899-aabbccddeeff"), g: BinData(2, "AQID"), h: HexData(0, "abc"), i: /a\/b/mi,
			j: Timestamp(1, 2), k: MinKey, l: MaxKey(), m: undefined, n: new Date(5), o: 'it\'s', p: RegExp("x", "s"), q: [1 2,],
			r: DBPointer("d.c", "0123456789abcdef01234567"), s: ISODate("2020-02-03")}`,
		`{"_id": 3, "a": {"$date": -5}, "b": {"$date": "1999-01-01T00:00:00Z"}, "c": {"$date": {"$numberLong": "7"}}, "d": {"$binary": "AQ==", "$type": "80"},
			"e": {"$binary": {"subType": "00", "base64": ""}}, "f": {"$regex": "a", "$options": "xi"}, "g": {"$regularExpression": {"pattern": "b", "options": ""}},
			"h": {"$numberDouble": "NaN"}, "i": {"$numberDecimal": "-Infinity"}, "j": {"$symbol": "s"}, "k": {"$code": "f"}, "l": {"$code": "f", "$scope": {"x": 1}},
			"m": {"$timestamp": {"t": 4294967295, "i": 1}}, "n": {"$undefined": true}, "o": {"$minKey": 1}, "p": {"$uuid": "00112233-4455-6677-8899-aabbccddeeff"},
			"q": {"$dbPointer": {"$ref": "d.c", "$id": {"$oid": "0123456789abcdef01234567"}}}, "r": {"$ref": "c", "$id": 1}, "s": {"$type": "string"}}`,
		`not JSON`, `{_id: 4, a: {$oid: "short"}}`, `k => `,
	}, 3, nil},
	{"BsonOid", "", append(keyed[:3:3], `not a document => {a: 1}`), 4, id},
	{"Uuid", idBy + "UuidStrategy", keyed, 3, id},
	{"Uuid as binary", idBy + "UuidStrategy document.id.strategy.uuid.format=Binary" + overwrite, nested, 1, id},
	{"KafkaMetaData", idBy + "KafkaMetaDataStrategy", append(keyed[:3:3], `{_id: "kept"}`), 4, nil},
	{"FullKey", idBy + "FullKeyStrategy" + tombstone, thenDeleted, 1, nil},
	{"ProvidedInKey", idBy + "ProvidedInKeyStrategy" + tombstone, append(thenDeleted[:4:4], `{_id: null} => {}`, `{a: 1}`), 1, nil},
	{"ProvidedInValue", idBy + "ProvidedInValueStrategy", []string{`{a: 1, _id: 1}`, `{a: 2}`}, 1, nil},
	{"UuidProvidedInKey", idBy + "UuidProvidedInKeyStrategy", []string{
		`{_id: "00112233-4455-6677-8899-aabbccddeeff"} => {a: 1}`, `{_id: "00112233445566778899AABBCCDDEE00"} => {a: 2}`, `{_id: "no"} => {}`,
	}, 2, nil},
	{"UuidProvidedInValue", idBy + "UuidProvidedInValueStrategy" + overwrite, []string{
		`{_id: "00112233-4455-6677-8899-aabbccddeeff"}`, `{_id: BinData(3, "ABEiM0RVZneImaq7zN3u/w==")}`, `{_id: 1}`,
	}, 2, nil},
	{"PartialKey", keyPart + tombstone, thenDeleted, 1, nil},
	{"PartialValue", valuePart, keyed, 2, nil},
	{"PartialValue by blocklist", idBy + "PartialValueStrategy document.id.strategy.partial.value.projection.type=blocklist " +
		"document.id.strategy.partial.value.projection.list=z,m,e,b.d", keyed, 2, nil},

	{"InsertOne", idBy + "ProvidedInKeyStrategy bulk.write.ordered=false" + writeBy + "InsertOneDefaultStrategy", append(keyed[:3:3], `{_id: 9}`), 3, nil},
	{"ReplaceOne", idBy + "ProvidedInKeyStrategy max.batch.size=1 rate.limiting.timeout=1 rate.limiting.every.n=1" + writeBy + "ReplaceOneDefaultStrategy", keyed, 2, nil},
	{"UpdateOne", idBy + "ProvidedInKeyStrategy" + writeBy + "UpdateOneDefaultStrategy", append(keyed[:3:3], `{_id: 1, "b.x": 1}`), 2, nil},
	{"UpdateOneTimestamps", idBy + "ProvidedInKeyStrategy" + writeBy + "UpdateOneTimestampsStrategy", keyed, 2, times},
	{"ReplaceOneBusinessKey", valuePart + writeBy + "ReplaceOneBusinessKeyStrategy", keyed, 2, id},
	{"UpdateOneBusinessKeyTimestamp", keyPart + writeBy + "UpdateOneBusinessKeyTimestampStrategy", keyed, 2, append(times[:2:2], "_id")},
	{"DeleteOneTombstoneBusinessKey", keyPart + tombstone + writeBy + "UpdateOneBusinessKeyTimestampStrategy" +
		" delete.writemodel.strategy=~writemodel.strategy.DeleteOneTombstoneBusinessKeyStrategy", thenDeleted, 1, append(times[:2:2], "_id")},
	{"DeleteOneBusinessKey", valuePart + writeBy + "DeleteOneBusinessKeyStrategy collection=seeded1", keyed[:1], 2, nil},
	{"DeleteOneDefault", writeBy + "DeleteOneDefaultStrategy collection=seeded2", []string{`{_id: 1} => {}`, `{k: 1} => {}`}, 1, nil},

	{"allow paths", allow + "name,home.geo.lat,work,pets.name,d.e", nested, 1, nil},
	{"allow *", allow + "*.city,home.*", nested, 1, nil},
	{"allow **", allow + "home.**,pets.**,n*,wo*", nested, 1, nil},
	{"allow all", chain + "WhitelistValueProjector value.projection.list=**", nested, 1, nil},
	{"block paths", block + "age,home.geo.lat,pets.toy.a,d.e,n*", nested, 1, nil},
	{"block *", block + "home.*,work.*.lat,pets.*", nested, 1, nil},
	{"block **", chain + "BlacklistValueProjector value.projection.list=home.**,pets.**.x", nested, 1, nil},
	{"key projected before the id", idBy + "FullKeyStrategy key.projection.list=k" + tombstone + chain + "AllowListKeyProjector,~processor.DocumentIdAdder", thenDeleted, 1, nil},
	{"key projected after the id", idBy + "FullKeyStrategy key.projection.list=_id,n.y" + chain + "BlockListKeyProjector", keyed, 2, nil},
	{"key's _id projected after the id", idBy + "ProvidedInKeyStrategy key.projection.list=_id.q" + chain + "BlacklistKeyProjector", keyed, 2, nil},
	{"KafkaMetaAdder", chain + "KafkaMetaAdder", nested, 1, nil},
	{"NullFieldValueRemover", chain + "NullFieldValueRemover", nested, 1, nil},
	{"RenameByMapping", idBy + "FullKeyStrategy" + chain + `field.renaming.RenameByMapping field.renamer.mapping=[{oldName:"value.b",newName:"bb"},` +
		`{oldName:"value.bb.c",newName:"cc"},{oldName:"key.k",newName:"kk"},{oldName:"value._id.n.x",newName:"xx"}]`, keyed, 2, nil},
	{"RenameByRegExp", chain + `field.renaming.RenameByRegExp field.renamer.regexp=[{regexp:"^value\..*[aeiou]$",pattern:"([aeo])",replace:"$1x"},` +
		`{regexp:".*n.*",pattern:"^n",replace:"N"}]`, nested, 1, nil},

	{"namespace in the value", " namespace.mapper=~namespace.mapping.FieldPathNamespaceMapper namespace.mapper.value.collection.field=to.c",
		[]string{`{_id: 1, to: {c: "mapped1"}}`, `{_id: 2, "to.c": "mapped2", to: {c: "no"}}`, `{_id: 3, to: {c: 1}}`}, 1, nil},
	{"namespace in the key", " namespace.mapper=~namespace.mapping.FieldPathNamespaceMapper namespace.mapper.key.collection.field=c" +
		" namespace.mapper.error.if.invalid=true collection=mapped3", []string{`{c: "mapped3"} => {_id: 1}`, `{} => {_id: 2}`}, 1, nil},

	{"time series", series + "timeseries.metafield=m timeseries.granularity=Hours timeseries.expire.after.seconds=1500000000 bulk.write.ordered=false", []string{
		`{_id: 1, m: "a", t: 1600000000000, v: 1}`, `{_id: 2, t: "2020-02-03"}`, `{_id: 3, t: "2020-02-03T04:05:06Z"}`, `{_id: 4, t: "2020-02-03 04:05:06.789"}`,
		`{_id: 5, t: "2020-02-03T04:05:06.789123+0130"}`, `{_id: 6, t: "2020-07-03T04:05:06+02:00[Europe/Paris]"}`, `{_id: 7, t: 1600000000000.9}`, `{_id: 8, t: "soon"}`,
	}, 7, nil},
	{"time pattern", series + "timeseries.timefield.auto.convert.date.format=d/MMM/yy[_h:mma] timeseries.timefield.auto.convert.locale.language.tag=en", []string{
		`{_id: 1, t: "3/Feb/21_4:05PM"}`, `{_id: 2, t: "13/Dec/21"}`,
	}, 2, nil},

	{"change events", changeEvents, []string{
		`{operationType: "insert", documentKey: {_id: 1}, fullDocument: {_id: 1, a: {b: 1}, c: 2}}`,
		`{operationType: "insert", documentKey: {_id: 2}, fullDocument: {_id: 2}}`,
		`{operationType: "replace", documentKey: {_id: 3}, fullDocument: {_id: 3}}`,
		`{operationType: "update", documentKey: {_id: 1}, updateDescription: {updatedFields: {"a.b": 2, d: null}, removedFields: ["c"]}}`,
		`{operationType: "update", documentKey: {_id: 3}, fullDocument: {_id: 3, z: 1}}`,
		`{operationType: "delete", documentKey: {_id: 2}}`, `{operationType: "createIndexes"}`, `{a: 1}`,
	}, 2, nil},
}

var bsonCases = []parity{{"BSON", idBy + "ProvidedInKeyStrategy", []string{
	"\x0e\x00\x00\x00\x10_id\x00\x01\x00\x00\x00\x00 => \x14\x00\x00\x00\x03a\x00\x0c\x00\x00\x00\x10b\x00\x07\x00\x00\x00\x00\x00",
	"\x0e\x00\x00\x00\x10_id\x00\x02\x00\x00\x00\x00 => \x14\x00\x00\x00\x03a\x00\x0c\x00\x00\x00\x12b\x00\x07\x00\x00\x00\x00\x00",
}, 1, nil}}

var schemalessCases = []parity{{"maps", idBy + "FullKeyStrategy", []string{
	`{"region": "eu", "id": 1} => {"zebra": 1, "apple": 2.5, "é😀": [null, true, {"y": "s", "x": {}}], "id": {"oid": "x"}, "a": 1, "b": 2, "c": 3, "d": 4,
		"e": 5, "f": 6, "g": 7, "h": 8, "i": 9, "j": -0.0}`,
}, 1, nil}}

var schemaCases = []parity{{"structs", "", []string{`{"schema": {"type": "struct", "fields": [
	{"field": "i8", "type": "int8"}, {"field": "_id", "type": "int16"}, {"field": "i64", "type": "int64"}, {"field": "f", "type": "float"},
	{"field": "raw", "type": "bytes"}, {"field": "none", "type": "string", "optional": true}, {"field": "given", "type": "int32", "optional": true, "default": 4},
	{"field": "price", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}},
	{"field": "day", "type": "int32", "name": "org.apache.kafka.connect.data.Date"}, {"field": "hour", "type": "int32", "name": "org.apache.kafka.connect.data.Time"},
	{"field": "at", "type": "int64", "name": "org.apache.kafka.connect.data.Timestamp"},
	{"field": "list", "type": "array", "items": {"type": "struct", "optional": true, "fields": [{"field": "b", "type": "boolean"}]}},
	{"field": "map", "type": "map", "keys": {"type": "string"}, "values": {"type": "double", "optional": true}}]},
	"payload": {"i8": -1, "_id": 2, "i64": 3, "f": 0.1, "raw": "AQI=", "price": "/tQ=", "day": 19000, "hour": 5000, "at": -1,
	"list": [{"b": true}, null], "map": {"zz": 1, "a": null, "q": 2}}}`}, 1, nil}}
