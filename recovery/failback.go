package recovery

import (
	"context"
	"errors"
	"slices"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/sink"
)

// deposed is a source of this site whose standby at the other was promoted.
type deposed struct {
	Stream
	standby Inspection
	// followed says that a failback has already started the reversed stream.
	followed bool
}

// findDeposed asks the peer about each source of the chosen streams.
func (s *Site) findDeposed(ctx context.Context, p peer, streams []Stream) (all []deposed, err error) {
	if p.Client == s.Self {
		return nil, refuse(control.Conflict, "a failback needs two sites, and this one has both the source and the sink")
	}
	for _, stream := range streams {
		if stream.Source == nil {
			continue
		}
		d := deposed{Stream: stream, followed: slices.ContainsFunc(s.streams(), func(other Stream) bool {
			return other.Topic != stream.Topic && family(other.Topic) == family(stream.Topic) && len(other.Sinks) > 0
		})}
		if d.standby, err = InspectCall.to(ctx, p, Since{Topic: stream.Topic}); err != nil {
			return nil, err
		}
		if d.standby.Checkpoint == nil {
			return nil, refuse(control.Conflict, "%s has the source of %s, and no promoted standby", p.URL, stream.Topic)
		}
		all = append(all, d)
	}
	return all, nil
}

// planFailback runs at the old PROD. Its connectors show how far an earlier attempt came.
func (r *run) planFailback(ctx context.Context) error {
	all, err := r.site.findDeposed(ctx, r.peer, r.streams)
	if err != nil {
		return err
	}
	here, _ := r.site.describe(ctx, struct{}{})
	there, err := DescribeCall.to(ctx, r.peer, struct{}{})
	if err != nil {
		return err
	}
	var turns []Reversal
	for _, d := range all {
		client, err := r.connect(ctx, r.site.adminAddress(*d.Source))
		if err != nil {
			return refuse(control.Unavailable, "the MongoDB of %s: %v", d.Source.Name, err)
		}
		if identity, err := client.Identity(ctx); err != nil || identity.Same(d.standby.Identity) {
			return errors.Join(err, refuse(control.Conflict, "%s must lead to the old PROD, not to the promoted standby", d.Source.Name))
		}
		both := sides{leader: there, follower: here, topic: d.Topic, sink: d.standby.Sink}
		r.vetReversal(both, "the promoted site", "the old PROD's site")
		// Even after half a switchover, the old PROD may have taken writes that only a repair removes.
		turns = append(turns, both.reversal(&sink.Promotion{At: d.standby.Checkpoint.Promoted.At}, r.order.Mirror))
	}
	if slices.ContainsFunc(all, func(d deposed) bool { return !d.followed }) {
		if r.order.Receipt == "" && !r.order.DryRun {
			return refuse(control.Invalid, `first save the stranded writes from POST /stranded, then send the "receipt" of their last line`)
		}
		r.step(SaveStrandedStep, func(ctx context.Context) error { return r.checkReceipt(ctx, all) })
	}
	if len(turns) > 0 {
		r.step("Start the chain in reverse, with no copy", func(ctx context.Context) error { return r.turnRound(ctx, turns) })
	} else if err := r.vetFollowing(there); err != nil {
		return err
	}
	r.step("Repair the old PROD until it equals the new one", func(ctx context.Context) error { return r.repairFollowers(ctx, there) })
	return nil
}

// SaveStrandedStep is in the plan of a failback that needs a receipt.
const SaveStrandedStep = "Block writes on the whole old PROD, and save its stranded writes"

// vetFollowing accepts a site whose failback has only its repair left, or nothing.
func (r *run) vetFollowing(there Description) error {
	for _, stream := range r.streams {
		if _, led := there.find(connect.RoleSource, stream.Topic); !led || family(stream.Topic) == stream.Topic {
			return refuse(control.Conflict, "there is nothing to fail back here: a failback follows a failover, and runs at the old PROD's API")
		}
	}
	return nil
}

