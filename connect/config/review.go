package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Finding is something wrong with one key.
type Finding struct {
	Key  string
	Text string
}

func (f Finding) String() string { return f.Key + ": " + f.Text }

// Review is the verdict on a configuration. Only errors stop it being used.
type Review struct {
	Errors   []Finding
	Warnings []Finding
}

// Refuse adds an error.
func (r *Review) Refuse(key, text string) { r.Errors = append(r.Errors, Finding{key, text}) }

// Summary lists the errors in the form of Kafka Connect: a count, then one a line.
func (r Review) Summary() string {
	lines := []string{fmt.Sprintf("Connector configuration is invalid and contains the following %d error(s):", len(r.Errors))}
	for _, finding := range r.Errors {
		lines = append(lines, finding.String())
	}
	return strings.Join(lines, "\n")
}

// Check validates every declared key and judges the undeclared ones.
func Check(keys []Definition, values Values) Review {
	var review Review
	for _, key := range keys {
		if err := key.Validate(values); err != nil {
			review.Refuse(key.Spec().Name, RedactValues(keys, values, err.Error()))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if _, declared := find(keys, name); !declared {
			review.judgeUnknown(keys, name, values[name])
		}
	}
	return review
}

// judgeUnknown refuses a key whose author would be harmed by its being ignored.
// Numbers only tune a connector, so a misspelt one is no more than a warning.
func (r *Review) judgeUnknown(keys []Definition, name, value string) {
	plain := normalize(name)
	nearest, edits := nearestKey(keys, plain)
	hint := fmt.Sprintf("the nearest real key is %q", nearest.Name)
	switch reason := unsupported(plain, value); {
	case reason != "":
		r.Refuse(name, "is not supported: "+reason+"; "+hint)
	case edits <= 2 && nearest.Type != TypeLong:
		r.Refuse(name, "is not a key, and ignoring it could change what is replicated; "+hint)
	default:
		r.Warnings = append(r.Warnings, Finding{name, "is not a key and has no effect; " + hint})
	}
}

var separators = strings.NewReplacer("_", ".", "-", ".")

func normalize(name string) string {
	return separators.Replace(strings.ToLower(strings.TrimSpace(name)))
}

func nearestKey(keys []Definition, name string) (nearest Spec, edits int) {
	for i, key := range keys {
		if d := distance(name, key.Spec().Name); i == 0 || d < edits {
			nearest, edits = key.Spec(), d
		}
	}
	return nearest, edits
}

// distance is the number of single-byte edits between a and b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
