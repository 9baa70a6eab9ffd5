package provider

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect/config"
)

// shortest is the length below which hiding a value would garble all text, and protect nothing.
const shortest = 4

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// Resolved is a configuration with its placeholders filled in.
type Resolved struct {
	Values config.Values
	// secrets finds what was filled in, and placeholders says what for, by lower-case text.
	secrets      *regexp.Regexp
	placeholders map[string]string
}

// hideAll covers the forms in which errors quote a value: whole, by list item or line, and escaped.
func (r *Resolved) hideAll(hidden map[string]string) {
	r.placeholders = map[string]string{}
	for value, placeholder := range hidden {
		for _, part := range append(strings.FieldsFunc(value, func(c rune) bool { return c == ',' || c == '\n' }), value) {
			if part = strings.TrimSpace(part); len(part) < shortest {
				continue
			}
			quoted := strconv.Quote(part)
			for _, form := range []string{part, quoted[1 : len(quoted)-1]} {
				r.placeholders[strings.ToLower(form)] = placeholder
			}
		}
	}
	forms := slices.SortedFunc(maps.Keys(r.placeholders), func(a, b string) int { return len(b) - len(a) })
	for i, form := range forms {
		forms[i] = regexp.QuoteMeta(form)
	}
	if len(forms) > 0 {
		var err error
		if r.secrets, err = regexp.Compile("(?i)" + strings.Join(forms, "|")); err != nil {
			r.secrets = regexp.MustCompile(`(?s).+`) // too much to look for, so nothing is shown
		}
	}
}

// Hide puts the placeholders back wherever text quotes what they stood for.
func (r Resolved) Hide(text string) string {
	if r.secrets == nil {
		return text
	}
	return r.secrets.ReplaceAllStringFunc(text, func(secret string) string {
		return cmp.Or(r.placeholders[strings.ToLower(secret)], config.Masked)
	})
}

// HideJSON is Hide for each string of a valid JSON text.
func (r Resolved) HideJSON(text []byte) []byte {
	if r.secrets == nil {
		return text
	}
	return jsonString.ReplaceAllFunc(text, func(literal []byte) []byte {
		var plain string
		_ = json.Unmarshal(literal, &plain) // it is valid
		literal, _ = json.Marshal(r.Hide(plain))
		return literal
	})
}
