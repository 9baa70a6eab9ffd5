package source

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// estimate sizes the sweep.
func (c *copier) estimate(ctx context.Context) error {
	total := schemas.CopyProgress{TotalCollections: len(c.scope.waiting)}
	for _, next := range c.scope.waiting {
		reply, err := c.client.Run(ctx, next.ns.Database(), bson.D{{Key: "collStats", Value: next.ns.Collection()}})
		if err != nil && !mongodb.Refused(err) {
			return err
		}
		size, _ := reply.Lookup("size").AsInt64OK()
		total.TotalBytes += size
	}
	c.scope.Progress = total
	return nil
}

// progress is nil when nothing waits to be read.
func (c *copier) progress() *schemas.CopyProgress {
	if !c.scope.busy() {
		c.scope.Progress, c.bytesAtStart, c.started = schemas.CopyProgress{}, 0, time.Now()
		return nil
	}
	progress := c.scope.Progress
	progress.Waiting = c.retention.waiting
	progress.TotalCollections = progress.Collections + len(c.scope.Jobs) + len(c.scope.waiting)
	progress.TotalBytes = max(progress.TotalBytes, progress.Bytes)
	if done := progress.Bytes - c.bytesAtStart; done > 0 {
		progress.SecondsLeft = 1 + int64(time.Since(c.started).Seconds()*float64(progress.TotalBytes-progress.Bytes)/float64(done))
	}
	return &progress
}
