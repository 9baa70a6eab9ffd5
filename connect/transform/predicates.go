package transform

import (
	"slices"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/connect/plugin"
)

// Predicate selects the records that a transform applies to.
type Predicate func(*data.Record) bool

var (
	topicPattern = config.String("pattern").Required().Doc("A regular expression that must match the whole topic name.")
	wantedHeader = config.String("name").Required().Doc("The name of the header.")
)

// Predicates are the standard predicates.
var Predicates = plugin.Set[Predicate]{
	predicate("TopicNameMatches", func(options config.Values) (Predicate, error) {
		pattern, err := plugin.WholeMatch(topicPattern.Get(options))
		return func(r *data.Record) bool { return pattern.MatchString(r.Topic) }, err
	}, topicPattern),
	predicate("HasHeaderKey", func(options config.Values) (Predicate, error) {
		name := wantedHeader.Get(options)
		return func(r *data.Record) bool {
			return slices.ContainsFunc(r.Headers, func(h data.Header) bool { return h.Name == name })
		}, nil
	}, wantedHeader),
	predicate("RecordIsTombstone", func(config.Values) (Predicate, error) {
		return func(r *data.Record) bool { return r.Value.Value == nil }, nil
	}),
}

func predicate(name string, build func(config.Values) (Predicate, error), keys ...config.Definition) plugin.Class[Predicate] {
	return plugin.Class[Predicate]{Name: java + "predicates." + name, Kind: plugin.Predicate, Keys: keys, New: build}
}
