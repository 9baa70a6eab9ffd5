package mongosource

import (
	"context"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/connect/records"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/source/changes"
)

const (
	// commitSpacing follows a small batch, since each transaction costs the broker CPU.
	commitSpacing = 5 * time.Millisecond
	// idleOffsetPeriod is how often an offset is stored without a record.
	idleOffsetPeriod = time.Second
)

func watchOf(values config.Values) changes.Watch {
	watch := changes.Watch{
		Namespace: watched(values), Stages: valid(parseStages(pipeline.Get(values))), Collation: valid(parseObject(collation.Get(values))),
		BatchSize: int(pollSize.Get(values)), LongestWait: pollWait.Get(values),
	}
	if size := int(batchSize.Get(values)); size > 0 {
		watch.BatchSize = min(size, watch.BatchSize)
	}
	option := func(name, mode string, modes []string) {
		// The first mode is the server's default.
		if i := slices.IndexFunc(modes, func(known string) bool { return strings.EqualFold(known, mode) }); i > 0 {
			watch.Options = append(watch.Options, bson.E{Key: name, Value: modes[i]})
		}
	}
	if documentOnly.Get(values) {
		option("fullDocument", "updateLookup", fullDocumentModes)
	} else {
		option("fullDocument", fullDocument.Get(values), fullDocumentModes)
	}
	option("fullDocumentBeforeChange", preImage.Get(values), preImageModes)
	if expandedEvents.Get(values) {
		watch.Options = append(watch.Options, bson.E{Key: "showExpandedEvents", Value: true})
	}
	return watch
}

// follower is the phase that publishes the change stream.
type follower struct {
	*task
	stream *changes.Stream
	// A batch of fewer than full records sets notBefore.
	full      int
	notBefore time.Time

	// parts are the fields so far of an event that comes split, and splitAt is the time of the last such event.
	parts   []byte
	splitAt mongodb.Time

	// stored and beaten are the tokens of the last offset and the last heartbeat.
	stored, beaten     string
	storedAt, beatenAt time.Time
}

func newFollower(ctx context.Context, t *task, from changes.Position) (*follower, error) {
	watch := watchOf(t.Config)
	stream, err := changes.Open(ctx, t.client, watch, from)
	f := &follower{task: t, stream: stream, full: watch.BatchSize, stored: from.Token}
	if from.Split {
		f.splitAt = changes.TokenTime(from.Token)
	}
	return f, err
}

func (f *follower) read(ctx context.Context) error {
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return f.stream.Fetch(ctx) })
	both.Go(func() error { return f.stream.Nudge(ctx) })
	return both.Wait()
}

func (f *follower) close() { f.stream.Close() }

func (f *follower) poll(ctx context.Context) (batch records.Batch, _ bool, err error) {
	time.Sleep(time.Until(f.notBefore))
	var token string
	for token == "" || f.parts != nil {
		select {
		case fetched := <-f.stream.Batches:
			token = fetched.Token
			if err := f.add(&batch, fetched); err != nil {
				return batch, false, err
			}
		case <-ctx.Done():
			return batch, false, context.Cause(ctx)
		}
	}
	if len(batch.Records) > 0 && len(batch.Records) < f.full {
		f.notBefore = time.Now().Add(commitSpacing)
	}
	f.conclude(&batch, token)
	return batch, false, nil
}

func (f *follower) add(batch *records.Batch, fetched changes.Batch) error {
	for _, raw := range mongodb.Fields(fetched.Events) {
		e := readEvent(raw.Value)
		if e.split != nil && !f.join(&e) {
			continue
		}
		if e.ns == nil && changes.IsInvalidate(changes.TokenText(e.id.Value)) {
			f.Log.Warn("what is watched was dropped or renamed; the stream goes on from there")
			continue
		}
		if err := f.checkReplaced(&e); err != nil {
			return err
		}
		if err := f.encoder.add(batch, &e); err != nil {
			return err
		}
	}
	return nil
}

// checkReplaced stops at a rename onto the watched collection, which brings documents that no event shows.
func (f *follower) checkReplaced(e *event) error {
	if e.to == nil || f.encoder.tolerant {
		return nil
	}
	toDatabase, _ := e.to.Lookup("db").StringValueOK()
	toCollection, _ := e.to.Lookup("coll").StringValueOK()
	if toCollection == "" || mongodb.NamespaceOf(toDatabase, toCollection) != watched(f.Config) {
		return nil
	}
	return &connect.Error{
		Code: "source.collection_replaced", Msg: "another collection was renamed over " + string(watched(f.Config)) + ", and its documents have no events",
		Remedy: resetRemedy + "; or set mongo.errors.tolerance to all, to go on without them",
	}
}

// join takes one part of an event. At the last, it makes e the whole.
func (f *follower) join(e *event) (whole bool) {
	for name, value := range mongodb.Fields(e.raw) {
		if field := string(name); field != "_id" && field != "splitEvent" {
			f.parts = mongodb.AppendField(f.parts, field, value)
		}
	}
	if !e.split.Lookup("fragment").Equal(e.split.Lookup("of")) {
		return false
	}
	f.splitAt = changes.TokenTime(changes.TokenText(e.id.Value))
	*e = readEvent(bsoncore.BuildDocument(nil, mongodb.AppendField(nil, "_id", e.id), f.parts))
	f.parts = nil
	return true
}

// conclude adds the offset, and a heartbeat if one is due.
func (f *follower) conclude(batch *records.Batch, token string) {
	now, interval, idle := time.Now(), heartbeatInterval.Get(f.Config), len(batch.Records) == 0
	beats := idle && interval > 0 && token != f.beaten && now.Sub(f.beatenAt) > interval
	if idle && !beats && (token == f.stored || now.Sub(f.storedAt) < idleOffsetPeriod) {
		return
	}
	at := offsetAt(token)
	if changes.TokenTime(token) == f.splitAt {
		at.Split = yes
	}
	if beats {
		f.beaten, f.beatenAt, at.Heartbeat = token, now, yes
		batch.Records = []data.Record{{
			Topic: heartbeatTopic.Get(f.Config), Key: data.Typed{Schema: stringSchema, Value: at.ID}, Value: data.Typed{Schema: optionalBytesSchema},
		}}
	}
	f.stored, f.storedAt = token, now
	batch.Offsets = []connect.Offset{{Partition: f.partition, Value: at}}
}
