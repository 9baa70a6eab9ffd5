package mongosink

import (
	"bytes"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
)

func newProjection(allows bool, list string) edit {
	var paths []string
	for path := range strings.SplitSeq(list, ",") {
		if path = strings.TrimSpace(path); path != "" {
			paths = append(paths, path)
		}
	}
	if allows {
		return newAllowList(paths)
	}
	return func(document bson.Raw) bson.Raw { return block(document, paths) }
}

// allowList keeps a field only if its own path is listed: `a` alone keeps an empty document, and `a.**` all of it.
type allowList struct {
	// listed also has each path's parents.
	listed map[string]bool
	// starts come from names such as `a*`, and wild from paths such as `a.*.b`.
	starts []string
	wild   [][]string
}

func newAllowList(paths []string) edit {
	a := allowList{listed: map[string]bool{}}
	for _, path := range paths {
		for names := strings.Split(path, "."); len(names) > 0; names = names[:len(names)-1] {
			a.listed[strings.Join(names, ".")] = true
			if slices.Contains(names, "*") {
				a.wild = append(a.wild, names)
			} else if start, open := strings.CutSuffix(names[0], "*"); open && len(names) == 1 {
				a.starts = append(a.starts, start)
			}
		}
	}
	if a.listed["**"] {
		return func(document bson.Raw) bson.Raw { return document }
	}
	return func(document bson.Raw) bson.Raw { return a.project("", document) }
}

func (a allowList) project(prefix string, document bson.Raw) bson.Raw {
	return rewrite(document, func(name []byte, value bson.RawValue) bson.RawValue {
		path := prefix + string(name)
		switch {
		case !a.allows(path):
			return bson.RawValue{}
		case !isContainer(value) || isObject(value) && a.listed[path+".**"]:
			return value
		}
		return within(value, func(inner bson.Raw) bson.Raw { return a.project(path+".", inner) })
	})
}

func (a allowList) allows(path string) bool {
	return a.listed[path] ||
		slices.ContainsFunc(a.starts, func(start string) bool { return strings.HasPrefix(path, start) }) ||
		slices.ContainsFunc(a.wild, func(pattern []string) bool {
			return slices.EqualFunc(pattern, strings.Split(path, "."), func(want, name string) bool { return want == "*" || want == name })
		})
}

// block removes the listed fields. `*` stands for every value that is not a document, and leads into those that are.
func block(document bson.Raw, paths []string) bson.Raw {
	return rewrite(document, func(name []byte, value bson.RawValue) bson.RawValue {
		var deeper []string
		for _, path := range paths {
			first, rest, nested := strings.Cut(path, ".")
			start, open := strings.CutSuffix(first, "*")
			switch {
			case first == "**", first == "*" && !isObject(value):
				return bson.RawValue{}
			case nested && (first == "*" || first == string(name)):
				deeper = append(deeper, rest)
			case !nested && first != "*" && (first == string(name) || open && bytes.HasPrefix(name, []byte(start))):
				return bson.RawValue{}
			}
		}
		if deeper == nil {
			return value
		}
		return within(value, func(inner bson.Raw) bson.Raw { return block(inner, deeper) })
	})
}
