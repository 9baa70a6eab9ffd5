// Package units reads and writes sizes, rates and spans of time as people do.
// Each type is a flag's value, and a plain number in JSON.
package units

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Bytes is a size. A GB is 10⁹ bytes, and a GiB 2³⁰.
type Bytes float64

// Rate is bytes per second.
type Rate float64

// Seconds is a span of time.
type Seconds float64

// The spans longer than a second.
const (
	Minute Seconds = 60
	Hour           = 60 * Minute
	Day            = 24 * Hour
)

// largest keeps every product of a few figures finite.
const largest = 1e18

var (
	quantity  = regexp.MustCompile(`\A(\d+\.?\d*|\.\d+)([a-z]*)\z`)
	sizeUnits = map[string]float64{
		"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "pb": 1e15, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
		"kbit": 1e3 / 8, "mbit": 1e6 / 8, "gbit": 1e9 / 8,
	}
	timeUnits = map[string]float64{
		"s": 1, "sec": 1, "second": 1, "seconds": 1, "m": 60, "min": 60, "minute": 60, "minutes": 60,
		"h": 3600, "hour": 3600, "hours": 3600, "d": 86400, "day": 86400, "days": 86400,
	}
)

func tidy(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), "")) }

func parse(text string, units map[string]float64) (value float64, ok bool) {
	parts := quantity.FindStringSubmatch(text)
	if parts == nil {
		return 0, false
	}
	number, err := strconv.ParseFloat(parts[1], 64)
	unit, known := units[parts[2]]
	return number * unit, err == nil && (known || number == 0 && parts[2] == "") && number*unit <= largest
}

// Set reads a size such as "100GB".
func (b *Bytes) Set(text string) error {
	value, ok := parse(tidy(text), sizeUnits)
	if !ok {
		return fmt.Errorf("%.40q is not a size: write a number and a unit, such as 100GB or 512MiB", text)
	}
	*b = Bytes(value)
	return nil
}

// Set reads a rate such as "5GB/h", "240GB/day" or "100Mbit/s".
func (r *Rate) Set(text string) error {
	size, per, _ := strings.Cut(tidy(text), "/")
	value, ok := parse(size, sizeUnits)
	if !ok || timeUnits[per] == 0 {
		return fmt.Errorf("%.40q is not a rate: write a size per unit of time, such as 5GB/h, 240GB/day or 100Mbit/s", text)
	}
	*r = Rate(value / timeUnits[per])
	return nil
}

// Set reads a span such as "7d", "12h" or "1h30m".
func (s *Seconds) Set(text string) error {
	value, ok := parse(tidy(text), timeUnits)
	if span, err := time.ParseDuration(tidy(text)); !ok && err == nil && span >= 0 {
		value, ok = span.Seconds(), true
	}
	if !ok {
		return fmt.Errorf("%.40q is not a span of time: write a number and a unit, such as 90m, 12h or 7d", text)
	}
	*s = Seconds(value)
	return nil
}

func (Bytes) Type() string   { return "size" }
func (Rate) Type() string    { return "rate" }
func (Seconds) Type() string { return "span" }

// Of gives a duration in seconds, to the millisecond.
func Of(d time.Duration) Seconds { return Seconds(d.Milliseconds()) / 1000 }

// Duration gives the span as a duration, of at most a century.
func (s Seconds) Duration() time.Duration {
	return time.Duration(min(s, 36500*Day) * Seconds(time.Second))
}

// Over is the bytes that pass in a span of time.
func (r Rate) Over(span Seconds) Bytes { return Bytes(float64(r) * float64(span)) }

// At is how long the bytes take at a rate.
func (b Bytes) At(rate Rate) Seconds { return Seconds(float64(b) / float64(rate)) }

func (b Bytes) String() string {
	switch {
	case b == 0:
		return "0"
	case b < 1e3:
		return number(float64(b)) + " B"
	case b < 1e6:
		return number(float64(b)/1e3) + " kB"
	case b < 1e9:
		return number(float64(b)/1e6) + " MB"
	case b < 1e13:
		return number(float64(b)/1e9) + " GB"
	}
	return number(float64(b)/1e12) + " TB"
}

func (r Rate) String() string {
	if r == 0 {
		return "0"
	}
	return r.Over(Hour).String() + "/h"
}

// Bits gives the rate as a link's is given.
func (r Rate) Bits() string { return number(float64(r)*8/1e6) + " Mbit/s" }

func (s Seconds) String() string {
	switch size := Seconds(math.Abs(float64(s))); {
	case size < 2*Minute:
		return strconv.FormatFloat(math.Round(float64(s)*10)/10, 'f', -1, 64) + " s"
	case size < 2*Hour:
		return number(float64(s/Minute)) + " min"
	case size < 3*Day:
		return number(float64(s/Hour)) + " h"
	}
	return number(float64(s/Day)) + " days"
}

// number keeps three significant digits, and all of a whole part.
func number(value float64) string {
	if math.Abs(value) < 100 {
		value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64) // It was just formatted.
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	digits := strconv.FormatFloat(value, 'f', 0, 64)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}
