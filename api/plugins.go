package api

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
)

// group is the one group that all keys are shown in.
const group = "Common"

type pluginBody struct {
	Class   string       `json:"class"`
	Type    connect.Type `json:"type"`
	Version string       `json:"version"`
}

type definitionBody struct {
	Name          string      `json:"name"`
	Type          config.Type `json:"type"`
	Required      bool        `json:"required"`
	Default       *string     `json:"default_value"`
	Importance    string      `json:"importance"`
	Documentation string      `json:"documentation"`
	Group         string      `json:"group"`
	Order         int         `json:"order"`
	// OrderInGroup is what later versions of Kafka Connect call Order.
	OrderInGroup int      `json:"order_in_group"`
	Width        string   `json:"width"`
	DisplayName  string   `json:"display_name"`
	Dependents   []string `json:"dependents"`
}

type valueBody struct {
	Name        string   `json:"name"`
	Value       *string  `json:"value"`
	Recommended []string `json:"recommended_values"`
	Errors      []string `json:"errors"`
	Warnings    []string `json:"warnings,omitempty"`
	Visible     bool     `json:"visible"`
}

type verdictBody struct {
	// Definition is nil for a key that the class does not have.
	Definition *definitionBody `json:"definition"`
	Value      valueBody       `json:"value"`
}

type validationBody struct {
	Name       string        `json:"name"`
	ErrorCount int           `json:"error_count"`
	Groups     []string      `json:"groups"`
	Configs    []verdictBody `json:"configs"`
}

func (s *server) listPlugins(r *http.Request) (reply, error) {
	plugins := []pluginBody{}
	for _, connector := range s.Connectors {
		class := connector.Class()
		plugins = append(plugins, pluginBody{Class: class.Name, Type: class.Type, Version: s.Version})
	}
	if strings.EqualFold(r.URL.Query().Get("connectorsOnly"), "false") {
		for _, info := range s.Connectors.Plugins() {
			plugins = append(plugins, pluginBody{Class: info.Name, Type: connect.Type(info.Kind), Version: s.Version})
		}
	}
	return ok(plugins)
}

func (s *server) describePlugin(r *http.Request) (reply, error) {
	for _, info := range s.Connectors.Plugins() {
		if info.Is(nameOf(r)) {
			return ok(definitionsOf(info.Keys))
		}
	}
	connector, err := s.plane.Plugin(nameOf(r))
	if err != nil {
		return reply{}, err
	}
	return ok(definitionsOf(connector.Class().AllKeys()))
}

func (s *server) validate(r *http.Request) (reply, error) {
	connector, err := s.plane.Plugin(nameOf(r))
	if err != nil {
		return reply{}, err
	}
	values, err := decodeConfig(r)
	if err != nil {
		return reply{}, err
	}
	class := connector.Class()
	sent := cmp.Or(connect.ClassName.Get(values), class.Name)
	if named, found := s.Connectors.Find(sent); !found || named.Class().Name != class.Name {
		return reply{}, problem(http.StatusBadRequest, "connector.class is %s, but the path names %s", sent, class.Name)
	}
	values[connect.ClassName.Name()] = sent
	review, err := s.plane.Validate(values)
	if err != nil {
		return reply{}, err
	}
	return ok(validationBody{
		Name: class.Name, ErrorCount: len(review.Errors), Groups: []string{group}, Configs: verdictsOf(class, values, review),
	})
}

func definitionsOf(keys []config.Definition) []definitionBody {
	definitions := []definitionBody{}
	for i, key := range keys {
		spec, importance := key.Spec(), "MEDIUM"
		if spec.Required {
			importance = "HIGH"
		}
		definitions = append(definitions, definitionBody{
			Name: spec.Name, Type: spec.Type, Required: spec.Required, Default: spec.Default, Importance: importance,
			Documentation: spec.Doc, Group: group, Order: i + 1, OrderInGroup: i + 1,
			Width: "NONE", DisplayName: spec.Name, Dependents: []string{},
		})
	}
	return definitions
}

// verdictsOf lists the class's keys, and then the unknown ones that were sent.
func verdictsOf(class connect.Class, values config.Values, review config.Review) []verdictBody {
	var verdicts []verdictBody
	masked := config.Mask(class.AllKeys(), values)
	add := func(definition *definitionBody, name string, value *string) {
		if sent, ok := masked[name]; ok {
			value = &sent
		}
		delete(masked, name)
		verdicts = append(verdicts, verdictBody{definition, valueBody{
			Name: name, Value: value, Recommended: []string{}, Visible: true,
			Errors: textsFor(name, review.Errors), Warnings: textsFor(name, review.Warnings),
		}})
	}
	for _, definition := range definitionsOf(class.AllKeys()) {
		add(&definition, definition.Name, definition.Default)
	}
	for _, name := range slices.Sorted(maps.Keys(masked)) {
		add(nil, name, nil)
	}
	return verdicts
}

func textsFor(key string, findings []config.Finding) []string {
	texts := []string{}
	for _, finding := range findings {
		if finding.Key == key {
			texts = append(texts, finding.String())
		}
	}
	return texts
}
