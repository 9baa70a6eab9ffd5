package shelljson

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

var (
	errUnclosed = errors.New("a quote is never closed")
	errEscape   = errors.New("a backslash starts no valid escape")
	errNumber   = errors.New("not a number, or a whole number of more than 64 bits")
)

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func (p *parser) word() string {
	p.peek()
	from := p.at
	for p.at < len(p.text) {
		r, size := utf8.DecodeRuneInString(p.text[p.at:])
		if r != '$' && r != '_' && !unicode.IsLetter(r) && (p.at == from || !unicode.IsDigit(r)) {
			break
		}
		p.at += size
	}
	return p.text[from:p.at]
}

func (p *parser) stringValue() error {
	var start int32
	start, p.out = bsoncore.ReserveLength(p.out)
	err := p.quoted()
	p.out = bsoncore.UpdateLength(append(p.out, 0), start, int32(len(p.out))-start-3)
	return err
}

// quoted appends the text between the quote that is next and its partner.
func (p *parser) quoted() error {
	text, quote := p.text, p.text[p.at]
	for p.at++; ; {
		end := p.at
		for end < len(text) && text[end] != quote && text[end] != '\\' {
			end++
		}
		if end == len(text) {
			return errUnclosed
		}
		p.out, p.at = append(p.out, text[p.at:end]...), end
		if text[end] == quote {
			p.at++
			return nil
		}
		if err := p.escape(); err != nil {
			return err
		}
	}
}

func (p *parser) escape() error {
	const letters, meanings = `'"\/bfnrt`, "'\"\\/\b\f\n\r\t"
	if p.at+1 == len(p.text) {
		return errUnclosed
	}
	if i := strings.IndexByte(letters, p.text[p.at+1]); i >= 0 {
		p.out, p.at = append(p.out, meanings[i]), p.at+2
		return nil
	}
	r, ok := codeUnit(p.text[p.at:])
	if !ok {
		return errEscape
	}
	p.at += len(`\u0000`)
	low, _ := codeUnit(p.text[p.at:])
	switch pair := utf16.DecodeRune(r, low); {
	case pair != unicode.ReplacementChar:
		p.out, p.at = utf8.AppendRune(p.out, pair), p.at+len(`\u0000`)
	case utf16.IsSurrogate(r):
		// Java stores half a pair as if it were a character.
		p.out = append(p.out, 0xe0|byte(r>>12), 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f)
	default:
		p.out = utf8.AppendRune(p.out, r)
	}
	return nil
}

func codeUnit(text string) (rune, bool) {
	if len(text) < len(`\u0000`) || !strings.HasPrefix(text, `\u`) {
		return 0, false
	}
	unit, err := strconv.ParseUint(text[2:6], 16, 16)
	return rune(unit), err == nil
}

func (p *parser) number() (bson.Type, error) {
	from, whole := p.at, true
	for p.at++; p.at < len(p.text); p.at++ {
		c := p.text[p.at]
		if c <= ' ' || c == ',' || c == '}' || c == ']' || c == ')' {
			break
		}
		whole = whole && isDigit(c)
	}
	digits := p.text[from:p.at]
	if !whole {
		if !isDigit(digits[len(digits)-1]) && digits != "-Infinity" {
			return 0, errNumber
		}
		var err error
		p.out, err = appendDouble(p.out, digits)
		return bson.TypeDouble, err
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return 0, errNumber
	}
	if int64(int32(n)) == n {
		p.out = bsoncore.AppendInt32(p.out, int32(n))
		return bson.TypeInt32, nil
	}
	p.out = bsoncore.AppendInt64(p.out, n)
	return bson.TypeInt64, nil
}

func appendDouble(out []byte, digits string) ([]byte, error) {
	f, err := strconv.ParseFloat(digits, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) || strings.Contains(digits, "_") {
		return out, errNumber
	}
	if math.IsNaN(f) {
		// Go's NaN has another last bit.
		f = math.Float64frombits(0x7ff8 << 48)
	}
	return bsoncore.AppendDouble(out, f), nil
}

// regex reads /pattern/options.
func (p *parser) regex() error {
	from := p.at + 1
	for p.at++; p.at < len(p.text) && p.text[p.at] != '/'; p.at++ {
		if p.text[p.at] == '\\' && p.at+1 < len(p.text) {
			p.at++
		}
	}
	if p.at == len(p.text) {
		return errors.New("a regular expression is never closed")
	}
	pattern, rest := p.text[from:p.at], p.text[p.at+1:]
	options := rest[:len(rest)-len(strings.TrimLeft(rest, "imxs"))]
	p.at += 1 + len(options)
	value, ok := regexOf(pattern, options)
	if !ok {
		return errors.New("a regular expression holds the character U+0000")
	}
	p.out = append(p.out, value.Value...)
	return nil
}
