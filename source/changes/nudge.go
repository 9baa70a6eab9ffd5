package changes

import (
	"context"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

const nudgePeriod = 200 * time.Millisecond

// Nudge keeps idle shards from holding the stream back for ten seconds: mongos
// passes an event on only when every shard's oplog has passed it. A read after a
// cluster time makes a shard that is behind log a no-op, and opening a change stream
// is the one read that reaches them all. It takes no privilege beyond the stream's own.
func (s *Stream) Nudge(ctx context.Context) error {
	if !s.client.Sharded {
		return nil
	}
	for ticks := time.Tick(nudgePeriod); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticks:
		}
		hello, err := s.client.Hello(ctx)
		if err != nil {
			return fmt.Errorf("reach PROD: %w", err)
		}
		command := append(s.aggregate(bson.A{s.firstStage(nil)}), afterTime(hello.Latest()))
		// A nudge that fails costs only time, which the RPO shows.
		if cursor, err := s.client.Database(s.database()).RunCommandCursor(ctx, command); err == nil {
			_ = cursor.Close(ctx)
		}
	}
}

func afterTime(at mongodb.Time) bson.E {
	return bson.E{Key: "readConcern", Value: bson.D{{Key: "level", Value: "majority"}, {Key: "afterClusterTime", Value: at}}}
}
