package mongodb

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPatternsChooseNamespaces(t *testing.T) {
	for _, c := range []struct {
		include, exclude string
		chosen, left     []Namespace
	}{
		{"", "", []Namespace{"a.b", "localization.x", "a.systemic", "a.system.js", "a.system.buckets.x"},
			[]Namespace{"admin.x", "local.x", "config.x", "__lifeboat.checkpoints", "a.system.views", "a.system.profile"}},
		{"shop", "", []Namespace{"shop.a.b", "shop.line\nbreak"}, []Namespace{"shop2.a", "Shop.a", "a.shop"}},
		{"shop.o?,*.log_*", "", []Namespace{"shop.oé", "x.log_", "x.log_a.b"}, []Namespace{"shop.o", "shop.oab", "x.a.log_b"}},
		{`a+(b).[c]\*`, "", []Namespace{"a+(b).[c]*"}, []Namespace{"aab.c", "a+(b).[c]x"}},
		{"a.series", "", []Namespace{"a.system.buckets.series"}, []Namespace{"a.series\n", "a.system.buckets.other"}},
		{"a", "a.tmp*,b", []Namespace{"a.x"}, []Namespace{"a.tmp", "a.system.buckets.tmp1", "b.x"}},
		{"admin", "", nil, []Namespace{"admin.x"}},
	} {
		list := func(text string) []string { return strings.FieldsFunc(text, func(r rune) bool { return r == ',' }) }
		require.NoError(t, CheckPatterns(list(c.include+","+c.exclude)))
		filter := Patterns{Include: list(c.include), Exclude: list(c.exclude)}.Compile()
		for _, ns := range c.chosen {
			require.True(t, filter.Has(ns), "%q lacks %q", c.include, ns)
			require.True(t, filter.Reaches(ns.Database()), ns)
		}
		for _, ns := range c.left {
			require.False(t, filter.Has(ns), "%q has %q", c.include, ns)
		}
	}
}

func TestOnlyAWholeExclusionHidesADatabase(t *testing.T) {
	filter := Patterns{Exclude: []string{"a", "b.*", "c.x*"}}.Compile()
	for database, reached := range map[string]bool{"a": false, "b": false, "c": true, "admin": false} {
		require.Equal(t, reached, filter.Reaches(database), database)
	}
}

func TestPatternThatCanMatchNothingIsRefused(t *testing.T) {
	for _, text := range []string{"", ".", "a.", ".b", "a b", "^shop$", "/shop/", `a.b\`} {
		require.Error(t, CheckPatterns([]string{"fine", text}), text)
	}
}
