package mongosource

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/connect/records"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// event is a change event or a copied document. Its fields point into raw.
type event struct {
	raw, ns, to, key bson.Raw
	id, fullDocument bson.RawValue
	// split is set in each part of an event past 16 MB.
	split bson.Raw
}

func readEvent(raw bson.Raw) event {
	e := event{raw: raw}
	for name, value := range mongodb.Fields(raw) {
		switch string(name) {
		case "_id":
			e.id = value
		case "ns":
			e.ns, _ = value.DocumentOK()
		case "documentKey":
			e.key, _ = value.DocumentOK()
		case "fullDocument":
			e.fullDocument = value
		case "to":
			e.to, _ = value.DocumentOK()
		case "splitEvent":
			e.split, _ = value.DocumentOK()
		}
	}
	return e
}

// encoder turns events into records.
type encoder struct {
	topics              *topics
	key, value, relaxed format

	keyedByEvent, keyedByDocument bool
	documentOnly, tombstones      bool
	tolerant, logged              bool
	deadLetters                   string
	log                           *slog.Logger
}

func newEncoder(values config.Values, log *slog.Logger) *encoder {
	c := &encoder{
		topics: newTopics(values), log: log,
		keyedByEvent: strings.EqualFold(keyFormat.Get(values), "schema"), keyedByDocument: documentKeyed.Get(values),
		documentOnly: documentOnly.Get(values), tombstones: tombstones.Get(values),
		tolerant: strings.EqualFold(tolerance.Get(values), "all"), logged: logErrors.Get(values), deadLetters: deadLetters.Get(values),
	}
	c.key, c.value, c.relaxed = newFormats(values)
	return c
}

var errNoNamespace = errors.New("the pipeline has removed ns.db, which names the topic")

// add appends the event's record, if it has one.
func (c *encoder) add(batch *records.Batch, e *event) error {
	value := e.raw
	if c.documentOnly {
		var present bool
		// A null says that the document was deleted before it was looked up. The delete follows.
		if value, present = e.fullDocument.DocumentOK(); !present && (!c.tombstones || !e.fullDocument.IsZero()) {
			return nil
		}
	}
	key := c.keyOf(e)
	record := data.Record{Topic: c.topics.of(e.ns)}
	var err error
	if record.Key, err = c.key(key); err != nil {
		err = fmt.Errorf("key: %w", err)
	} else if value != nil {
		record.Value, err = c.value(value)
	}
	if record.Topic == "" {
		err = errNoNamespace
	}
	if err != nil {
		return c.setAside(batch, cmp.Or(record.Topic, "(none)"), key, value, err)
	}
	batch.Records = append(batch.Records, record)
	return nil
}

func (c *encoder) keyOf(e *event) bson.Raw {
	switch {
	case c.keyedByEvent:
		return e.raw
	case c.keyedByDocument && e.key != nil:
		return e.key
	case e.id.IsZero():
		return nil
	}
	return mongodb.Key(e.id)
}

func (c *encoder) setAside(batch *records.Batch, topic string, key, value bson.Raw, cause error) error {
	if !c.tolerant {
		return &connect.Error{
			Code: "source.bad_event", Msg: "cannot make a record for topic " + topic, Err: cause,
			Remedy: "correct the pipeline or the output schema; or set mongo.errors.tolerance to all, with errors.deadletterqueue.topic.name to keep such events",
		}
	}
	if batch.Skipped++; c.logged {
		c.log.Error("skipped an event", "topic", topic, "error", cause)
	}
	if c.deadLetters != "" {
		batch.Records = append(batch.Records, data.Record{Topic: c.deadLetters, Key: valid(c.relaxed(key)), Value: valid(c.relaxed(value))})
	}
	return nil
}
