package mongosource

import (
	"cmp"
	"fmt"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/connect/bsondata"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/data"
)

const defaultKeySchema = `{"type": "record", "name": "keySchema", "fields": [{"name": "_id", "type": "string"}]}`

// eventSchema is Java's default for values.
func eventSchema(withWallTime bool) string {
	optional := func(name, kind string) string { return fmt.Sprintf(`{"name": %q, "type": [%s, "null"]}`, name, kind) }
	required := func(name, kind string) string { return fmt.Sprintf(`{"name": %q, "type": %s}`, name, kind) }
	record := func(name string, fields ...string) string {
		return fmt.Sprintf(`{"type": "record", "name": %q, "fields": [%s]}`, name, strings.Join(fields, ", "))
	}
	array := func(items string) string { return `{"type": "array", "items": ` + items + `}` }
	nested := func(name string, fields ...string) string { return optional(name, record(name, fields...)) }
	const text, long = `"string"`, `"long"`
	fields := []string{
		required("_id", text), optional("operationType", text), optional("fullDocumentBeforeChange", text), optional("fullDocument", text),
		nested("ns", required("db", text), optional("coll", text)), nested("to", required("db", text), optional("coll", text)),
		optional("documentKey", text),
		nested("updateDescription", optional("updatedFields", text), optional("removedFields", array(text)),
			optional("truncatedArrays", array(record("truncatedArray", required("field", text), required("newSize", `"int"`)))),
			optional("disambiguatedPaths", text)),
		optional("clusterTime", text),
	}
	if withWallTime {
		fields = append(fields, optional("wallTime", long))
	}
	return record("ChangeStream", append(fields, optional("txnNumber", long), nested("lsid", required("id", text), required("uid", text)))...)
}

var (
	stringSchema        = &data.Schema{Type: data.TypeString}
	bytesSchema         = &data.Schema{Type: data.TypeBytes}
	optionalBytesSchema = &data.Schema{Type: data.TypeBytes, Optional: true}
)

// format makes a key or a value of a document. Calls must not overlap.
type format func(bson.Raw) (data.Typed, error)

func newFormats(values config.Values) (key, value, relaxed format) {
	java := release.Get(values)
	json := bsondata.Formatter{Dialect: valid(parseDialect(formatter.Get(values))), SignedExponents: java >= "3.0"}
	key = newFormat(keyFormat.Get(values), json, cmp.Or(keySchema.Get(values), defaultKeySchema))
	value = newFormat(valueFormat.Get(values), json, cmp.Or(valueSchema.Get(values), eventSchema(java >= "2.2")))
	if inferSchema.Get(values) && strings.EqualFold(valueFormat.Get(values), "schema") {
		value = inferred(json)
	}
	json.Dialect = bsondata.Relaxed
	return key, value, asJSON(json)
}

func newFormat(name string, json bsondata.Formatter, avro string) format {
	switch strings.ToLower(name) {
	case "json":
		return asJSON(json)
	case "bson":
		return func(document bson.Raw) (data.Typed, error) {
			return data.Typed{Schema: bytesSchema, Value: []byte(document)}, nil
		}
	}
	schema := valid(bsondata.ParseAvro(avro))
	return func(document bson.Raw) (data.Typed, error) {
		value, err := json.Fit(schema, document)
		return data.Typed{Schema: schema, Value: value}, err
	}
}

func asJSON(json bsondata.Formatter) format {
	var scratch []byte
	return func(document bson.Raw) (data.Typed, error) {
		scratch = json.AppendDocument(scratch[:0], document)
		return data.Typed{Schema: stringSchema, Value: string(scratch)}, nil
	}
}

func inferred(json bsondata.Formatter) format {
	var schema *data.Schema
	return func(document bson.Raw) (typed data.Typed, err error) {
		if schema, err = bsondata.Infer(document, schema); err != nil {
			return typed, err
		}
		value, err := json.Fit(schema, document)
		return data.Typed{Schema: schema, Value: value}, err
	}
}
