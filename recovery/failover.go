package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/internal/fault"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/sink"
)

const (
	// kafkaPatience is how long Kafka DR may be silent before a failover does without it.
	kafkaPatience = 5 * time.Second
	// prodPatience is how long a failover waits for a PROD that is most likely gone.
	prodPatience = 700 * time.Millisecond
)

// failover promotes standbys without PROD.
type failover struct {
	*run
	// until is the time to stop at, or zero for the latest.
	until mongodb.Time
	// standing are the legs that are not promoted yet.
	standing []*leg
}

func (r *run) planFailover(ctx context.Context) error {
	if err := r.openOneLegEach(ctx); err != nil {
		return err
	}
	return (&failover{run: r}).plan(ctx)
}

// FailoverAlone fails over from the checkpoints in a MongoDB, for when its
// site's API or Kafka is down. prod may be nil.
func FailoverAlone(ctx context.Context, uri string, order Order, prod *client.Client) (Operation, error) {
	r := newRun(Failover, order, "by MongoDB URI")
	r.peer, r.log = peer{prod}, slog.New(slog.DiscardHandler)
	err := r.openAlone(ctx, uri)
	if err == nil {
		err = (&failover{run: r}).plan(ctx)
	}
	switch {
	case err != nil:
		r.close()
		return Operation{}, err
	case order.DryRun:
		return r.rehearse(), nil
	}
	r.execute(ctx)
	return r.snapshot(), nil
}

func (r *run) openAlone(ctx context.Context, uri string) error {
	client, err := r.connect(ctx, address{uri: uri})
	if err != nil {
		return err
	}
	topics, err := sink.Streams(ctx, client)
	if err != nil {
		return err
	}
	wanted := strings.Split(strings.ReplaceAll(r.order.Stream, " ", ""), ",")
	for _, topic := range topics {
		if wanted[0] == "" || slices.Contains(wanted, topic) || slices.Contains(wanted, family(topic)) {
			r.legs = append(r.legs, &leg{Standby: sink.NewStandby(client, topic), topic: topic, client: client})
			r.op.Streams = append(r.op.Streams, topic)
		}
	}
	if len(r.legs) < len(wanted) {
		return fmt.Errorf("this MongoDB is not the standby of such a stream: it has checkpoints of the topics %v", topics)
	}
	return r.eachLeg(func(l *leg) error { return l.read(ctx) })
}

func (f *failover) plan(ctx context.Context) (err error) {
	at := strings.ToLower(strings.TrimSpace(f.order.At))
	if at != "" && at != "latest" {
		if f.until, err = mongodb.ParseTime(at); err != nil {
			return refuse(control.Invalid, "%v; or write latest", err)
		}
	}
	f.op.Forced = f.order.Force
	for _, l := range f.legs {
		switch {
		case l.at.Promoted != nil && f.until != 0 && l.at.Time > f.until:
			return refuse(control.Conflict, "%s was promoted already, at the later time %s", l.topic, l.at.Time)
		case l.at.Promoted != nil:
			f.warn("%s was promoted already, by %s at %s", l.topic, l.at.Promoted.By, l.at.Promoted.At.Format(time.RFC3339))
			continue
		case at == "" && l.delayed():
			return refuse(control.Invalid, "the standby of %s is delayed, so say where to stop: --at TIME, which `lifeboat destructive` helps to choose, or --at latest", l.topic)
		case f.until != 0 && l.at.Time > f.until:
			return refuse(control.Conflict, "%s has already applied changes up to %s, and cannot go back to %s", l.topic, l.at.Time, f.until)
		}
		f.standing = append(f.standing, l)
	}
	if f.order.DryRun {
		f.drill(ctx)
	}
	if f.site != nil && len(f.standing) > 0 {
		f.step("Apply what Kafka DR holds", f.finish)
	} else {
		for _, l := range f.standing {
			f.withoutKafka(l, errors.New("the standby's API is not used"))
		}
	}
	f.step("Promote the standby and restore its TTL", f.promote)
	if !f.order.KeepWritable {
		f.step("Block writes on the whole old PROD, now or as soon as its API answers", f.fence)
		f.noteLeftBehind()
	}
	return nil
}

