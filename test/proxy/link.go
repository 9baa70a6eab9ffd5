package proxy

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// link is one client's connection to one server.
type link struct {
	proxy          *Proxy
	client, server net.Conn
	greeting       []byte
	forgotten      atomic.Bool
}

type chunk struct {
	data []byte
	read time.Time
}

func (p *Proxy) serve(ctx context.Context, client net.Conn, address string) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	requests := read(client)
	first := <-requests
	l := &link{proxy: p, client: client, server: server, greeting: first.data}
	p.track(l, true)
	defer p.track(l, false)
	var directions sync.WaitGroup
	directions.Go(func() { l.relay(read(server), client) })
	l.pass(first, server)
	l.relay(requests, server)
	directions.Wait()
}

// read runs ahead of the relay, so that a delay does not also limit the rate.
func read(from net.Conn) <-chan chunk {
	chunks := make(chan chunk, 64)
	go func() {
		defer close(chunks)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			chunks <- chunk{slices.Clone(buffer[:n]), time.Now()}
		}
	}()
	return chunks
}

func (l *link) relay(chunks <-chan chunk, to net.Conn) {
	for c := range chunks {
		l.pass(c, to)
	}
	if !l.forgotten.Load() || to == l.server {
		_ = to.Close()
	}
}

func (l *link) pass(c chunk, to net.Conn) {
	for _, h := range l.proxy.current() {
		if l.belongsTo(h) {
			l.suffer(h, c, to)
		}
	}
	if l.forgotten.Load() {
		return
	}
	if _, err := to.Write(c.data); err != nil && to == l.server {
		_ = l.client.Close()
	}
}

func (l *link) suffer(h *Harm, c chunk, to net.Conn) {
	if h.Forget || h.Stray != nil && (to != l.server || !h.Stray(c.data)) || h.Garble != nil && (to != l.client || !h.Garble(c.data)) {
		return
	}
	first := h.hits.Add(1) == 1
	switch {
	case h.Cut:
		l.close()
	case h.Stray != nil && first:
		if h.Abandon {
			_ = l.client.Close()
		}
		<-h.ended
	case h.Hang:
		<-h.ended
	case h.Rate > 0:
		time.Sleep(time.Duration(len(c.data)) * time.Second / time.Duration(h.Rate))
	default:
		time.Sleep(time.Until(c.read.Add(h.Delay)))
	}
}

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}
