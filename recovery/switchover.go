package recovery

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/sink"
)

const (
	usualSwitchover   = 30 * time.Second
	longestSwitchover = time.Hour
	// closeEnough is the lag at which a switchover starts to block writes.
	closeEnough = 2 * time.Second
)

// switchover makes this site's standbys PROD, and PROD their standby.
type switchover struct {
	*run
	here, there Description
	timeout     time.Duration
	// standing are the legs that are not promoted yet, and blocking has their topics.
	standing  []*leg
	blocking  Blocking
	blockedAt time.Time
}

func (r *run) planSwitchover(ctx context.Context) (err error) {
	s := &switchover{run: r, timeout: cmp.Or(time.Duration(r.order.TimeoutSeconds*float64(time.Second)), usualSwitchover)}
	if s.timeout < 0 || s.timeout > longestSwitchover {
		return refuse(control.Invalid, "the timeout must be above 0 and at most %s", longestSwitchover)
	}
	if !slices.ContainsFunc(r.streams, func(stream Stream) bool { return stream.Source == nil || len(stream.Sinks) > 0 }) {
		r.vetLeading(ctx)
		return nil
	}
	if err := r.openOneLegEach(ctx); err != nil {
		return err
	}
	s.here, _ = r.site.describe(ctx, struct{}{})
	if s.there, err = DescribeCall.to(ctx, r.peer, struct{}{}); err != nil {
		return err
	}
	if err := s.vet(ctx); err != nil {
		return err
	}
	if len(s.standing) > 0 {
		r.step("Wait until the standby is close behind", s.approach)
		r.step("Block all writes at the site that takes them now", s.block)
		r.step("Apply its last writes", s.drain)
		r.step("Check that no privileged user wrote meanwhile, and stop the source", s.cede)
	}
	r.step("Promote the standby and restore its TTL", s.promote)
	r.step("Reverse the chain", s.reverse)
	return nil
}

// vetLeading looks at a site that has only sources, which an old PROD has too.
func (r *run) vetLeading(ctx context.Context) {
	for _, stream := range r.streams {
		seen, err := InspectCall.to(ctx, r.peer, Since{Topic: stream.Topic})
		switch {
		case err == nil && seen.Checkpoint != nil:
			r.object("the standby of %s is promoted, so this site is not PROD; run `lifeboat failback` first", stream.Topic)
		case stream.Source.Target == control.Stopped:
			r.object("%s is stopped, so this site's writes may be blocked; `lifeboat reinstate` gives them back", stream.Source.Name)
		}
	}
	if !r.barred() {
		r.warn("this site is PROD already, so there is nothing to do")
	}
}

func (s *switchover) sides(l *leg) sides {
	return sides{leader: s.here, follower: s.there, topic: l.topic, sink: l.sink.Name}
}

func (s *switchover) vet(ctx context.Context) error {
	if s.peer.Client == s.site.Self {
		return refuse(control.Conflict, "a switchover needs two sites, and this one has both the source and the sink")
	}
	for _, l := range s.legs {
		old, found := s.there.find(connect.RoleSource, l.topic)
		switch {
		case l.at.Promoted != nil && l.at.Promoted.Handover == 0:
			s.object("%s was failed over; `lifeboat failback` makes the old PROD its standby", l.topic)
		case l.at.Promoted != nil && found && old.Target != control.Stopped:
			s.object("%s was promoted, but PROD has its writes back; `lifeboat reinstate` makes this the standby again", l.topic)
		case l.at.Promoted != nil:
		case !found:
			return noSource(l.topic)
		default:
			s.standing, s.blocking.Topics = append(s.standing, l), append(s.blocking.Topics, l.topic)
			if err := s.vetStandby(ctx, l, old); err != nil {
				return err
			}
		}
		if found {
			s.vetReversal(s.sides(l), "the standby's site", "PROD's site")
		}
	}
	return s.vetOthers(ctx)
}

