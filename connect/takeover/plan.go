package takeover

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/connect/config"
)

// Order says what to take over.
type Order struct {
	From, To API
	// Names are the connectors to take. None means all.
	Names []string
	// Worker is the properties of Kafka Connect's workers, or nil if they are not known.
	Worker config.Values
	// Set changes keys on the way. A blank value removes one.
	Set config.Values
	// Classes tells which role a class needs.
	Classes connect.Catalog
}

// Outcome is how far a Move has come.
type Outcome string

// The outcomes.
const (
	Planned Outcome = "planned"
	Refused Outcome = "refused"
	Moved   Outcome = "moved"
	Already Outcome = "already moved"
	Failed  Outcome = "failed"
)

// Move is the taking over of one connector.
type Move struct {
	Name    string  `json:"name"`
	Class   string  `json:"class"`
	Outcome Outcome `json:"outcome"`
	// State is the one that the connector has, or will have, at the site.
	State State `json:"state"`
	// Offsets counts the partitions that have one.
	Offsets  int      `json:"offsets"`
	Problems []string `json:"problems,omitempty"`
	Warnings []string `json:"warnings,omitempty"`

	values config.Values
}

func (m *Move) refuse(format string, args ...any) {
	m.Outcome, m.Problems = Refused, append(m.Problems, fmt.Sprintf(format, args...))
}

// Plan says what Run would do, and changes nothing.
func (o Order) Plan(ctx context.Context) ([]Move, error) {
	if err := o.checkClusters(ctx); err != nil {
		return nil, err
	}
	theirs, err := o.From.Connectors(ctx)
	if err != nil {
		return nil, err
	}
	ours, err := o.To.Connectors(ctx)
	if err != nil {
		return nil, err
	}
	all := slices.Sorted(maps.Keys(theirs))
	names := slices.Compact(slices.Sorted(slices.Values(o.Names)))
	if len(names) == 0 {
		names = all
	}
	moves := []Move{}
	for _, name := range names {
		if !slices.Contains(all, name) {
			return nil, fmt.Errorf("%s has no connector %q; it has %q", o.From.URL, name, all)
		}
		m := o.draft(name, theirs[name], ours)
		if m.Outcome == Planned {
			if err := o.review(ctx, &m); err != nil {
				return nil, fmt.Errorf("connector %s: %w", name, err)
			}
		}
		moves = append(moves, m)
	}
	return moves, nil
}

func (o Order) checkClusters(ctx context.Context) error {
	var from, to struct {
		ID string `json:"kafka_cluster_id"`
	}
	if err := o.From.call(ctx, http.MethodGet, "/", nil, &from); err != nil {
		return err
	}
	if err := o.To.call(ctx, http.MethodGet, "/", nil, &to); err != nil {
		return err
	}
	if from.ID != to.ID {
		return fmt.Errorf("%s runs on Kafka cluster %q and %s on %q, where its offsets mean nothing; name a site on the same Kafka",
			o.From.URL, from.ID, o.To.URL, to.ID)
	}
	return nil
}

func (o Order) draft(name string, theirs Connector, ours map[string]Connector) Move {
	m := Move{Name: name, Outcome: Planned, State: theirs.Status.Connector.State, values: config.Values{}}
	maps.Copy(m.values, theirs.Info.Config)
	o.applySet(&m)
	m.Class = connect.ClassName.Get(m.values)
	switch here, exists := ours[name]; {
	case exists && here.Unfinished():
		m.State = State(connect.Importing.Get(here.Info.Config))
	case exists && m.State == Stopped:
		if m.Outcome, m.State = Already, here.Status.Connector.State; m.State == Stopped {
			m.Warnings = append(m.Warnings, "it is stopped on both sides; to run it here, PUT "+pathOf(name, "/resume"))
		}
		return m
	case exists:
		m.refuse("%s has a connector of this name too, and this one is not stopped; delete one of them", o.To.URL)
	}
	if m.State != Paused && m.State != Stopped {
		m.State = Running
	}
	return m
}

func (o Order) applySet(m *Move) {
	for key, value := range o.Set {
		if m.values[key] = value; strings.TrimSpace(value) == "" {
			delete(m.values, key)
		}
	}
}

// review looks for whatever would fail once the connector is stopped in Kafka Connect.
func (o Order) review(ctx context.Context, m *Move) error {
	offsets, err := o.From.Offsets(ctx, m.Name)
	if client.Status(err) == http.StatusNotFound {
		m.refuse("%s does not show offsets; upgrade it to Kafka Connect 3.5 or later", o.From.URL)
	} else if err != nil {
		return err
	}
	m.Offsets = len(offsets)
	plugin := "/connector-plugins/" + url.PathEscape(m.Class) + "/config"
	var keys []struct{ Name string }
	if err := o.To.call(ctx, http.MethodGet, plugin, nil, &keys); client.Status(err) == http.StatusNotFound {
		m.refuse("lifeboat has no such class; leave it in Kafka Connect, and name the other connectors")
		return nil
	} else if err != nil {
		return err
	}
	for _, key := range keys {
		switch key.Name {
		case "key.converter", "value.converter", "header.converter":
			o.pinConverter(m, key.Name)
		case startupMode:
			m.pinStart()
		case javaRelease:
			if err := o.pinRelease(ctx, m); err != nil {
				return err
			}
		}
	}
	o.applySet(m)
	var verdict struct {
		Configs []struct {
			Value struct{ Errors, Warnings []string }
		}
	}
	if err := o.To.call(ctx, http.MethodPut, plugin+"/validate", m.values, &verdict); err != nil {
		return err
	}
	for _, key := range verdict.Configs {
		for _, text := range key.Value.Errors {
			m.refuse("%s", strings.TrimPrefix(text, connect.ClassName.Name()+": "))
		}
		m.Warnings = append(m.Warnings, key.Value.Warnings...)
	}
	return o.requireWorker(ctx, m)
}

func (o Order) requireWorker(ctx context.Context, m *Move) error {
	connector, known := o.Classes.Find(m.Class)
	if !known || m.State != Running {
		return nil
	}
	type worker struct{ Role connect.Role }
	var workers []worker
	err := o.To.call(ctx, http.MethodGet, "/workers", nil, &workers)
	if role := connector.Class().Role; err == nil && !slices.Contains(workers, worker{role}) {
		m.refuse("nothing would run it; start `lifeboat worker --role %s`", role)
	}
	return err
}
