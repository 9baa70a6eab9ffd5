package mongosink

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect/config"
)

const overridePrefix = "topic.override."

// topic is what the configuration says to do with one topic's records.
type topic struct {
	place placer
	// Either changes is set, or steps and onValue are.
	changes         *changeRules
	steps           []step
	onValue, onNull model
	series          *series

	maxBatch         int
	ordered          bool
	tolerant, logged bool
	restFor          time.Duration
	restEvery        int64
	// batches counts those written, for the rests.
	batches int64
}

func newTopic(name string, values config.Values) (*topic, error) {
	t := &topic{
		maxBatch: cmp.Or(int(maxBatch.Get(values)), math.MaxInt), ordered: ordered.Get(values),
		tolerant: !strings.EqualFold(cmp.Or(tolerance.Get(values), commonTolerance.Get(values), "none"), "none"),
		logged:   logErrors.Default(commonLogErrors.Get(values)).Get(values),
		restFor:  restFor.Get(values), restEvery: restEvery.Get(values),
	}
	var badPlace, badSeries, badSteps, badModels error
	t.place, badPlace = newPlacer(name, values)
	t.series, badSeries = newSeries(values)
	if handler.Get(values) != "" {
		t.changes, t.ordered = &changeRules{dropNulls: handlerNulls.Get(values), skipDrops: skipDrops.Get(values)}, true
		if !slices.Equal(chain.Get(values), chain.Get(nil)) {
			badSteps = fmt.Errorf("%s is not run on change events; remove it, and shape them with the source's pipeline", chain.Name())
		}
		return t, cmp.Or(badPlace, badSeries, badSteps)
	}
	makeID, badID := newIDMaker(values)
	t.steps, badSteps = newSteps(values, makeID)
	t.onValue, t.onNull, badModels = newModels(values, makeID)
	return t, cmp.Or(badPlace, badSeries, badID, badSteps, badModels)
}

// overrides gives the keys that are set for single topics, by topic.
func overrides(values config.Values) (map[string]config.Values, error) {
	keys := slices.Concat(topicKeys, []config.Definition{commonTolerance, commonLogErrors})
	// A topic's name may hold dots, so the key is the longest one that fits the end.
	slices.SortFunc(keys, func(a, b config.Definition) int { return len(b.Spec().Name) - len(a.Spec().Name) })
	byTopic := map[string]config.Values{}
	for _, full := range slices.Sorted(maps.Keys(values)) {
		rest, isOverride := strings.CutPrefix(full, overridePrefix)
		if !isOverride {
			continue
		}
		i := slices.IndexFunc(keys, func(key config.Definition) bool { return strings.HasSuffix(rest, "."+key.Spec().Name) })
		if i < 0 {
			return nil, fmt.Errorf("%s does not end in a key that one topic can have; connection and converter keys hold for all", full)
		}
		key := keys[i].Spec().Name
		name := strings.TrimSuffix(rest, "."+key)
		if byTopic[name] == nil {
			byTopic[name] = config.Values{}
		}
		byTopic[name][key] = values[full]
		if err := keys[i].Validate(byTopic[name]); err != nil {
			return nil, fmt.Errorf("%s %w", full, err)
		}
	}
	return byTopic, nil
}

func topicNamed(name string, values, own config.Values) (*topic, error) {
	values = maps.Clone(values)
	maps.Copy(values, own)
	t, err := newTopic(name, values)
	if err != nil && len(own) > 0 {
		return nil, fmt.Errorf("for topic %s: %w", name, err)
	}
	return t, err
}

// checkTopics builds the rules of each topic that is named, and those of all others.
func checkTopics(values config.Values) error {
	own, err := overrides(values)
	if err != nil {
		return err
	}
	names := config.List("topics").Default([]string{"any"}).Get(values)
	for _, name := range slices.Concat(names, slices.Sorted(maps.Keys(own))) {
		if _, err := topicNamed(name, values, own[name]); err != nil {
			return err
		}
	}
	return nil
}