func (s *switchover) vetStandby(ctx context.Context, l *leg, old Part) error {
	for _, reason := range shortcomings(&l.at) {
		s.object("%s", reason)
	}
	if len(unprotected(&l.at)) > 0 || old.Config[quarantineKey] != "" {
		s.object("%s has namespaces in quarantine, whose writes would be lost; release them first", l.topic)
	}
	if l.at.Differs {
		s.object("a verification found that the standby of %s differs; run `lifeboat verify --repair` first", l.topic)
	}
	if l.delayed() {
		s.object("%s is a delayed standby; set its %s to 0 first", l.sink.Name, sink.Delay.Name())
	}
	chain := append(s.parts(l), old)
	latest, err := readRecords(ctx, l.client, bson.D{{Key: "streams", Value: l.topic}, {Key: "state", Value: bson.M{"$ne": Refused}}})
	if err != nil {
		return err
	}
	if len(latest) > 0 && latest[0].Kind == Switchover && old.Target == control.Stopped {
		chain = s.parts(l) // It was cut short just before the promotion.
	}
	if err := halted(chain); err != nil {
		s.object("%v", err)
	}
	seen, err := InspectCall.to(ctx, s.peer, Since{Topic: l.topic})
	switch {
	case err != nil:
		return err
	case l.at.Run != 0 && !sameHistory(seen.Identity, l.at.Mark.Origin):
		s.object("the source of %s at %s reads another cluster than the one that the standby follows", l.topic, s.peer.URL)
	case !seen.MayBlock:
		s.object("lifeboat may not block writes on PROD; give %s a %s whose user has the role clusterAdmin", old.Name, adminKey)
	}
	if patterns := l.at.Mark.Patterns; len(patterns.Include)+len(patterns.Exclude) > 0 {
		s.warn("%s covers only part of PROD, but the write block covers all of it", l.topic)
	}
	return nil
}

// vetOthers objects to leaving a stream behind on a deployment that is blocked.
func (s *switchover) vetOthers(ctx context.Context) error {
	for _, part := range s.there.Parts {
		if part.Role != connect.RoleSource || part.Topic == "" || part.Target == control.Stopped || slices.Contains(s.blocking.Topics, part.Topic) {
			continue
		}
		seen, err := InspectCall.to(ctx, s.peer, Since{Topic: part.Topic})
		if err != nil {
			return err
		}
		if slices.ContainsFunc(s.legs, func(l *leg) bool { return seen.Identity.Same(l.at.Mark.Origin) }) {
			s.object("%s comes from the same deployment, whose writes are blocked as a whole; switch all of its streams at once", part.Topic)
		}
	}
	return nil
}

