package transform

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// datePattern is a pattern of Java's SimpleDateFormat, in UTC and in English.
type datePattern []datePart

// datePart is a run of one pattern letter, or with no letter a literal text.
type datePart struct {
	letter byte
	text   string
}

const (
	readableLetters = "yMdHhmsSaEZXz"
	dateLetters     = readableLetters + "YwD"
)

func parseDatePattern(text string) (pattern datePattern, err error) {
	quoted := false
	for text != "" {
		c := text[0]
		part, length := datePart{text: text[:1]}, 1
		switch {
		case strings.HasPrefix(text, "''"):
			length = 2
		case c == '\'':
			quoted, part.text = !quoted, ""
		case !quoted && c|0x20 >= 'a' && c|0x20 <= 'z':
			if !strings.Contains(dateLetters, text[:1]) {
				return nil, fmt.Errorf("the date pattern has the letter %c; those supported are %s", c, dateLetters)
			}
			length = len(text) - len(strings.TrimLeft(text, text[:1]))
			part = datePart{c, text[:length]}
		}
		if text = text[length:]; part.text != "" {
			pattern = append(pattern, part)
		}
	}
	if quoted {
		return nil, errors.New("the date pattern has a quote that is never closed")
	}
	return pattern, nil
}

// layout gives Go's layout for a part that is not a number, or "".
func (p datePart) layout() string {
	width := min(len(p.text), 4) - 1
	switch p.letter {
	case 'M':
		return []string{"", "", "Jan", "January"}[width]
	case 'E':
		return []string{"Mon", "Mon", "Mon", "Monday"}[width]
	case 'X':
		return []string{"Z07", "Z0700", "Z07:00", "Z07:00"}[width]
	}
	return map[byte]string{'a': "PM", 'Z': "-0700", 'z': "MST"}[p.letter]
}

func (p datePart) numeric() bool { return p.letter != 0 && p.layout() == "" }

func (d datePattern) format(t time.Time) string {
	t = t.UTC()
	// Weeks run from Sunday, and belong to the year of their Saturday.
	saturday := t.AddDate(0, 0, int(time.Saturday-t.Weekday()))
	numbers := map[byte]int{
		'y': t.Year(), 'Y': saturday.Year(), 'w': (saturday.YearDay()-1)/7 + 1, 'M': int(t.Month()), 'd': t.Day(), 'D': t.YearDay(),
		'H': t.Hour(), 'h': (t.Hour()+11)%12 + 1, 'm': t.Minute(), 's': t.Second(), 'S': t.Nanosecond() / 1e6,
	}
	var out []byte
	for _, part := range d {
		switch n := numbers[part.letter]; {
		case part.letter == 0:
			out = append(out, part.text...)
		case !part.numeric():
			out = t.AppendFormat(out, part.layout())
		case part.text == "yy" || part.text == "YY":
			out = fmt.Appendf(out, "%02d", n%100)
		default:
			out = fmt.Appendf(out, "%0*d", len(part.text), n)
		}
	}
	return string(out)
}

var (
	errNoMatch = errors.New("the text does not match the date pattern")
	dateNumber = regexp.MustCompile(`^\d{1,9}`)
	dateWord   = regexp.MustCompile(`^([A-Za-z]+|[+-]\d\d(:?\d\d)?)`)
)

// parse is lenient as Java is: month 13 rolls over, and text after the pattern is ignored.
func (d datePattern) parse(text string) (time.Time, error) {
	f := map[byte]int{'y': 1970, 'M': 1, 'd': 1}
	for i, part := range d {
		word, ok := part.text, strings.HasPrefix(text, part.text)
		if part.numeric() {
			if word = dateNumber.FindString(text); i+1 < len(d) && d[i+1].numeric() {
				word = word[:min(len(word), len(part.text))]
			}
			f[part.letter], ok = part.number(word), word != ""
		} else if part.letter != 0 {
			word = dateWord.FindString(text)
			f[part.letter], ok = part.word(word)
		}
		if !ok {
			return time.Time{}, errNoMatch
		}
		text = text[len(word):]
	}
	hour, has24 := f['H']
	if !has24 {
		hour = f['h']%12 + f['a']
	}
	t := time.Date(f['y'], time.Month(f['M']), f['d'], hour, f['m'], f['s']-f['Z']-f['X']-f['z'], 0, time.UTC)
	return t.Add(time.Duration(f['S']) * time.Millisecond), nil
}

func (p datePart) number(digits string) int {
	n, _ := strconv.Atoi(digits)
	if p.letter == 'y' && len(p.text) <= 2 && len(digits) == 2 {
		// The century that starts 80 years ago.
		first := time.Now().Year() - 80
		return first + (n-first%100+100)%100
	}
	return n
}

// word reads a month, the hours that AM or PM adds, or a zone's offset in seconds.
func (p datePart) word(word string) (value int, ok bool) {
	layouts := map[byte][]string{'M': {"Jan", "January"}, 'E': {"Mon", "Monday"}, 'a': {"PM", "pm"}}[p.letter]
	if layouts == nil {
		if word == "UTC" || word == "GMT" {
			return 0, true
		}
		layouts = []string{"Z07", "Z0700", "Z07:00"}
	}
	for _, layout := range layouts {
		if t, err := time.Parse(layout, word); err == nil {
			if p.letter == 'M' {
				return int(t.Month()), true
			}
			_, offset := t.Zone()
			return t.Hour() + offset, true
		}
	}
	return 0, false
}
