// Package sink applies a stream to the standby MongoDB, in order and once.
//
// Two stages overlap: follower merges the topic's partitions into batches of
// whole frames, and applier writes each batch in one transaction together with
// the checkpoint.
package sink

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/fault"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// ClassName is the sink's connector.class.
const ClassName = "lifeboat.SinkConnector"

// The keys that other packages read.
var (
	URI = config.Password("connection.uri").Required().Check(mongodb.CheckURI).
		Doc("DR's connection string: a replica set or a sharded cluster.")
	adminURI = config.Password("recovery.connection.uri").Check(mongodb.CheckURI).
			Doc("As the source's key of this name, for when DR is promoted and the stream is reversed.")
	AdoptAt = config.String("adopt.at").Check(mongodb.CheckTime).
		Doc("DR is a backup of PROD at this cluster time: take over its collections and follow from there. It applies only while the sink has no checkpoint.")
	Delay = config.Millis("delay.ms").Default(0).Min(0).
		Doc("Keep DR this far behind PROD, so that a mistake there can be outrun. Kafka DR must retain records for longer.")
	Quarantined = config.List("namespaces.quarantined").Check(mongodb.CheckNames).
			Doc("Collections, by exact name, whose changes are passed over and which are shown as unprotected. `lifeboat quarantine` sets it.")
	DatabaseMap = config.List("database.map").Check(func(pairs []string) error { _, err := parseMapping(pairs); return err }).
			Doc("Databases that have another name on DR, as `prod:dr` pairs. A database's name cannot change once it is on DR.")
)

var (
	topics = config.List("topics").Required().Check(checkTopics).
		Doc("The stream's topic. A sink follows one stream.")
	overwrite = config.Bool("overwrite.existing").Default(false).
			Doc("Drop a collection or view on DR that lifeboat did not make, when PROD has one of that name. Otherwise the sink stops.")
)

// Connector is the sink.
type Connector struct{}

// Class implements connect.Connector.
func (Connector) Class() connect.Class {
	return connect.Class{
		Name: ClassName, Type: connect.Sink, Role: connect.RoleSink,
		Keys: []config.Definition{URI, adminURI, topics, overwrite, DatabaseMap, AdoptAt, Delay, Quarantined, Target},
	}
}

// TaskCount is one: a stream has one order.
func (Connector) TaskCount(config.Values) int { return 1 }

// Run implements connect.Connector.
func (Connector) Run(ctx context.Context, task *connect.Task) error {
	err := (&runner{task: task}).run(ctx)
	if !fault.Is(err) && mongodb.HasCode(err, mongodb.CodeUnauthorized) {
		return &connect.Error{
			Code: "sink.unauthorized", Msg: "DR refuses the sink's user", Err: err,
			Remedy: "grant it readWriteAnyDatabase and dbAdminAnyDatabase, then restart the sink's task",
		}
	}
	return err
}

// Topic is the stream that a sink with this configuration follows.
func Topic(values config.Values) string { return topics.Get(values)[0] }

func checkTopics(names []string) error {
	if len(names) != 1 {
		return errors.New("must name one topic: create a sink for each stream")
	}
	if strings.ContainsAny(names[0], `*?[]()|\ `) {
		return fmt.Errorf("%q is not a topic's name: give the name itself, not a pattern", names[0])
	}
	return nil
}
