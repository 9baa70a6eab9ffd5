package connect

import (
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/lifeboat-dr/lifeboat/connect/config"
)

// The keys that every connector has.
var (
	Name = config.String("name").Required().Check(checkName).
		Doc("The connector's name, unique within the site. Offsets are kept under it.")
	ClassName = config.String("connector.class").Required().
			Doc("The kind of connector. The prefix `lifeboat.` and the suffix `Connector` may be left out.")
	TasksMax = config.Int("tasks.max").Default(1).Min(1).Max(100).
			Doc("The most tasks to run. A connector whose work cannot be divided runs one.")
)

// Class describes a kind of connector.
type Class struct {
	// Name is the value of connector.class, such as "lifeboat.SourceConnector".
	Name string
	Type Type
	Role Role
	// Keys need not list Name, ClassName and TasksMax.
	Keys []config.Definition
	// Check, which may be nil, tests rules that span keys. It is called only
	// when each key is valid by itself, and must not use the network.
	Check func(config.Values) error
}

// AllKeys returns the common keys, unless the class declares them itself, and then its own.
func (c Class) AllKeys() []config.Definition {
	common := slices.DeleteFunc([]config.Definition{Name, ClassName, TasksMax}, func(key config.Definition) bool {
		return slices.ContainsFunc(c.Keys, func(own config.Definition) bool { return own.Spec().Name == key.Spec().Name })
	})
	return append(common, c.Keys...)
}

// Review validates a whole configuration.
func (c Class) Review(values config.Values) config.Review {
	keys := c.AllKeys()
	review := config.Check(keys, values)
	if len(review.Errors) == 0 && c.Check != nil {
		if err := c.Check(values); err != nil {
			review.Refuse(ClassName.Name(), config.RedactValues(keys, values, err.Error()))
		}
	}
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

func checkName(name string) error {
	switch {
	case len(name) > 200:
		return errors.New("must be at most 200 bytes long")
	case strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("must not hold control characters")
	case name == "." || name == "..":
		return errors.New("must not be . or .., which no URL can address")
	}
	return nil
}