// await waits, no later than deadline, until each standby is ready.
func (s *switchover) await(ctx context.Context, deadline time.Time, ready func(*leg) (bool, error)) error {
	for _, l := range s.standing {
		err := poll(ctx, func() (bool, error) {
			if err := cmp.Or(l.read(ctx), halted(s.parts(l))); err != nil {
				return false, err
			}
			done, err := ready(l)
			if !done && err == nil && time.Now().After(deadline) {
				err = fmt.Errorf("%s has not caught up within %s; `lifeboat status` shows why. %s", l.topic, s.timeout, trouble(s.parts(l)))
			}
			return done, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *switchover) approach(ctx context.Context) error {
	return s.await(ctx, time.Now().Add(s.timeout), func(l *leg) (bool, error) {
		seen, err := InspectCall.to(ctx, s.peer, Since{Topic: l.topic})
		if err == nil {
			err = l.read(ctx) // Otherwise the time that PROD took to answer would count as lag.
		}
		if err != nil || seen.Latest.Wall().Sub(l.at.Time.Wall()) <= closeEnough {
			return err == nil, err
		}
		old, err := s.peer.source(ctx, l.topic)
		return old.Target == control.Stopped, err
	})
}

func (s *switchover) block(ctx context.Context) (err error) {
	s.undo, s.blockedAt, s.blocking.Lease = s.giveBack, time.Now(), s.timeout
	s.blocking.Since, err = BlockCall.to(ctx, s.peer, s.blocking)
	return err
}

func (s *switchover) giveBack(ctx context.Context) error {
	// The block is on a whole deployment, so it stays if any stream of that deployment has moved.
	moved := func(l *leg) bool {
		return l.at.Promoted != nil && slices.ContainsFunc(s.standing, func(other *leg) bool { return other.at.Mark.Origin.Same(l.at.Mark.Origin) })
	}
	if slices.ContainsFunc(s.legs, moved) {
		s.warn("the standby is promoted and PROD stays blocked; run the switchover again to finish it")
		return nil
	}
	if _, err := UnblockCall.to(ctx, s.peer, s.blocking); err != nil {
		return fmt.Errorf("PROD was not told to take writes again, which it does by itself within %s unless its source was stopped; then run `lifeboat reinstate`: %w", s.timeout, err)
	}
	s.noteBlocked()
	s.warn("PROD has its writes back, and the stream runs as before")
	return nil
}

func (s *switchover) noteBlocked() {
	if !s.blockedAt.IsZero() {
		s.update(func(op *Operation) { op.BlockedSeconds = time.Since(s.blockedAt).Round(time.Millisecond).Seconds() })
	}
}

// drain asks PROD for its last write, since waiting for a watermark past the block would take a second or two.
func (s *switchover) drain(ctx context.Context) error {
	last := map[*leg]mongodb.Time{}
	for _, l := range s.standing {
		writes, err := WritesCall.to(ctx, s.peer, sinceOf(&l.at))
		if err != nil {
			return err
		}
		if last[l] = writes.Last; writes.Unknown {
			return fmt.Errorf("PROD's oplog no longer reaches the checkpoint of %s", l.topic)
		}
	}
	return s.await(ctx, s.blockedAt.Add(s.timeout), func(l *leg) (bool, error) {
		return l.at.Time >= last[l] && len(shortcomings(&l.at)) == 0, nil
	})
}

func (s *switchover) cede(ctx context.Context) error {
	_, err := CedeCall.to(ctx, s.peer, s.blocking)
	return err
}

func (s *switchover) promote(ctx context.Context) error {
	// The reversed streams start after these times, so they also carry the restored TTL.
	// All are read first, since the first promotion opens its whole deployment to writes.
	handovers := map[*leg]mongodb.Time{}
	for _, l := range s.standing {
		hello, err := l.client.Hello(ctx)
		if err != nil {
			return err
		}
		handovers[l] = hello.Latest()
	}
	err := s.eachLeg(func(l *leg) error { return s.promoteLeg(ctx, l, sink.Promotion{Handover: handovers[l]}) })
	if err == nil {
		s.noteBlocked()
	}
	return err
}

func (s *switchover) reverse(ctx context.Context) error {
	return s.eachLeg(func(l *leg) error {
		turn := s.sides(l).reversal(l.at.Promoted, s.order.Mirror)
		if err := s.site.Plane.Stop(ctx, l.sink.Name); err != nil {
			return err
		}
		if _, err := s.site.lead(ctx, turn); err != nil {
			return err
		}
		if _, remains := s.there.find(connect.RoleSource, l.topic); remains {
			s.checkQuiet(ctx, l)
			following, err := FollowCall.to(ctx, s.peer, turn)
			if err != nil {
				return err
			}
			s.noteFollowing(following)
		}
		if _, err := RetireCall.to(ctx, s.peer, turn); err != nil {
			return err
		}
		if _, err := s.site.retire(ctx, turn); err != nil {
			return err
		}
		return s.awaitReversed(ctx, turn)
	})
}

// checkQuiet looks once more, since a privileged user may write at any time.
func (s *switchover) checkQuiet(ctx context.Context, l *leg) {
	if !slices.Contains(s.standing, l) {
		return // The reversed stream may have written there since.
	}
	if writes, err := WritesCall.to(ctx, s.peer, sinceOf(&l.at)); err == nil && writes.Count > 0 {
		s.warn("a privileged user made %s on the old PROD after the promotion; `lifeboat verify` names the documents", writes)
	}
}

// awaitReversed waits for the new standby to take its first frame. The switch stands even if it does not.
func (s *switchover) awaitReversed(ctx context.Context, turn Reversal) error {
	var parts []Part
	following := func(p Part) bool { return p.Role == connect.RoleSink && p.Reported && p.sound() }
	deadline := time.Now().Add(usualSwitchover)
	err := poll(ctx, func() (bool, error) {
		there, err := DescribeCall.to(ctx, s.peer, struct{}{})
		here, _ := s.site.describe(ctx, struct{}{})
		parts = slices.DeleteFunc(slices.Concat(here.Parts, there.Parts), func(p Part) bool { return p.Topic != turn.To })
		return slices.ContainsFunc(parts, following) || halted(parts) != nil || time.Now().After(deadline), err
	})
	if !slices.ContainsFunc(parts, following) {
		s.warn("the new PROD is NOT protected yet, and `lifeboat status` shows when it is. %s", trouble(parts))
	}
	return err
}
