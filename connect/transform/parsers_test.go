package transform

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/connect/plugin"
)

func TestReadsDates(t *testing.T) {
	for format, text := range map[string]string{
		"yyyyMMddHHmmss":               "20231230232233",
		"yyyy-MM-dd'T'HH:mm:ssXXX":     "2023-12-31T00:52:33+01:30",
		"EEE, d MMM yyyy h:mm:ss a z":  "Sat, 30 Dec 2023 11:22:33 PM GMT",
		"d MMMM yyyy HH:mm:ss.SSS Z''": "30 December 2023 18:22:33.000 -0500'",
	} {
		pattern, err := parseDatePattern(format)
		require.NoError(t, err)
		got, err := pattern.parse(text)
		require.NoError(t, err, format)
		require.Equal(t, time.Date(2023, 12, 30, 23, 22, 33, 0, time.UTC), got, format)
		_, err = pattern.parse(text[:6])
		require.Error(t, err, format)
	}
}

func FuzzDatePattern(f *testing.F) {
	f.Add("yyyy-MM-dd'T'HH:mm:ss.SSSXXX a EEE MMM", "2023-12-31T00:52:33.000Z AM Sun Dec")
	f.Fuzz(func(t *testing.T, format, text string) {
		pattern, err := parseDatePattern(format)
		if err != nil {
			return
		}
		if at, err := pattern.parse(text); err == nil {
			require.Equal(t, len(pattern) == 0, pattern.format(at) == "")
		}
	})
}

func FuzzFieldPath(f *testing.F) {
	f.Add("a.`b.c`.`d\\`.e`")
	f.Fuzz(func(t *testing.T, path string) {
		names, err := splitPath(path)
		if !strings.Contains(path, "`") {
			require.NoError(t, err)
			require.Equal(t, strings.Split(path, "."), names)
		}
	})
}

func FuzzReplacement(f *testing.F) {
	f.Add(`$1x${n}$12\$\\`)
	pattern := regexp.MustCompile(`(a)(?<n>b)`)
	f.Fuzz(func(t *testing.T, replacement string) {
		template, err := plugin.Template(pattern, replacement)
		if !strings.ContainsAny(replacement, `$\`) {
			require.NoError(t, err)
			require.Equal(t, replacement, pattern.ReplaceAllString("ab", template))
		}
	})
}
