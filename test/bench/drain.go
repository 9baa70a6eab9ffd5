package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/test/compare"
)

const (
	stallLimit = 2 * time.Minute
	// DR is quiet when its oplog grows by less than quietBytes in quietFor. Idle checkpoints stay under that.
	quietBytes = 16 << 10
	quietFor   = 1500 * time.Millisecond
)

// sample says what share of a backlog had reached DR, how long after its release.
type sample struct {
	at    time.Duration
	share float64
}

type drained struct {
	samples []sample
	usages  []usage
}

func (d drained) took() time.Duration { return d.samples[len(d.samples)-1].at }

func (t *turn) measureDrain(ctx context.Context, title string, events int, release func(context.Context) error) error {
	got, err := t.drain(ctx, release)
	if err != nil {
		return err
	}
	t.recordDrain(title, events, got)
	return nil
}

func (t *turn) recordDrain(title string, events int, got drained) {
	rate := float64(events) * steadyRate(got.samples)
	progress("%s: %s, %.0f events/s; µs/event: %s", t.label(), title, rate, cpuPerEvent(got.usages, events))
	t.record(title, "events/s, from 2% to 98%", rate)
	t.record(title, "events/s, start-up included", float64(events)/got.took().Seconds())
	t.recordUsage(title, got.usages, float64(events))
}

// drain releases a backlog, waits until DR equals PROD, and pauses the source.
func (t *turn) drain(ctx context.Context, release func(context.Context) error) (got drained, err error) {
	if err := t.on.flush(ctx); err != nil {
		return got, err
	}
	meter, err := startMeter(ctx, t.contender.processes, t.on.Processes)
	if err != nil {
		return got, err
	}
	defer meter.stop()
	start := time.Now()
	if err := release(ctx); err != nil {
		return got, err
	}
	for unequal := true; unequal; {
		if err := t.awaitQuiet(ctx); err != nil {
			return got, err
		}
		// The meter comes first, since the comparison costs the servers CPU.
		if got.usages, err = meter.read(ctx); err != nil {
			return got, err
		}
		err = t.compare(ctx)
		if _, unequal = errors.AsType[*compare.DifferenceError](err); unequal {
			progress("%s: DR is quiet, and not yet equal", t.label())
		}
	}
	if err == nil {
		got.samples, err = arrivals(ctx, t.dr, start)
	}
	return got, errors.Join(err, t.pause(ctx))
}

// awaitQuiet waits until DR has taken writes, and then no more.
func (t *turn) awaitQuiet(ctx context.Context) error {
	last, err := t.oplogBytes(ctx)
	for start, busy := time.Now(), false; err == nil; {
		time.Sleep(quietFor)
		var now int64
		if now, err = t.oplogBytes(ctx); err != nil {
			break
		}
		grew := now-last > quietBytes
		switch last = now; {
		case grew:
			busy = true
		case busy, time.Since(start) > 5*quietFor && t.compare(ctx) == nil:
			return nil
		case time.Since(start) > stallLimit:
			return errors.Join(fmt.Errorf("DR has taken no writes for %s", stallLimit), t.compare(ctx))
		default:
			err = t.chain.Failure(ctx)
		}
	}
	return err
}

// oplogBytes counts all that was ever written to DR's oplog.
func (t *turn) oplogBytes(ctx context.Context) (int64, error) {
	reply, err := t.dr.Client().Database("local").RunCommand(ctx, bson.M{"collStats": "oplog.rs"}).Raw()
	if err != nil {
		return 0, err
	}
	return reply.Lookup("wiredTiger", "cursor", "insert key and value bytes").AsInt64(), nil
}

// arrivals reads from DR's oplog, afterwards, when a database took its writes. That means the same for
// every chain and every kind of write, and costs the servers nothing while they are measured.
func arrivals(ctx context.Context, dr *mongo.Database, since time.Time) ([]sample, error) {
	inDatabase := bson.Regex{Pattern: "^" + dr.Name() + `\.`}
	cursor, err := dr.Client().Database("local").Collection("oplog.rs").Aggregate(ctx, bson.A{
		bson.M{"$match": bson.M{
			"ts": bson.M{"$gte": bson.Timestamp{T: uint32(since.Unix())}}, "wall": bson.M{"$gte": since},
			"$or": bson.A{bson.M{"ns": inDatabase}, bson.M{"o.applyOps.ns": inDatabase}},
		}},
		bson.M{"$group": bson.M{"_id": "$wall", "bytes": bson.M{"$sum": bson.M{"$bsonSize": "$o"}}}},
		bson.M{"$sort": bson.M{"_id": 1}},
	})
	if err != nil {
		return nil, err
	}
	var moments []struct {
		At    time.Time `bson:"_id"`
		Bytes float64
	}
	if err := cursor.All(ctx, &moments); err != nil {
		return nil, err
	}
	if len(moments) == 0 {
		return nil, errors.New("the backlog did not wait for the paused source")
	}
	samples, total := []sample{{}}, 0.0
	for _, moment := range moments {
		total += moment.Bytes
		samples = append(samples, sample{moment.At.Sub(since), total})
	}
	for i := range samples {
		samples[i].share /= total
	}
	return samples, nil
}

// steadyRate is the share drained per second between the first samples to reach 2% and 98%.
// If those are one sample, the backlog came in one piece, and the whole time counts.
func steadyRate(samples []sample) float64 {
	reaching := func(share float64) sample {
		for _, s := range samples {
			if s.share >= share {
				return s
			}
		}
		return samples[len(samples)-1]
	}
	from, to := reaching(0.02), reaching(0.98)
	if from == to {
		from = sample{}
	}
	return (to.share - from.share) / (to.at - from.at).Seconds()
}
