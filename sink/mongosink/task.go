package mongosink

import (
	"context"
	"errors"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/connect/records"
	"github.com/lifeboat-dr/lifeboat/internal/fault"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

const skipRemedy = "set mongo.errors.tolerance to data and name a dead letter queue, to set such records aside"

type task struct {
	*connect.Task
	doubts
	client    *mongodb.Client
	concern   bson.Raw
	reject    records.Reject
	overrides map[string]config.Values
	topics    map[string]*topic
	waiting   map[mongodb.Namespace][]write
	buffer    []byte
	// emptied has the time of the last drop or rename of each source collection, by topic and namespace.
	emptied map[string]mongodb.Time
}

func (t *task) Close() { t.client.Close() }

// Put implements records.SinkTask.
func (t *task) Put(ctx context.Context, batch []data.Record) error {
	var err error
	d := &draft{}
	for i := 0; i < len(batch) && err == nil; i++ {
		*d = draft{Record: &batch[i], connector: t.Connector}
		err = t.take(ctx, d)
	}
	if err == nil {
		err = t.flush(ctx)
	}
	if mongodb.Refused(err) && !fault.Is(err) {
		return &connect.Error{
			Code: "mongosink.refused", Msg: "MongoDB refuses the sink's command", Err: err,
			Remedy: "see that its user has the role readWrite and that the write concern in connection.uri can be met, then restart the task",
		}
	}
	return err
}

func (t *task) rulesFor(name string) (rules *topic, err error) {
	if rules = t.topics[name]; rules != nil {
		return rules, nil
	}
	if rules, err = topicNamed(name, t.Config, t.overrides[name]); err != nil {
		return nil, &connect.Error{Code: "connect.config", Msg: "the configuration does not cover topic " + name, Err: err, Remedy: "correct it"}
	}
	t.topics[name] = rules
	return rules, nil
}

func (t *task) take(ctx context.Context, d *draft) error {
	rules, err := t.rulesFor(d.Topic)
	if err != nil {
		return err
	}
	var e event
	if d.Value.Value != nil {
		d.value, err = toDocument(d.Value.Value)
	}
	if err == nil && rules.changes != nil {
		if e, err = readEvent(d.value); err == nil && !e.isWrite() {
			return t.takeNotice(ctx, rules, d, e)
		}
	}
	if err == nil && e.time != 0 && len(t.emptied) > 0 && e.time < t.emptied[d.Topic+string(e.source)] {
		return nil // The drop came first, from another partition.
	}
	if err == nil {
		err = t.enqueue(rules, d, e)
	}
	if err != nil {
		return t.giveUp(rules, d.Record, err, "")
	}
	return nil
}

func (t *task) enqueue(rules *topic, d *draft, e event) error {
	ns, err := rules.place(d)
	for i := 0; i < len(rules.steps) && err == nil; i++ {
		err = rules.steps[i](d)
	}
	var w write
	switch {
	case err != nil:
	case rules.changes != nil:
		w, err = rules.changes.write(e, t.client.Sharded)
	case d.value == nil:
		w, err = rules.onNull(d)
	default:
		w, err = rules.onValue(d)
	}
	if err != nil {
		return err
	}
	if len(w.body) > maxDocument {
		return errors.New("the document is larger than MongoDB's 16 MiB")
	}
	w.record, w.topic = d.Record, rules
	t.waiting[ns] = append(t.waiting[ns], w)
	return nil
}

// takeNotice deals with an event that is not about one document. None is applied: it has no order
// against other partitions' records, and the target may hold more than this one collection's documents.
func (t *task) takeNotice(ctx context.Context, rules *topic, d *draft, e event) error {
	if !e.takesDocumentsAway() || rules.changes.skipDrops {
		t.Log.Warn("a change event is not applied to the target", "operation", e.operation, "record", records.Describe(*d.Origin))
		return nil
	}
	ns, err := rules.place(d)
	if err != nil {
		return t.giveUp(rules, d.Record, err, "")
	}
	if err := t.flush(ctx); err != nil {
		return err
	}
	t.forget(ns)
	err = t.client.Database(ns.Database()).Collection(ns.Collection()).FindOne(ctx, bson.D{}).Err()
	if errors.Is(err, mongo.ErrNoDocuments) {
		t.emptied[d.Topic+string(e.source)] = e.time
		return nil
	}
	if err != nil {
		return err
	}
	cause := fmt.Errorf("the source has run a %s, and %q still holds documents", e.operation, ns)
	if rules.tolerant {
		return t.giveUp(rules, d.Record, cause, "")
	}
	return &records.HaltError{At: *d.Origin, Err: &connect.Error{
		Code: "mongosink.collection_gone", Msg: "cannot apply " + records.Describe(*d.Origin), Err: cause,
		Remedy: fmt.Sprintf("%s that collection yourself and restart the task, or set %s to true to keep it", e.operation, skipDrops.Name()),
	}}
}

// giveUp skips a record, or gives the error that fails the task.
func (t *task) giveUp(rules *topic, record *data.Record, cause error, exception string) error {
	where := records.Describe(*record.Origin)
	if !rules.tolerant {
		return &connect.Error{Code: "connect.bad_record", Msg: "cannot write " + where, Err: cause, Remedy: "remove the cause and restart the task, or " + skipRemedy}
	}
	if rules.logged {
		t.Log.Error("skipped a record", "record", where, "error", cause)
	}
	return t.reject(*record, &records.ToleratedError{Err: cause, Exception: exception})
}
