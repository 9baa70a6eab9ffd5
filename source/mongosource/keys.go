package mongosource

import (
	"errors"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect/bsondata"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/plugin"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/source/changes"
)

const (
	javaPackage      = "com.mongodb.kafka.connect."
	formatterPackage = javaPackage + "source.json.formatter."
	defaultMapper    = javaPackage + "source.topic.mapping.DefaultTopicMapper"
)

var (
	uri = config.Password("connection.uri").Default("mongodb://localhost:27017,localhost:27018,localhost:27019").Check(mongodb.CheckURI).
		Doc("A replica set or a sharded cluster. The source reads from the primary.")
	database   = config.String("database").Check(checkDatabase).Doc("The database to watch. Blank is all of them.")
	collection = config.String("collection").Doc("The collection to watch. Blank is all of them.")
	pipeline   = config.String("pipeline").Default("[]").Check(parses(parseStages)).
			Doc("Aggregation stages, as a JSON array, for change events and copied documents. They must keep `_id` and `ns`.")
	collation = config.String("collation").Check(parses(parseObject)).Doc("The change stream's collation, as a JSON object.")
	batchSize = config.Int("batch.size").Default(0).Min(0).Max(math.MaxInt32).Doc("The most events in one fetch; 0 leaves it to `poll.max.batch.size`.")
	pollSize  = config.Int("poll.max.batch.size").Default(changes.EventsPerFetch).Min(1).Max(math.MaxInt32).Doc("The most events in one Kafka transaction.")
	pollWait  = config.Millis("poll.await.time.ms").Default(5 * time.Second).Min(1).Doc("The longest wait of a fetch on an idle stream. It delays no event.")

	fullDocument = plugin.Choice("change.stream.full.document", fullDocumentModes...).
			Doc("What an update has as `fullDocument`: `default`, `updateLookup`, `whenAvailable` or `required`.")
	preImage = plugin.Choice("change.stream.full.document.before.change", preImageModes...).
			Doc("Whether events have `fullDocumentBeforeChange`: `default`, `off`, `whenAvailable` or `required`.")
	expandedEvents = config.Bool("change.stream.show.expanded.events").Default(false).Doc("Add all DDL events, and `disambiguatedPaths`.")
	documentKeyed  = config.Bool("change.stream.document.key.as.key").Default(true).Doc("Key a record by `documentKey`. Otherwise the key is the resume token.")
	documentOnly   = config.Bool("publish.full.document.only").Default(false).Doc("Publish the document in place of the event. It implies `updateLookup`.")
	tombstones     = config.Bool("publish.full.document.only.tombstone.on.delete").Default(false).
			Doc("With `publish.full.document.only`, publish null for an event that has no document.")

	keyFormat   = plugin.Choice("output.format.key", "json", "bson", "schema").Default("json").Doc("`json`, `bson` or `schema`.")
	valueFormat = plugin.Choice("output.format.value", "json", "bson", "schema").Default("json").Doc("`json`, `bson` or `schema`. Only `bson` keeps every type.")
	formatter   = config.String("output.json.formatter").Default(formatterPackage + "DefaultJson").Check(parses(parseDialect)).
			Doc("`DefaultJson`, `ExtendedJson` or `SimplifiedJson`.")
	keySchema = config.String("output.schema.key").Check(parses(bsondata.ParseAvro)).
			Doc("The Avro schema of a key, which is applied to the whole event. The default has the resume token as `_id`.")
	valueSchema = config.String("output.schema.value").Check(parses(bsondata.ParseAvro)).Doc("The Avro schema of a value. The default is Java's `ChangeStream`.")
	inferSchema = config.Bool("output.schema.infer.value").Default(false).Doc("With the format `schema`, make each value's schema from the value.")
	release     = plugin.Choice("output.java.release", "2.0", "2.2", "3.0").Default("2.0").
			Doc("The Java connector whose bytes to write. `2.2` adds `wallTime` to the default schema, and `3.0` also writes `1.0E10` as `1.0E+10`.")

	topicPrefix    = config.String("topic.prefix").Doc("Goes before each topic's name, with the separator.")
	topicSuffix    = config.String("topic.suffix").Doc("Goes after each topic's name, with the separator.")
	topicSeparator = config.String("topic.separator").Default(".").Doc("Joins the parts of a topic's name. Blank is none, as in Java.")
	namespaceMap   = config.String("topic.namespace.map").Check(parses(parseNamespaceMap)).
			Doc("A JSON object of topic names by `db.coll`, `db`, `/regex` or `*`, which win in that order.")

	startupMode = plugin.Choice("startup.mode", "latest", "timestamp", "copy_existing").
			Doc("Where to begin without an offset: `latest` (the default), `timestamp` or `copy_existing`.")
	startTime = config.String("startup.mode.timestamp.start.at.operation.time").Check(parses(parseStartTime)).
			Doc(`Epoch seconds, an ISO instant, or ` + "`" + `{"$timestamp": {"t": 30, "i": 0}}` + "`.")
	copyExisting = config.Bool("copy.existing").Default(false).Doc("The older spelling of `startup.mode=copy_existing`.")

	copyThreads = copyKey("max.threads", "Collections to copy at once.", func(name string) config.Key[int64] {
		return config.Int(name).Default(4).Min(1).Max(math.MaxInt32)
	})
	copyQueue = copyKey("queue.size", "The most documents that a copy reads ahead.", func(name string) config.Key[int64] {
		return config.Int(name).Default(16000).Min(1).Max(math.MaxInt32)
	})
	copyDisk = copyKey("allow.disk.use", "Let the copy's pipeline use temporary files.", func(name string) config.Key[bool] {
		return config.Bool(name).Default(true)
	})
	copyPipeline = copyKey("pipeline", "Aggregation stages for the documents, before they are made events.", func(name string) config.Key[string] {
		return config.String(name).Check(parses(parseStages))
	})
	copyRegex = copyKey("namespace.regex", "Copy only the collections whose `db.coll` holds a match of this RE2 expression.", func(name string) config.Key[string] {
		return config.String(name).Check(parses(regexp.Compile))
	})

	heartbeatInterval = config.Millis("heartbeat.interval.ms").Default(0).Min(0).
				Doc("The least time between heartbeats of an idle source; 0 is none. The offset stays fresh without them.")
	heartbeatTopic = config.String("heartbeat.topic.name").Default("__mongodb_heartbeats").Doc("The topic of heartbeats.")
	partitionName  = config.String("offset.partition.name").Doc("The name that the offset is kept under. The default is made of the hosts, the database and the collection.")

	// The runtime declares the fallbacks of these two.
	tolerance = either[string]{
		plugin.Choice("mongo.errors.tolerance", "none", "all").
			Doc("Replaces `errors.tolerance` for an event that does not fit the output format. Neither lets the source pass a gap."),
		config.String("errors.tolerance"),
	}
	logErrors = either[bool]{
		config.Bool("mongo.errors.log.enable").Doc("Replaces `errors.log.enable` for such an event."),
		config.Bool("errors.log.enable"),
	}
	deadLetters = either[string]{
		config.String("mongo.errors.deadletterqueue.topic.name").Doc("Replaces `errors.deadletterqueue.topic.name`."),
		config.String("errors.deadletterqueue.topic.name").Doc("With the tolerance `all`, the topic that takes such events as JSON."),
	}

	fullDocumentModes = []string{"default", "updateLookup", "whenAvailable", "required"}
	preImageModes     = []string{"default", "off", "whenAvailable", "required"}
)

