package recovery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/internal/digest"
	"github.com/lifeboat-dr/lifeboat/internal/fault"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/source"
)

// Relay carries a request to a stream's source.
type Relay struct {
	Topic string `json:"topic"`
	// Request is a source.Request as BSON, which keeps _ids exact.
	Request []byte `json:"request"`
}

// asked is the last request that this API gave a source.
type asked struct {
	id string
	at time.Time
}

func relayOf(topic string, request source.Request) Relay {
	encoded, _ := bson.Marshal(request) // It has only types that marshal.
	return Relay{Topic: topic, Request: encoded}
}

func (s *Site) open(relay Relay) (c *control.Connector, request source.Request, err error) {
	if err := errors.Join(bson.Unmarshal(relay.Request, &request), request.Validate()); err != nil {
		return nil, request, refuse(control.Invalid, "the request is not valid: %v", err)
	}
	c, err = s.source(relay.Topic)
	return c, request, err
}

func (s *Site) relay(ctx context.Context, relay Relay) (none struct{}, err error) {
	c, request, err := s.open(relay)
	if err != nil {
		return none, err
	}
	if err := s.send(ctx, c.Name, request); err != nil {
		return none, err
	}
	_, err = s.Plane.Restart(ctx, c.Name, true)
	return none, err
}

func (s *Site) send(ctx context.Context, connector string, request source.Request) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	if err := source.Send(ctx, s.Tasks, connector, request); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asked[connector] = asked{request.ID, time.Now()}
	return nil
}

func (s *Site) lastAsked(connector string) asked {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.asked[connector]
}

func (s *Site) resumable(ctx context.Context, relay Relay) (string, error) {
	c, request, err := s.open(relay)
	if err != nil || request.Rewind == nil {
		return "", err
	}
	return withMongo(ctx, s.address(*c, uriKey), func(client *mongodb.Client) (string, error) {
		err := source.CheckResumable(ctx, client, *request.Rewind)
		if stop, final := errors.AsType[*fault.Error](err); final {
			return stop.Msg, nil
		}
		return "", err
	})
}

func sourceProgress(c control.Connector) (progress source.Progress, ok bool) {
	ok = len(c.Progress) > 0 && json.Unmarshal(c.Progress[0].Value, &progress) == nil
	return progress, ok
}

// keepSchedules asks each source that has verify.interval.ms for one verification in each interval.
func (s *Site) keepSchedules() func(context.Context) error {
	// quiet keeps a schedule from cutting in between the rounds of a repair.
	const quiet = 30 * time.Second
	last := map[string]string{}
	return func(ctx context.Context) (err error) {
		for _, stream := range s.streams() {
			c := stream.Source
			if c == nil || source.VerifyInterval.Get(c.Config) == 0 || halted([]Part{partOf(*c, "")}) != nil {
				continue
			}
			id := fmt.Sprint("scheduled-", time.Now().Truncate(source.VerifyInterval.Get(c.Config)).UnixMilli())
			at, known := sourceProgress(*c)
			earlier := s.lastAsked(c.Name)
			waiting := earlier.id != "" && earlier.id != at.Request || earlier.id != last[c.Name] && time.Since(earlier.at) < quiet
			if !known || waiting || at.Copy != nil || at.Verify != nil || at.Request == id || last[c.Name] == id {
				continue
			}
			verify := &source.Verify{Method: digest.Checksum, BytesPerSecond: source.VerifyRate.Get(c.Config)}
			if failure := s.send(ctx, c.Name, source.Request{ID: id, Verify: verify}); failure != nil {
				err = errors.Join(err, failure)
			} else {
				last[c.Name] = id
			}
		}
		return err
	}
}
