// Package api serves a site over HTTP: Kafka Connect's REST API, the workers'
// heartbeats and the built-in schema registry. Of several replicas one leads,
// and the others forward to it.
//
// A call is a line in a table of routes.go, which names the right that it needs.
package api

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/lifeboat-dr/lifeboat/api/access"
	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
	"github.com/lifeboat-dr/lifeboat/connect/logs"
	"github.com/lifeboat-dr/lifeboat/connect/provider"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/kafka/security"
	"github.com/lifeboat-dr/lifeboat/internal/watched"
	"github.com/lifeboat-dr/lifeboat/recovery"
	"github.com/lifeboat-dr/lifeboat/recovery/status"
	"github.com/lifeboat-dr/lifeboat/schemas/registry"
)

// Options configures Serve.
type Options struct {
	Settings   heartbeat.Settings
	Connectors connect.Catalog
	// Security is how to log in to Kafka, or nil.
	Security   *security.Source
	Protection Protection
	// AdvertisedURL is where other replicas reach this one. The default is the listener's address.
	AdvertisedURL string
	// Providers fill in placeholders for the workers in this process, and for Resolve.
	Providers provider.Set
	// Converters are the defaults of the workers in this process.
	Converters config.Values
	// These make the calls on a connector's topics answer 403.
	NoTopicTracking, NoTopicReset bool
	// Peer, if set, is the other site's API, which recovery operations call.
	Peer *client.Client
	// Roles are those for which a worker runs inside this process.
	Roles           []connect.Role
	Version, Commit string
	Log             *slog.Logger
}

// replica is one API process.
type replica struct {
	Options
	// credentials is nil if every caller is admitted.
	credentials *watched.Value[access.Credentials]
	audit       auditLog
	levels      *logs.Levels
	peers       *watched.Value[*http.Transport]
	kafka       *kafka.Cluster
	// registry is nil if the site uses an outside one.
	registry *registry.Server
	election *control.Election
	// front takes every request whose caller has been looked up.
	front switchboard
	// leading is nil while another replica leads, or none does.
	leading atomic.Pointer[server]
}

// server is a replica for as long as it leads. The handlers share it.
type server struct {
	*replica
	plane    *control.Plane
	watcher  *status.Watcher
	handler  http.Handler
	recovery *recovery.Site
}

// Serve answers on listener until ctx is cancelled, then finishes the requests
// that it has taken and hands the lead on. Until Kafka has been read, it answers 503.
func Serve(ctx context.Context, listener net.Listener, options Options) error {
	defer listener.Close()
	p := &replica{Options: options}
	p.Log, p.levels = logs.Control(p.Log)
	secured, err := p.secure(listener)
	if err != nil {
		return err
	}
	p.front.set(starting("connecting to Kafka"))
	defer p.close()

	// Workers end first, then requests, and the site last, since each needs the next.
	working, stopWorkers := context.WithCancel(ctx)
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	running, stopSite := context.WithCancel(context.WithoutCancel(ctx))
	var failure error
	var site sync.WaitGroup
	site.Go(func() {
		defer stopWorkers()
		failure = p.run(running)
	})
	site.Go(func() {
		defer stopServing()
		p.runWorkers(working)
	})
	err = serveHTTP(serving, secured, p.Protection.guard(p.identify(&p.front)))
	stopSite()
	site.Wait()
	if ctx.Err() != nil {
		return nil // whatever was cut short by the shutdown is no failure
	}
	return cmp.Or(err, failure)
}

// secure reads the files that Protection names, and puts TLS on the listener.
func (p *replica) secure(listener net.Listener) (_ net.Listener, err error) {
	protection := p.Protection
	if _, err := protection.allow(listener.Addr().String()); err != nil {
		return nil, err
	}
	if p.credentials, err = protection.credentials(); err != nil {
		return nil, err
	}
	if p.audit, err = openAudit(protection.AuditFile); err != nil {
		return nil, err
	}
	listener, scheme, err := protection.encrypt(listener)
	if err != nil {
		return nil, err
	}
	replicas := watched.TLSFiles{CA: cmp.Or(protection.ReplicaCAFile, protection.ClientCAFile), Passwords: protection.Passwords}
	if p.peers, err = replicas.Transport(); err != nil {
		return nil, err
	}
	if host, _, _ := net.SplitHostPort(listener.Addr().String()); !isLoopback(host) && (scheme == "http" || protection.NoAuth) {
		p.Log.Warn("other machines can reach this API, and it lacks TLS or authentication", "tls", scheme != "http", "authentication", !protection.NoAuth)
	}
	return listener, p.advertise(scheme, listener.Addr())
}
