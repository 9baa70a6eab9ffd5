// Package source reads a MongoDB deployment, its existing data and then its
// changes, and writes them to one Kafka topic as an ordered stream.
//
// Three stages overlap: changeStream fetches events, capture turns them into
// frames and slots the copy in between them, and publisher commits the frames.
package source

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"go.mongodb.org/mongo-driver/v2/mongo/readpref"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// ClassName is the source's connector.class.
const ClassName = "lifeboat.SourceConnector"

// The keys that other packages read.
var (
	URI = config.Password("connection.uri").Required().Check(mongodb.CheckURI).
		Doc("PROD's connection string: a replica set or a sharded cluster.")
	AdminURI = config.Password("recovery.connection.uri").Check(mongodb.CheckURI).
			Doc("The same deployment, as a user who may block writes and serve either end of a stream, for failover, switchover and failback. The default is `connection.uri`.")
	Include = config.List("namespaces.include").Check(mongodb.CheckPatterns).
		Doc("Databases and collections to replicate, as globs: `shop`, `shop.orders`, `shop.order_*`. Empty means all. Adding one copies just what is new.")
	Exclude = config.List("namespaces.exclude").Check(mongodb.CheckPatterns).
		Doc("Globs to leave out, even where `namespaces.include` has them.")
	Quarantined = config.List("namespaces.quarantined").Check(mongodb.CheckNames).
			Doc("Collections, by exact name, that are left out for now and shown as unprotected. `lifeboat quarantine` sets it.")
	VerifyInterval = config.Millis("verify.interval.ms").Default(0).Min(0).
			Doc("Verify the standbys by checksum once in each such span; 0 is never. `lifeboat verify --last` shows the result.")
	VerifyRate = config.Int("verify.max.bytes.per.second").Default(20_000_000).Min(0).
			Doc("The most that a scheduled verification may read from PROD in a second; 0 leaves it to `copy.max.bytes.per.second`.")
	StartAt = config.String("start.at").Check(mongodb.CheckTime).
		Doc("Skip the first copy and send the changes after this cluster time, for a standby that is a restored backup. It applies only while the source has no offset.")
	StartWithoutCopy = config.Bool("start.without.copy").Default(false).
				Doc("Skip the first copy and send the changes from now on, for a standby that a repair will fill. It applies only while the source has no offset.")
)

var (
	topicName = config.String("topic").
			Doc("The stream's topic. The default is `mongo.<name>.changes`.")
	partitions = config.Int("topic.partitions").Default(6).Min(1).Max(1000).
			Doc("Partitions of the topic, if the source makes it. Setting more than it has adds some, which moves keys.")
	copyLanes = config.Int("copy.parallelism").Default(4).Min(1).Max(64).
			Doc("Collections to read at once during a copy.")
	copyRate = config.Int("copy.max.bytes.per.second").Default(0).Min(0).
			Doc("The most that a copy may read from PROD in a second; 0 is no limit.")
	copyFrom = config.String("copy.read.preference").Default("primary").
			Check(func(mode string) error { _, err := readpref.ModeFromString(mode); return err }).
			Doc("The members that a copy reads from: `primary`, `primaryPreferred`, `secondary`, `secondaryPreferred` or `nearest`.")
)

// Connector is the source.
type Connector struct{}

// Class implements connect.Connector.
func (Connector) Class() connect.Class {
	return connect.Class{
		Name: ClassName, Type: connect.Source, Role: connect.RoleSource,
		Keys: []config.Definition{
			URI, AdminURI, topicName, partitions, Include, Exclude, Quarantined, StartAt, StartWithoutCopy,
			copyLanes, copyRate, copyFrom, withAccounts, VerifyInterval, VerifyRate,
		},
		Check: checkTopic,
	}
}

// TaskCount is one: a stream has one order.
func (Connector) TaskCount(config.Values) int { return 1 }

// Run implements connect.Connector. Each call is a new run of the stream.
func (Connector) Run(ctx context.Context, task *connect.Task) error {
	return explain(run(ctx, task))
}

// Topic is the topic that a source with this configuration writes.
func Topic(values config.Values) string {
	if topic := topicName.Get(values); topic != "" {
		return topic
	}
	return "mongo." + connect.Name.Get(values) + ".changes"
}

// Patterns are what a source with this configuration replicates.
func Patterns(values config.Values) mongodb.Patterns {
	patterns := mongodb.Patterns{Include: Include.Get(values), Exclude: Exclude.Get(values)}
	for _, name := range Quarantined.Get(values) {
		patterns.Exclude = append(patterns.Exclude, mongodb.Exactly(name))
	}
	return patterns
}

func checkTopic(values config.Values) error {
	if !kafka.IsTopicName(Topic(values)) {
		return fmt.Errorf("%q cannot name a Kafka topic: set topic to at most 249 letters, digits, dots, dashes and underscores", Topic(values))
	}
	return nil
}

// misreadsReplacement knows the errors for a $v that is no number, is 2, and is another number.
func misreadsReplacement(err error) bool {
	const failedAssertion, noDiff, unknownVersion = 8, 40532, 6741200
	return mongodb.HasCode(err, noDiff, unknownVersion) || mongodb.HasCode(err, failedAssertion) && strings.Contains(err.Error(), "document_value/value.h")
}

// explain turns the server's refusals that no retry can cure into faults.
func explain(err error) error {
	if _, explained := errors.AsType[*connect.Error](err); explained {
		return err
	}
	switch {
	case mongodb.HasCode(err, mongodb.CodeChangeStreamLost):
		return historyLost(err)
	case mongodb.HasCode(err, mongodb.CodeChangeStreamFatal):
		return restored(err)
	case misreadsReplacement(err):
		return &connect.Error{
			Code: "source.unsupported", Msg: "before 8.0, PROD's change stream fails at the replacement of a document that has a field named $v at the top", Err: err,
			Remedy: `find the collection in local.oplog.rs by {op: "u", "o._id": {$exists: true}, "o.$v": {$exists: true}}, add it to ` + Exclude.Name() +
				" until the stream has passed, and include it again; or upgrade PROD",
		}
	case mongodb.HasCode(err, mongodb.CodeUnauthorized):
		return &connect.Error{
			Code: "source.unauthorized", Msg: "PROD refuses the source's user", Err: err,
			Remedy: "grant it readAnyDatabase and clusterMonitor, then restart the source's task",
		}
	}
	return err
}
