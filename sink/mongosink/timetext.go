package mongosink

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // A container may have no zones of its own.

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/connect/config"
)

// isoLike takes what the Java connector's default pattern takes.
const isoLike = "yyyy-MM-dd['T'][ ][HH:mm:ss[.][SSSSSS][SSS][ ][X][VV][ ]['['VV']']]"

// timeFormat is a pattern of Java's DateTimeFormatter. The transforms' patterns are
// SimpleDateFormat's, which has no optional parts and reads fractions and bad dates otherwise.
type timeFormat struct {
	// Each group of matcher is named after its pattern letter, or B for a month's name.
	matcher *regexp.Regexp
	zones   map[string]*time.Location
}

// newTimeConversion leaves a value that it cannot read, for the server to refuse.
func newTimeConversion(values config.Values) (edit, error) {
	pattern, language := cmp.Or(timePattern.Get(values), isoLike), strings.ToLower(timeLanguage.Get(values))
	format, hasWords, err := parseTimeFormat(pattern)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", timePattern.Name(), err)
	}
	if first, _, _ := strings.Cut(language, "-"); hasWords && first != "" && first != "en" {
		return nil, fmt.Errorf("%s: only English names of months and days are known", timeLanguage.Name())
	}
	name := timeField.Get(values)
	return func(document bson.Raw) bson.Raw {
		value := field(document, name)
		millis, ok := value.AsInt64OK()
		if text, isText := value.StringValueOK(); isText {
			millis, ok = format.millis(text)
		}
		if !ok {
			return document
		}
		return with(document, name, date(millis))
	}, nil
}

func parseTimeFormat(pattern string) (_ *timeFormat, hasWords bool, err error) {
	var expression strings.Builder
	for rest := pattern; rest != ""; {
		c, length := rest[0], 1
		part := regexp.QuoteMeta(rest[:1])
		switch {
		case c == '[':
			part = "(?:"
		case c == ']':
			part = ")?"
		case c == '\'':
			quoted, _, closed := strings.Cut(rest[1:], "'")
			if !closed {
				return nil, false, fmt.Errorf("a quote is never closed in %q", pattern)
			}
			part, length = regexp.QuoteMeta(cmp.Or(quoted, "'")), len(quoted)+2
		case 'a' <= c|0x20 && c|0x20 <= 'z':
			length = len(rest) - len(strings.TrimLeft(rest, rest[:1]))
			if part = timePart(c, length); part == "" {
				return nil, false, fmt.Errorf("the letter %c is not supported; those that are: y u M d E H h a m s S X x Z VV", c)
			}
			hasWords = hasWords || c == 'E' || c == 'a' || c == 'M' && length > 2
		}
		expression.WriteString(part)
		rest = rest[length:]
	}
	matcher, err := regexp.Compile("^" + expression.String() + "$")
	if err != nil {
		return nil, false, fmt.Errorf("the brackets do not match in %q", pattern)
	}
	return &timeFormat{matcher, map[string]*time.Location{}}, hasWords, nil
}

func timePart(letter byte, width int) string {
	const offset = `Z|[+-]\d\d(?::?\d\d)?`
	digits := fmt.Sprintf(`\d{%d}`, width)
	switch {
	case letter == 'M' && width > 2:
		return `(?P<B>[A-Za-z]{3})[a-z]*`
	case letter == 'E':
		return `[A-Z][a-z]+`
	case letter == 'a':
		return `(?P<a>[AaPp])[Mm]`
	case letter == 'V':
		return `(?P<V>` + offset + `|[A-Z][\w/+:-]+)`
	case letter == 'X' || letter == 'x' || letter == 'Z':
		return `(?P<X>` + offset + `)`
	case letter == 'y' || letter == 'u':
		if letter = 'y'; width != 2 {
			digits = `\d{4}`
		}
	case !strings.ContainsRune("MdHhmsS", rune(letter)):
		return ""
	case width == 1 && letter != 'S':
		digits = `\d\d?`
	}
	return fmt.Sprintf("(?P<%c>%s)", letter, digits)
}

func (f *timeFormat) millis(text string) (int64, bool) {
	var parts [128]string
	for i, part := range f.matcher.FindStringSubmatch(text) {
		if name := f.matcher.SubexpNames()[i]; name != "" {
			parts[name[0]] = cmp.Or(parts[name[0]], part)
		}
	}
	number := func(digits string) int { n, _ := strconv.Atoi(digits); return n }
	year, month, day, hour := number(parts['y']), number(parts['M']), number(parts['d']), number(parts['H'])
	if len(parts['y']) == 2 {
		year += 2000
	}
	if named, err := time.Parse("Jan", parts['B']); err == nil {
		month = int(named.Month())
	}
	if parts['h'] != "" {
		if hour = number(parts['h']) % 12; strings.EqualFold(parts['a'], "p") {
			hour += 12
		}
	}
	minute, second := number(parts['m']), number(parts['s'])
	zone := f.zone(cmp.Or(parts['X'], parts['V']))
	if parts['y'] == "" || zone == nil || month < 1 || month > 12 || hour > 23 || minute > 59 || second > 59 {
		return 0, false
	}
	t := time.Date(year, time.Month(month), day, hour, minute, second, 0, zone)
	return t.UnixMilli() + int64(number((parts['S'] + "000")[:3])), t.Day() == day
}

// zone gives nil for a name that is no zone.
func (f *timeFormat) zone(name string) *time.Location {
	if name == "" {
		return time.UTC
	}
	for _, layout := range []string{"Z07", "Z0700", "Z07:00"} {
		if t, err := time.Parse(layout, name); err == nil {
			_, offset := t.Zone()
			return time.FixedZone("", offset)
		}
	}
	if f.zones[name] == nil {
		zone, err := time.LoadLocation(name)
		if err != nil {
			return nil
		}
		f.zones[name] = zone
	}
	return f.zones[name]
}
