package mongosource

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/records"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/source/changes"
)

const (
	// pieceBytes is the size that a piece aims for. A range of four times that is cut.
	pieceBytes = 4 << 20
	// firstRange is the documents to read before their size is known.
	firstRange = 256
	mostLanes  = 64
	// longestBookmark keeps an offset small.
	longestBookmark = 4096
)

// bookmark is how far one collection is copied.
type bookmark struct {
	// Of tells this copy of this collection from an earlier copy, or an earlier collection of the name.
	Of    string `json:"of"`
	After []byte `json:"after,omitempty"`
	Done  bool   `json:"done,omitempty"`
}

// job is a collection that is still to be copied.
type job struct {
	scan mongodb.Scan
	mark bookmark
	// whole says that the collection must be read by one cursor, and cannot be resumed.
	whole bool
}

// piece is events, and the bookmark after them.
type piece struct {
	ns     mongodb.Namespace
	events []bson.Raw
	mark   bookmark
}

// copier is the phase that publishes existing documents, in ranges of _id. It
// reads them as of the stream's start or later, so the stream brings what it misses.
type copier struct {
	*task
	token  string
	jobs   []*job
	lanes  int
	most   int
	pieces chan piece
}

func newCopier(ctx context.Context, t *task, token string) (*copier, error) {
	c := &copier{task: t, token: token, pieces: make(chan piece)}
	var scope mongodb.Patterns
	if ns := watched(t.Config); ns != "" {
		scope.Include = []string{mongodb.Exactly(string(ns))}
	}
	listed, err := t.client.List(ctx, scope.Compile())
	if err != nil {
		return nil, err
	}
	chosen := valid(regexp.Compile(copyRegex.Get(t.Config)))
	ranged := perDocument(valid(parseStages(copyPipeline.Get(t.Config))))
	for _, entry := range listed {
		if !entry.Spec.IsView() && !entry.Namespace.IsScripts() && chosen.MatchString(string(entry.Namespace.Visible())) {
			if err := c.plan(entry, ranged); err != nil {
				return nil, err
			}
		}
	}
	c.lanes = max(1, int(min(copyThreads.Get(t.Config), copyQueue.Get(t.Config), mostLanes, int64(len(c.jobs)))))
	c.most = min(int(pollSize.Get(t.Config)), int(copyQueue.Get(t.Config))/c.lanes)
	return c, nil
}

func (c *copier) plan(entry mongodb.Listed, ranged bool) error {
	start := changes.TokenTime(c.token)
	j := &job{whole: !ranged, scan: mongodb.Scan{
		Namespace: entry.Namespace.Visible(), UUID: entry.UUID, At: start - 1, OrLater: true, AllowDiskUse: new(copyDisk.Get(c.Config)),
	}}
	if entry.Spec.Has("timeseries") {
		c.Log.Warn("a time-series collection is copied, but MongoDB has no change stream for it", "namespace", j.scan.Namespace)
		j.whole, j.scan.UUID = true, mongodb.UUID{}
	}
	if _, err := c.offsets.Offset(partition{c.partition.Name, j.scan.Namespace}, &j.mark); err != nil {
		return err
	}
	if of := start.String() + "/" + hex.EncodeToString(entry.UUID[:]); j.mark.Of != of {
		j.mark = bookmark{Of: of}
	}
	if !j.mark.Done {
		c.jobs = append(c.jobs, j)
	}
	return nil
}

// perDocument reports whether stages give the same for a collection as for its ranges one by one.
func perDocument(stages bson.A) bool {
	return !slices.ContainsFunc(stages, func(item any) bool {
		stage := item.(bson.Raw)
		switch stage.Index(0).Key() {
		case "$match":
			return bytes.Contains(stage, []byte("$text\x00")) // It must come first.
		case "$project", "$addFields", "$set", "$unset", "$replaceRoot", "$replaceWith", "$redact", "$lookup", "$graphLookup", "$unwind":
			return false
		}
		return true
	})
}

// read fails if a collection is dropped or renamed under it. The task then
// starts again, lists the collections anew, and goes on from the bookmarks.
func (c *copier) read(ctx context.Context) error {
	lanes, ctx := errgroup.WithContext(ctx)
	lanes.SetLimit(c.lanes)
	for _, j := range c.jobs {
		lanes.Go(func() error {
			err := c.copy(ctx, j)
			if mongodb.HasCode(err, mongodb.CodeCollectionUUIDMismatch, mongodb.CodeNamespaceNotFound, mongodb.CodeCommandNotOnView, mongodb.CodeCappedPositionLost) {
				err = errors.New("it was dropped, renamed or overwritten meanwhile")
			}
			if err != nil {
				return fmt.Errorf("copy %s: %w", j.scan.Namespace, err)
			}
			return nil
		})
	}
	if err := lanes.Wait(); err != nil {
		return err
	}
	close(c.pieces)
	return nil
}

