// Package properties reads Java properties files, as Kafka's tools take them.
package properties

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"
)

// lineEnd takes in the spaces before it, which would turn a backslash that continues the line into an escape.
var lineEnd = regexp.MustCompile(`[ \t]*(\r\n?|\n)`)

// Read gives a UTF-8 file's keys and their values, trimmed. ${...} is left as
// it stands. Errors never quote the file, which may hold secrets.
func Read(path string) (map[string]string, error) {
	data, err := os.ReadFile(path) //nolint:gosec // The operator names the file.
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse is Read for a file's contents. The path only names it in errors.
func Parse(path string, data []byte) (map[string]string, error) {
	text := lineEnd.ReplaceAllString(strings.TrimPrefix(string(data), "\ufeff"), "\n")
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	loaded, err := loader.LoadBytes([]byte(text + "\n"))
	if err != nil || strings.ContainsRune(text, 0) {
		return nil, fmt.Errorf(`%s is not a properties file: write key=value lines in UTF-8, and each backslash in a value as \\`, path)
	}
	values := loaded.Map()
	for key, value := range values {
		if strings.ContainsRune(value, utf8.RuneError) {
			return nil, fmt.Errorf(`%s has a value that is not UTF-8: save the file as UTF-8, and write characters beyond \uFFFF without escapes`, path)
		}
		values[key] = strings.TrimSpace(value)
	}
	return values, nil
}
