package source

import (
	"context"
	"errors"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

const (
	// firstLimit is the documents to ask for before their size is known.
	firstLimit = 1000
	// longestResumeKey keeps an offset small.
	longestResumeKey = 4096
)

var errMoved = errors.New("the collection is no longer under this name")

func moved(err error) bool {
	return errors.Is(err, errMoved) || mongodb.HasCode(err,
		mongodb.CodeCollectionUUIDMismatch, mongodb.CodeNamespaceNotFound, mongodb.CodeCommandNotOnView,
		mongodb.CodeSnapshotUnavailable, mongodb.CodeSnapshotTooOld, mongodb.CodeQueryPlanKilled)
}

// piece is what one round reads of one collection.
type piece struct {
	job     *job
	spoiled bool
	// spec is read for the first piece and the last.
	spec *mongodb.Spec
	// documents follow job.after in _id order, and last says that none follow them.
	documents []bson.Raw
	last      bool
	// whole yields all of a collection that must keep its natural order.
	whole *mongo.Cursor
}

func (p *piece) described() bool { return p.spec != nil }

func (p *piece) describe(ctx context.Context, client *mongodb.Client) error {
	if p.job.Begun && !p.job.Read {
		return nil
	}
	entry, _, err := client.Lookup(ctx, p.job.Namespace)
	if err != nil {
		return err
	}
	if entry.UUID != p.job.UUID {
		return errMoved
	}
	p.spec = &entry.Spec
	if p.job.Read {
		p.spec.Indexes, err = client.Indexes(ctx, p.job.Namespace)
		return err
	}
	return checkSupported(entry.Namespace, entry.Spec)
}

func (p *piece) scan(ctx context.Context, client *mongodb.Client, scan mongodb.Scan, budget int) (err error) {
	j := p.job
	if j.Read {
		return nil
	}
	scan.Namespace, scan.UUID = j.Namespace, j.UUID
	if !j.Begun && (p.spec.IsCapped() || j.Namespace.IsScripts()) {
		scan.Natural, scan.OrLater = true, p.spec.IsCapped() && client.WireVersion < mongodb.Wire80
		p.whole, err = client.Scan(ctx, scan)
		return err
	}
	if j.limit == 0 {
		j.limit = firstLimit
	}
	scan.Range.After, scan.Limit = j.after, j.limit
	cursor, err := client.Scan(ctx, scan)
	if err != nil {
		return err
	}
	defer cursor.Close(ctx) //nolint:errcheck // The server times a cursor out.
	size := 0
	for size < 2*budget+1 {
		if !cursor.Next(ctx) {
			p.last = len(p.documents) < scan.Limit
			break
		}
		// The driver never reuses a reply, so the bytes stay good.
		p.documents = append(p.documents, cursor.Current)
		size += len(cursor.Current)
	}
	j.limit = max(1, budget*len(p.documents)/max(1, size))
	return cursor.Err()
}

// place puts the piece into the frame, and moves its job on.
func (p *piece) place(ctx context.Context, at mongodb.Time, frames *framer, scope *scope) error {
	j := p.job
	j.failures = 0
	if j.Read {
		scope.forget(j.UUID)
		scope.Progress.Collections++
		return frames.describe(schemas.CopyEnd, at, j.Namespace, p.spec)
	}
	if !j.Begun {
		j.Begun = true
		if err := frames.describe(schemas.CopyBegin, at, j.Namespace, p.spec); err != nil {
			return err
		}
	}
	if p.whole != nil {
		j.Read = true
		return p.placeWhole(ctx, at, frames, &scope.Progress)
	}
	j.Read = p.last
	return p.placeRanges(at, frames, &scope.Progress)
}

// placeRanges cuts the documents into ranges that each fit a Kafka record.
func (p *piece) placeRanges(at mongodb.Time, frames *framer, progress *schemas.CopyProgress) error {
	j := p.job
	for rest := p.documents; ; {
		count, size := 0, 0
		for count < len(rest) && (count == 0 || size+len(rest[count]) < largestBody) {
			size += len(rest[count])
			count++
		}
		bounds := mongodb.Range{After: j.after}
		if count < len(rest) || !p.last {
			bounds.Through = mongodb.Key(mongodb.ID(rest[count-1]))
		}
		body, err := bson.Marshal(bounds)
		if err != nil {
			return err
		}
		body = append(make([]byte, 0, len(body)+size), body...)
		for _, document := range rest[:count] {
			body = append(body, document...)
		}
		frames.add(&schemas.Record{Kind: schemas.Range, Time: at, Namespace: j.Namespace, Body: body})
		progress.Documents += int64(count)
		progress.Bytes += int64(size)
		if j.after = bounds.Through; len(j.after) <= longestResumeKey {
			j.Resume = j.after
		}
		if rest = rest[count:]; len(rest) == 0 {
			return nil
		}
	}
}

// placeWhole sends a collection as inserts, within one frame. No change may come
// between them, or it would land among older documents.
func (p *piece) placeWhole(ctx context.Context, at mongodb.Time, frames *framer, progress *schemas.CopyProgress) error {
	for p.whole.Next(ctx) {
		document := p.whole.Current
		frames.add(&schemas.Record{Kind: schemas.Insert, Time: at, Namespace: p.job.Namespace, Key: mongodb.Key(mongodb.ID(document)), Body: document})
		progress.Documents++
		progress.Bytes += int64(len(document))
		if err := frames.spill(ctx); err != nil {
			return err
		}
	}
	if err := p.whole.Err(); err != nil {
		return fmt.Errorf("copy %s: %w", p.job.Namespace, err)
	}
	return nil
}

func (p *piece) close(ctx context.Context) {
	if p.whole != nil {
		_ = p.whole.Close(ctx) // The server times a cursor out.
	}
}
