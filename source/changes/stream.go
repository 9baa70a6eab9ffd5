// Package changes reads a MongoDB change stream in raw batches, for every source.
package changes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

const (
	// EventsPerFetch is the default of Watch.BatchSize.
	EventsPerFetch = 4000
	idleWait       = time.Second
	// probeWait follows a batch: an empty answer proves its last cluster time whole.
	probeWait = time.Millisecond
	// HurriedWait is for when a copy waits for the stream to pass its snapshot.
	HurriedWait = 10 * time.Millisecond
	// codeCannotSplit is the server's refusal of an event with a part past 16 MB. It does not name the collection.
	codeCannotSplit = 7182500
)

// Watch says which events to read.
type Watch struct {
	// Namespace is a database or a collection. Empty is the deployment.
	Namespace mongodb.Namespace
	// Options go into the $changeStream stage, and Stages follow it.
	Options   bson.D
	Stages    bson.A
	Collation bson.Raw
	// Trim, if set, is a stage that is added after the first event that cannot be split.
	Trim bson.D
	// BatchSize and LongestWait, if set, bound one fetch.
	BatchSize   int
	LongestWait time.Duration
	// CatchUp, if set, lets Fetch take a backlog's writes to the namespaces that it chooses from the oplog.
	// Those events have no tokens, and ignore Options and Stages. Those of a time that was whole may come again.
	CatchUp func(mongodb.Namespace) bool
}

func (w *Watch) batchSize() int { return cmp.Or(w.BatchSize, EventsPerFetch) }

// Position is where a stream opens: after a token, or else at a time.
type Position struct {
	Token string
	Time  mongodb.Time
	// Split has events past 16 MB sent in parts, and is needed to resume after one.
	// The first such event turns it on, since it makes every event dearer.
	Split bool
}

// Batch is one reply of the change stream.
type Batch struct {
	Events bson.Raw
	// Token resumes after the batch. One that is part of catching up has none.
	Token string
	// Whole is a cluster time up to which no event is still to come.
	Whole mongodb.Time
	// invalidated says that what is watched was dropped or renamed. The stream goes on after it.
	invalidated bool
}

// Stream runs the cursor by commands, because the driver's own fixes the
// wait of every getMore when it opens, and a short wait keeps the lag low only
// at the price of a busy idle loop.
type Stream struct {
	// Batches is filled by Fetch.
	Batches chan Batch
	// Hurried shortens the wait of a fetch.
	Hurried atomic.Bool
	// Opening is the token of the place where the stream was opened.
	Opening string

	client  *mongodb.Client
	session *mongo.Session
	watch   Watch
	cursor  int64
	from    Position
	trim    bool
}

// Open opens a cursor, and reads no event.
func Open(ctx context.Context, client *mongodb.Client, watch Watch, from Position) (*Stream, error) {
	session, err := client.StartSession()
	if err != nil {
		return nil, err
	}
	s := &Stream{client: client, session: session, watch: watch, from: from, Batches: make(chan Batch, 1)}
	if s.Opening, err = s.open(ctx); err != nil {
		session.EndSession(ctx)
		return nil, err
	}
	return s, nil
}

func (s *Stream) open(ctx context.Context) (token string, err error) {
	start := bson.E{Key: "startAtOperationTime", Value: s.from.Time}
	if s.from.Token != "" {
		start = bson.E{Key: "startAfter", Value: TokenDocument(s.from.Token)}
	}
	pipeline := append(bson.A{s.firstStage(append(slices.Clip(s.watch.Options), start))}, s.watch.Stages...)
	if s.trim {
		pipeline = append(pipeline, s.watch.Trim)
	}
	if s.from.Split {
		pipeline = append(pipeline, bson.D{{Key: "$changeStreamSplitLargeEvent", Value: bson.D{}}})
	}
	command := s.aggregate(pipeline)
	if s.watch.Collation != nil {
		command = append(command, bson.E{Key: "collation", Value: s.watch.Collation})
	}
	reply, err := s.run(ctx, command)
	if err != nil {
		return "", fmt.Errorf("open the change stream: %w", err)
	}
	s.cursor, _ = reply.Lookup("cursor", "id").Int64OK()
	return tokenOf(reply), nil
}

func (s *Stream) firstStage(options bson.D) bson.D {
	all := bson.D{}
	if s.watch.Namespace == "" {
		all = bson.D{{Key: "allChangesForCluster", Value: true}}
	}
	return bson.D{{Key: "$changeStream", Value: append(all, options...)}}
}

