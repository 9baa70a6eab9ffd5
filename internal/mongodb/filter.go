package mongodb

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// Patterns choose namespaces. A pattern is "database" or "database.collection",
// where * stands for any run of characters and ? for one. A backslash takes the
// next character as it is. No Include means everything; Exclude wins.
type Patterns struct {
	Include []string `bson:"include,omitempty" json:"include,omitempty"`
	Exclude []string `bson:"exclude,omitempty" json:"exclude,omitempty"`
}

// Equal reports whether both list the same patterns.
func (p Patterns) Equal(other Patterns) bool {
	return slices.Equal(p.Include, other.Include) && slices.Equal(p.Exclude, other.Exclude)
}

// Within reports whether p plainly chooses nothing that the other does not.
func (p Patterns) Within(other Patterns) bool {
	subset := func(some, all []string) bool {
		return !slices.ContainsFunc(some, func(text string) bool { return !slices.Contains(all, text) })
	}
	return subset(other.Exclude, p.Exclude) && (len(other.Include) == 0 || len(p.Include) > 0 && subset(p.Include, other.Include))
}

// Exactly gives the pattern that matches one name and no other.
func Exactly(name string) string {
	return strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`).Replace(name)
}

// NotMatching gives those of the patterns that do not match a namespace.
func NotMatching(patterns []string, ns Namespace) []string {
	return slices.DeleteFunc(slices.Clone(patterns), func(text string) bool { return Patterns{Include: []string{text}}.Compile().Has(ns) })
}

// CheckNames says which of the names is not database.collection.
func CheckNames(names []string) error {
	for _, name := range names {
		if ns := Namespace(name); ns.Collection() == "" || !IsDatabaseName(ns.Database()) {
			return fmt.Errorf("%q is not a collection's name: write database.collection", name)
		}
	}
	return nil
}

// CheckPatterns says which pattern can match no namespace.
func CheckPatterns(patterns []string) error {
	for _, text := range patterns {
		database, collection, dotted := strings.Cut(text, ".")
		switch {
		case database == "" || dotted && collection == "":
			return fmt.Errorf("%q lacks a name: write database or database.collection, with * for any text", text)
		case strings.ContainsAny(database, `/ "$`):
			return fmt.Errorf("%q cannot name a database: patterns are globs such as shop.order_*, divided by commas", text)
		case (len(text)-len(strings.TrimRight(text, `\`)))%2 == 1:
			return errors.New("a pattern ends in a backslash: write two for a real one")
		}
	}
	return nil
}

// Filter is Patterns made ready to match.
type Filter struct {
	Patterns
	include, exclude []pattern
}

type pattern struct {
	database, collection *regexp.Regexp
	wholeDatabase        bool
}

// Compile prepares patterns that CheckPatterns accepts.
func (p Patterns) Compile() *Filter {
	return &Filter{Patterns: p, include: compile(p.Include), exclude: compile(p.Exclude)}
}

func compile(texts []string) []pattern {
	patterns := make([]pattern, len(texts))
	for i, text := range texts {
		database, collection, dotted := strings.Cut(text, ".")
		if !dotted {
			collection = "*"
		}
		patterns[i] = pattern{
			database:      regexp.MustCompile(`(?s)\A` + globToRegexp(database) + `\z`),
			collection:    regexp.MustCompile(`(?s)\A` + globToRegexp(collection) + `\z`),
			wholeDatabase: collection == "*",
		}
	}
	return patterns
}

func globToRegexp(glob string) string {
	var expr strings.Builder
	escaped := false
	for _, char := range glob {
		switch {
		case !escaped && char == '\\':
			escaped = true
			continue
		case !escaped && char == '*':
			expr.WriteString(".*")
		case !escaped && char == '?':
			expr.WriteString(".")
		default:
			expr.WriteString(regexp.QuoteMeta(string(char)))
		}
		escaped = false
	}
	return expr.String()
}

// Has reports whether a collection or view is chosen. A time-series collection's
// buckets go by its name.
func (f *Filter) Has(ns Namespace) bool {
	if !ns.HoldsUserData() {
		return false
	}
	visible := ns.Visible()
	matches := func(p pattern) bool {
		return p.database.MatchString(visible.Database()) && p.collection.MatchString(visible.Collection())
	}
	return (len(f.include) == 0 || slices.ContainsFunc(f.include, matches)) && !slices.ContainsFunc(f.exclude, matches)
}

// Reaches reports whether anything in a database could be chosen.
func (f *Filter) Reaches(database string) bool {
	return Namespace(database).HoldsUserData() &&
		(len(f.include) == 0 || slices.ContainsFunc(f.include, func(p pattern) bool { return p.database.MatchString(database) })) &&
		!slices.ContainsFunc(f.exclude, func(p pattern) bool { return p.wholeDatabase && p.database.MatchString(database) })
}

// EventMatch is a change stream $match that spares the server and the network
// the writes that Has would turn away. It is nil if everything is chosen. It
// lets through more than Has does, never less: all DDL, and all buckets of a
// database that is included.
func (f *Filter) EventMatch() bson.D {
	var chosen bson.D
	if len(f.include) > 0 {
		included := eventClauses(f.include)
		for _, p := range f.include {
			included = append(included, eventClause(p.database.String(), `\A`+regexp.QuoteMeta(bucketsPrefix)))
		}
		chosen = append(chosen, bson.E{Key: "$or", Value: included})
	}
	// Buckets are named apart from their collection, so only an exclusion of a
	// whole database may be applied to them here.
	var excluded bson.A
	for _, p := range f.exclude {
		collection := p.collection.String()
		if !p.wholeDatabase {
			collection = `\A(?!` + regexp.QuoteMeta(bucketsPrefix) + `)` + collection
		}
		excluded = append(excluded, eventClause(p.database.String(), collection))
	}
	if len(excluded) > 0 {
		chosen = append(chosen, bson.E{Key: "$nor", Value: excluded})
	}
	if chosen == nil {
		return nil
	}
	notWrite := bson.D{{Key: "operationType", Value: bson.D{{Key: "$nin", Value: bson.A{"insert", "update", "replace", "delete"}}}}}
	return bson.D{{Key: "$or", Value: bson.A{chosen, notWrite}}}
}

func eventClauses(patterns []pattern) bson.A {
	clauses := make(bson.A, len(patterns))
	for i, p := range patterns {
		clauses[i] = eventClause(p.database.String(), p.collection.String())
	}
	return clauses
}

func eventClause(database, collection string) bson.D {
	return bson.D{{Key: "ns.db", Value: bson.Regex{Pattern: database}}, {Key: "ns.coll", Value: bson.Regex{Pattern: collection}}}
}
