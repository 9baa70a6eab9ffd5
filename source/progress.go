package source

import (
	"context"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// estimate sizes the sweep, and refuses one that the topic could not hold while
// the mirror is away.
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
	if c.room > 0 && total.TotalBytes > c.room {
		return &connect.Error{
			Code: "source.copy_exceeds_retention",
			Msg:  fmt.Sprintf("the copy is about %d bytes, and the topic retains %d over all its partitions", total.TotalBytes, c.room),
			Remedy: "raise the topic's retention.bytes and the site's --retention-bytes until the copy is done, " +
				"or restore a backup on DR and adopt it with start.at",
		}
	}
	c.scope.Progress = total
	return nil
}

// progress is nil when nothing waits to be copied.
func (c *copier) progress() *schemas.CopyProgress {
	if !c.scope.copying() {
		c.scope.Progress, c.bytesAtStart, c.started = schemas.CopyProgress{}, 0, time.Now()
		return nil
	}
	progress := c.scope.Progress
	progress.TotalCollections = progress.Collections + len(c.scope.Jobs) + len(c.scope.waiting)
	progress.TotalBytes = max(progress.TotalBytes, progress.Bytes)
	if done := progress.Bytes - c.bytesAtStart; done > 0 {
		progress.SecondsLeft = 1 + int64(time.Since(c.started).Seconds()*float64(progress.TotalBytes-progress.Bytes)/float64(done))
	}
	return &progress
}
