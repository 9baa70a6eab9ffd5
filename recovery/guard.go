package recovery

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/internal/wait"
	"github.com/lifeboat-dr/lifeboat/sink"
)

// Run does the site's standing duties until its context ends, then waits for its operations.
func (s *Site) Run() {
	// Each has a goroutine, since any may wait on a server that is away.
	var duties sync.WaitGroup
	for _, duty := range []func(context.Context) error{s.endLeases, s.findLeases(), s.watchPromotions(), s.keepSchedules()} {
		duties.Go(func() { s.repeat(duty) })
	}
	duties.Wait()
	s.work.Wait()
}

func (s *Site) repeat(duty func(context.Context) error) {
	warned := ""
	for pause := time.Duration(0); wait.For(s.ctx, pause) == nil; {
		ctx, cancel := context.WithTimeout(s.ctx, time.Minute)
		err := duty(ctx)
		cancel()
		if pause = time.Second / 2; err != nil && s.ctx.Err() == nil && err.Error() != warned {
			warned = err.Error()
			s.Log.Warn("a recovery duty failed, and will be tried again", "error", err)
		}
	}
}

// findLeases looks once at each source that this API found when it took the lead.
func (s *Site) findLeases() func(context.Context) error {
	unseen := s.streams()
	return func(ctx context.Context) (err error) {
		var failed []Stream
		for _, stream := range unseen {
			if _, gone := s.source(stream.Topic); gone != nil || stream.Source == nil {
				continue
			}
			if failure := s.findLease(ctx, stream); failure != nil {
				failed, err = append(failed, stream), errors.Join(err, failure)
			}
		}
		unseen = failed
		return err
	}
}

// watchPromotions stops the sink of a promoted standby, and blocks its old PROD.
// With PROD gone no frame comes that would tell the sink. So MongoDB is asked after
// each operation, and now and then while a sink stands still.
func (s *Site) watchPromotions() func(context.Context) error {
	const again = 5 * time.Second
	type situation struct {
		sink    string
		target  control.Target
		lastRun *run
		period  time.Time
	}
	settled := map[situation]bool{}
	return func(ctx context.Context) (err error) {
		before := settled
		settled = map[situation]bool{}
		for _, stream := range s.streams() {
			for _, c := range stream.Sinks {
				last, busy := s.lastRun(stream.Topic)
				now := situation{sink: c.Name, target: c.Target, lastRun: last}
				if !partOf(c, stream.Topic).sound() {
					now.period = time.Now().Truncate(again)
				} else if last == nil {
					continue
				}
				if settled[now] = before[now]; !settled[now] && !busy {
					owing, failure := s.afterPromotion(ctx, c)
					settled[now], err = !owing && failure == nil, errors.Join(err, failure)
				}
			}
		}
		return err
	}
}

func (s *Site) afterPromotion(ctx context.Context, c control.Connector) (owing bool, err error) {
	return withMongo(ctx, s.address(c, uriKey), func(client *mongodb.Client) (bool, error) {
		checkpoint, err := sink.NewStandby(client, sink.Topic(c.Config)).Checkpoint(ctx)
		if err != nil || checkpoint.Promoted == nil {
			return false, err
		}
		// Neither may wait for the other: one needs Kafka, and one needs PROD.
		var stopping errgroup.Group
		if c.Target != control.Stopped {
			stopping.Go(func() error { return s.Plane.Stop(ctx, c.Name) })
		}
		owing, err := s.pursueFences(ctx, client)
		return owing, errors.Join(err, stopping.Wait())
	})
}
