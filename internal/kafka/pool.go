package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/IBM/sarama"

	"github.com/lifeboat-dr/lifeboat/internal/kafka/security"
)

// maxIdle bounds the unused connections kept for each broker.
const maxIdle = 8

// pool lends connections. A broker serves one request of a connection at a
// time, so each call has one to itself and never waits behind a long poll.
type pool struct {
	clientID string
	security *security.Source

	mu     sync.Mutex
	idle   map[string][]*conn
	closed bool
}

// call runs requests on a connection to addr, and cuts it if ctx ends first.
// They return only errors of the link: the caller reads the reply's codes.
func (p *pool) call(ctx context.Context, addr string, requests func(*sarama.Broker) error) error {
	c, err := p.take(ctx, addr)
	if err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() { _ = c.socket.Close() })
	err = requests(c.broker)
	switch {
	case !stop():
		c.close()
		if err != nil {
			return ctx.Err()
		}
	case err != nil:
		c.close()
		// What broke this connection has most likely broken the others.
		p.drop(addr)
		if errors.Is(err, sarama.ErrSASLAuthenticationFailed) {
			err = errLoginLapsed
		}
		return fmt.Errorf("broker %s: %w", addr, err)
	default:
		p.put(addr, c)
	}
	return nil
}

// ask sends one request, such as (*sarama.Broker).Fetch, to addr.
func ask[Request, Reply any](
	ctx context.Context, c *Cluster, addr string, send func(*sarama.Broker, Request) (Reply, error), request Request,
) (reply Reply, err error) {
	err = c.pool.call(ctx, addr, func(b *sarama.Broker) error {
		reply, err = send(b, request)
		return err
	})
	return reply, err
}

func (p *pool) take(ctx context.Context, addr string) (*conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	p.mu.Lock()
	idle, closed := p.idle[addr], p.closed
	if last := len(idle) - 1; last >= 0 && !closed {
		c := idle[last]
		p.idle[addr] = idle[:last]
		p.mu.Unlock()
		return c, nil
	}
	p.mu.Unlock()
	if closed {
		return nil, ErrClosed
	}
	return dial(ctx, addr, p.clientID, p.security.Current())
}

func (p *pool) put(addr string, c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle[addr]) >= maxIdle {
		c.close()
		return
	}
	p.idle[addr] = append(p.idle[addr], c)
}

func (p *pool) drop(addr string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	closeAll(p.idle[addr])
	delete(p.idle, addr)
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, idle := range p.idle {
		closeAll(idle)
	}
	clear(p.idle)
}

func closeAll(conns []*conn) {
	for _, c := range conns {
		c.close()
	}
}
