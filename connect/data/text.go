package data

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The layouts in which Kafka Connect prints the logical types.
const (
	dateLayout      = time.DateOnly
	timeLayout      = "15:04:05.000Z"
	timestampLayout = dateLayout + "T" + timeLayout
)

// FormatFloat prints a float of that many bits in Java's notation.
func FormatFloat(f float64, bits int) string { return string(AppendFloat(nil, f, bits)) }

// AppendFloat is FormatFloat without an allocation.
func AppendFloat(out []byte, f float64, bits int) []byte {
	start := len(out)
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(out, "NaN"...)
	case math.IsInf(f, 1):
		return append(out, "Infinity"...)
	case math.IsInf(f, -1):
		return append(out, "-Infinity"...)
	case size == 0 || size >= 1e-3 && size < 1e7:
		if out = strconv.AppendFloat(out, f, 'f', -1, bits); !slices.Contains(out[start:], '.') {
			out = append(out, ".0"...)
		}
		return out
	}
	// Java writes two digits at least, and the nearest two: 4.9E-324 for 5E-324.
	if out = strconv.AppendFloat(out, f, 'E', -1, bits); !slices.Contains(out[start:], '.') {
		out = strconv.AppendFloat(out[:start], f, 'E', 1, bits)
	}
	exponent := start + slices.Index(out[start:], 'E') + 1
	power, _ := strconv.ParseInt(string(out[exponent:]), 10, 16)
	return strconv.AppendInt(out[:exponent], power, 10)
}

// FormatTime prints a time of day, a date or a timestamp, whichever the instant looks like.
func FormatTime(t time.Time) string {
	switch millis := t.UnixMilli(); {
	case millis < DayMillis:
		return t.UTC().Format(timeLayout)
	case millis%DayMillis == 0:
		return t.UTC().Format(dateLayout)
	}
	return t.UTC().Format(timestampLayout)
}

// Scalar prints text, a number or a boolean as Java does.
func Scalar(value any) (text string, ok bool) {
	switch v := value.(type) {
	case float32:
		return FormatFloat(float64(v), 32), true
	case float64:
		return FormatFloat(v, 64), true
	case string, bool, int8, int16, int32, int64, Decimal:
		return fmt.Sprint(v), true
	}
	return "", false
}

// Infer reads text as the narrowest boolean, number or time that it spells. Any other text stays text.
func Infer(text string) Typed {
	switch text {
	case "null":
		return Typed{}
	case "true", "false":
		return physical(text == "true")
	}
	if number, err := ParseDecimal(text); err == nil {
		return inferNumber(number)
	}
	for name, layout := range map[string]string{DateName: dateLayout, TimeName: timeLayout, TimestampName: timestampLayout} {
		if len(text) != len(layout) {
			continue
		}
		if t, err := time.Parse(layout, text); err == nil {
			if name == TimeName {
				t = t.AddDate(1970, 0, 0)
			}
			return Typed{Logical(name, false), t}
		}
	}
	return physical(text)
}

func physical(value any) Typed { return Typed{&Schema{Type: TypeOf(value)}, value} }

func inferNumber(number Decimal) Typed {
	f, _ := strconv.ParseFloat(number.String(), 64)
	switch n := number.Int64(); {
	case math.Abs(f) < 1<<63 && f == float64(n):
		return physical(narrowest(n))
	case number.Scale > 0 && f != math.Trunc(f) && !math.IsInf(float64(float32(f)), 0):
		return physical(float32(f))
	}
	schema := Logical(DecimalName, false)
	schema.Parameters = []Parameter{{"scale", strconv.Itoa(number.Scale)}}
	return Typed{schema, number}
}

func narrowest(n int64) any {
	switch n {
	case int64(int8(n)):
		return int8(n)
	case int64(int16(n)):
		return int16(n)
	case int64(int32(n)):
		return int32(n)
	}
	return n
}

// Saturate cuts off a number's fraction as Java's casts do: to the nearest long, or for any other type to the nearest int.
func Saturate(f float64, target Type) int64 {
	switch {
	case math.IsNaN(f):
		return 0
	case target != TypeInt64:
		return int64(max(math.MinInt32, min(f, math.MaxInt32)))
	case f >= math.MaxInt64:
		return math.MaxInt64
	}
	return int64(max(f, math.MinInt64))
}

// Integer gives n as a value of an integer type, keeping its low bits, and reports whether it fits.
func Integer(kind Type, n int64) (value any, fits bool) {
	switch kind {
	case TypeInt8:
		return int8(n), n == int64(int8(n))
	case TypeInt16:
		return int16(n), n == int64(int16(n))
	case TypeInt32:
		return int32(n), n == int64(int32(n))
	}
	return n, true
}

// Int64 widens a value of any integer type.
func Int64(value any) (n int64, ok bool) {
	switch v := value.(type) {
	case int8:
		return int64(v), true
	case int16:
		return int64(v), true
	case int32:
		return int64(v), true
	case int64:
		return v, true
	}
	return 0, false
}

// ParseNumber reads text as a number of the type. Its error does not quote the text.
func ParseNumber(kind Type, text string) (any, error) {
	switch kind {
	case TypeFloat32:
		if f, err := strconv.ParseFloat(strings.TrimSpace(text), 32); err == nil {
			return float32(f), nil
		}
	case TypeFloat64:
		if f, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil {
			return f, nil
		}
	case TypeInt8, TypeInt16, TypeInt32, TypeInt64:
		n, err := strconv.ParseInt(text, 10, 64)
		if value, fits := Integer(kind, n); err == nil && fits {
			return value, nil
		}
	}
	return nil, fmt.Errorf("not a number that fits %s", kind)
}
