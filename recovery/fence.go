package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/sink"
)

// Fence is the write block that a failover owes the old PROD.
type Fence struct {
	// Pending is true until PROD has been reached. Trouble says why it has not.
	Pending bool   `bson:"pending" json:"pending"`
	Trouble string `bson:"trouble,omitempty" json:"trouble,omitempty"`
	// Peer is the URL of PROD's API.
	Peer    string    `bson:"peer,omitempty" json:"peer,omitempty"`
	Blocked time.Time `bson:"blocked,omitempty" json:"blocked_at,omitzero"`
	// Stranded are the writes that PROD took and the promoted standby lacks.
	Stranded Writes `bson:"stranded" json:"stranded_writes,omitzero"`
}

// fence blocks writes for good, and counts those that the standby never got.
func (s *Site) fence(ctx context.Context, ask Since) (stranded Writes, err error) {
	s.blocking.Lock()
	err = s.eachSource(ctx, []string{ask.Topic}, func(_ int, c *control.Connector, client *mongodb.Client) error {
		identity, err := client.Identity(ctx)
		if err != nil {
			return err
		}
		if ask.Origin.Members != nil && !sameHistory(identity, ask.Origin) {
			return refuse(control.Conflict, "source %s now reads another cluster than the one that the standby followed, so that one is left writable", c.Name)
		}
		delete(s.leases, ask.Topic)
		if err := unmarkLease(ctx, client, ask.Topic); unlessBlocked(err) != nil && !mongodb.Refused(err) {
			return err
		}
		return errors.Join(setBlock(ctx, client, true), s.Plane.Stop(ctx, c.Name))
	})
	s.blocking.Unlock()
	if err != nil || ask.After == 0 {
		return stranded, err
	}
	return s.count(ctx, ask, mostCounted)
}

// tryFence makes one attempt at the block that the promoted standbys owe their PROD.
func tryFence(ctx context.Context, p peer, owed []Since, fence Fence) *Fence {
	fence.Stranded, fence.Trouble = Writes{}, ""
	for _, since := range owed {
		stranded, err := FenceCall.to(ctx, p, since)
		if err != nil {
			// The next stream may come from another deployment, which is back.
			fence.Trouble = cmp.Or(fence.Trouble, config.Redact(err.Error()))
		}
		fence.Stranded.add(stranded)
	}
	if fence.Trouble == "" {
		fence.Pending, fence.Blocked = false, time.Now().UTC()
	}
	return &fence
}

func sinceOf(checkpoint *sink.Checkpoint) Since {
	return Since{Topic: checkpoint.Stream, After: checkpoint.Time, Origin: checkpoint.Mark.Origin}
}

// waiveFences ends the debts of a stream's failovers, in the record and in memory.
func (s *Site) waiveFences(ctx context.Context, client *mongodb.Client, topic, why string) error {
	pending, err := readRecords(ctx, client, bson.D{{Key: "streams", Value: topic}, {Key: "fence.pending", Value: true}})
	for _, op := range pending {
		err = errors.Join(err, s.noteFence(ctx, client, op, &Fence{Trouble: why}))
	}
	return err
}

func (s *Site) noteFence(ctx context.Context, client *mongodb.Client, op Operation, fence *Fence) error {
	if earlier := s.running(op.ID); earlier != nil {
		earlier.update(func(op *Operation) { op.Fence = fence })
	}
	op.Fence = fence
	return saveRecord(ctx, client, op)
}

// pursueFences tries the blocks that a standby's records say are owed, and reports whether one still is.
func (s *Site) pursueFences(ctx context.Context, client *mongodb.Client) (owing bool, err error) {
	pending, err := readRecords(ctx, client, bson.D{{Key: "fence.pending", Value: true}})
	for _, op := range pending {
		fence, failure := s.pursue(ctx, client, op)
		if failure == nil && (!fence.Pending || fence.Trouble != op.Fence.Trouble) {
			failure = s.noteFence(ctx, client, op, fence)
		}
		owing, err = owing || failure != nil || fence.Pending, errors.Join(err, failure)
	}
	return owing, err
}

func (s *Site) pursue(ctx context.Context, client *mongodb.Client, op Operation) (*Fence, error) {
	// An operation that means to unblock PROD must not meet this half way.
	s.starting.Lock()
	defer s.starting.Unlock()
	if slices.ContainsFunc(op.Streams, func(topic string) bool { _, busy := s.lastRun(topic); return busy }) {
		return op.Fence, nil
	}
	streams := slices.DeleteFunc(s.streams(), func(stream Stream) bool { return !slices.Contains(op.Streams, stream.Topic) })
	var owed []Since
	for _, topic := range op.Streams {
		checkpoint, err := sink.NewStandby(client, topic).Checkpoint(ctx)
		if err != nil {
			return nil, err
		}
		if checkpoint.Promoted != nil {
			owed = append(owed, sinceOf(&checkpoint))
		}
	}
	if len(owed) == 0 {
		return &Fence{Trouble: "the standby is no longer promoted, so nothing is owed"}, nil
	}
	p, err := s.peerFor(Order{Peer: op.Fence.Peer}, streams)
	if earlier := s.running(op.ID); earlier != nil && earlier.peer.Client != nil {
		p = earlier.peer // It may have a token, which is not stored.
	}
	if err != nil {
		return nil, fmt.Errorf("failover %s: %w", op.ID, err)
	}
	fence := tryFence(ctx, p, owed, *op.Fence)
	if !fence.Pending {
		s.Log.Warn("the old PROD is back, and its writes are now blocked", "streams", op.Streams, "it took", fence.Stranded.String())
	}
	return fence, nil
}
