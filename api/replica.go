package api

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v7"
	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/api/access"
	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/internal/fault"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/schemas/registry"
)

// advertise settles the URL that tells this replica from the others.
func (p *replica) advertise(scheme string, address net.Addr) error {
	if p.AdvertisedURL == "" {
		p.AdvertisedURL = scheme + "://" + address.String()
		if bound, err := netip.ParseAddrPort(address.String()); err == nil && bound.Addr().IsUnspecified() {
			host, _ := os.Hostname() // an empty one is refused below
			p.AdvertisedURL = scheme + "://" + net.JoinHostPort(host, strconv.Itoa(int(bound.Port())))
		}
	}
	u, err := client.ParseURL(p.AdvertisedURL)
	if err != nil || u.User != nil || u.Path != "" {
		return fmt.Errorf("--advertised-url must be %s://HOST:PORT", scheme)
	}
	p.AdvertisedURL = u.String()
	p.Protection.AllowedHosts = append([]string{u.Hostname()}, p.Protection.AllowedHosts...)
	return nil
}

// run serves the site until ctx is cancelled or a person must act.
func (p *replica) run(ctx context.Context) error {
	if err := p.openPatiently(ctx); err != nil {
		return err
	}
	router := p.mount(p.localRoutes())
	router.NotFound(p.require(access.All, p.toLeader()).ServeHTTP)
	p.front.set(router)
	p.Log.Info("API ready", "url", p.AdvertisedURL, "group", p.Settings.GroupID)
	return p.election.Run(ctx, p.lead)
}

// lead serves the leader's routes until ctx is cancelled or another replica takes over.
func (p *replica) lead(ctx context.Context, plane *control.Plane) error {
	s := &server{replica: p, plane: plane}
	s.watcher = s.watch(ctx)
	defer s.watcher.Close()
	s.handler = p.mount(s.routes())
	group, ctx := errgroup.WithContext(ctx)
	if err := s.openRecovery(ctx); err != nil {
		return err
	}
	// Work that only the leader may do joins this group.
	group.Go(func() error { s.recovery.Run(); return nil })
	group.Go(func() error { return plane.Run(ctx) })
	p.leading.Store(s)
	defer p.leading.Store(nil)
	return group.Wait()
}

// openPatiently waits for Kafka for as long as it takes.
func (p *replica) openPatiently(ctx context.Context) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 100*time.Millisecond, 2*time.Second
	warned := ""
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := p.open(ctx)
		if err == nil || fault.Is(err) || ctx.Err() != nil {
			return struct{}{}, backoff.Permanent(err)
		}
		p.close()
		p.registry, p.kafka = nil, nil
		if err.Error() != warned {
			warned = err.Error()
			p.Log.Warn("waiting for Kafka", "error", err)
			p.front.set(starting(warned))
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	return backoff.LastError(err)
}

func (p *replica) open(ctx context.Context) (err error) {
	if p.kafka, err = kafka.Connect(ctx, kafka.Config{Brokers: p.Settings.Brokers, ClientID: "lifeboat-api", Security: p.Security}); err != nil {
		return err
	}
	if p.Settings.RegistryURL == "" {
		if p.registry, err = registry.OpenServer(ctx, p.kafka, p.Settings.GroupID+connect.SchemasTopic); err != nil {
			return err
		}
	}
	p.election = control.NewElection(control.Options{
		Kafka: p.kafka, Settings: p.Settings, Connectors: p.Connectors, URL: p.AdvertisedURL, Version: p.Version, Log: p.Log,
	})
	return nil
}

func (p *replica) close() {
	if p.registry != nil {
		p.registry.Close()
	}
	if p.kafka != nil {
		p.kafka.Close()
	}
}
