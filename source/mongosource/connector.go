// Package mongosource stands in for MongoDB's Java source connector. It takes
// the same keys, and writes the same records and offsets.
package mongosource

import (
	"errors"
	"slices"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/mongokeys"
	"github.com/lifeboat-dr/lifeboat/connect/records"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// Connector is com.mongodb.kafka.connect.MongoSourceConnector.
var Connector = records.Source{Name: javaPackage + "MongoSourceConnector", Keys: slices.Concat(keys, mongokeys.Keys), Check: checkScope, Open: open}

// explain turns the server's refusals into faults. No tolerance applies to them.
func explain(err error) error {
	const codeNoImage = 47
	_, explained := errors.AsType[*connect.Error](err)
	switch {
	case explained || !mongodb.Refused(err) || mongodb.HasLabel(err, "ResumableChangeStreamError"):
		return err
	case mongodb.HasCode(err, mongodb.CodeChangeStreamLost):
		return &connect.Error{
			Code: "source.history_lost", Msg: "the oplog no longer reaches back to where the source must go on", Err: err,
			Remedy: "enlarge the oplog, then " + resetRemedy,
		}
	case mongodb.HasCode(err, mongodb.CodeChangeStreamFatal):
		return &connect.Error{
			Code: "source.cannot_resume", Msg: "the change stream cannot go on", Err: err,
			Remedy: "see that the pipeline keeps _id and the last event sent, and that connection.uri leads to the same deployment; or " + resetRemedy,
		}
	case mongodb.HasCode(err, codeNoImage):
		return &connect.Error{
			Code: "source.image_missing", Msg: "a change has no pre-image or post-image, and one is required", Err: err,
			Remedy: "turn on changeStreamPreAndPostImages for the collection, and use whenAvailable until the source has passed the changes made without it",
		}
	case mongodb.HasCode(err, mongodb.CodeUnauthorized):
		return &connect.Error{
			Code: "source.unauthorized", Msg: "MongoDB refuses the source's user", Err: err,
			Remedy: "grant it read on what it watches, and on the database config to copy from a sharded cluster, then restart the task",
		}
	}
	return &connect.Error{
		Code: "source.refused", Msg: "MongoDB refuses the source's request", Err: err,
		Remedy: "correct the pipeline, the collation or what is watched, then restart the task",
	}
}
