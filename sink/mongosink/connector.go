// Package mongosink takes the configuration of the MongoDB Kafka Connector's
// sink, and writes the documents that it would. Documents stay raw BSON.
package mongosink

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/mongokeys"
	"github.com/lifeboat-dr/lifeboat/connect/records"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/internal/urioptions"
)

var uri = config.Password("connection.uri").Default("mongodb://localhost:27017").Check(mongodb.CheckURI).
	Check(func(text string) error { _, err := writeConcern(text); return err }).
	Doc("The connection string. Writes wait for a majority unless it sets `w`. " +
		"For one topic, the keys from `database` to `retries.defer.timeout` can be set as `topic.override.<topic>.<key>`.")

// Connector is the sink.
var Connector = records.Sink{
	Name:     "com.mongodb.kafka.connect.MongoSinkConnector",
	Keys:     slices.Concat([]config.Definition{uri}, topicKeys, mongokeys.Keys, encryptionKeys),
	Families: []string{overridePrefix},
	Check:    checkTopics,
	Open:     open,
}

func open(ctx context.Context, owner *connect.Task, reject records.Reject) (_ records.SinkTask, err error) {
	t := &task{Task: owner, reject: reject, topics: map[string]*topic{}, waiting: map[mongodb.Namespace][]write{}, emptied: map[string]mongodb.Time{}}
	if t.overrides, err = overrides(t.Config); err != nil {
		return nil, err
	}
	if t.concern, err = writeConcern(uri.Get(t.Config)); err != nil {
		return nil, err
	}
	t.client, err = mongodb.ConnectAny(ctx, uri.Get(t.Config), mongokeys.Options(t.Config))
	return t, err
}

func writeConcern(uri string) (bson.Raw, error) {
	concern := bson.D{{Key: "w", Value: "majority"}}
	for _, option := range urioptions.Of(uri) {
		name, value := option.Name, option.Value
		number, notNumber := strconv.Atoi(value)
		switch {
		case name == "w" && notNumber != nil:
			concern[0].Value = value
		case name == "w" && number < 1:
			return nil, errors.New("has w=0, which would hide every failed write; remove it")
		case name == "w":
			concern[0].Value = number
		case name == "journal":
			concern = append(concern, bson.E{Key: "j", Value: strings.EqualFold(value, "true")})
		case name == "wtimeoutms":
			concern = append(concern, bson.E{Key: "wtimeout", Value: number})
		}
	}
	return bson.Marshal(concern)
}
