package registry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/lifeboat-dr/lifeboat/internal/fault"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

const (
	// readPatience is how long a read waits for Kafka before it answers from memory.
	readPatience = 3 * time.Second
	// serveTimeout ends a request before our own client gives up on it.
	serveTimeout = requestTimeout - 5*time.Second
)

// Server is a schema registry that keeps its state in one compacted topic.
// Several servers may share a topic: each takes the transactional id from the
// last before it writes.
type Server struct {
	replica  *replica
	writing  turn // guards producer
	producer *kafka.Producer
}

// OpenServer creates the topic if it is missing, and reads it.
func OpenServer(ctx context.Context, cluster *kafka.Cluster, topic string) (*Server, error) {
	s := &Server{replica: newReplica(cluster, topic, true), writing: make(turn, 1)}
	// Fencing ends the transaction of a server that was killed, which reading would wait for.
	var err error
	if s.producer, err = cluster.NewProducer(ctx, topic); err == nil {
		err = s.replica.sync(ctx)
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("open the schema registry: %w", err)
	}
	return s, nil
}

// Close stops following the topic. The cluster stays open.
func (s *Server) Close() {
	s.replica.close()
	s.writing <- struct{}{}
	defer s.writing.give()
	s.dropProducer()
}

func (s *Server) dropProducer() {
	if s.producer != nil {
		s.producer.Close()
		s.producer = nil
	}
}

// handler answers a call from its state, and lists in it the changes to make.
type handler func(*call) (reply any, err error)

func (s *Server) decide(c *call, handle handler) (reply any, err error) {
	s.replica.view(func(current *state) {
		c.state, c.changes = current, nil
		reply, err = handle(c)
	})
	return reply, err
}

// read answers from memory while Kafka is away, but then never says that
// something does not exist: another server may have just written it.
func (s *Server) read(c *call, handle handler) (any, error) {
	ctx, cancel := context.WithTimeout(c.ctx, readPatience)
	defer cancel()
	stale := s.replica.sync(ctx)
	reply, err := s.decide(c, handle)
	if stale != nil && (err != nil || fault.Is(stale)) {
		return nil, stale
	}
	return reply, err
}

// write decides and commits. A commit that fails may yet have landed, so each
// new attempt reads the topic and decides again.
func (s *Server) write(c *call, handle handler) (any, error) {
	if err := s.writing.take(c.ctx); err != nil {
		return nil, err
	}
	defer s.writing.give()
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval = 50 * time.Millisecond
	reply, err := backoff.Retry(c.ctx, func() (any, error) {
		reply, err := s.attempt(c, handle)
		if _, refused := errors.AsType[*apiError](err); refused || fault.Is(err) || errors.Is(err, kafka.ErrClosed) {
			return nil, backoff.Permanent(err)
		}
		if err != nil {
			s.dropProducer()
		}
		return reply, err
	}, backoff.WithBackOff(pause))
	return reply, backoff.LastError(err)
}

// attempt holds the transactional id from before it reads until it commits,
// so a commit succeeds only if nobody else has written in between.
func (s *Server) attempt(c *call, handle handler) (reply any, err error) {
	if s.producer == nil {
		if s.producer, err = s.replica.cluster.NewProducer(c.ctx, s.replica.topic); err != nil {
			return nil, err
		}
	}
	if err := s.replica.sync(c.ctx); err != nil {
		return nil, err
	}
	if reply, err = s.decide(c, handle); err != nil || len(c.changes) == 0 {
		return reply, err
	}
	records := make([]kafka.Record, len(c.changes))
	for i, change := range c.changes {
		if records[i], err = change.encode(); err != nil {
			return nil, err
		}
		records[i].Time = time.Now()
	}
	err = s.producer.Commit(c.ctx, []kafka.Batch{{Topic: s.replica.topic, Records: records}})
	if err == nil {
		// The write stands even if this fails, and the next request reads it.
		_ = s.replica.sync(c.ctx)
	}
	return reply, err
}
