package recovery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// A switchover blocks PROD's writes under a lease, which PROD's own API ends if
// it hears no more. Stopping the source makes the block final. So PROD gets its
// writes back whichever site fails, and never once DR may have been promoted.

const codeWritesBlocked = 371

// Blocking asks for a change to the write block on the streams' deployments.
type Blocking struct {
	Topics []string `json:"topics"`
	// Lease is how long a new block holds.
	Lease time.Duration `json:"lease_ns,omitempty"`
	// Since has the time at which each topic's block began, for making them final.
	Since []mongodb.Time `json:"since,omitempty"`
}

func setBlock(ctx context.Context, client *mongodb.Client, on bool) error {
	_, err := client.Run(ctx, "admin", bson.D{{Key: "setUserWriteBlockMode", Value: 1}, {Key: "global", Value: on}})
	if mongodb.HasCode(err, mongodb.CodeUnauthorized) {
		return fmt.Errorf("MongoDB refuses to change its write block: give the connector a %s whose user has the role clusterAdmin: %w", adminKey, err)
	}
	return err
}

// leaseMarks has a document for each lease, so that a restarted API can end it.
func leaseMarks(client *mongodb.Client) *mongo.Collection {
	return client.Database(mongodb.StateDatabase).Collection("leases")
}

func markLease(ctx context.Context, client *mongodb.Client, topic string) error {
	mark := bson.D{{Key: "version", Value: recordVersion}, {Key: "at", Value: time.Now()}}
	_, err := leaseMarks(client).ReplaceOne(ctx, byID(topic), mark, options.Replace().SetUpsert(true))
	return err
}

func unmarkLease(ctx context.Context, client *mongodb.Client, topic string) error {
	_, err := leaseMarks(client).DeleteOne(ctx, byID(topic))
	return err
}

func byID(id string) bson.D { return bson.D{{Key: "_id", Value: id}} }

func unlessBlocked(err error) error {
	if mongodb.HasCode(err, codeWritesBlocked) {
		return nil
	}
	return err
}

// eachSource visits the sources of topics with blocking held.
func (s *Site) eachSource(ctx context.Context, topics []string, visit func(int, *control.Connector, *mongodb.Client) error) error {
	for i, topic := range topics {
		c, err := s.source(topic)
		if err == nil {
			_, err = withMongo(ctx, s.adminAddress(*c), func(client *mongodb.Client) (struct{}, error) { return struct{}{}, visit(i, c, client) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// block blocks writes under a lease, and gives the cluster time of each block.
func (s *Site) block(ctx context.Context, ask Blocking) (since []mongodb.Time, err error) {
	if ask.Lease <= 0 || ask.Lease > 2*longestSwitchover {
		return nil, refuse(control.Invalid, "a lease must be above 0 and at most %s", 2*longestSwitchover)
	}
	s.blocking.Lock()
	defer s.blocking.Unlock()
	until := time.Now().Add(ask.Lease)
	// The server waits for open transactions, and could block after a caller that gave up has asked
	// for the writes back. The deadline reaches it as maxTimeMS.
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), until)
	defer cancel()
	// All marks come first, since several streams may share a deployment.
	err = s.eachSource(ctx, ask.Topics, func(i int, _ *control.Connector, client *mongodb.Client) error {
		return unlessBlocked(markLease(ctx, client, ask.Topics[i]))
	})
	if err != nil {
		return nil, err
	}
	err = s.eachSource(ctx, ask.Topics, func(i int, c *control.Connector, client *mongodb.Client) error {
		s.leases[ask.Topics[i]] = until
		if err := errors.Join(s.Plane.Resume(ctx, c.Name), setBlock(ctx, client, true)); err != nil {
			return err
		}
		hello, err := client.Hello(ctx)
		since = append(since, hello.Latest())
		return err
	})
	return since, err
}

// cede makes leased blocks final, unless someone has written in spite of them.
func (s *Site) cede(ctx context.Context, ask Blocking) (none struct{}, err error) {
	if len(ask.Since) != len(ask.Topics) {
		return none, refuse(control.Invalid, "give a time for each topic")
	}
	s.blocking.Lock()
	defer s.blocking.Unlock()
	err = s.eachSource(ctx, ask.Topics, func(i int, c *control.Connector, client *mongodb.Client) error {
		if time.Now().After(s.leases[ask.Topics[i]]) {
			return refuse(control.Conflict, "the write block's lease has ended")
		}
		writes, err := countWrites(ctx, client, filterOf(c.Config), ask.Since[i], mostCounted)
		if err == nil && (writes.Count > 0 || writes.Unknown) {
			err = refuse(control.Conflict, "a privileged user got past the write block with %s; stop that client, then try again", writes)
		}
		return err
	})
	for _, topic := range ask.Topics {
		if err == nil {
			err = s.stopSource(ctx, topic)
		}
	}
	if err == nil {
		for _, topic := range ask.Topics {
			delete(s.leases, topic)
		}
	}
	return none, err
}

func (s *Site) stopSource(ctx context.Context, topic string) error {
	c, err := s.source(topic)
	if err != nil {
		return err
	}
	return s.Plane.Stop(ctx, c.Name)
}

// giveBack gives the streams' deployments their writes back, and runs their sources.
func (s *Site) giveBack(ctx context.Context, ask Blocking) (struct{}, error) {
	s.blocking.Lock()
	defer s.blocking.Unlock()
	return struct{}{}, s.unblock(ctx, ask.Topics)
}

func (s *Site) unblock(ctx context.Context, topics []string) error {
	return s.eachSource(ctx, topics, func(i int, c *control.Connector, client *mongodb.Client) error {
		if err := setBlock(ctx, client, false); err != nil {
			return err
		}
		if err := unmarkLease(ctx, client, topics[i]); err != nil {
			return err
		}
		delete(s.leases, topics[i])
		if c.Target != control.Stopped {
			return nil
		}
		return s.Plane.Resume(ctx, c.Name)
	})
}

// endLeases gives the writes back where a lease has run out.
func (s *Site) endLeases(ctx context.Context) (err error) {
	s.blocking.Lock()
	defer s.blocking.Unlock()
	for topic, until := range s.leases {
		if time.Now().After(until) {
			s.Log.Warn("a switchover did not finish in time, so PROD gets its writes back", "stream", topic)
			err = errors.Join(err, s.unblock(ctx, []string{topic}))
		}
	}
	return err
}

// findLease takes up a lease that an earlier API granted, as one that has ended.
func (s *Site) findLease(ctx context.Context, stream Stream) error {
	marks, err := withMongo(ctx, s.adminAddress(*stream.Source), func(client *mongodb.Client) (int64, error) {
		return leaseMarks(client).CountDocuments(ctx, byID(stream.Topic))
	})
	if mongodb.Refused(err) {
		return nil // A user who may not read the marks cannot have written one.
	}
	s.blocking.Lock()
	defer s.blocking.Unlock()
	c, gone := s.source(stream.Topic)
	if _, known := s.leases[stream.Topic]; marks > 0 && !known && gone == nil && c.Target != control.Stopped {
		s.leases[stream.Topic] = time.Time{}
	}
	return err
}
