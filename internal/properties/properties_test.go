package properties

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func read(t *testing.T, text string) (map[string]string, error) {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return Read(path)
}

func TestJavaSyntax(t *testing.T) {
	values, err := read(t, "\ufeffa = 1 \r\n# note\r\n! note\r\n  b: x \\\r\n   y\r\nc=${env:C}\\u00e9\\\\\r\nblank=\r\nbare")
	require.NoError(t, err)
	require.Equal(t, map[string]string{"a": "1", "b": "x y", "c": `${env:C}é\`, "blank": "", "bare": ""}, values)
}

func TestErrorsQuoteNothing(t *testing.T) {
	for _, text := range []string{`password=hunter2\uZZ`, "p\x00=\x00hunter2"} {
		_, err := read(t, text)
		require.ErrorContains(t, err, "not a properties file")
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestStraySpacesAndOtherLineEnds(t *testing.T) {
	for _, end := range []string{"\n", "\r", " \t\r\n"} {
		values, err := read(t, strings.ReplaceAll("# caf\xe9\njaas=Module \\\n  password=x\nnext=1\n", "\n", end))
		require.NoError(t, err)
		require.Equal(t, map[string]string{"jaas": "Module password=x", "next": "1"}, values, "%q", end)
	}
}

func TestAValueIsNeverAltered(t *testing.T) {
	for _, text := range []string{"password=caf\xe9", `password=\ud83d\ude00`} {
		_, err := read(t, text)
		require.ErrorContains(t, err, "not UTF-8")
	}
}
