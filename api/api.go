// Package api serves a site over HTTP: Kafka Connect's REST API, the workers'
// heartbeats and the built-in schema registry.
package api

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
	"github.com/lifeboat-dr/lifeboat/connect/worker"
	"github.com/lifeboat-dr/lifeboat/internal/fault"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/kafka/security"
	"github.com/lifeboat-dr/lifeboat/schemas/registry"
)

// Options configures Serve.
type Options struct {
	Settings   heartbeat.Settings
	Connectors connect.Catalog
	// Security is how to log in to Kafka, or nil.
	Security *security.Source
	// WorkerToken, if set, is what a worker must present.
	WorkerToken string
	// Roles are those for which a worker runs inside this process.
	Roles           []connect.Role
	Version, Commit string
	Log             *slog.Logger
}

// server is what the handlers share.
type server struct {
	Options
	address string
	kafka   *kafka.Cluster
	plane   *control.Plane
	// registry is nil if the site uses an outside one.
	registry *registry.Server
}

// Serve answers on listener until ctx is cancelled or another API takes the
// site over. Until Kafka has been read, every request gets 503.
func Serve(ctx context.Context, listener net.Listener, options Options) error {
	group, running := errgroup.WithContext(ctx)
	s := &server{Options: options, address: listener.Addr().String()}
	var front switchboard
	front.set(starting("connecting to Kafka"))
	group.Go(func() error { return ServeHTTP(running, listener, &front) })
	group.Go(func() error {
		if err := s.openPatiently(running, &front); err != nil {
			return err
		}
		front.set(s.routes())
		s.Log.Info("API ready", "url", "http://"+s.address, "group", s.Settings.GroupID)
		for _, role := range s.Roles {
			group.Go(func() error { s.runWorker(running, role); return nil })
		}
		return s.plane.Run(running)
	})
	err := group.Wait()
	s.close()
	if ctx.Err() != nil {
		return nil //nolint:nilerr // Whatever was cut short by the shutdown is no failure.
	}
	return err
}

// ServeHTTP serves handler behind the API's guards and timeouts until ctx is cancelled.
func ServeHTTP(ctx context.Context, listener net.Listener, handler http.Handler) error {
	web := &http.Server{
		Handler:           guard(handler),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      90 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	finishing, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	return errors.Join(web.Shutdown(finishing), web.Close())
}

// openPatiently waits for Kafka for as long as it takes.
func (s *server) openPatiently(ctx context.Context, front *switchboard) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 100*time.Millisecond, 2*time.Second
	warned := ""
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := s.open(ctx)
		if err == nil || fault.Is(err) || ctx.Err() != nil {
			return struct{}{}, backoff.Permanent(err)
		}
		s.close()
		if err.Error() != warned {
			warned = err.Error()
			s.Log.Warn("waiting for Kafka", "error", err)
			front.set(starting(warned))
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	return err
}

func (s *server) open(ctx context.Context) (err error) {
	if s.kafka, err = kafka.Connect(ctx, kafka.Config{Brokers: s.Settings.Brokers, ClientID: "lifeboat-api", Security: s.Security}); err != nil {
		return err
	}
	if s.Settings.RegistryURL == "" {
		if s.registry, err = registry.OpenServer(ctx, s.kafka, s.Settings.GroupID+"-schemas"); err != nil {
			return err
		}
	}
	// Last, because the wait for the previous workers starts here.
	s.plane, err = control.Open(ctx, control.Options{
		Kafka: s.kafka, Settings: s.Settings, Connectors: s.Connectors, Address: s.address, Log: s.Log,
	})
	return err
}

func (s *server) close() {
	if s.registry != nil {
		s.registry.Close()
	}
	if s.kafka != nil {
		s.kafka.Close()
	}
	s.registry, s.kafka = nil, nil
}

func (s *server) runWorker(ctx context.Context, role connect.Role) {
	worker.Run(ctx, worker.Options{
		Role: role, Connectors: s.Connectors, Link: s.plane.Heartbeat,
		APIURL: "http://" + s.address, Embedded: true, Security: s.Security, Log: s.Log,
	})
}

// switchboard is a handler that can be replaced while it serves.
type switchboard struct{ current atomic.Pointer[http.Handler] }

func (b *switchboard) set(handler http.Handler) { b.current.Store(&handler) }

func (b *switchboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	(*b.current.Load()).ServeHTTP(w, r)
}
