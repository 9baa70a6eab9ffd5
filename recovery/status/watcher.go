package status

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/wait"
	"github.com/lifeboat-dr/lifeboat/recovery"
	"github.com/lifeboat-dr/lifeboat/sink"
)

// patience is how long a report waits for this site's servers before it makes
// do with what they last said.
const patience = 100 * time.Millisecond

// Site is what a Watcher watches.
type Site struct {
	Reach
	Brokers    []string
	Connectors func() []control.Connector
	// Peer, if set, is the other site's API.
	Peer *client.Client
}

// Watcher keeps the status of a site's streams at hand.
type Watcher struct {
	site Site
	// ctx ends the pollers.
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	watches map[watchKey]*watch
}

// watchKey holds all that a watch's probes were made from. It holds secrets.
type watchKey struct{ topic, sink, uri, mirror string }

// watch is the pollers of one stream and standby. Those that do not apply are nil.
type watch struct {
	began     time.Time
	near, far *poller[topicView]
	standby   *poller[standbyView]
	peer      *poller[Report]
	memo      *standbyProbe
	history   Series
}

// Watch starts to watch. The caller must call Close.
func Watch(ctx context.Context, site Site) *Watcher {
	w := &Watcher{site: site, watches: map[watchKey]*watch{}}
	w.ctx, w.stop = context.WithCancel(ctx)
	w.running.Go(func() {
		for w.ctx.Err() == nil {
			w.record()
			wait.Sleep(w.ctx, historyStep)
		}
	})
	return w
}

// Close stops looking, and drops the connections.
func (w *Watcher) Close() {
	w.mu.Lock()
	w.stop()
	w.mu.Unlock()
	w.running.Wait()
}

// route is one stream with at most one of its sinks.
type route struct {
	recovery.Stream
	sink *control.Connector
}

func routes(streams []recovery.Stream) (all []route) {
	for _, stream := range streams {
		if len(stream.Sinks) == 0 {
			all = append(all, route{Stream: stream})
		}
		for i := range stream.Sinks {
			all = append(all, route{stream, &stream.Sinks[i]})
		}
	}
	return all
}

func (r route) key() watchKey {
	key := watchKey{topic: r.Topic}
	if r.sink != nil {
		key.sink, key.uri = r.sink.Name, sink.URI.Get(r.sink.Config)
	}
	if r.Mirror != nil {
		key.mirror = fmt.Sprintf("%q", map[string]string(r.Mirror.Config))
	}
	return key
}

// watchOf starts a route's pollers if they do not run yet. It gives nil after Close.
func (w *Watcher) watchOf(r route) *watch {
	w.mu.Lock()
	defer w.mu.Unlock()
	key := r.key()
	if known := w.watches[key]; known != nil || w.ctx.Err() != nil {
		return known
	}
	next := &watch{began: time.Now(), history: Series{Topic: r.Topic, Standby: key.sink, Points: []Point{}}}
	next.near = startPoller(w.ctx, &w.running, &topicProbe{
		name: r.Topic, whole: r.Source == nil,
		connect: func(ctx context.Context) (*kafka.Cluster, error) {
			return kafka.Connect(ctx, kafka.Config{Brokers: w.site.Brokers, ClientID: "lifeboat-status", Security: w.site.Security})
		},
	})
	if r.Mirror != nil && r.Source == nil {
		// Kafka PROD is watched apart from the mirror, since the countdown matters most when that is down.
		next.far = startPoller(w.ctx, &w.running, &topicProbe{
			name: r.Topic, connect: func(ctx context.Context) (*kafka.Cluster, error) { return w.site.Kafka(ctx, r.Mirror) },
		})
	}
	if r.sink != nil {
		next.memo = &standbyProbe{reach: w.site.Reach, sink: r.sink, topic: r.Topic}
		next.standby = startPoller(w.ctx, &w.running, next.memo)
	}
	if r.Source == nil && w.site.Peer != nil {
		next.peer = startPoller(w.ctx, &w.running, peerProbe{w.site.Peer})
	}
	w.watches[key] = next
	return next
}

// forget stops the watches of routes that are gone or have changed.
func (w *Watcher) forget(current map[watchKey]bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.watches, func(key watchKey, old *watch) bool {
		if !current[key] {
			old.near.halt()
			old.far.halt()
			old.standby.halt()
			old.peer.halt()
		}
		return !current[key]
	})
}

// Report judges the streams. A target of zero leaves each the one that its sink has.
func (w *Watcher) Report(ctx context.Context, streams []recovery.Stream, target time.Duration) Report {
	all, asked := routes(streams), time.Now()
	judged := make([]Stream, len(all))
	var gathering sync.WaitGroup
	for i, r := range all {
		gathering.Go(func() {
			e := w.watchOf(r).gather(ctx, r, asked)
			e.prod.err, e.standby.err = w.site.Hide(r.Mirror, e.prod.err), w.site.Hide(r.sink, e.standby.err)
			if target > 0 {
				e.target = target
			}
			judged[i] = e.judge()
		})
	}
	gathering.Wait()
	return newReport(time.Now(), judged)
}

// gather collects evidence. It waits a moment for views of this site that are
// newer than asked, and a little longer for the first of a new watch.
func (t *watch) gather(ctx context.Context, r route, asked time.Time) *evidence {
	e := newEvidence(r)
	if t != nil {
		ctx, cancel := context.WithDeadline(ctx, latest(time.Now().Add(patience), t.began.Add(period)))
		defer cancel()
		var near sync.WaitGroup
		near.Go(func() { e.dr = t.near.since(ctx, asked) })
		e.standby, e.prod = t.standby.since(ctx, asked), t.far.since(ctx, t.began)
		e.peer = t.peer.since(ctx, time.Time{})
		near.Wait()
	}
	e.settle(time.Now())
	if t != nil && t.memo != nil && !e.standby.at.IsZero() {
		t.memo.wanted.Store(&memo{Version: memoVersion, Skew: e.skew, Target: e.target, Delay: e.delay})
	}
	return e
}
