// Package proxy relays TCP on loopback, and harms the connections of one client
// while a cluster's members go on talking through it. It tells clients apart by
// the name that Kafka's and MongoDB's protocols carry in the first message.
package proxy

import (
	"bytes"
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Harm is what happens to the connections whose first message holds Client.
type Harm struct {
	Client string
	// Cut closes them, and new ones too.
	Cut bool
	// Hang holds their bytes back, without a reset, until the harm ends.
	Hang bool
	// Forget silences those that are open for good, as a firewall does. New ones work.
	Forget bool
	// Delay is added in each direction, and Rate bounds each in bytes a second.
	Delay time.Duration
	Rate  int
	// Stray picks a request that reaches the server only when the harm ends. With
	// Abandon, its sender loses the connection at once.
	Stray   func(request []byte) bool
	Abandon bool
	// Garble may change a reply's bytes, and says whether it did.
	Garble func(reply []byte) bool

	ended chan struct{}
	hits  atomic.Int64
}

// Hits counts the connections and messages that the harm has met.
func (h *Harm) Hits() int64 { return h.hits.Load() }

// Proxy stands before any number of servers. The zero value is ready.
type Proxy struct {
	mu        sync.Mutex
	listeners []net.Listener
	links     map[*link]bool
	harms     []*Harm
}

// Front starts to relay to a server, and gives the address to reach it by.
func (p *Proxy) Front(ctx context.Context, server string) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listeners = append(p.listeners, listener)
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.serve(context.WithoutCancel(ctx), client, server)
		}
	}()
	return listener.Addr().String(), nil
}

// Close stops listening and closes every connection.
func (p *Proxy) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, listener := range p.listeners {
		_ = listener.Close()
	}
	for l := range p.links {
		l.close()
	}
}

// Begin does a harm until end is called.
func (p *Proxy) Begin(h *Harm) (end func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	h.ended, p.harms = make(chan struct{}), append(slices.Clip(p.harms), h)
	for l := range p.links {
		switch {
		case !l.belongsTo(h):
		case h.Cut:
			h.hits.Add(1)
			l.close()
		case h.Forget:
			h.hits.Add(1)
			l.forgotten.Store(true)
		}
	}
	return sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.harms = slices.DeleteFunc(slices.Clone(p.harms), func(other *Harm) bool { return other == h })
		close(h.ended)
	})
}

func (p *Proxy) current() []*Harm {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.harms
}

func (p *Proxy) track(l *link, open bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.links == nil {
		p.links = map[*link]bool{}
	}
	if p.links[l] = true; !open {
		delete(p.links, l)
	}
}

func (l *link) belongsTo(h *Harm) bool { return bytes.Contains(l.greeting, []byte(h.Client)) }
