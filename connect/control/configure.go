package control

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/provider"
)

// Limits on a configuration, which is stored once more for each of its tasks.
const (
	maxKeys        = 256
	maxKeyBytes    = 256
	maxConfigBytes = 128 << 10
)

// Saved is the outcome of writing a configuration.
type Saved struct {
	Connector
	Created bool
	// Changed lists the keys that were added, removed or given another value.
	Changed  []string
	Warnings []config.Finding
}

// Create adds a connector, unless the name is taken.
func (p *Plane) Create(ctx context.Context, name string, values config.Values, initial Target) (Saved, error) {
	return p.save(ctx, name, initial, func(stored config.Values) (config.Values, error) {
		if stored == nil {
			return values, nil
		}
		// As in Kafka Connect, an invalid configuration is reported before the conflict.
		if _, _, err := p.accept(name, values, stored); err != nil {
			return nil, err
		}
		return nil, refuse(Conflict, "Connector %s already exists", name)
	})
}

// Put replaces a connector's configuration, or creates the connector. Tasks
// restart, failed ones too, only if the configuration differs.
func (p *Plane) Put(ctx context.Context, name string, values config.Values) (Saved, error) {
	return p.save(ctx, name, Started, func(config.Values) (config.Values, error) { return values, nil })
}

// Patch sets and removes keys of an existing connector.
func (p *Plane) Patch(ctx context.Context, name string, set config.Values, remove []string) (Saved, error) {
	return p.save(ctx, name, Started, func(stored config.Values) (config.Values, error) {
		if err := p.state.require(name); err != nil {
			return nil, err
		}
		// A secret that the patch leaves alone is kept on the same terms as a masked one.
		merged := config.Mask(p.class(name).AllKeys(), stored)
		maps.Copy(merged, set)
		for _, key := range remove {
			delete(merged, key)
		}
		return merged, nil
	})
}

// save stores what edit makes of the stored configuration, which is nil for a new connector.
func (p *Plane) save(ctx context.Context, name string, initial Target, edit func(config.Values) (config.Values, error)) (saved Saved, err error) {
	err = p.submit(ctx, func(c *change) error {
		stored := p.state.configs[name].Properties
		values, err := edit(stored)
		if err != nil {
			return err
		}
		if values, saved.Warnings, err = p.accept(name, values, stored); err != nil || maps.Equal(values, stored) {
			return err
		}
		saved.Changed = changedKeys(stored, values)
		target := p.state.targets[name].StateV2
		if saved.Created = stored == nil; saved.Created {
			target = initial
			c.setTarget(name, target)
		}
		c.put(connectorPrefix+name, propertiesRecord{values})
		p.planTasks(c, name, values, target)
		return nil
	})
	if err != nil {
		return saved, err
	}
	for _, warning := range saved.Warnings {
		p.options.Log.Warn("unknown key", "connector", name, "key", warning.Key, "advice", warning.Text)
	}
	saved.Connector, err = p.Get(name)
	return saved, err
}

func changedKeys(before, after config.Values) []string {
	changed := maps.Clone(after)
	for key, value := range before {
		if now, kept := after[key]; kept && now == value {
			delete(changed, key)
		} else {
			changed[key] = value
		}
	}
	return slices.Sorted(maps.Keys(changed))
}

// accept returns the configuration to store, or a refusal that lists its errors.
func (p *Plane) accept(name string, sent, stored config.Values) (config.Values, []config.Finding, error) {
	if inner, ok := sent[connect.Name.Name()]; ok && strings.TrimSpace(inner) != name {
		return nil, nil, refuse(Invalid, "the name in the configuration (%s) differs from the connector's name (%s)", inner, name)
	}
	if name != strings.TrimSpace(name) {
		return nil, nil, refuse(Invalid, "the name %q must not start or end with a space", name)
	}
	values := config.Values{}
	maps.Copy(values, sent)
	values[connect.Name.Name()] = name
	review, err := p.review(values, stored)
	if err == nil && len(review.Errors) > 0 {
		err = refuse(Invalid, "%s", review.Summary())
	}
	return values, review.Warnings, err
}

// Validate judges a configuration as saving it would, and stores nothing.
func (p *Plane) Validate(values config.Values) (config.Review, error) {
	p.mu.Lock()
	stored := p.state.configs[connect.Name.Get(values)].Properties
	p.mu.Unlock()
	return p.review(maps.Clone(values), stored)
}

// review puts the stored secrets in place of the masks in values, and judges the result.
func (p *Plane) review(values, stored config.Values) (config.Review, error) {
	if err := checkSize(values); err != nil {
		return config.Review{}, err
	}
	connector, err := p.Plugin(connect.ClassName.Get(values))
	if err != nil {
		return config.Review{}, refuse(Invalid, "%s: %v", connect.ClassName.Name(), err)
	}
	class := connector.Class()
	// Another class may send a secret elsewhere, or not know it for one.
	if was, known := p.options.Connectors.Find(connect.ClassName.Get(stored)); !known || was.Class().Name != class.Name {
		stored = nil
	}
	var masks config.Review
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if config.Redirects(key, values, stored) {
			masks.Refuse(key, "is kept only while the cluster's other keys stay the same; send the real secret with them")
		}
		if value, err := config.Unmask(class.AllKeys(), key, values[key], stored[key]); err != nil {
			masks.Refuse(key, err.Error())
		} else {
			values[key] = value
		}
		if err := provider.CheckLogin(values[key], values[key]); err != nil {
			masks.Refuse(key, err.Error())
		}
	}
	review := class.ReviewUnresolved(values)
	review.Errors = append(masks.Errors, review.Errors...)
	return review, nil
}

// Plugin finds a connector class by any of its names.
func (p *Plane) Plugin(class string) (connect.Connector, error) {
	if connector, ok := p.options.Connectors.Find(class); ok {
		return connector, nil
	}
	var known []string
	for _, connector := range p.options.Connectors {
		known = append(known, connector.Class().Name)
	}
	return nil, refuse(NotFound, "%q is not a connector class; use one of %s", class, strings.Join(known, ", "))
}

func checkSize(values config.Values) error {
	size := 0
	for key, value := range values {
		if len(key) > maxKeyBytes {
			return refuse(Invalid, "the key %.40s... is longer than %d bytes", key, maxKeyBytes)
		}
		size += len(key) + len(value)
	}
	if len(values) > maxKeys || size > maxConfigBytes {
		return refuse(Invalid, "a configuration may hold %d keys and %d bytes, and this one has %d and %d",
			maxKeys, maxConfigBytes, len(values), size)
	}
	return nil
}
