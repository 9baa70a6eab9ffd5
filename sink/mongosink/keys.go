package mongosink

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/mongokeys"
	"github.com/lifeboat-dr/lifeboat/connect/plugin"
)

const javaPackage = "com.mongodb.kafka.connect.sink."

// family is the Java classes of one package that a key may name.
type family struct {
	prefix string
	names  []string
}

// simple gives the last part of a class's name in its proper case, or "" for a stranger.
func (f family) simple(class string) string {
	for _, name := range f.names {
		if (plugin.Info{Name: javaPackage + f.prefix + name}).Is(class) {
			return name[strings.LastIndex(name, ".")+1:]
		}
	}
	return ""
}

func (f family) check(class string) error {
	if f.simple(class) == "" {
		return fmt.Errorf("%q is not built in, and Java classes cannot be loaded; choose from %s", class, f)
	}
	return nil
}

func (f family) String() string {
	return "`" + strings.Join(f.names, "`, `") + "`, under `" + javaPackage + strings.TrimSuffix(f.prefix, ".") + "`"
}

func (f family) key(name, doc string) config.Key[string] {
	return config.String(name).Check(f.check).Doc(doc + " One of " + f.String() + ".")
}

var (
	mappers = family{"namespace.mapping.", []string{"DefaultNamespaceMapper", "FieldPathNamespaceMapper"}}
	ids     = family{"processor.id.strategy.", []string{
		"BsonOidStrategy", "UuidStrategy", "KafkaMetaDataStrategy", "FullKeyStrategy", "PartialKeyStrategy", "PartialValueStrategy",
		"ProvidedInKeyStrategy", "ProvidedInValueStrategy", "UuidProvidedInKeyStrategy", "UuidProvidedInValueStrategy",
	}}
	deleteModels = family{"writemodel.strategy.", []string{"DeleteOneDefaultStrategy", "DeleteOneTombstoneBusinessKeyStrategy"}}
	models       = family{deleteModels.prefix, slices.Concat([]string{
		"DefaultWriteModelStrategy", "InsertOneDefaultStrategy", "ReplaceOneDefaultStrategy", "ReplaceOneBusinessKeyStrategy",
		"UpdateOneDefaultStrategy", "UpdateOneTimestampsStrategy", "UpdateOneBusinessKeyTimestampStrategy", "DeleteOneBusinessKeyStrategy",
	}, deleteModels.names)}
	processors = family{"processor.", []string{
		"DocumentIdAdder", "KafkaMetaAdder", "NullFieldValueRemover", "field.renaming.RenameByMapping", "field.renaming.RenameByRegExp",
		"AllowListKeyProjector", "AllowListValueProjector", "BlockListKeyProjector", "BlockListValueProjector",
		"WhitelistKeyProjector", "WhitelistValueProjector", "BlacklistKeyProjector", "BlacklistValueProjector",
	}}
	handlers = family{"cdc.mongodb.", []string{"ChangeStreamHandler"}}
)

func projectionType(name string) config.Key[string] {
	return plugin.Choice(name, "none", "allowlist", "blocklist", "whitelist", "blacklist")
}

