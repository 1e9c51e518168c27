package gcode

import (
	"bytes"
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"
	"unicode"
)

// maxNumber is far beyond any real value, and keeps all sums and squares finite.
const maxNumber = 1e12

const toUpper = 0xdf

func isDigit(b byte) bool  { return b-'0' < 10 }
func isLetter(b byte) bool { return b&toUpper-'A' < 26 }

func trimLeft(text []byte) []byte {
	for len(text) > 0 && text[0] <= ' ' {
		text = text[1:]
	}
	return text
}

func trimRight(text []byte) []byte {
	for len(text) > 0 && text[len(text)-1] <= ' ' {
		text = text[:len(text)-1]
	}
	return text
}

func firstWord(text []byte) []byte {
	for i, b := range text {
		if b <= ' ' {
			return text[:i]
		}
	}
	return text
}

// Strip returns the command on a line of G-code, without line number, checksum, comment or
// surrounding space. It is empty if the line holds none.
func Strip(line []byte) []byte {
	if at := bytes.IndexByte(line, ';'); at >= 0 {
		line = line[:at]
	}
	line = trimLeft(line)
	if len(line) > 1 && line[0]&toUpper == 'N' && isDigit(line[1]) {
		line = trimLeft(bytes.TrimLeft(line[1:], "0123456789"))
		if at := bytes.LastIndexByte(line, '*'); at >= 0 {
			line = line[:at]
		}
	}
	for len(line) > 0 && line[0] == '(' {
		_, line, _ = bytes.Cut(line, []byte(")"))
		line = trimLeft(line)
	}
	if line = trimRight(line); len(line) == 1 && (line[0] == '%' || line[0] == 0x1a) {
		return nil
	}
	return line
}

// subcode multiplies the digit after the point in a code such as G29.1.
const subcode = 1_000_000

// splitCode splits a command such as "G1 X3" into 'G', 1 and " X3". It refuses a macro.
func splitCode(text []byte) (letter byte, code int, rest []byte, ok bool) {
	if len(text) < 2 || !isDigit(text[1]) {
		return 0, 0, nil, false
	}
	letter = text[0] & toUpper
	i := 1
	for ; i < len(text) && i < 7 && isDigit(text[i]); i++ {
		code = code*10 + int(text[i]-'0')
	}
	if i+1 < len(text) && text[i] == '.' && isDigit(text[i+1]) {
		code += subcode * int(text[i+1]-'0')
		i += 2
	}
	return letter, code, text[i:], letter == 'G' || letter == 'M' || letter == 'T'
}

// words holds a command's parameters by letter.
type words struct {
	present, hasValue uint32
	values            [32]float64
}

func bit(letter byte) uint32 { return 1 << (letter & 31) }

func (w *words) has(letter byte) bool { return w.present&bit(letter) != 0 }

func (w *words) hasXYZ() bool { return w.present&(bit('X')|bit('Y')|bit('Z')) != 0 }

func (w *words) get(letter byte) (float64, bool) {
	return w.values[letter&31], w.hasValue&bit(letter) != 0
}

// getOr returns a letter's value, or the fallback if it has none.
func (w *words) getOr(letter byte, fallback float64) float64 {
	if value, ok := w.get(letter); ok {
		return value
	}
	return fallback
}

// parse reads parameters as firmware does: no space is needed, and E never starts an exponent.
func (w *words) parse(text []byte) error {
	w.present, w.hasValue = 0, 0
	for i := 0; i < len(text); {
		letter := text[i]
		i++
		if !isLetter(letter) {
			if letter != ' ' {
				i += skipDelimited(letter, text[i:])
			}
			continue
		}
		w.present |= bit(letter)
		for i < len(text) && text[i] == ' ' {
			i++
		}
		value, size := parseNumber(text[i:])
		if size == 0 {
			if isNonFiniteLiteral(text[i:]) {
				return fmt.Errorf("%c is not a finite number", letter)
			}
			continue
		}
		if !(value < maxNumber && value > -maxNumber) {
			return fmt.Errorf("%c is too large a number", letter)
		}
		w.values[letter&31] = value
		w.hasValue |= bit(letter)
		i += size
	}
	return nil
}