var keys = []config.Definition{
	uri, database, collection, pipeline, collation, batchSize, pollSize, pollWait,
	fullDocument, preImage, expandedEvents, documentKeyed, documentOnly, tombstones,
	keyFormat, valueFormat, formatter, keySchema, valueSchema, inferSchema, release,
	topicPrefix, topicSuffix, topicSeparator, namespaceMap,
	config.String("topic.mapper").Default(defaultMapper).Check(checkMapper).Doc("Only the default, since Java classes cannot be loaded."),
	startupMode, startTime, copyThreads.first, copyQueue.first, copyDisk.first, copyPipeline.first, copyRegex.first,
	copyExisting, copyThreads.second, copyQueue.second, copyDisk.second, copyPipeline.second, copyRegex.second,
	heartbeatInterval, heartbeatTopic, partitionName, tolerance.first, logErrors.first, deadLetters.second, deadLetters.first,
}

// either is a setting with two names, of which the first wins.
type either[T any] struct{ first, second config.Key[T] }

func (e either[T]) Get(values config.Values) T {
	if strings.TrimSpace(values[e.first.Name()]) != "" {
		return e.first.Get(values)
	}
	return e.second.Get(values)
}

func copyKey[T any](name, doc string, declare func(string) config.Key[T]) either[T] {
	current := declare("startup.mode.copy.existing." + name).Doc(doc)
	return either[T]{current, declare("copy.existing." + name).Doc("The older name of `" + current.Name() + "`.")}
}

// parses makes a key's check of its parser.
func parses[T any](parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		_, err := parse(text)
		return err
	}
}

// valid gives the result of a parser that the key's check has run.
func valid[T any](value T, _ error) T { return value }

func checkDatabase(name string) error {
	if !mongodb.IsDatabaseName(name) {
		return errors.New("must name one database other than admin, config and local; for several, leave it blank and choose them in pipeline")
	}
	return nil
}

func checkMapper(name string) error {
	if !(plugin.Info{Name: defaultMapper}).Is(name) {
		return errors.New("can only be DefaultTopicMapper, since Java classes cannot be loaded; use topic.namespace.map or a RegexRouter transform")
	}
	return nil
}

func checkScope(values config.Values) error {
	if collection.Get(values) != "" && database.Get(values) == "" {
		return errors.New("collection needs database")
	}
	if startTime.Get(values) != "" && modeOf(values) != "timestamp" {
		return errors.New(startTime.Name() + " needs startup.mode=timestamp")
	}
	return nil
}