var (
	database   = config.String("database").Check(checkDatabase).Doc("The database to write to. Required, unless each of `topics` overrides it.")
	collection = config.String("collection").Check(checkCollection).Doc("The collection to write to. Blank means the topic's name.")

	mapper          = mappers.key("namespace.mapper", "What picks each record's collection.").Default(javaPackage + mappers.prefix + mappers.names[0])
	keyDatabase     = config.String("namespace.mapper.key.database.field").Doc("For `FieldPathNamespaceMapper`: the path in the key that names the database.")
	keyCollection   = config.String("namespace.mapper.key.collection.field").Doc("The path in the key that names the collection.")
	valueDatabase   = config.String("namespace.mapper.value.database.field").Doc("The path in the value that names the database.")
	valueCollection = config.String("namespace.mapper.value.collection.field").Doc("The path in the value that names the collection.")
	strictMapping   = config.Bool("namespace.mapper.error.if.invalid").Default(false).
			Doc("A path that leads to no text is an error. Otherwise `database` or `collection` stands in.")

	maxBatch  = config.Int("max.batch.size").Default(0).Min(0).Doc("The most records in one write; 0 leaves it to `consumer.override.max.poll.records`.")
	ordered   = config.Bool("bulk.write.ordered").Default(true).Doc("With `false` the server may reorder a batch. Change events always keep their order.")
	restFor   = config.Millis("rate.limiting.timeout").Default(0).Min(0).Doc("How long to rest after every `rate.limiting.every.n` batches of a topic.")
	restEvery = config.Int("rate.limiting.every.n").Default(0).Min(0).Doc("The number of batches between rests; 0 is never.")

	writeModel   = models.key("writemodel.strategy", "How a value is written.").Default(javaPackage + models.prefix + models.names[0])
	deleteOnNull = config.Bool("delete.on.null.values").Default(false).Doc("A null value deletes the document that its key names. Otherwise it is an error.")
	deleteModel  = deleteModels.key("delete.writemodel.strategy", "How that document is found.").
			Default(javaPackage + deleteModels.prefix + deleteModels.names[0])

	idStrategy       = ids.key("document.id.strategy", "What gives a value its `_id`.").Default(javaPackage + ids.prefix + ids.names[0])
	overwriteID      = config.Bool("document.id.strategy.overwrite.existing").Default(false).Doc("Replace an `_id` that the value already has.")
	uuidFormat       = plugin.Choice("document.id.strategy.uuid.format", "string", "binary").Default("string").Doc("For `UuidStrategy`: `string` or `binary`.")
	partialKeyType   = projectionType("document.id.strategy.partial.key.projection.type").Doc("For `PartialKeyStrategy`: `allowlist` or `blocklist`.")
	partialKeyList   = config.String("document.id.strategy.partial.key.projection.list").Doc("Its paths, divided by commas.")
	partialValueType = projectionType("document.id.strategy.partial.value.projection.type").Doc("For `PartialValueStrategy`: `allowlist` or `blocklist`.")
	partialValueList = config.String("document.id.strategy.partial.value.projection.list").Doc("Its paths, divided by commas.")

	chain = config.List("post.processor.chain").Default([]string{javaPackage + processors.prefix + processors.names[0]}).Check(checkChain).
		Doc("The steps that change a record, in order. `DocumentIdAdder` comes first unless it is listed. Any of " + processors.String() + ".")
	keyType        = projectionType("key.projection.type").Default("none").Doc("Stands in for a blank `document.id.strategy.partial.key.projection.type`.")
	keyList        = config.String("key.projection.list").Doc("The paths for a key projector, with `*` and `**`. It also stands in for a blank partial key list.")
	valueType      = projectionType("value.projection.type").Default("none").Doc("As `key.projection.type`, for values.")
	valueList      = config.String("value.projection.list").Doc("As `key.projection.list`, for values.")
	renameMappings = config.String("field.renamer.mapping").Default("[]").
			Doc("For `RenameByMapping`: a JSON list of `{oldName, newName}`. An old name is a path that starts with `key.` or `value.`.")
	renamePatterns = config.String("field.renamer.regexp").Default("[]").
			Doc("For `RenameByRegExp`: a JSON list of `{regexp, pattern, replace}`. The first must match the whole path; the others change its last name.")

	handler      = handlers.key("change.data.capture.handler", "Apply values as change events, without ids, post-processors or write models.")
	handlerNulls = config.Bool("change.data.capture.handler.remove.null.values").Default(false).Doc("Leave null fields out of what change events write.")
	skipDrops    = config.Bool("change.data.capture.handler.skip.drops").Default(false).
			Doc("Keep the documents of a collection that the source dropped or renamed, as Java does. Otherwise that event is an error.")

	timeField   = config.String("timeseries.timefield").Doc("Write to a time series with this time field, and make it if need be.")
	metaField   = config.String("timeseries.metafield").Doc("A new time series' meta field.")
	granularity = plugin.Choice("timeseries.granularity", "seconds", "minutes", "hours").Doc("Its granularity: `seconds`, `minutes` or `hours`.")
	expireAfter = config.Int("timeseries.expire.after.seconds").Default(0).Min(0).Doc("How long it keeps a measurement; 0 is for ever.")
	convertTime = config.Bool("timeseries.timefield.auto.convert").Default(false).Doc("Turn milliseconds or text in the time field into a date.")
	timePattern = config.String("timeseries.timefield.auto.convert.date.format").
			Doc("The `DateTimeFormatter` pattern of that text. Blank takes ISO 8601, with or without a time and a zone. No zone means UTC.")
	timeLanguage = config.String("timeseries.timefield.auto.convert.locale.language.tag").Doc("The language of month and day names. Only English is known.")

	tolerance = plugin.Choice("mongo.errors.tolerance", "none", "data", "all").
			Doc("Wins over `errors.tolerance` for records that cannot be written. `data` and `all` both skip those, and neither skips in an outage.")
	logErrors = config.Bool("mongo.errors.log.enable").Doc("Wins over `errors.log.enable` for those records.")

	// topicKeys may be set for one topic.
	topicKeys = []config.Definition{
		database, collection, mapper, keyDatabase, keyCollection, valueDatabase, valueCollection, strictMapping,
		maxBatch, ordered, restFor, restEvery, writeModel, deleteOnNull, deleteModel,
		idStrategy, overwriteID, uuidFormat, partialKeyType, partialKeyList, partialValueType, partialValueList,
		chain, keyType, keyList, valueType, valueList, renameMappings, renamePatterns, handler, handlerNulls, skipDrops,
		timeField, metaField, granularity, expireAfter, convertTime, timePattern, timeLanguage, tolerance, logErrors,
		mongokeys.Refused(config.String("field.value.transformer"), "Java classes cannot be loaded"),
		config.String("field.value.transformer.fields").Doc("Has no effect without `field.value.transformer`."),
		config.Int("max.num.retries").Doc("Has no effect, as in Java. An outage is retried for ever."),
		config.Int("retries.defer.timeout").Doc("Has no effect, as in Java."),
	}

	// The runtime declares these two, but a topic may override them as well.
	commonTolerance = plugin.Choice("errors.tolerance", "none", "data", "all")
	commonLogErrors = config.Bool("errors.log.enable")

	encryptionKeys = []config.Definition{
		mongokeys.Refused(config.Bool("csfle.enabled").Default(false), "client-side encryption is not built in"),
		config.String("csfle.key.vault.namespace").Doc(noEncryption),
		config.Password("csfle.local.master.key").Doc(noEncryption),
		config.String("csfle.schema.map").Doc(noEncryption),
		config.Bool("csfle.bypass.query.analysis").Doc(noEncryption),
	}
)

const noEncryption = "Has no effect without `csfle.enabled`."

func checkChain(classes []string) error {
	for _, class := range classes {
		if err := processors.check(class); err != nil {
			return err
		}
	}
	return nil
}
