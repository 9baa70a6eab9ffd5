package mongosink

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/connect/config"
)

func review(lines ...string) config.Review {
	values := config.Values{"name": "n", "connector.class": Connector.Name, "topics": "a.b,c", "database": "d"}
	for _, line := range lines {
		key, value, _ := strings.Cut(line, "=")
		values[key] = value
	}
	return Connector.Class().Review(values)
}

func TestRefusesWhatItCannotHonour(t *testing.T) {
	const series = "timeseries.timefield=t timeseries.timefield.auto.convert=true timeseries.timefield.auto.convert."
	for settings, want := range map[string]string{
		"document.id.strategy=com.example.BsonOidStrategy":                                        "cannot be loaded",
		"writemodel.strategy=com.example.Mine":                                                    "cannot be loaded",
		"namespace.mapper=com.example.Mine":                                                       "cannot be loaded",
		"post.processor.chain=DocumentIdAdder,example.Mine":                                       "cannot be loaded",
		"field.value.transformer=com.example.Mine":                                                "cannot be loaded",
		"topic.override.a.b.writemodel.strategy=Mine":                                             "cannot be loaded",
		"mongo.custom.auth.mechanism.enable=true":                                                 "cannot be loaded",
		"change.data.capture.handler=" + javaPackage + "cdc.debezium.mongodb.ChangeStreamHandler": "cannot be loaded",

		"csfle.enabled=true":                          "encryption",
		"connection.uri=mongodb://localhost/?w=0":     "w=0",
		"topic.override.c.connection.uri=x":           "does not end in a key",
		"topic.override.c.colection=x":                "does not end in a key",
		"colection=x":                                 "is not a key",
		"database= topic.override.c.database=e":       "database is required",
		"database=admin":                              "users' data",
		"delete.on.null.values=true":                  "needs FullKeyStrategy",
		"topic.override.c.delete.on.null.values=true": "for topic c",
		"document.id.strategy=PartialValueStrategy":   "allowlist or blocklist",
		"namespace.mapper=FieldPathNamespaceMapper":   "needs a path",
		"timeseries.metafield=m":                      "need timeseries.timefield",

		series + "date.format=QQQ": "the letter Q",
		series + "date.format=MMM timeseries.timefield.auto.convert.locale.language.tag=fr":                 "English",
		`post.processor.chain=RenameByMapping field.renamer.mapping=[{oldName:"value.a"}]`:                  "newName",
		`post.processor.chain=RenameByRegExp field.renamer.regexp=[{regexp:"(?=a)",pattern:"",replace:""}]`: "RE2",
	} {
		require.Contains(t, review(strings.Fields(settings)...).Summary(), want, settings)
	}
}

func TestAcceptsJavaSettings(t *testing.T) {
	require.Zero(t, review("database=", "topic.override.a.b.database=x", "topic.override.c.database=y", "csfle.enabled=false",
		"max.num.retries=3", "topic.override.c.errors.tolerance=all", "key.projection.type=AllowList", "mongo.errors.tolerance=data"))
}

func TestOverridesTakeTheLongestKey(t *testing.T) {
	byTopic, err := overrides(config.Values{"topic.override.a.b.delete.writemodel.strategy": "DeleteOneDefaultStrategy", "topic.override.a.collection": "x"})
	require.NoError(t, err)
	require.Equal(t, map[string]config.Values{"a.b": {"delete.writemodel.strategy": "DeleteOneDefaultStrategy"}, "a": {"collection": "x"}}, byTopic)
}
