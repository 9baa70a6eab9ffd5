package mongosource

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

func TestWhatCannotBeHonouredIsRefused(t *testing.T) {
	record := func(fields string) string { return `{"type": "record", "name": "R", "fields": [` + fields + `]}` }
	for _, c := range []struct{ key, value, says string }{
		{"topic.mapper", "com.acme.Mapper", "cannot be loaded"},
		{"output.json.formatter", "com.acme.Json", "cannot be loaded"},
		{"mongo.custom.auth.mechanism.enable", "true", "cannot be loaded"},
		{"mongo.custom.auth.mechanism.providerClass", "com.acme.Auth", "cannot be loaded"},
		{"connection.ssl.truststore", "/trust.jks", "tlsCAFile"},
		{"connection.ssl.keystorePassword", "hunter2", "tlsCertificateKeyFile"},
		{"collection", "c", "needs database"},
		{"database", "a,b.c", "one database"},
		{"pipeline", `{"$match": {}}`, "array of stages"},
		{"pipeline", `[{"$match": {}, "$project": {}}]`, "array of stages"},
		{"copy.existing.pipeline", `[{"$match": `, "not JSON"},
		{"collation", `"en"`, "JSON object"},
		{"startup.mode.timestamp.start.at.operation.time", "yesterday", "seconds since 1970"},
		{"startup.mode.copy.existing.namespace.regex", "(?!a)", "regexp"},
		{"topic.namespace.map", `{"/a(?=b)": "t"}`, "RE2"},
		{"topic.namespace.map", `{"/a": "{table}"}`, "variables"},
		{"topic.namespace.map", `{"a": 1}`, "string"},
		{"output.schema.value", `"string"`, "record"},
		{"output.schema.value", record(`{"name": "a", "type": ["int", "long"]}`), "union"},
		{"output.schema.value", record(`{"name": "a", "type": {"type": "enum", "name": "E", "symbols": []}}`), "enum"},
		{"output.schema.value", record(`{"name": "a", "type": ["null", "R"]}`), "holds itself"},
		{"output.schema.key", record(`{"name": "a", "type": "int", "default": "one"}`), "default"},
		{"output.schema.key", record(`{"name": "a"}`), `field "a"`},
		{"publish.full.documents.only", "true", "nearest"},
	} {
		review := Connector.Class().Review(config.Values{"name": "n", "connector.class": Connector.Name, c.key: c.value})
		require.Len(t, review.Errors, 1, "%s=%s", c.key, c.value)
		require.Contains(t, review.Errors[0].Text, c.says)
		require.NotContains(t, review.Errors[0].Text, "hunter2")
	}
}

func TestPartitionHasSortedHostsAndNoCredentials(t *testing.T) {
	for want, values := range map[string]config.Values{
		"mongodb://localhost:27017,localhost:27018,localhost:27019/": {},
		"mongodb://B,a:1/shop.orders":                                {"connection.uri": "mongodb://u:p%40@a:1,B/admin?appName=x@y", "database": "shop", "collection": "orders"},
		"mongodb+srv://c.example.net/shop":                           {"connection.uri": "mongodb+srv://u:p?@c.example.net?w=1", "database": "shop"},
		"mine":                                                       {"offset.partition.name": "mine"},
	} {
		require.Equal(t, partition{Name: want}, partitionOf(values))
	}
}

func TestStartTimeHasThreeSpellings(t *testing.T) {
	for _, text := range []string{"30", "1970-01-01T00:00:30Z", "1970-01-01t01:00:30.5+01:00", `{"$timestamp": {"t": 30, "i": 0}}`} {
		at, err := parseStartTime(text)
		require.NoError(t, err)
		require.Equal(t, mongodb.Time(30<<32), at, text)
	}
}

func TestBlankSeparatorIsNone(t *testing.T) {
	ns := valid(bson.Marshal(bson.M{"db": "a", "coll": "b"}))
	require.Equal(t, "pab", newTopics(config.Values{"topic.prefix": "p", "topic.separator": ""}).of(ns))
	require.Equal(t, "p.a.b", newTopics(config.Values{"topic.prefix": "p"}).of(ns))
}