func (c *copier) copy(ctx context.Context, j *job) error {
	stages, err := c.stagesFor(ctx, j.scan.Namespace)
	if err != nil {
		return err
	}
	if j.whole {
		return c.copyWhole(ctx, j, stages)
	}
	for after, limit := bson.Raw(j.mark.After), min(firstRange, c.most); !j.mark.Done; {
		// The bounds come first, because the stages may drop or change any _id.
		ids := j.scan
		ids.Range.After, ids.KeysOnly, ids.Limit = after, true, limit
		chunk, err := c.client.ReadChunk(ctx, ids, pieceBytes)
		if err != nil {
			return err
		}
		bounds := mongodb.Range{After: after}
		if count := len(chunk.Documents); count > 0 {
			bounds.Through = bytes.Clone(chunk.Documents[count-1])
		}
		events, size, err := c.readRange(ctx, j.scan, bounds, stages, limit > 1)
		if errors.Is(err, errRangeTooLarge) {
			limit = max(1, min(limit, len(events))/4)
			continue
		} else if err != nil {
			return err
		}
		if after, j.mark.Done = bounds.Through, chunk.Last; len(after) <= longestBookmark {
			j.mark.After = after
		}
		if err := c.send(ctx, j, events); err != nil {
			return err
		}
		limit = max(1, min(c.most, limit*pieceBytes/max(1, size)))
	}
	return nil
}

var errRangeTooLarge = errors.New("the range is too large to hold")

func (c *copier) readRange(ctx context.Context, scan mongodb.Scan, bounds mongodb.Range, stages bson.A, divisible bool) (events []bson.Raw, size int, err error) {
	if bounds.Through == nil {
		return nil, 0, nil
	}
	scan.Stages = append(bson.A{bson.D{{Key: "$match", Value: bounds.Query()}}}, stages...)
	err = c.each(ctx, scan, func(event bson.Raw) error {
		if events, size = append(events, event), size+len(event); divisible && size > 4*pieceBytes {
			return errRangeTooLarge
		}
		return nil
	})
	return events, size, err
}

func (c *copier) copyWhole(ctx context.Context, j *job, stages bson.A) error {
	var events []bson.Raw
	size := 0
	j.scan.Stages = stages
	err := c.each(ctx, j.scan, func(event bson.Raw) error {
		if events, size = append(events, event), size+len(event); len(events) < c.most && size < pieceBytes {
			return nil
		}
		full := events
		events, size = nil, 0
		return c.send(ctx, j, full)
	})
	j.mark.Done = true
	if err != nil {
		return err
	}
	return c.send(ctx, j, events)
}

func (c *copier) each(ctx context.Context, scan mongodb.Scan, take func(event bson.Raw) error) error {
	cursor, err := c.client.Scan(ctx, scan)
	if err != nil {
		return err
	}
	defer cursor.Close(ctx)
	for err == nil && cursor.Next(ctx) {
		err = take(withNamespaceLast(cursor.Current))
	}
	return cmp.Or(err, cursor.Err())
}

func (c *copier) send(ctx context.Context, j *job, events []bson.Raw) error {
	select {
	case c.pieces <- piece{j.scan.Namespace, events, j.mark}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *copier) poll(ctx context.Context) (batch records.Batch, last bool, err error) {
	select {
	case p, more := <-c.pieces:
		if !more {
			return c.finish(), true, nil
		}
		batch.Offsets = []connect.Offset{{Partition: partition{c.partition.Name, p.ns}, Value: p.mark}}
		for i := 0; i < len(p.events) && err == nil; i++ {
			err = c.encoder.add(&batch, new(readEvent(p.events[i])))
		}
		return batch, false, err
	case <-ctx.Done():
		return batch, false, context.Cause(ctx)
	}
}

// finish hands over to the stream, and clears the bookmarks.
func (c *copier) finish() (batch records.Batch) {
	batch.Offsets = []connect.Offset{{Partition: c.partition, Value: offsetAt(c.token)}}
	for _, stored := range partitionsIn(c.offsets) {
		if stored.Name == c.partition.Name && stored.Copy != "" {
			batch.Offsets = append(batch.Offsets, connect.Offset{Partition: stored})
		}
	}
	return batch
}

func (c *copier) close() {}
