package main

import (
	"context"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/test/workload"
)

const (
	lagTitle     = "Steady 2,000 inserts/s"
	lagPerSecond = 2000
	lagTick      = 5 * time.Millisecond
	// lagBatch keeps a write to one command, which has one acknowledgement.
	lagBatch = 1000
)

// lag times each insert from PROD's acknowledgement until a change stream on DR shows it.
// Both are majority-committed.
func (t *turn) lag(ctx context.Context) error {
	count, firstID := int(t.plan.lagFor.Seconds()*lagPerSecond), t.shop.NextID()
	stream, err := t.dr.Watch(ctx, mongo.Pipeline{{{Key: "$project", Value: bson.M{"documentKey": 1}}}})
	if err != nil {
		return err
	}
	defer stream.Close(ctx)
	written, arrived := make([]time.Time, count), make([]time.Time, count)
	limited, cancel := context.WithTimeout(ctx, t.plan.lagFor+stallLimit)
	defer cancel()
	both, limited := errgroup.WithContext(limited)
	usages, err := t.metered(ctx, func() error {
		both.Go(func() error { return t.writeSteadily(limited, written) })
		both.Go(func() error { return noteArrivals(limited, stream, firstID, arrived) })
		return both.Wait()
	})
	if err != nil {
		return err
	}

	lags := make([]float64, count)
	for i := range lags {
		// The first documents of a large write can reach DR before it is acknowledged.
		lags[i] = max(0, arrived[i].Sub(written[i]).Seconds()*1000)
	}
	slices.Sort(lags)
	p50, p99 := lags[count/2], lags[count*99/100]
	reached := float64(count) / written[count-1].Sub(written[0]).Seconds()
	progress("%s: lag p50 %.1f ms, p99 %.1f ms at %.0f/s; µs/event: %s", t.label(), p50, p99, reached, cpuPerEvent(usages, count))
	t.record(lagTitle, "inserts/s that PROD took", reached)
	t.record(lagTitle, "lag p50, ms", p50)
	t.record(lagTitle, "lag p99, ms", p99)
	t.recordUsage(lagTitle, usages, float64(count))
	return t.awaitEqual(ctx)
}

// writeSteadily keeps to the schedule if PROD can: after a slow write, the next ones are larger.
func (t *turn) writeSteadily(ctx context.Context, written []time.Time) error {
	ticks := time.NewTicker(lagTick)
	defer ticks.Stop()
	for start, done := time.Now(), 0; done < len(written); {
		<-ticks.C
		due := min(len(written), done+lagBatch, int(time.Since(start).Seconds()*lagPerSecond))
		if err := t.shop.Write(ctx, workload.Inserts, due-done); err != nil {
			return err
		}
		for now := time.Now(); done < due; done++ {
			written[done] = now
		}
	}
	return nil
}

func noteArrivals(ctx context.Context, stream *mongo.ChangeStream, firstID int64, arrived []time.Time) error {
	for missing := len(arrived); missing > 0 && stream.Next(ctx); {
		id, ok := stream.Current.Lookup("documentKey", "_id").Int64OK()
		if i := id - firstID; ok && i >= 0 && arrived[i].IsZero() {
			arrived[i] = time.Now()
			missing--
		}
	}
	return stream.Err()
}