func (s *Stream) aggregate(pipeline bson.A) bson.D {
	var target any = 1
	if collection := s.watch.Namespace.Collection(); collection != "" {
		target = collection
	}
	return bson.D{{Key: "aggregate", Value: target}, {Key: "pipeline", Value: pipeline}, {Key: "cursor", Value: bson.D{{Key: "batchSize", Value: 0}}}}
}

// Fetch sends batches until it fails. It never resumes by itself after an
// election: a new run reads the catalog again, which may have been rolled back.
func (s *Stream) Fetch(ctx context.Context) error {
	wait := probeWait
	for {
		batch, err := s.Next(ctx, wait)
		if mongodb.HasCode(err, mongodb.CodeObjectTooLarge) && !s.from.Split || mongodb.HasCode(err, codeCannotSplit) && !s.trim && s.watch.Trim != nil {
			s.from.Split, s.trim = true, s.from.Split
			if _, err = s.open(ctx); err == nil {
				continue
			}
		}
		if err == nil && batch.invalidated {
			_, err = s.open(ctx)
		}
		if err != nil {
			return err
		}
		if err := s.catchUp(ctx, batch); err != nil {
			return err
		}
		wait = s.waitAfter(&batch)
	}
}

func (s *Stream) send(ctx context.Context, batch Batch) error {
	select {
	case s.Batches <- batch:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Stream) waitAfter(batch *Batch) time.Duration {
	switch {
	case !batch.empty() && !s.client.Sharded:
		return probeWait
	case s.Hurried.Load():
		return HurriedWait
	case s.client.Sharded:
		// A shard tells mongos how far it has come only when this wait ends.
		return nudgePeriod / 2
	}
	return idleWait
}

// Next fetches one batch, for a caller that does not run Fetch.
func (s *Stream) Next(ctx context.Context, wait time.Duration) (Batch, error) {
	reply, err := s.run(ctx, bson.D{
		{Key: "getMore", Value: s.cursor}, {Key: "collection", Value: s.collection()},
		{Key: "batchSize", Value: s.watch.batchSize()},
		{Key: "maxTimeMS", Value: min(wait, cmp.Or(s.watch.LongestWait, wait)).Milliseconds()},
	})
	if err != nil {
		return Batch{}, fmt.Errorf("read the change stream: %w", err)
	}
	id, _ := reply.Lookup("cursor", "id").Int64OK()
	if id == 0 && s.watch.Namespace == "" {
		return Batch{}, errors.New("PROD closed the change stream")
	}
	batch := Batch{Events: reply.Lookup("cursor", "nextBatch").Value, Token: tokenOf(reply), invalidated: id == 0}
	if batch.Whole = TokenTime(batch.Token); batch.Whole == 0 {
		return Batch{}, errors.New("PROD sent a resume token of an unknown form")
	}
	// More events of the token's own time can follow a batch that was full, and
	// through mongos even an empty one.
	if !batch.empty() || s.client.Sharded {
		batch.Whole--
	}
	s.from.Token = batch.Token
	return batch, nil
}

func tokenOf(reply bson.Raw) string {
	return TokenText(reply.Lookup("cursor", "postBatchResumeToken").Value)
}

func (b *Batch) empty() bool { return len(b.Events) <= 5 }

func (s *Stream) database() string { return cmp.Or(s.watch.Namespace.Database(), "admin") }

func (s *Stream) collection() string { return cmp.Or(s.watch.Namespace.Collection(), "$cmd.aggregate") }

func (s *Stream) run(ctx context.Context, command bson.D) (bson.Raw, error) {
	return s.runIn(ctx, s.database(), command)
}

func (s *Stream) runIn(ctx context.Context, database string, command bson.D) (bson.Raw, error) {
	return s.client.Run(mongo.NewSessionContext(ctx, s.session), database, command)
}

func (s *Stream) kill(ctx context.Context, cursor int64) (bson.Raw, error) {
	return s.run(ctx, bson.D{{Key: "killCursors", Value: s.collection()}, {Key: "cursors", Value: bson.A{cursor}}})
}

// Close ends the cursor. Fetch must have returned.
func (s *Stream) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	// The server drops a cursor that is left behind after ten minutes.
	_, _ = s.kill(ctx, s.cursor)
	s.session.EndSession(ctx)
}
