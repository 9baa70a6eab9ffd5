// Package records makes a connector out of a task that only gives or takes
// records. It adds what Kafka Connect's runtime does: converters, transforms,
// error handling, topic creation and offsets.
package records

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/convert"
	"github.com/lifeboat-dr/lifeboat/connect/plugin"
	"github.com/lifeboat-dr/lifeboat/connect/transform"
)

// Plugins lists the converters, transforms and predicates.
func Plugins() []plugin.Info {
	return slices.Concat(convert.Converters.Infos(), convert.HeaderConverters.Infos(), transform.Transforms.Infos(), transform.Predicates.Infos())
}

var (
	keyConverter    = config.String("key.converter").Default(convert.JSONClass).Doc("The format of keys. Its options go under `key.converter.`.")
	valueConverter  = config.String("value.converter").Default(convert.JSONClass).Doc("The format of values. Its options go under `value.converter.`.")
	headerConverter = config.String("header.converter").Default(convert.SimpleHeaderClass).
			Doc("The format of headers. Its options go under `header.converter.`.")

	commonKeys = []config.Definition{
		keyConverter, valueConverter, headerConverter, transform.TransformAliases, transform.PredicateAliases,
		tolerance, retryTimeout, retryMaxDelay, logErrors, logMessages,
	}
	// commonFamilies start the keys that newPipeline and checkOverrides judge.
	commonFamilies = []string{
		"key.converter.", "value.converter.", "header.converter.", "transforms.", "predicates.",
		"producer.override.", "consumer.override.", "admin.override.",
	}
)

// extend adds what all record connectors have to a class.
func extend(class connect.Class, checks ...func(config.Values) error) connect.Class {
	class.Keys = slices.Concat(class.Keys, commonKeys)
	class.Families = slices.Concat(class.Families, commonFamilies)
	class.Plugins = Plugins
	class.Check = func(values config.Values) error {
		if _, err := newPipeline(values); err != nil {
			return err
		}
		if err := checkOverrides(class.Keys, values); err != nil {
			return err
		}
		for _, check := range checks {
			if check == nil {
				continue
			}
			if err := check(values); err != nil {
				return err
			}
		}
		return nil
	}
	return class
}

// fixedOverrides are client settings that may be stated, because they hold anyway.
var fixedOverrides = map[string][]string{
	"producer.override.acks":               {"all", "-1"},
	"producer.override.enable.idempotence": {"true"},
	"consumer.override.isolation.level":    {"read_committed"},
	"consumer.override.enable.auto.commit": {"false"},
}

func checkOverrides(keys []config.Definition, values config.Values) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		client, _, isOverride := strings.Cut(name, ".override.")
		declared := slices.ContainsFunc(keys, func(key config.Definition) bool { return key.Spec().Name == name })
		if !isOverride || declared || !slices.Contains([]string{"producer", "consumer", "admin"}, client) {
			continue
		}
		allowed, fixed := fixedOverrides[name]
		if !fixed {
			return fmt.Errorf("%s cannot be honoured, since all tasks share the site's Kafka client; remove it", name)
		}
		if !slices.Contains(allowed, strings.ToLower(strings.TrimSpace(values[name]))) {
			return fmt.Errorf("%s can only be %s", name, allowed[0])
		}
	}
	return nil
}
