package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Type is the name that Kafka Connect gives to a kind of value.
type Type string

// The kinds of value.
const (
	TypeString   Type = "STRING"
	TypePassword Type = "PASSWORD"
	TypeLong     Type = "LONG"
	TypeBoolean  Type = "BOOLEAN"
	TypeList     Type = "LIST"
)

// String declares a text key. A password inside a URI is masked in replies.
func String(name string) Key[string] {
	return Key[string]{
		spec:   Spec{Name: name, Type: TypeString},
		parse:  func(text string) (string, error) { return text, nil },
		format: func(value string) string { return value },
	}
}

// Password declares a secret. Replies mask all of it, or, if it is a URI, the
// secrets inside it.
func Password(name string) Key[string] {
	key := String(name)
	key.spec.Type = TypePassword
	return key
}

// Int declares a whole number.
func Int(name string) Key[int64] {
	return Key[int64]{
		spec:   Spec{Name: name, Type: TypeLong},
		parse:  parseInt,
		format: func(value int64) string { return strconv.FormatInt(value, 10) },
		number: func(value int64) int64 { return value },
	}
}

// Millis declares a duration, written in milliseconds.
func Millis(name string) Key[time.Duration] {
	return Key[time.Duration]{
		spec:   Spec{Name: name, Type: TypeLong},
		parse:  parseMillis,
		format: func(value time.Duration) string { return strconv.FormatInt(value.Milliseconds(), 10) },
		number: time.Duration.Milliseconds,
	}
}

// Bool declares a key that is true or false, in any letter case.
func Bool(name string) Key[bool] {
	return Key[bool]{spec: Spec{Name: name, Type: TypeBoolean}, parse: parseBool, format: strconv.FormatBool}
}

// List declares a comma-separated list. Blank items are dropped.
func List(name string) Key[[]string] {
	return Key[[]string]{
		spec:   Spec{Name: name, Type: TypeList},
		parse:  parseList,
		format: func(items []string) string { return strings.Join(items, ",") },
	}
}

func parseInt(text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("must be a whole number, not %q", text)
	}
	return n, nil
}

func parseMillis(text string) (time.Duration, error) {
	const longest = math.MaxInt64 / int64(time.Millisecond)
	n, err := parseInt(text)
	if err != nil || n > longest || n < -longest {
		return 0, fmt.Errorf("must be a number of milliseconds up to %d, not %q", longest, text)
	}
	return time.Duration(n) * time.Millisecond, nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true":
		return true, nil
	case "false":
		return false, nil
	}
	return false, fmt.Errorf("must be true or false, not %q", text)
}

func parseList(text string) ([]string, error) {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	if len(items) == 0 {
		return nil, fmt.Errorf("must name at least one item, not %q", text)
	}
	return items, nil
}
