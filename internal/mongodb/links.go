package mongodb

import (
	"context"
	"net"
	"strings"
	"sync"

	"go.mongodb.org/mongo-driver/v2/event"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

// links dials a client's connections, and closes those to a server whose heartbeat times out.
// The driver would first try a new connection, and be content if that works. But a firewall
// that has forgotten the old ones lets it, and commands that wait on those would wait for ever.
type links struct {
	mu   sync.Mutex
	open map[*link]bool
}

type link struct {
	net.Conn
	address string
	owner   *links
}

func (l *links) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	made := &link{Conn: conn, address: address, owner: l}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open[made] = true
	return made, nil
}

func (l *link) Close() error {
	l.owner.mu.Lock()
	defer l.owner.mu.Unlock()
	delete(l.owner.open, l)
	return l.Conn.Close()
}

func (l *links) heartbeatFailed(failed *event.ServerHeartbeatFailedEvent) {
	if !mongo.IsTimeout(failed.Failure) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for open := range l.open {
		if strings.HasPrefix(failed.ConnectionID, open.address+"[") {
			_ = open.Conn.Close() // Its user gets the error.
		}
	}
}
