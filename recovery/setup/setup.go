// Package setup creates a stream's connectors over the sites' REST APIs. It
// judges all of them before it creates any, and leaves alone those that exist.
package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
	"github.com/lifeboat-dr/lifeboat/mirror"
	"github.com/lifeboat-dr/lifeboat/recovery"
	"github.com/lifeboat-dr/lifeboat/recovery/status"
	"github.com/lifeboat-dr/lifeboat/sink"
	"github.com/lifeboat-dr/lifeboat/source"
)

// Request is the stream that the user wants.
type Request struct {
	// Name is the source's, from which the other names follow. It may be empty.
	Name string
	// Source, Mirror and Sink hold only the keys that the user gave.
	Source, Mirror, Sink config.Values
	// Update allows setting those keys on connectors that exist.
	Update bool
}

// Names gives the connectors' names. The defaults are those of the runbooks.
func (r Request) Names() (source, mirror, sink string) {
	if name := strings.TrimSpace(r.Name); name != "" && name != "source" {
		return name, name + "-mirror", name + "-sink"
	}
	return "source", "mirror", "sink"
}

// Step brings one connector into being, or up to date.
type Step struct {
	site  *Site
	name  string
	class connect.Class
	// given is what the user asked for. derived is used only to create the connector.
	given, derived config.Values
	update         bool
	// Warnings are about keys that will have no effect.
	Warnings []string
}

// Plan returns the steps to take, and changes nothing. Where prod and
// dr are one site, both ends share its Kafka, and there is nothing to mirror.
func Plan(ctx context.Context, prod, dr *Site, r Request) ([]Step, error) {
	if err := r.checkSites(ctx, prod, dr); err != nil {
		return nil, err
	}
	sourceName, mirrorName, sinkName := r.Names()
	topic := source.Topic(merged(config.Values{connect.Name.Name(): sourceName}, r.Source))
	if there := prod.part(sourceName); there != nil {
		// A switchover and back leaves the stream on another topic.
		if r.Source["topic"] != "" && topic != there.Topic {
			return nil, fmt.Errorf("source %s writes %s, and a stream cannot move to another topic; give a new one its own --stream", sourceName, there.Topic)
		}
		topic = there.Topic
	}
	steps := []Step{{site: prod, name: sourceName, class: source.Connector{}.Class(), given: r.Source}}
	if prod != dr {
		derived := recovery.MirrorOf(prod.Settings, mirrorName, topic)
		if r.Mirror["source.schema.registry.url"] != "" {
			delete(derived, "source.schema.registry.topic")
		}
		steps = append(steps, Step{site: dr, name: mirrorName, class: mirror.Connector{}.Class(), given: r.Mirror, derived: derived})
	}
	steps = append(steps, Step{site: dr, name: sinkName, class: sink.Connector{}.Class(), given: r.Sink, derived: config.Values{"topics": topic}})
	for i := range steps {
		steps[i].update = r.Update
		if err := steps[i].check(ctx); err != nil {
			return nil, err
		}
	}
	if prod == dr {
		// The sink comes first, so that a run that is cut short leaves nothing that looks like a PROD site.
		slices.Reverse(steps)
	}
	return steps, nil
}

// checkSites refuses whatever could send data the wrong way, or give a topic two writers.
func (r Request) checkSites(ctx context.Context, prod, dr *Site) error {
	sourceName, _, sinkName := r.Names()
	var standby status.Report
	if there := dr.part(sinkName); there != nil {
		if err := dr.call(ctx, http.MethodGet, "/status?stream="+url.QueryEscape(sinkName), nil, &standby); err != nil {
			return err
		}
		// The sink is stopped a moment after the promotion.
		if there.Target == control.Stopped || standby.State == status.Promoted {
			return fmt.Errorf("connector %s is stopped, as after a failover; `lifeboat status` says what to do next", sinkName)
		}
	}
	if prod == dr {
		return r.checkOneSite(dr, &standby)
	}
	switch {
	case prod.clusterID == dr.clusterID:
		return fmt.Errorf("both APIs use a Kafka cluster with the id %s; leave out --prod for one site, or give each site a cluster with its own id", dr.clusterID)
	case dr.part(sourceName) != nil:
		return reversed(dr, sourceName)
	case prod.part(sinkName) != nil:
		return reversed(prod, sinkName)
	}
	return nil
}

