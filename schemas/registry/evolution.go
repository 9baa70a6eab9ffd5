package registry

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/hamba/avro/v2"

	"github.com/lifeboat-dr/lifeboat/schemas"
)

// level says which ways a new schema is checked, and against how many versions.
type level struct{ backward, forward, transitive bool }

var levels = map[string]level{
	"NONE":                {},
	"BACKWARD":            {backward: true},
	"BACKWARD_TRANSITIVE": {backward: true, transitive: true},
	"FORWARD":             {forward: true},
	"FORWARD_TRANSITIVE":  {forward: true, transitive: true},
	"FULL":                {backward: true, forward: true},
	"FULL_TRANSITIVE":     {backward: true, forward: true, transitive: true},
}

func (c *call) level() level { return levels[levelSetting.effective(c.state, c.subject)] }

// history lists the versions that a new one is checked against.
func (c *call) history() []version {
	versions := live(c.subjects[c.subject])
	if c.level().transitive {
		return versions
	}
	return versions[max(0, len(versions)-1):]
}

// incompatibilities lists what is wrong with candidate as a successor of the
// newest of earlier that it cannot follow.
func (c *call) incompatibilities(candidate version, earlier []version) (problems []string, err error) {
	schema, err := c.resolve(candidate.Schema)
	if err == nil {
		err = checkDefaults(schema)
	}
	if err != nil {
		return nil, invalidSchema(err)
	}
	rule := c.level()
	if problems = c.streamProblems(schema, earlier); len(problems) > 0 || rule == (level{}) {
		return problems, nil
	}
	for _, v := range slices.Backward(earlier) {
		if err := c.ctx.Err(); err != nil {
			return nil, err
		}
		old, err := c.resolve(v.Schema)
		if err != nil {
			return []string{fmt.Sprintf("version %d cannot be compared: %v", v.Version, err)}, nil
		}
		if rule.backward {
			problems = appendPrefixed(problems, fmt.Sprintf("the new schema cannot read version %d: ", v.Version), compare(schema, old))
		}
		if rule.forward {
			problems = appendPrefixed(problems, fmt.Sprintf("version %d cannot read the new schema: ", v.Version), compare(old, schema))
		}
		if len(problems) > 0 {
			break
		}
	}
	return problems, nil
}

// streamProblems holds the stream's subject, at every level, to fields that are
// added at the end and have defaults.
func (c *call) streamProblems(schema avro.Schema, earlier []version) []string {
	if len(earlier) == 0 {
		return nil
	}
	last := earlier[len(earlier)-1]
	old, err := c.resolve(last.Schema)
	if err != nil || !schemas.IsStream(old) {
		return nil
	}
	rule := fmt.Sprintf("a stream's schema may only add fields to version %d, at the end and with defaults: ", last.Version)
	if err := schemas.Extends(schema, old); err != nil {
		return []string{rule + err.Error()}
	}
	return appendPrefixed(nil, rule, compare(schema, old))
}

func appendPrefixed(list []string, prefix string, items []string) []string {
	for _, item := range items {
		list = append(list, prefix+item)
	}
	return list
}

func testCompatibility(c *call) (any, error) {
	earlier := c.history()
	if text := chi.URLParam(c.request, "version"); text != "" {
		// A first version is compatible with the latest of none.
		if first := len(earlier) == 0 && (text == "-1" || strings.EqualFold(text, "latest")); !first {
			v, err := c.pick(live(c.subjects[c.subject]))
			if err != nil {
				return nil, err
			}
			earlier = []version{v}
		}
	}
	candidate, err := c.submitted()
	if err != nil {
		return nil, err
	}
	problems, err := c.incompatibilities(candidate, earlier)
	return struct {
		Compatible bool     `json:"is_compatible"`
		Messages   []string `json:"messages"`
	}{len(problems) == 0, append([]string{}, problems...)}, err
}
