// Package config declares connector settings. A key is declared once, and
// parsing, validation, masking and the reference page all follow from that.
package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Values is a connector's configuration as Kafka Connect keeps it: flat text.
type Values map[string]string

// Definition is a key of any type.
type Definition interface {
	Spec() Spec
	// Validate says what is wrong with the key's value, without naming the key.
	Validate(Values) error
}

// Spec describes a key to people and to REST clients.
type Spec struct {
	Name     string
	Type     Type
	Doc      string
	Required bool
	// Default is the default as text, or nil if there is none.
	Default *string
}

// Key is a setting whose value is a T. Its builder methods return a copy.
type Key[T any] struct {
	spec     Spec
	fallback T
	parse    func(string) (T, error)
	format   func(T) string
	// number gives the quantity that Min and Max bound.
	number func(T) int64
	checks []func(T) error
}

// Default sets the value that an absent or blank key has.
func (k Key[T]) Default(value T) Key[T] {
	k.fallback, k.spec.Default = value, new(k.format(value))
	return k
}

// Required makes an absent or blank value an error.
func (k Key[T]) Required() Key[T] {
	k.spec.Required = true
	return k
}

// Doc sets the text of the reference page and the REST definition.
func (k Key[T]) Doc(text string) Key[T] {
	k.spec.Doc = text
	return k
}

// Check adds a rule for values that people give. Defaults are not checked.
func (k Key[T]) Check(rule func(T) error) Key[T] {
	k.checks = append(slices.Clip(k.checks), rule)
	return k
}

// Min sets the lowest value of an Int or a Millis key.
func (k Key[T]) Min(limit int64) Key[T] {
	return k.Check(func(value T) error {
		if n := k.number(value); n < limit {
			return fmt.Errorf("must be at least %d, not %d", limit, n)
		}
		return nil
	})
}

// Max sets the highest value of an Int or a Millis key.
func (k Key[T]) Max(limit int64) Key[T] {
	return k.Check(func(value T) error {
		if n := k.number(value); n > limit {
			return fmt.Errorf("must be at most %d, not %d", limit, n)
		}
		return nil
	})
}

// Name returns the key as people write it.
func (k Key[T]) Name() string { return k.spec.Name }

// Spec implements Definition.
func (k Key[T]) Spec() Spec { return k.spec }

// Get returns the key's value, or its default. The values must have been
// validated, which holds for every config that a task is given.
func (k Key[T]) Get(values Values) T {
	text := k.text(values)
	if text == "" {
		return k.fallback
	}
	value, err := k.parse(text)
	if err != nil {
		return k.fallback
	}
	return value
}

// Validate implements Definition.
func (k Key[T]) Validate(values Values) error {
	text := k.text(values)
	if text == "" {
		if k.spec.Required {
			return errors.New("is required")
		}
		return nil
	}
	value, err := k.parse(text)
	if err != nil {
		return err
	}
	for _, check := range k.checks {
		if err := check(value); err != nil {
			return err
		}
	}
	return nil
}

func (k Key[T]) text(values Values) string { return strings.TrimSpace(values[k.spec.Name]) }