func (r Request) checkOneSite(site *Site, standby *status.Report) error {
	sourceName, mirrorName, sinkName := r.Names()
	hasSource, hasSink := site.part(sourceName) != nil, site.part(sinkName) != nil
	switch {
	// A sink with no source here may be fed by a mirror that is not lifeboat's.
	case site.part(mirrorName) != nil || !hasSource && standby.RPO != nil:
		return fmt.Errorf("%s receives this stream from another site; name that site's API with --prod", site.api.URL)
	case hasSource && !hasSink:
		return fmt.Errorf("%s has the source and no sink, so it is a PROD site; name it with --prod, and DR's API with --dr", site.api.URL)
	case len(r.Mirror) > 0:
		return errors.New("one site has no mirror to configure; name the PROD site's API with --prod")
	case source.URI.Get(r.Source) == sink.URI.Get(r.Sink):
		return errors.New("PROD and DR have the same connection string; DR must be another deployment")
	}
	return nil
}

func reversed(site *Site, name string) error {
	return fmt.Errorf("connector %s is at %s, the other end of this stream: --prod and --dr are swapped, or a switchover has reversed it; see `lifeboat status`",
		name, site.api.URL)
}

func merged(layers ...config.Values) config.Values {
	all := config.Values{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

func (s *Step) identity() config.Values {
	return config.Values{connect.Name.Name(): s.name, connect.ClassName.Name(): s.class.Name}
}

func (s *Step) check(ctx context.Context) (err error) {
	for key, own := range s.identity() {
		if value, given := s.given[key]; given && value != own {
			return fmt.Errorf("%s must be %s for this stream's %s; leave it out of the file", key, own, s.class.Role)
		}
	}
	base := merged(s.derived, s.identity())
	if there := s.site.part(s.name); there != nil {
		if there.Role != s.class.Role {
			return fmt.Errorf("another kind of connector has the name %s at %s; choose another with --stream", s.name, s.site.api.URL)
		}
		base = nil
		if err := s.site.call(ctx, http.MethodGet, connectorPath(s.name, "/config"), nil, &base); err != nil {
			return err
		}
		if !s.update {
			return s.compare(base)
		}
	}
	s.Warnings, err = s.site.validate(ctx, merged(base, s.given))
	return err
}

// compare sees no passwords, since the API masks them.
func (s *Step) compare(stored config.Values) error {
	wanted := config.Mask(s.class.AllKeys(), s.given)
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if value := strings.TrimSpace(stored[key]); value != wanted[key] {
			return fmt.Errorf("connector %s exists, and its %s is %s; give --update to make it %s, or --stream NAME for a second stream",
				s.name, key, cmp.Or(value, "not set"), cmp.Or(wanted[key], "empty"))
		}
	}
	return nil
}

// Apply carries the step out, and says what it did.
func (s *Step) Apply(ctx context.Context) (string, error) {
	did, err := s.apply(ctx)
	if err != nil {
		return "", fmt.Errorf("connector %s: %w", s.name, err)
	}
	return fmt.Sprintf("%s %s at %s", did, s.name, s.site.api.URL), nil
}

func (s *Step) apply(ctx context.Context) (did string, err error) {
	there := s.site.part(s.name)
	if there == nil {
		body := struct {
			Name   string        `json:"name"`
			Config config.Values `json:"config"`
		}{s.name, merged(s.derived, s.identity(), s.given)}
		return "Created", s.site.call(ctx, http.MethodPost, "/connectors", body, nil)
	}
	did = "Kept"
	if s.update && len(s.given) > 0 {
		did, err = "Updated", s.site.call(ctx, http.MethodPatch, connectorPath(s.name, "/config"), s.given, nil)
	}
	if err == nil && there.State == heartbeat.Failed {
		did, err = did+" and restarted", s.site.call(ctx, http.MethodPost, connectorPath(s.name, "/restart"), nil, nil)
	}
	return did, err
}