func (r *run) checkReceipt(ctx context.Context, all []deposed) error {
	saved, err := parseReceipt(r.order.Receipt)
	if err != nil {
		return err
	}
	for _, d := range all {
		if d.followed {
			continue
		}
		if saved[d.Topic] == 0 {
			return errors.New("the receipt is not for " + d.Topic + "; save the stranded writes again")
		}
		writes, err := r.site.fence(ctx, Since{Topic: d.Topic, After: saved[d.Topic]})
		if err != nil {
			return err
		}
		if writes.Count > 0 || writes.Unknown {
			r.object("since its stranded writes were saved, the old PROD has taken %s; stop that client, and save them again", writes)
			return errRefused
		}
	}
	return nil
}

func (r *run) turnRound(ctx context.Context, turns []Reversal) error {
	for _, turn := range turns {
		if _, err := LeadCall.to(ctx, r.peer, turn); err != nil {
			return err
		}
		following, err := r.site.follow(ctx, turn)
		if err != nil {
			return err
		}
		r.noteFollowing(following)
		if _, err := r.site.retire(ctx, turn); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) repairFollowers(ctx context.Context, there Description) error {
	for _, stream := range r.site.streams() {
		if !r.covers(stream.Topic) || len(stream.Sinks) == 0 {
			continue
		}
		for _, old := range there.Parts {
			if old.Role != connect.RoleSink || family(old.Topic) != family(stream.Topic) || old.Topic == stream.Topic {
				continue
			}
			if _, err := RetireCall.to(ctx, r.peer, Reversal{From: old.Topic, To: stream.Topic}); err != nil {
				return err
			}
			break
		}
		if err := r.openLeg(ctx, stream, stream.Sinks[0]); err != nil {
			return err
		}
	}
	return r.eachLeg(func(l *leg) error {
		if l.at.Repair == nil {
			r.warn("%s needs no repair: its failback was finished before", l.topic)
			return nil
		}
		return r.repair(ctx, l)
	})
}

// planReinstate undoes a promotion, or a switchover that stuck: the old PROD is PROD again.
func (r *run) planReinstate(ctx context.Context) error {
	if err := r.openOneLegEach(ctx); err != nil {
		return err
	}
	var topics []string
	for _, l := range r.legs {
		topics = append(topics, l.topic)
		if _, err := r.peer.source(ctx, l.topic); err != nil {
			return err
		}
		if slices.ContainsFunc(r.site.streams(), func(s Stream) bool { return s.Source != nil && s.Topic != l.topic && r.covers(s.Topic) }) {
			r.object("%s is being reversed already; finish that, then switch over", l.topic)
		}
		if l.at.Promoted != nil {
			r.warn("%s: every write that the promoted standby has taken will be undone", l.topic)
		} else if l.at.Repair == nil {
			r.warn("%s is not promoted, so no promotion is taken back; `lifeboat switchover` swaps the sites", l.sink.Name)
		}
	}
	promoted := slices.ContainsFunc(r.legs, func(l *leg) bool { return l.at.Promoted != nil || l.at.Repair != nil })
	if promoted {
		r.step("Take back the promotion", func(ctx context.Context) error { return r.eachLeg(func(l *leg) error { return r.demote(ctx, l) }) })
	}
	r.step("Give PROD its writes back, and run its source", func(ctx context.Context) error {
		_, err := UnblockCall.to(ctx, r.peer, Blocking{Topics: topics})
		return err
	})
	if promoted {
		r.step("Repair the standby until it equals PROD", func(ctx context.Context) error {
			return r.eachLeg(func(l *leg) error { return r.repair(ctx, l) })
		})
	}
	return nil
}

func (r *run) demote(ctx context.Context, l *leg) error {
	if l.at.Promoted == nil {
		return r.site.Plane.Resume(ctx, l.sink.Name)
	}
	err := r.site.waiveFences(ctx, l.client, l.topic, "the standby was reinstated first")
	if err == nil {
		err = l.Demote(ctx)
	}
	if err != nil {
		return err
	}
	return r.site.Plane.Resume(ctx, l.sink.Name)
}
