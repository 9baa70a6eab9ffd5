package source

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

const (
	eventsPerFetch = 4000
	idleWait       = time.Second
	// probeWait follows a batch: an empty answer proves its last cluster time whole.
	probeWait = time.Millisecond
	// hurriedWait is for when a copy waits for the stream to pass its snapshot.
	hurriedWait = 10 * time.Millisecond
	// longestToken keeps an offset small. A token holds its event's _id.
	longestToken = 4096
)

// eventBatch is one reply of the change stream.
type eventBatch struct {
	events bson.Raw
	// token resumes after the batch.
	token string
	// whole is a cluster time up to which no event is still to come.
	whole mongodb.Time
}

// changeStream runs the cursor by commands, because the driver's own fixes the
// wait of every getMore when it opens, and a short wait keeps the lag low only
// at the price of a busy idle loop.
type changeStream struct {
	client  *mongodb.Client
	session *mongo.Session
	filter  *mongodb.Filter
	route   route
	cursor  int64
	// from is where the cursor opens.
	from schemas.Position
	// splitLarge is turned on by the first event past 16 MB, since it makes every event dearer.
	splitLarge bool
	// trimOversize is turned on by the first event that cannot be split.
	trimOversize bool
	hurried      atomic.Bool
	batches      chan eventBatch
}

func openChangeStream(ctx context.Context, client *mongodb.Client, filter *mongodb.Filter, from schemas.Position) (*changeStream, error) {
	session, err := client.StartSession()
	if err != nil {
		return nil, err
	}
	s := &changeStream{client: client, session: session, filter: filter, from: from, batches: make(chan eventBatch, 1)}
	if err := s.openBestRoute(ctx); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *changeStream) open(ctx context.Context) error {
	options := s.route.options()
	if s.from.Token != "" {
		options = append(options, bson.E{Key: "startAfter", Value: tokenDocument(s.from.Token)})
	} else {
		options = append(options, bson.E{Key: "startAtOperationTime", Value: s.from.Time})
	}
	pipeline := bson.A{bson.D{{Key: "$changeStream", Value: options}}}
	if match := s.filter.EventMatch(); match != nil {
		pipeline = append(pipeline, bson.D{{Key: "$match", Value: match}})
	}
	if s.trimOversize {
		pipeline = append(pipeline, trimOversize())
	}
	if s.splitLarge {
		pipeline = append(pipeline, bson.D{{Key: "$changeStreamSplitLargeEvent", Value: bson.D{}}})
	}
	reply, err := s.run(ctx, bson.D{
		{Key: "aggregate", Value: 1}, {Key: "pipeline", Value: pipeline},
		{Key: "cursor", Value: bson.D{{Key: "batchSize", Value: 0}}},
	})
	if err != nil {
		return fmt.Errorf("open the change stream: %w", err)
	}
	s.cursor, _ = reply.Lookup("cursor", "id").Int64OK()
	return nil
}

// fetch sends batches until it fails. It never resumes by itself after an
// election: a new run reads the catalog again, which may have been rolled back.
func (s *changeStream) fetch(ctx context.Context) error {
	wait := probeWait
	for {
		batch, err := s.next(ctx, wait)
		if mongodb.HasCode(err, mongodb.CodeObjectTooLarge) && !s.splitLarge || mongodb.HasCode(err, codeCannotSplit) && !s.trimOversize {
			s.splitLarge, s.trimOversize = true, s.splitLarge
			if err = s.open(ctx); err == nil {
				continue
			}
		}
		if err != nil {
			return err
		}
		select {
		case s.batches <- batch:
		case <-ctx.Done():
			return ctx.Err()
		}
		switch {
		case !batch.empty() && !s.client.Sharded:
			wait = probeWait
		case s.hurried.Load():
			wait = hurriedWait
		case s.client.Sharded:
			// A shard tells mongos how far it has come only when this wait ends.
			wait = nudgePeriod / 2
		default:
			wait = idleWait
		}
	}
}

func (s *changeStream) next(ctx context.Context, wait time.Duration) (eventBatch, error) {
	reply, err := s.run(ctx, bson.D{
		{Key: "getMore", Value: s.cursor}, {Key: "collection", Value: "$cmd.aggregate"},
		{Key: "batchSize", Value: eventsPerFetch}, {Key: "maxTimeMS", Value: wait.Milliseconds()},
	})
	if err != nil {
		return eventBatch{}, fmt.Errorf("read the change stream: %w", err)
	}
	if id, _ := reply.Lookup("cursor", "id").Int64OK(); id == 0 {
		return eventBatch{}, errors.New("PROD closed the change stream")
	}
	batch := eventBatch{events: reply.Lookup("cursor", "nextBatch").Value}
	batch.token = tokenText(reply.Lookup("cursor", "postBatchResumeToken").Value)
	if batch.whole = TokenTime(batch.token); batch.whole == 0 {
		return eventBatch{}, errors.New("PROD sent a resume token of an unknown form")
	}
	// More events of the token's own time can follow a batch that was full, and
	// through mongos even an empty one.
	if !batch.empty() || s.client.Sharded {
		batch.whole--
	}
	s.from.Token = batch.token
	return batch, nil
}

func (b *eventBatch) empty() bool { return len(b.events) <= 5 }

func (s *changeStream) run(ctx context.Context, command bson.D) (bson.Raw, error) {
	return s.client.Run(mongo.NewSessionContext(ctx, s.session), "admin", command)
}

func (s *changeStream) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	// The server drops a cursor that is left behind after ten minutes.
	_, _ = s.run(ctx, bson.D{{Key: "killCursors", Value: "$cmd.aggregate"}, {Key: "cursors", Value: bson.A{s.cursor}}})
	s.session.EndSession(ctx)
}

// TokenTime reads the cluster time that a resume token starts with, or gives zero.
func TokenTime(token string) mongodb.Time {
	const timestampTag, digits = "82", 16
	hex, tagged := strings.CutPrefix(token, timestampTag)
	if !tagged || len(hex) < digits {
		return 0
	}
	at, _ := strconv.ParseUint(hex[:digits], 16, 64)
	return mongodb.Time(at)
}
