package mongosink

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/connect/plugin"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/internal/shelljson"
)

// renamer gives the new name of a field, whose path starts with its parent's new one.
type renamer func(path, name string) string

func (r renamer) step(d *draft) error {
	return cmp.Or(
		edit(func(key bson.Raw) bson.Raw { return r.apply("key.", key) }).onKey(d),
		edit(func(value bson.Raw) bson.Raw { return r.apply("value.", value) }).onValue(d))
}

// apply moves renamed fields to the end, and does not look into arrays, as in Java.
// A field whose new name is taken keeps its old one, where Java drops it.
func (r renamer) apply(prefix string, document bson.Raw) bson.Raw {
	kept, moved := make([]byte, 0, len(document)), []byte(nil)
	var taken map[string]bool
	for old, value := range mongodb.Fields(document) {
		name, into := string(old), &kept
		if wanted := r(prefix+name, name); wanted != name {
			if taken == nil {
				taken = namesOf(document)
			}
			if !taken[wanted] {
				taken[name], taken[wanted] = false, true
				name, into = wanted, &moved
			}
		}
		if isObject(value) {
			value.Value = r.apply(prefix+name+".", value.Value)
		}
		*into = mongodb.AppendField(*into, name, value)
	}
	return bsoncore.BuildDocument(nil, kept, moved)
}

func namesOf(document bson.Raw) map[string]bool {
	names := map[string]bool{}
	for name := range mongodb.Fields(document) {
		names[string(name)] = true
	}
	return names
}

// readRules reads a JSON list of objects, and gives the named texts of each.
func readRules(list string, names ...string) (rules [][]string, err error) {
	parsed, err := shelljson.Setting(list)
	if parsed.Type != bson.TypeArray {
		return nil, cmp.Or(err, errors.New("must be a JSON list"))
	}
	for _, item := range mongodb.Fields(parsed.Value) {
		members, _ := item.DocumentOK()
		var rule []string
		for _, name := range names {
			value, ok := field(members, name).StringValueOK()
			if !ok || strings.ContainsRune(value, 0) {
				return nil, fmt.Errorf("each item must have the texts %s", strings.Join(names, ", "))
			}
			rule = append(rule, value)
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

func renameByMapping(list string) (step, error) {
	rules, err := readRules(list, "oldName", "newName")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", renameMappings.Name(), err)
	}
	names := map[string]string{}
	for _, rule := range rules {
		names[rule[0]] = rule[1]
	}
	return renamer(func(path, name string) string {
		if wanted, listed := names[path]; listed {
			return wanted
		}
		return name
	}).step, nil
}

type patternRule struct {
	path, name *regexp.Regexp
	template   string
}

func readPatternRules(list string) ([]patternRule, error) {
	texts, err := readRules(list, "regexp", "pattern", "replace")
	rules := make([]patternRule, len(texts))
	for i, text := range texts {
		rule := &rules[i]
		if rule.path, err = plugin.WholeMatch(text[0]); err != nil {
			break
		}
		if rule.name, err = regexp.Compile(text[1]); err != nil {
			break
		}
		if rule.template, err = plugin.Template(rule.name, text[2]); err != nil {
			break
		}
	}
	return rules, err
}

func renameByPattern(list string) (step, error) {
	rules, err := readPatternRules(list)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", renamePatterns.Name(), err)
	}
	// Records mostly repeat their paths, and a look-up is far cheaper than the patterns.
	const mostBytes = 1 << 20
	known, size := map[[2]string]string{}, 0
	return renamer(func(path, name string) string {
		if wanted, found := known[[2]string{path, name}]; found {
			return wanted
		}
		wanted := name
		for _, rule := range rules {
			if rule.path.MatchString(path) {
				wanted = rule.name.ReplaceAllString(wanted, rule.template)
			}
		}
		if size += len(path); size > mostBytes {
			known, size = map[[2]string]string{}, len(path)
		}
		known[[2]string{path, name}] = wanted
		return wanted
	}).step, nil
}
