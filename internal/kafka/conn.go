package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/IBM/sarama"
	"github.com/rcrowley/go-metrics"

	"github.com/lifeboat-dr/lifeboat/internal/kafka/security"
)

const (
	dialTimeout = 5 * time.Second
	// silence is how long a link may move no byte before it counts as dead. A
	// slow link that still moves bytes never times out.
	silence = 10 * time.Second
	// brokerTimeout is how long a broker may work on a request. It is under
	// silence, so that a live broker answers first.
	brokerTimeout = 8 * time.Second
	// maxInFlight is how many batches a broker remembers to spot repeats.
	maxInFlight = 5
)

func init() {
	// sarama samples every request into histograms that nothing here reads.
	metrics.UseNilMetrics = true
}

// conn is one connection to a broker. sarama takes no contexts, so conn owns
// the socket and ends a blocked call by closing it.
type conn struct {
	broker *sarama.Broker
	socket net.Conn
}

// dial connects to addr and logs in.
func dial(ctx context.Context, addr, clientID string, credentials security.Credentials) (*conn, error) {
	config := sarama.NewConfig()
	config.ClientID = clientID
	config.Version = sarama.V4_0_0_0
	config.Net.MaxOpenRequests = maxInFlight
	if err := credentials.Authenticate(ctx, config); err != nil {
		return nil, err
	}
	// Buffer sizes are left to the kernel: setting one stops it from growing with a long link.
	socket, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	c := &conn{broker: sarama.NewBroker(addr), socket: socket}
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	err = c.greet(ctx, config, credentials)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		c.close()
		return nil, fmt.Errorf("broker %s: %w", addr, err)
	}
	return c, nil
}

func (c *conn) greet(ctx context.Context, config *sarama.Config, credentials security.Credentials) error {
	ctx, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	stream, err := credentials.Encrypt(ctx, c.socket, c.broker.Addr())
	if err != nil {
		return err
	}
	config.Net.Proxy.Enable = true
	config.Net.Proxy.Dialer = &link{Conn: stream}
	if err := c.broker.Open(config); err != nil {
		return err
	}
	if _, err = c.broker.Connected(); errors.Is(err, sarama.ErrSASLAuthenticationFailed) {
		credentials.Refused()
		// The broker's own words are left out, as they may repeat what it was sent.
		return fmt.Errorf("%w (check the user and secret in sasl.jaas.config)", sarama.ErrSASLAuthenticationFailed)
	}
	return err
}

func (c *conn) close() {
	_ = c.socket.Close()
	_ = c.broker.Close()
}

// link is a socket whose deadline moves on with every byte.
type link struct {
	net.Conn
	// readErr is kept, because sarama reads on after a handshake that timed out.
	readErr error
}

// Dial hands sarama the socket that is already open.
func (l *link) Dial(_, _ string) (net.Conn, error) { return l, nil }

func (l *link) Read(p []byte) (n int, err error) {
	if l.readErr == nil {
		l.readErr = l.SetReadDeadline(time.Now().Add(silence))
	}
	if l.readErr == nil {
		n, l.readErr = l.Conn.Read(p)
	}
	return n, l.readErr
}

func (l *link) Write(p []byte) (written int, err error) {
	const step = 256 << 10
	for written < len(p) && err == nil {
		if err = l.SetWriteDeadline(time.Now().Add(silence)); err == nil {
			var n int
			n, err = l.Conn.Write(p[written:min(len(p), written+step)])
			written += n
		}
	}
	return written, err
}
