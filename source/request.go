package source

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/digest"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// requestVersion is the format of a stored request.
const requestVersion = 1

// Request asks a source for one thing. A source has one request at a time, and
// takes each up once: its marks then carry the ID. A verification or a repair
// waits for a copy or a repair that is under way, and ends a verification.
type Request struct {
	ID     string         `bson:"id" json:"id"`
	Verify *Verify        `bson:"verify,omitempty" json:"verify,omitempty"`
	Repair []schemas.Mend `bson:"repair,omitempty" json:"repair,omitempty"`
	// Rewind sends the changes after a sink's position again.
	Rewind *schemas.Position `bson:"rewind,omitempty" json:"rewind,omitempty"`
	// Restart gives up the position and goes on from the present. Only a sink
	// that is being repaired follows.
	Restart bool `bson:"restart,omitempty" json:"restart,omitempty"`
}

// Verify says what to compare.
type Verify struct {
	digest.Check `bson:",inline"`
	Namespaces   mongodb.Patterns `bson:"namespaces" json:"namespaces"`
	// BytesPerSecond, if set, limits the reading in place of copy.max.bytes.per.second.
	BytesPerSecond int64 `bson:"rate" json:"bytes_per_second"`
}

type storedRequest struct {
	Version int `bson:"version"`
	Request `bson:",inline"`
}

// Validate says what is wrong with a request.
func (r *Request) Validate() error {
	if r.ID == "" {
		return errors.New("a request needs an id")
	}
	if r.Verify == nil {
		return nil
	}
	return errors.Join(r.Verify.Validate(), mongodb.CheckPatterns(r.Verify.Namespaces.Include), mongodb.CheckPatterns(r.Verify.Namespaces.Exclude))
}

// urgent reports whether the request cannot wait for a copy to end.
func (r *Request) urgent() bool { return r.Rewind != nil || r.Restart }

func requestTopic(ctx context.Context, site *connect.Site) (kafka.Topic, error) {
	return site.Kafka.EnsureTopic(ctx, kafka.TopicSpec{Name: site.GroupID + connect.RequestsTopic, Partitions: 1, Compact: true})
}

// Send stores a request for a source connector, in place of any earlier one.
func Send(ctx context.Context, site *connect.Site, connector string, request Request) error {
	if err := request.Validate(); err != nil {
		return err
	}
	value, err := bson.Marshal(storedRequest{requestVersion, request})
	if err != nil {
		return err
	}
	if len(value) > largestRecord {
		return fmt.Errorf("the request has %d bytes and may have %d: send it in parts", len(value), largestRecord)
	}
	topic, err := requestTopic(ctx, site)
	if err != nil {
		return err
	}
	producer, err := site.Kafka.NewProducer(ctx, topic.Name+"-"+connector)
	if err != nil {
		return err
	}
	defer producer.Close()
	return producer.Commit(ctx, []kafka.Batch{{
		Topic:   topic.Name,
		Records: []kafka.Record{{Key: []byte(connector), Value: value}},
	}})
}

// inbox follows a source's latest request.
type inbox struct {
	*kafka.Table
	latest atomic.Pointer[storedRequest]
}

func openInbox(ctx context.Context, task *connect.Task) (*inbox, error) {
	topic, err := requestTopic(ctx, task.Site)
	if err != nil {
		return nil, err
	}
	in := &inbox{}
	in.latest.Store(&storedRequest{})
	in.Table, err = task.Site.Kafka.OpenTable(ctx, topic.Name, func(record kafka.Record) error {
		if string(record.Key) != task.Connector {
			return nil
		}
		var stored storedRequest
		if err := bson.Unmarshal(record.Value, &stored); err != nil || stored.Version > requestVersion || stored.Validate() != nil {
			// Replication matters more. The sender sees that its id never shows.
			task.Log.Error("a request is damaged or comes from a newer lifeboat", "topic", topic.Name, "offset", record.Offset)
			return nil //nolint:nilerr // See above.
		}
		in.latest.Store(&stored)
		return nil
	})
	return in, err
}

// pending gives the request if it is new and its turn has come, and otherwise nil.
func (r *Request) pending(taken string, copying bool) *Request {
	if r.ID != "" && r.ID != taken && (!copying || r.urgent()) {
		return r
	}
	return nil
}
