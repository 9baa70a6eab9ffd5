package connect

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/plugin"
)

// The keys that every connector has.
var (
	Name = config.String("name").Required().Check(checkName).
		Doc("The connector's name, unique within the site. Offsets are kept under it.")
	ClassName = config.String("connector.class").Required().
			Doc("The kind of connector. The prefix `lifeboat.` and the suffix `Connector` may be left out.")
	TasksMax = config.Int("tasks.max").Default(1).Min(1).Max(100).
			Doc("The most tasks to run. A connector whose work cannot be divided runs one.")
	Importing = config.String("import.unfinished").
			Doc("Set by `lifeboat import` until the connector has its offsets, to the state that it will then get.")
)

// Class describes a kind of connector.
type Class struct {
	// Name is the value of connector.class, such as "lifeboat.SourceConnector".
	Name string
	Type Type
	Role Role
	// Keys need not list those that every connector has.
	Keys []config.Definition
	// Check, which may be nil, tests rules that span keys. It is called only
	// when each key is valid by itself, and must not use the network.
	Check func(config.Values) error
	// Families are the prefixes of further keys, which Check alone judges.
	Families []string
	// Plugins, which may be nil, lists the converters and the like that the keys can name.
	Plugins func() []plugin.Info
	// Group is set for a sink that keeps its offsets in a consumer group, and names that group.
	Group func(connector string, values config.Values) string
}

// AllKeys returns the common keys, unless the class declares them itself, and then its own.
func (c Class) AllKeys() []config.Definition {
	common := slices.DeleteFunc([]config.Definition{Name, ClassName, TasksMax, Importing}, func(key config.Definition) bool {
		return slices.ContainsFunc(c.Keys, func(own config.Definition) bool { return own.Spec().Name == key.Spec().Name })
	})
	return append(common, c.Keys...)
}

// Review validates a whole configuration.
func (c Class) Review(values config.Values) config.Review {
	keys := c.AllKeys()
	outside := maps.Clone(values)
	maps.DeleteFunc(outside, func(name, _ string) bool { return c.inFamily(name) })
	review := config.Check(keys, outside)
	if len(review.Errors) == 0 && c.Check != nil {
		if err := c.Check(values); err != nil {
			review.Refuse(ClassName.Name(), config.RedactValues(keys, values, err.Error()))
		}
	}
	return review
}

// inFamily reports whether a key is one that Check alone judges.
func (c Class) inFamily(name string) bool {
	return slices.ContainsFunc(c.Families, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) &&
		!slices.ContainsFunc(c.AllKeys(), func(key config.Definition) bool { return key.Spec().Name == name })
}

// ReviewUnresolved is Review before placeholders are filled in. A key that has one is left for the worker to judge.
func (c Class) ReviewUnresolved(values config.Values) config.Review {
	for name, value := range values {
		if c.inFamily(name) && config.Placeholder.MatchString(value) {
			c.Check = nil
		}
	}
	review := c.Review(values)
	review.Errors = slices.DeleteFunc(review.Errors, func(finding config.Finding) bool {
		isOwn := func(key config.Definition) bool { return key.Spec().Name == finding.Key }
		return finding.Key != TasksMax.Name() && slices.ContainsFunc(c.Keys, isOwn) && config.Placeholder.MatchString(values[finding.Key]) ||
			finding.Key == ClassName.Name() && config.Placeholder.MatchString(finding.Text)
	})
	return review
}

// Catalog is the connectors that a program is built with.
type Catalog []Connector

// Find looks a class up by its full name, its simple name, or its simple name
// without "Connector", in any letter case.
func (c Catalog) Find(name string) (Connector, bool) {
	for _, connector := range c {
		full := connector.Class().Name
		simple := full[strings.LastIndex(full, ".")+1:]
		for _, alias := range []string{full, simple, strings.TrimSuffix(simple, "Connector")} {
			if strings.EqualFold(alias, strings.TrimSpace(name)) {
				return connector, true
			}
		}
	}
	return nil, false
}

// Plugins lists the converters, transforms and predicates that any of the connectors can use.
func (c Catalog) Plugins() (all []plugin.Info) {
	for _, connector := range c {
		plugins := connector.Class().Plugins
		if plugins == nil {
			continue
		}
		for _, info := range plugins() {
			if !slices.ContainsFunc(all, func(seen plugin.Info) bool { return seen.Name == info.Name && seen.Kind == info.Kind }) {
				all = append(all, info)
			}
		}
	}
	return all
}

func checkName(name string) error {
	switch {
	case len(name) > 200:
		return errors.New("must be at most 200 bytes long")
	case strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("must not hold control characters")
	case config.Placeholder.MatchString(name):
		return errors.New("must not hold a placeholder")
	case name == "." || name == "..":
		return errors.New("must not be . or .., which no URL can address")
	}
	return nil
}
