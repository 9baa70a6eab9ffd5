package recovery

import (
	"context"

	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/sink"
)

// Since names a stream, and a point in the history of its PROD.
type Since struct {
	Topic string       `json:"topic"`
	After mongodb.Time `json:"after,omitempty"`
	// Origin is the deployment that the time belongs to.
	Origin mongodb.Identity `json:"origin,omitzero"`
}

// Inspection is the state of the MongoDB at a site's end of a stream.
type Inspection struct {
	Identity mongodb.Identity `json:"identity"`
	Latest   mongodb.Time     `json:"latest"`
	// MayBlock says that lifeboat's user may block writes.
	MayBlock bool `json:"may_block"`
	// Sink and Checkpoint are those of a standby that was promoted.
	Sink       string           `json:"sink,omitempty"`
	Checkpoint *sink.Checkpoint `json:"checkpoint,omitempty"`
}

func (s *Site) inspect(ctx context.Context, ask Since) (Inspection, error) {
	c, err := s.source(ask.Topic)
	var checkpoint *sink.Checkpoint
	if err != nil {
		if c, checkpoint, err = s.promoted(ctx, ask.Topic); err != nil {
			return Inspection{}, err
		}
	}
	return withMongo(ctx, s.adminAddress(*c), func(client *mongodb.Client) (seen Inspection, err error) {
		if checkpoint != nil {
			seen.Sink, seen.Checkpoint = c.Name, checkpoint
		}
		if seen.Identity, err = client.Identity(ctx); err != nil {
			return seen, err
		}
		access, err := client.Access(ctx)
		if seen.MayBlock = access.May("setUserWriteBlockMode"); err != nil {
			return seen, err
		}
		hello, err := client.Hello(ctx)
		seen.Latest = hello.Latest()
		return seen, err
	})
}

// promoted finds the stream's standby that was promoted.
func (s *Site) promoted(ctx context.Context, topic string) (*control.Connector, *sink.Checkpoint, error) {
	streams, err := Select(s.streams(), topic)
	if err != nil {
		return nil, nil, err
	}
	err = refuse(control.Conflict, "this site has no source of %s, and no promoted standby of it", topic)
	for _, c := range streams[0].Sinks {
		checkpoint, failure := withMongo(ctx, s.address(c, uriKey), func(client *mongodb.Client) (sink.Checkpoint, error) {
			return sink.NewStandby(client, topic).Checkpoint(ctx)
		})
		if failure != nil {
			err = failure
		} else if checkpoint.Promoted != nil {
			return &c, &checkpoint, nil
		}
	}
	return nil, nil, err
}

func (s *Site) writes(ctx context.Context, ask Since) (Writes, error) { return s.count(ctx, ask, 0) }

func (s *Site) count(ctx context.Context, ask Since, most int64) (writes Writes, err error) {
	err = s.eachSource(ctx, []string{ask.Topic}, func(_ int, c *control.Connector, client *mongodb.Client) (err error) {
		writes, err = countWrites(ctx, client, filterOf(c.Config), ask.After, most)
		return err
	})
	return writes, err
}

// sameHistory reports whether cluster times of one mean the same in the other.
func sameHistory(a, b mongodb.Identity) bool {
	if a.ID != "" && b.ID != "" {
		return a.ID == b.ID
	}
	return a.Same(b)
}