// noteLeftBehind warns of streams that are not failed over, since the block covers a whole deployment.
func (f *failover) noteLeftBehind() {
	if f.site == nil {
		return
	}
	for _, other := range f.site.streams() {
		if other.Summary().Following && !f.covers(other.Topic) {
			f.warn("%s is not failed over, and if it has the same PROD its writes are blocked too; --keep-prod-writable avoids that", other.Topic)
		}
	}
}

// drill reports what a failover would meet.
func (f *failover) drill(ctx context.Context) {
	f.judge()
	for _, l := range f.standing {
		if f.site == nil {
			continue
		}
		if err := f.reachKafka(ctx, l); err != nil {
			f.withoutKafka(l, err)
		}
		for _, part := range f.parts(l) {
			if part.Role == connect.RoleSink && part.failed() && !part.failedWith(breaks...) {
				f.object("%s", part)
			} else if err := halted([]Part{part}); err != nil {
				f.warn("%v", err)
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, prodPatience)
	defer cancel()
	if seen, err := InspectCall.to(ctx, f.peer, Since{Topic: f.legs[0].topic}); err == nil && len(f.standing) > 0 {
		f.warn("PROD answers; a switchover would lose nothing")
		if !seen.MayBlock {
			f.warn("lifeboat may not block writes on PROD; give the source a %s whose user has the role clusterAdmin", adminKey)
		}
	}
}

func (f *failover) reachKafka(ctx context.Context, l *leg) error {
	ctx, cancel := context.WithTimeout(ctx, kafkaPatience)
	defer cancel()
	if _, err := f.site.Tasks.Kafka.Topic(ctx, l.topic); err != nil {
		return err
	}
	_, _, err := f.site.Tasks.Kafka.Bounds(ctx, kafka.Partition{Topic: l.topic})
	return err
}

func (f *failover) withoutKafka(l *leg, cause error) {
	if l.delayed() {
		f.object("%s: the delayed changes cannot be read from Kafka DR: %v", l.topic, cause)
	} else {
		f.warn("%s: Kafka DR cannot be read, so the checkpoint is as far as the standby gets: %v", l.topic, cause)
	}
}

func (f *failover) finish(ctx context.Context) error {
	f.undo = f.restartSinks
	var all errgroup.Group
	for _, l := range f.standing {
		all.Go(func() error { return f.finishLeg(ctx, l) })
	}
	return all.Wait()
}

func (f *failover) finishLeg(ctx context.Context, l *leg) error {
	const attempts = 5
	resolved, err := f.site.Resolve(l.sink, slices.Collect(maps.Keys(l.sink.Config))...)
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		if err := f.reachKafka(ctx, l); err != nil {
			f.withoutKafka(l, err)
			return ctx.Err()
		}
		err := sink.Finish(ctx, f.site.Tasks, resolved.Values, f.until)
		stop, final := errors.AsType[*fault.Error](err)
		switch {
		case err == nil || ctx.Err() != nil:
			return err
		case final && slices.Contains(breaks, stop.Code):
			f.warn("%s: the standby is consistent, but cannot get further: %s", l.topic, stop.Msg)
		case final || attempt == attempts:
			f.object("%s: not all that Kafka DR holds could be applied: %v", l.topic, err)
		default:
			continue
		}
		return nil
	}
}

// restartSinks gives the stream back to the workers, whose tasks finish has superseded.
func (f *failover) restartSinks(ctx context.Context) (err error) {
	for _, l := range f.standing {
		if l.at.Promoted == nil {
			_, failure := f.site.Plane.Restart(ctx, l.sink.Name, false)
			err = errors.Join(err, failure)
		}
	}
	return err
}

func (f *failover) judge() {
	for _, l := range f.standing {
		for _, reason := range shortcomings(&l.at) {
			f.object("%s", reason)
		}
		if f.until != 0 && l.at.Time > f.until {
			f.object("%s: the standby has meanwhile applied changes up to %s, which is past %s", l.topic, l.at.Time, f.until)
		}
		if stale := unprotected(&l.at); len(stale) > 0 {
			f.warn("%s: %v are out of date, since they were quarantined", l.topic, stale)
		}
		if l.at.Differs {
			f.warn("%s: a verification found that the standby differs, and no full one has found it equal since", l.topic)
		}
	}
	f.noteReached()
}

func (r *run) noteReached() {
	var all []Reached
	for _, l := range r.legs {
		reached, now := Reached{Stream: l.topic, Time: l.at.Time, LostAfter: l.at.Mark.Vitals.Captured}, time.Now()
		if l.at.Promoted != nil {
			now = l.at.Promoted.At
		}
		if l.at.Time != 0 && l.at.Time.Wall().After(reached.LostAfter) {
			reached.LostAfter = l.at.Time.Wall()
		}
		if !reached.LostAfter.IsZero() {
			reached.WindowSeconds = max(0, now.Sub(reached.LostAfter).Round(time.Millisecond).Seconds())
		}
		all = append(all, reached)
	}
	r.update(func(op *Operation) { op.Reached = all })
}

func (f *failover) promote(ctx context.Context) error {
	if err := f.eachLeg(func(l *leg) error { return l.read(ctx) }); err != nil {
		return err
	}
	if f.judge(); f.barred() {
		return errRefused
	}
	if !f.order.KeepWritable {
		// The debt is stored first, so that no crash can lose it.
		fence := &Fence{Pending: true}
		if f.peer.Client != nil {
			fence.Peer = f.peer.URL
		}
		f.update(func(op *Operation) { op.Fence = fence })
		if err := f.save(ctx); err != nil {
			return err
		}
	}
	defer f.noteReached()
	// One standby's trouble must not keep the others back.
	var failures error
	for _, l := range f.legs {
		doubtful := len(f.snapshot().Objections) > 0 || len(unprotected(&l.at)) > 0 || l.at.Unverified || l.at.Differs
		failures = errors.Join(failures, f.promoteLeg(ctx, l, sink.Promotion{Incomplete: doubtful}))
	}
	f.stopSinks()
	return failures
}

// stopSinks lets the next command see which site has taken over. It takes Kafka, so it
// is not waited for long, and watchPromotions makes up for a failure.
func (f *failover) stopSinks() {
	const patience = 500 * time.Millisecond
	ctx, allStopped := context.WithTimeout(context.Background(), patience)
	defer allStopped()
	var stops sync.WaitGroup
	for _, l := range f.legs {
		if l.sink.Name != "" && l.at.Promoted != nil {
			stops.Go(func() { _ = f.site.Plane.Stop(ctx, l.sink.Name) })
		}
	}
	go func() { stops.Wait(); allStopped() }()
	<-ctx.Done()
}

// promoteLeg opens a standby to writes. Its sink is stopped later, since that needs Kafka.
func (r *run) promoteLeg(ctx context.Context, l *leg, promotion sink.Promotion) error {
	promotion.At, promotion.By = time.Now().UTC(), r.snapshot().By
	if err := r.openToWrites(ctx, l); err != nil {
		return err
	}
	err := l.Promote(ctx, promotion)
	return cmp.Or(err, l.read(context.WithoutCancel(ctx)))
}

// openToWrites lifts a block, such as one that was left from when the standby was PROD.
// A hosted server may refuse the command, and then has no block either.
func (r *run) openToWrites(ctx context.Context, l *leg) error {
	if err := setBlock(ctx, l.client, false); !mongodb.Refused(err) {
		return err
	}
	if family(l.topic) == l.topic {
		return nil
	}
	r.warn("%s: lifeboat may not lift a write block; if writes are refused, run {setUserWriteBlockMode: 1, global: false} as an administrator", l.topic)
	return nil
}

func (f *failover) fence(ctx context.Context) error {
	var owed []Since
	for _, l := range f.legs {
		owed = append(owed, sinceOf(&l.at))
	}
	ctx, cancel := context.WithTimeout(ctx, prodPatience)
	defer cancel()
	// A cancelled switchover gives PROD its writes back, which must not come after the block.
	for _, other := range f.displaced {
		select {
		case <-other.done:
		case <-ctx.Done():
		}
	}
	fence := tryFence(ctx, f.peer, owed, *f.snapshot().Fence)
	f.update(func(op *Operation) { op.Fence = fence })
	return nil
}
