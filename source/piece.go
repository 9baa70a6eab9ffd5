package source

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// longestResumeKey keeps an offset small.
const longestResumeKey = 4096

var errMoved = errors.New("the collection is no longer under this name")

func moved(err error) bool {
	return errors.Is(err, errMoved) || mongodb.HasCode(err,
		mongodb.CodeCollectionUUIDMismatch, mongodb.CodeNamespaceNotFound, mongodb.CodeCommandNotOnView,
		mongodb.CodeSnapshotUnavailable, mongodb.CodeSnapshotTooOld, mongodb.CodeStaleChunkHistory, mongodb.CodeQueryPlanKilled,
		mongodb.CodeLockTimeout)
}

// piece is what one round reads of one collection.
type piece struct {
	job     *job
	request *Request
	spoiled bool
	// uuid is the collection's at present, and zero if a doubtful one is gone.
	uuid mongodb.UUID
	// spec is read for the first piece and the last.
	spec  *mongodb.Spec
	chunk mongodb.Chunk
	// whole yields all of a collection that must keep its natural order.
	whole *mongo.Cursor
	// blurred says that a digest is not of one instant of the stream, and unsure
	// collects the keys that were written around it.
	blurred bool
	unsure  []bson.Raw
}

func (p *piece) described() bool { return p.spec != nil }

func (p *piece) describe(ctx context.Context, client *mongodb.Client) error {
	if p.uuid = p.job.UUID; p.job.Begun && !p.job.Read && !client.Sharded {
		return nil
	}
	entry, _, err := client.Lookup(ctx, p.job.Namespace)
	if err != nil {
		return err
	}
	if p.uuid = entry.UUID; p.uuid.IsZero() && p.job.Doubtful {
		p.spec = &entry.Spec // It holds as a description does.
		return nil
	}
	if p.uuid.IsZero() || p.uuid != p.job.UUID && !client.Sharded {
		return errMoved
	}
	p.spec, p.job.Capped = &entry.Spec, entry.Spec.IsCapped()
	if p.job.Read {
		p.spec.Indexes, err = client.Indexes(ctx, p.job.Namespace)
		return err
	}
	if p.job.Capped && !p.job.Begun {
		// cloneCollectionAsCapped may still be filling it, which no event shows. It holds a lock until it has ended.
		if err := client.TryLock(ctx, p.job.Namespace); err != nil {
			return err
		}
	}
	return checkSupported(entry.Namespace, entry.Spec)
}

func (p *piece) scan(ctx context.Context, client *mongodb.Client, scan mongodb.Scan, budget int) (err error) {
	j := p.job
	if j.Read || p.uuid.IsZero() {
		return nil
	}
	scan.Namespace, scan.UUID, scan.OrLater = j.Namespace, p.uuid, j.Capped && client.WireVersion < mongodb.Wire80
	switch {
	case j.Purpose == forVerify:
		// Through mongos, a snapshot can hold a transaction whose events come later.
		p.blurred = scan.OrLater || client.Sharded
		if p.request.Verify.Narrow(&scan); scan.Stages != nil {
			budget = mostHeld
		}
	case j.Purpose == forRepair:
		scan.Range = p.request.Repair[j.Mend].Ranges[j.Range]
	case j.Capped || j.Namespace.IsScripts():
		scan.Natural = true
		p.whole, err = client.Scan(ctx, scan)
		return err
	}
	if scan.Limit = j.limit; j.after != nil {
		scan.Range.After = j.after
	}
	p.chunk, err = client.ReadChunk(ctx, scan, budget)
	j.limit = p.chunk.NextLimit
	if err == nil && client.Sharded && j.Purpose != forVerify {
		err = checkTwins(j.Namespace, &p.chunk)
	}
	return err
}

// place puts the piece into the frame, and moves its job on.
func (p *piece) place(ctx context.Context, at mongodb.Time, frames *framer, scope *scope) error {
	j := p.job
	if j.failures, j.Doubtful = 0, false; p.uuid.IsZero() {
		scope.forget(j.UUID)
		return nil
	}
	if j.Read {
		scope.forget(j.UUID)
		scope.Progress.Collections++
		if j.Purpose == forVerify {
			return frames.describe(schemas.Check, at, j.Namespace, p.spec)
		}
		return frames.describe(schemas.CopyEnd, at, j.Namespace, p.spec)
	}
	if !j.Begun && j.Purpose == forCopy {
		if err := frames.describe(schemas.CopyBegin, at, j.Namespace, p.spec); err != nil {
			return err
		}
	}
	j.Begun = true
	if p.whole != nil {
		j.Read = true
		return p.placeWhole(ctx, at, frames, &scope.Progress)
	}
	if err := p.placeRanges(at, frames, &scope.Progress); err != nil {
		return err
	}
	if j.Read = p.chunk.Last; j.Read && j.Purpose == forRepair {
		j.Range, j.after, j.Resume = j.Range+1, nil, nil
		j.Read = j.Range == len(p.request.Repair[j.Mend].Ranges)
	}
	return nil
}

// placeRanges cuts the chunk into ranges that each fit a Kafka record.
func (p *piece) placeRanges(at mongodb.Time, frames *framer, progress *schemas.CopyProgress) (err error) {
	j := p.job
	size := largestBody
	if j.Purpose == forVerify && !p.request.Verify.Ranged() {
		size = 3 * mostHeld
	}
	for bounds, documents := range p.chunk.Cut(size) {
		sum := 0
		for _, document := range documents {
			sum += len(document)
		}
		if j.Purpose == forVerify {
			err = frames.describe(schemas.Digest, at, j.Namespace, p.request.Verify.Of(bounds, documents, p.unsure))
		} else {
			err = frames.addRange(at, j.Namespace, bounds, documents, sum)
		}
		if err != nil {
			return err
		}
		progress.Documents += int64(len(documents))
		progress.Bytes += int64(sum)
		if j.after = bounds.Through; len(j.after) <= longestResumeKey {
			j.Resume = j.after
		}
	}
	return nil
}

// placeWhole sends a collection as inserts, within one frame. No change may come
// between them, or it would land among older documents.
func (p *piece) placeWhole(ctx context.Context, at mongodb.Time, frames *framer, progress *schemas.CopyProgress) error {
	began := time.Now()
	for p.whole.Next(ctx) {
		document := p.whole.Current
		frames.add(&schemas.Record{Kind: schemas.Insert, Time: at, Namespace: p.job.Namespace, Key: mongodb.Key(mongodb.ID(document)), Body: document})
		progress.Documents++
		progress.Bytes += int64(len(document))
		if err := frames.spill(ctx); err != nil {
			return err
		}
	}
	if err := p.whole.Err(); mongodb.HasCode(err, mongodb.CodeSnapshotTooOld, mongodb.CodeCappedPositionLost) && time.Since(began) > time.Minute {
		return &connect.Error{
			Code: "source.capped_too_large", Msg: fmt.Sprintf("%q must be read in one go to keep its order, and PROD moved on first", p.job.Namespace), Err: err,
			Remedy: "raise minSnapshotHistoryWindowInSeconds on PROD and restart the source's task at a quiet time, or add the collection to " + Exclude.Name(),
		}
	} else if err != nil {
		return fmt.Errorf("copy %s: %w", p.job.Namespace, err)
	}
	return nil
}

func (p *piece) close(ctx context.Context) {
	if p.whole != nil {
		_ = p.whole.Close(ctx) // The server times a cursor out.
	}
}
