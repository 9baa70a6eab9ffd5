// Package plugin describes the parts that a connector's configuration names by
// class: converters, transforms and predicates.
package plugin

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect/config"
)

// Kind is a plugin's type as REST shows it.
type Kind string

// The kinds of plugin.
const (
	Converter       Kind = "converter"
	HeaderConverter Kind = "header_converter"
	Transformation  Kind = "transformation"
	Predicate       Kind = "predicate"
)

// Info is what REST shows of a plugin.
type Info struct {
	// Name is the Java class that the plugin stands for.
	Name string
	Kind Kind
	Keys []config.Definition
}

// Is reports whether name is the full or the simple class name, in any letter case.
func (i Info) Is(name string) bool {
	name = strings.TrimSpace(name)
	simple := i.Name[strings.LastIndex(i.Name, ".")+1:]
	return strings.EqualFold(name, i.Name) || strings.EqualFold(name, simple)
}

// Class makes plugins of the type T.
type Class[T any] struct {
	Info
	// New is given values that passed Keys. It must not use the network.
	New func(config.Values) (T, error)
}

// Set is the classes of one kind.
type Set[T any] []Class[T]

// Find looks a class up by name.
func (s Set[T]) Find(name string) (Class[T], error) {
	for _, class := range s {
		if class.Is(name) {
			return class, nil
		}
	}
	return Class[T]{}, fmt.Errorf("%q is not built in, and Java classes cannot be loaded; "+
		"GET /connector-plugins?connectorsOnly=false lists those that are", name)
}

// Build validates the options and makes a plugin. An unknown option is an
// error, since ignoring it would change the records.
func (s Set[T]) Build(name string, options config.Values) (none T, err error) {
	class, err := s.Find(name)
	if err != nil {
		return none, err
	}
	var names []string
	for _, key := range class.Keys {
		names = append(names, key.Spec().Name)
	}
	for _, option := range slices.Sorted(maps.Keys(options)) {
		if !slices.Contains(names, option) {
			return none, fmt.Errorf("%s is not an option of %s, which has %q", option, class.Name, names)
		}
	}
	for _, key := range class.Keys {
		if err := key.Validate(options); err != nil {
			return none, fmt.Errorf("%s %w", key.Spec().Name, err)
		}
	}
	return class.New(options)
}

// Infos lists the classes.
func (s Set[T]) Infos() (infos []Info) {
	for _, class := range s {
		infos = append(infos, class.Info)
	}
	return infos
}

// Under returns the values whose keys start with prefix, without it.
func Under(values config.Values, prefix string) config.Values {
	options := config.Values{}
	for key, value := range values {
		if option, ok := strings.CutPrefix(key, prefix); ok {
			options[option] = value
		}
	}
	return options
}

// Choice declares a key that is one of a few words, in any letter case.
func Choice(name string, words ...string) config.Key[string] {
	return config.String(name).Check(func(value string) error {
		if !slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(word, value) }) {
			return fmt.Errorf("must be one of %s, not %q", strings.Join(words, ", "), value)
		}
		return nil
	})
}
