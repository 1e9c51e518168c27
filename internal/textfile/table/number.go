package table

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// undecidedMark marks a column in which even a point, as in 1.250, could be a thousands separator.
const undecidedMark = '?'

var decimalMarks = map[string]byte{"point": '.', "comma": ','}

var (
	// ambiguousNumber could have three decimals or be in the thousands.
	ambiguousNumber = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
	groupedNumber   = map[byte]*regexp.Regexp{
		'.': regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$`),
		',': regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$`),
	}
	spacedNumber          = regexp.MustCompile(`^[-+]?\d{1,3}([ '’\x{a0}\x{202f}]\d{3})+([.,]\d*)?$`)
	groupSeparatorRemover = strings.NewReplacer(" ", "", "'", "", "’", "", "\u00a0", "", "\u202f", "")
)

// Number returns the current row's cell as a finite number.
func (r *Reader) Number(column int) (float64, error) { return r.parseNumber(column, r.cells[column]) }

// parseNumber parses digits, which is the column's cell or its numeric part.
func (r *Reader) parseNumber(column int, digits []byte) (float64, error) {
	mark := r.decimalMarks[column]
	if value, ok := ParseDecimal(digits, cmp.Or(mark, '.')); ok {
		return value, nil
	}
	text := string(digits)
	if (mark == undecidedMark || mark == 0 && strings.Contains(text, ",")) && ambiguousNumber.MatchString(text) {
		return 0, r.ambiguityError(column, "could have a decimal mark or a thousands separator; say which with --decimal comma or --decimal point")
	} else if mark == undecidedMark {
		mark = 0
	}
	value, err := parseLocalized(text, mark)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return 0, r.CellError(column, "is not a finite number")
	}
	return value, nil
}

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// ParseDecimal is the hot path of numbers: digits with one mark, small enough that one division rounds exactly
// as strconv would.
func ParseDecimal(cell []byte, mark byte) (float64, bool) {
	sign := 1.0
	if len(cell) > 0 && cell[0] == '-' {
		sign, cell = -1, cell[1:]
	}
	if len(cell) == 0 || len(cell) > len(powersOfTen) {
		return 0, false
	}
	var digits uint64
	decimals := 0
	for i, b := range cell {
		switch {
		case isDigit(b):
			digits = digits*10 + uint64(b-'0')
		case b == mark && decimals == 0 && i < len(cell)-1:
			decimals = len(cell) - 1 - i
		default:
			return 0, false
		}
	}
	return sign * float64(digits) / powersOfTen[decimals], digits <= 1<<53
}

// parseLocalized reads exponents, long numbers, thousands and the other decimal mark.
func parseLocalized(text string, mark byte) (float64, error) {
	if mark != ',' {
		if value, err := strconv.ParseFloat(text, 64); err == nil {
			return value, nil
		}
	}
	text = strings.ReplaceAll(text, "−", "-")
	if spacedNumber.MatchString(text) {
		text = groupSeparatorRemover.Replace(text)
	}
	mark = cmp.Or(inferDecimalMark(text), mark, '.')
	if groupedNumber[mark].MatchString(text) {
		text = strings.ReplaceAll(text, string('.'+','-mark), "")
	}
	return strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
}

// inferDecimalMark returns the decimal mark that a number proves, or 0.
func inferDecimalMark(text string) byte {
	last := strings.LastIndexAny(text, ".,")
	if last < 0 || strings.Trim(text, "0123456789.,+-eE \u00a0\u202f") != "" || ambiguousNumber.MatchString(text) {
		return 0
	}
	if strings.Count(text, text[last:last+1]) == 1 {
		return text[last]
	}
	for mark, grouped := range groupedNumber {
		if grouped.MatchString(text) {
			return mark
		}
	}
	return 0
}
