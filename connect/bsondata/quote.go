package bsondata

import (
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// unescaped are the categories that Java's driver writes as they are, within the first plane.
var unescaped = []*unicode.RangeTable{unicode.Ll, unicode.Lu, unicode.Lo, unicode.Lt, unicode.N, unicode.Zs, unicode.P, unicode.S}

var plainByte = func() (plain [256]bool) {
	for c := ' '; c <= '~'; c++ {
		plain[c] = c != '"' && c != '\\'
	}
	return plain
}()

func quoted(text string) []byte { return appendQuoted(nil, []byte(text)) }

func appendQuoted(out, text []byte) []byte {
	out = append(out, '"')
	for {
		n := 0
		for n < len(text) && plainByte[text[n]] {
			n++
		}
		if out = append(out, text[:n]...); n == len(text) {
			return append(out, '"')
		}
		r, size := decodeRune(text[n:])
		out, text = appendEscaped(out, r), text[n+size:]
	}
}

func appendEscaped(out []byte, r rune) []byte {
	const special, short, digits = "\"\\\b\t\n\f\r", `"\btnfr`, "0123456789abcdef"
	if i := strings.IndexRune(special, r); i >= 0 {
		return append(out, '\\', short[i])
	}
	if r <= 0xffff && unicode.In(r, unescaped...) {
		return utf8.AppendRune(out, r)
	}
	for _, unit := range utf16.AppendRune(make([]uint16, 0, 2), r) {
		out = append(out, '\\', 'u', digits[unit>>12], digits[unit>>8&15], digits[unit>>4&15], digits[unit&15])
	}
	return out
}

// decodeRune reads bad UTF-8 as Java does, with one replacement for a whole
// sequence that is cut short or spells a surrogate. Go has one for each byte.
func decodeRune(text []byte) (rune, int) {
	r, size := utf8.DecodeRune(text)
	if r != utf8.RuneError || size > 1 {
		return r, size
	}
	for size < min(len(text), 3) && text[size]&0xc0 == 0x80 && (text[0] == 0xed || !utf8.FullRune(text[:size+1])) {
		size++
	}
	return r, size
}

// validText gives the string that Java reads from the bytes.
func validText(text []byte) string {
	if utf8.Valid(text) {
		return string(text)
	}
	var valid []byte
	for len(text) > 0 {
		r, size := decodeRune(text)
		valid, text = utf8.AppendRune(valid, r), text[size:]
	}
	return string(valid)
}
