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

// URI is the key that names the standby.
var URI = config.Password("connection.uri").Required().Check(mongodb.CheckURI).
	Doc("DR's connection string: a replica set or a sharded cluster.")

var (
	topics = config.List("topics").Required().Check(checkTopics).
		Doc("The stream's topic. A sink follows one stream.")
	overwrite = config.Bool("overwrite.existing").Default(false).
			Doc("Drop a collection or view on DR that lifeboat did not make, when PROD has one of that name. Otherwise the sink stops.")
	databaseMap = config.List("database.map").Check(func(pairs []string) error { _, err := parseMapping(pairs); return err }).
			Doc("Databases that have another name on DR, as `prod:dr` pairs. A database's name cannot change once it is on DR.")
)

// Connector is the sink.
type Connector struct{}

// Class implements connect.Connector.
func (Connector) Class() connect.Class {
	return connect.Class{
		Name: ClassName, Type: connect.Sink, Role: connect.RoleSink,
		Keys: []config.Definition{URI, topics, overwrite, databaseMap},
	}
}

// TaskCount is one: a stream has one order.
func (Connector) TaskCount(config.Values) int { return 1 }

// Run implements connect.Connector.
func (Connector) Run(ctx context.Context, task *connect.Task) error {
	err := run(ctx, task)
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
