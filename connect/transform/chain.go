package transform

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/connect/plugin"
)

// The keys that name a connector's chain.
var (
	TransformAliases = config.List("transforms").
				Doc("Aliases of the transforms to apply, in order. Each has `transforms.<alias>.type`, its options, and perhaps `predicate` and `negate`.")
	PredicateAliases = config.List("predicates").Doc("Aliases of predicates. Each has `predicates.<alias>.type` and its options.")

	negate = config.Bool("negate")
)

// Step is one transform of a chain, with its predicate applied.
type Step struct {
	Class string
	Apply Transform
}

// Chain builds the transforms that a connector's configuration names.
func Chain(values config.Values) (steps []Step, err error) {
	predicates := map[string]Predicate{}
	err = eachAlias(PredicateAliases, values, func(alias, class string, options config.Values) (err error) {
		predicates[alias], err = Predicates.Build(class, options)
		return err
	})
	if err != nil {
		return nil, err
	}
	err = eachAlias(TransformAliases, values, func(_, class string, options config.Values) error {
		apply, err := newStep(class, options, predicates)
		steps = append(steps, Step{class, apply})
		return err
	})
	return steps, err
}

func eachAlias(list config.Key[[]string], values config.Values, build func(alias, class string, options config.Values) error) error {
	aliases := list.Get(values)
	for i, alias := range aliases {
		prefix := list.Name() + "." + alias
		options := plugin.Under(values, prefix+".")
		class := strings.TrimSpace(options["type"])
		delete(options, "type")
		if class == "" || slices.Index(aliases, alias) != i {
			return fmt.Errorf("%s must be listed once in %s, and needs %s.type", alias, list.Name(), prefix)
		}
		if err := build(alias, class, options); err != nil {
			return fmt.Errorf("%s: %w", prefix, err)
		}
	}
	// A mask that was set up but not listed would let the data through.
	for key := range plugin.Under(values, list.Name()+".") {
		if !slices.ContainsFunc(aliases, func(alias string) bool { return strings.HasPrefix(key, alias+".") }) {
			return fmt.Errorf("%s.%s would have no effect; list its alias in %[1]s, or remove it", list.Name(), key)
		}
	}
	return nil
}

func newStep(class string, options config.Values, predicates map[string]Predicate) (Transform, error) {
	if err := negate.Validate(options); err != nil {
		return nil, fmt.Errorf("negate %w", err)
	}
	alias, negated := strings.TrimSpace(options["predicate"]), negate.Get(options)
	delete(options, "predicate")
	delete(options, negate.Name())
	apply, err := Transforms.Build(class, options)
	if err != nil || alias == "" && !negated {
		return apply, err
	}
	selects := predicates[alias]
	if selects == nil {
		return nil, fmt.Errorf("predicate %q is not listed in predicates", alias)
	}
	return func(r *data.Record) (bool, error) {
		if selects(r) == negated {
			return true, nil
		}
		return apply(r)
	}, nil
}
