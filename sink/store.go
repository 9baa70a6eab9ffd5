package sink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/prometheus/client_golang/prometheus"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/metrics"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// errFenced is not final: the next start reads the checkpoint, and goes on if
// the work is still this generation's.
var errFenced = errors.New("the checkpoint on DR was changed by another sink, a command or a rollback")

const (
	// mostConflicts is how often a transaction is tried before its error shows in the status.
	mostConflicts = 12
	// slowTransaction is when to stop retrying: the server aborts one at 60 s.
	slowTransaction = 30 * time.Second
)

// store owns a stream's checkpoint and catalog, and runs the transactions that move them.
type store struct {
	client     *mongodb.Client
	session    *mongo.Session
	pen        *mongodb.Pen
	checkpoint Checkpoint
	catalog    *catalog
	failures   prometheus.Counter
}

// claim takes over the checkpoint that was read as `seen`. Every transaction of
// an earlier owner fails from here on.
func claim(ctx context.Context, client *mongodb.Client, seen Checkpoint, generation int64) (*store, error) {
	if seen.Generation > generation {
		return nil, connect.ErrSuperseded
	}
	if err := endSession(ctx, client, &seen); err != nil {
		return nil, err
	}
	session, err := client.StartSession()
	if err != nil {
		return nil, err
	}
	s := &store{client: client, session: session, pen: mongodb.NewPen(), checkpoint: seen, failures: metrics.FailedWrites.WithLabelValues(seen.Stream)}
	next := seen
	next.Generation, next.Session, next.Pen = generation, session.ID(), s.pen.ID
	if s.checkpoint, err = s.write(ctx, next); err == nil {
		s.catalog, err = loadCatalog(ctx, client, seen.Stream)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// endSession frees the locks of a killed sink's open transaction, which would
// hold them for a minute. If DR refuses, the next write waits for that.
// It also bars the writes outside a transaction that the sink may be about to send.
func endSession(ctx context.Context, client *mongodb.Client, seen *Checkpoint) error {
	if seen.Session == nil {
		return nil
	}
	_, err := client.Run(ctx, "admin", bson.D{{Key: "killSessions", Value: bson.A{seen.Session}}})
	if (err == nil || mongodb.Refused(err)) && seen.Intent > seen.Seq {
		err = client.Revoke(ctx, seen.Pen, seen.Stream)
	}
	if err != nil && !mongodb.Refused(err) {
		return fmt.Errorf("end the last sink's session: %w", err)
	}
	return nil
}

func (s *store) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	s.session.EndSession(ctx)
}

// write replaces the checkpoint if it is still the one last seen.
func (s *store) write(ctx context.Context, next Checkpoint) (Checkpoint, error) {
	next.Version, next.Revision, next.Written = checkpointVersion, bson.NewObjectID(), time.Now()
	last := bson.D{{Key: "_id", Value: next.Stream}, {Key: "revision", Value: s.checkpoint.Revision}}
	result, err := checkpoints(s.client).ReplaceOne(ctx, last, next, options.Replace().SetUpsert(s.checkpoint.Revision.IsZero()))
	if mongo.IsDuplicateKeyError(err) || err == nil && result.MatchedCount+result.UpsertedCount == 0 {
		return next, errFenced
	}
	return next, err
}

// commit runs one transaction: the checkpoint, the catalog's changes, and the
// writes, which may be nil. It retries while it only meets other locks.
func (s *store) commit(ctx context.Context, next Checkpoint, writes func(context.Context) error) error {
	if len(s.catalog.changed) > 0 {
		next.Unprotected, next.IndexBuilds = s.catalog.summary()
	}
	waits := backoff.NewExponentialBackOff()
	waits.InitialInterval, waits.Multiplier, waits.MaxInterval = 2*time.Millisecond, 2, time.Second
	written, err := backoff.Retry(ctx, func() (Checkpoint, error) {
		written, err := s.attempt(mongo.NewSessionContext(ctx, s.session), next, writes)
		if err != nil && ctx.Err() == nil {
			s.failures.Inc()
		}
		if err != nil && (!mongodb.HasLabel(err, "TransientTransactionError") || mongo.IsNetworkError(err) || mongo.IsTimeout(err)) {
			err = backoff.Permanent(err)
		}
		return written, err
	}, backoff.WithBackOff(waits), backoff.WithMaxTries(mostConflicts), backoff.WithMaxElapsedTime(slowTransaction))
	if err == nil {
		s.checkpoint = written
		s.catalog.saved()
	}
	return backoff.LastError(err)
}

func (s *store) attempt(ctx context.Context, next Checkpoint, writes func(context.Context) error) (Checkpoint, error) {
	if err := s.session.StartTransaction(); err != nil {
		return next, err
	}
	next, err := s.write(ctx, next)
	if err == nil {
		err = s.catalog.save(ctx)
	}
	if err == nil && writes != nil {
		err = writes(ctx)
	}
	if err != nil {
		abortCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = s.session.AbortTransaction(abortCtx) // If this fails, the next claim ends the session.
		return next, err
	}
	return next, s.session.CommitTransaction(ctx)
}

// intend records, fenced, that the records up to a sequence number are about to
// be applied outside a transaction. It reports whether an earlier sink did so
// already, and may have done some of the work.
func (s *store) intend(ctx context.Context, through int64) (again bool, err error) {
	next := s.checkpoint
	if again = next.Intent > next.Seq; !again {
		next.Intent = through
	}
	return again, s.fence(ctx, next)
}

// fence proves that the stream is still this sink's. What was read from DR before
// it is therefore not a later owner's work.
func (s *store) fence(ctx context.Context, next Checkpoint) error {
	written, err := s.write(ctx, next)
	if err == nil {
		s.checkpoint = written
	}
	return err
}