// parsePlainMove is the fast path for about 90 % of lines: a G0 or G1 with only short numbers, single
// spaces and no comment. It returns false for any other line.
func (w *words) parsePlainMove(line []byte) (ok bool) {
	if len(line) < 5 || line[0] != 'G' || line[1]|1 != '1' {
		return false
	}
	var present uint32
	i := 2
	for i+2 < len(line) && line[i] == ' ' && isLetter(line[i+1]) {
		letter, first, point := line[i+1], i+2, -1
		negative := line[first] == '-'
		if negative {
			first++
		}
		var digits int64
		for i = first; i < len(line); i++ {
			if digit := line[i] - '0'; digit < 10 {
				digits = digits*10 + int64(digit)
			} else if line[i] == '.' && point < 0 {
				point = i
			} else {
				break
			}
		}
		if size := i - first; size == 0 || size > 12 || size == 1 && point >= 0 {
			return false
		}
		value := float64(digits)
		if point >= 0 {
			value /= powersOfTen[(i-point-1)&15]
		}
		if negative {
			value = -value
		}
		w.values[letter&31], present = value, present|bit(letter)
	}
	w.present, w.hasValue = present, present
	return i == len(line) || i+1 == len(line) && line[i] == '\r'
}

// skipDelimited returns the length of a comment, string, checksum or unfilled slicer placeholder that
// opener starts.
func skipDelimited(opener byte, rest []byte) int {
	kind := bytes.IndexByte([]byte(`("{[*`), opener)
	if kind < 0 {
		return 0
	}
	if end := bytes.IndexByte(rest, ")\"}]\n"[kind]); end >= 0 {
		return end + 1
	}
	return len(rest)
}

func isNonFiniteLiteral(text []byte) bool {
	text = bytes.TrimPrefix(text, []byte("-"))
	return hasPrefixFold(text, "nan") || hasPrefixFold(text, "inf")
}

func hasPrefixFold(text []byte, prefix string) bool {
	if len(text) < len(prefix) {
		return false
	}
	for i := range len(prefix) {
		if (text[i]^prefix[i])&toUpper != 0 {
			return false
		}
	}
	return true
}

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// parseNumber reads a decimal with no exponent. The size is 0 if there is none.
func parseNumber(text []byte) (value float64, size int) {
	first, sign := 0, 1.0
	if len(text) > 0 && text[0] == '-' {
		first, sign = 1, -1
	} else if len(text) > 0 && text[0] == '+' {
		first = 1
	}
	var digits int64
	size = first
	for ; size < len(text) && isDigit(text[size]); size++ {
		digits = digits*10 + int64(text[size]-'0')
	}
	count, decimals := size-first, 0
	if size < len(text) && text[size] == '.' {
		for size++; size < len(text) && isDigit(text[size]); size++ {
			digits = digits*10 + int64(text[size]-'0')
			decimals++
		}
	}
	switch count += decimals; {
	case count == 0:
		return 0, 0
	case count >= len(powersOfTen):
		// The integer would overflow or lose precision.
		value, _ = strconv.ParseFloat(string(text[:size]), 64)
		return min(max(value, -maxNumber), maxNumber), size
	}
	return sign * float64(digits) / powersOfTen[decimals], size
}

// parseFloat reads a macro's parameter, which may have an exponent.
func parseFloat(text []byte) (value float64, ok bool) {
	value, size := parseNumber(text)
	if size < len(text) {
		var err error
		if value, err = strconv.ParseFloat(string(text), 64); err != nil {
			return 0, false
		}
	}
	if size == 0 || !(math.Abs(value) < maxNumber) {
		return 0, false
	}
	return value, true
}

// params yields the NAME=value pairs of a macro. A value may be quoted.
func params(text []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for len(text) > 0 {
			word := firstWord(text)
			key, value, metadata := bytes.Cut(word, []byte("="))
			rest := text[len(word):]
			if len(value) > 0 && (value[0] == '"' || value[0] == '\'') {
				value, rest, _ = bytes.Cut(text[len(key)+2:], value[:1])
			}
			if metadata && !yield(key, value) {
				return
			}
			text = trimLeft(rest)
		}
	}
}

// printable replaces control characters and invalid UTF-8, so that a job's text is safe on a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}

func equalFold(text []byte, word string) bool {
	return len(text) == len(word) && hasPrefixFold(text, word)
}
