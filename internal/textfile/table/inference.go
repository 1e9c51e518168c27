package table

import (
	"cmp"
	"slices"
	"strings"
)

// inferFormat infers each column's decimal mark, and the date order, from the next rows.
func (r *Reader) inferFormat(rows int) {
	provenMarks, ambiguousMark := make([]byte, len(r.Columns)), make([]byte, len(r.Columns))
	hasIntegers := make([]bool, len(r.Columns))
	for i := range rows {
		next, ok := r.lineReader.peek(i)
		if !ok {
			break
		}
		cells, _ := r.splitter.split(next.text)
		for column, cell := range cells[:min(len(cells), len(provenMarks))] {
			if provenMarks[column] != 0 {
				continue
			}
			number, _ := splitUnit(cell)
			text := string(number)
			hasIntegers[column] = hasIntegers[column] || len(text) > 1 && strings.Trim(text, "0123456789") == ""
			if provenMarks[column] = inferDecimalMark(text); ambiguousNumber.MatchString(text) {
				ambiguousMark[column] = text[strings.IndexAny(text, ".,")]
			}
			r.format.DateOrder = cmp.Or(r.format.DateOrder, inferDateOrder(text))
		}
	}
	r.decimalMarks = make([]byte, len(r.Columns))
	for column := range r.decimalMarks {
		r.decimalMarks[column] = cmp.Or(decimalMarks[r.format.Decimal], provenMarks[column], r.chooseDecimalMark(ambiguousMark[column], provenMarks))
		// Semicolons suggest a locale whose thousands separator is the point.
		if r.decimalMarks[column] == 0 && ambiguousMark[column] == '.' && hasIntegers[column] && r.splitter.separator == ';' {
			r.decimalMarks[column] = undecidedMark
		}
	}
}

// chooseDecimalMark returns the decimal mark of a column that proves none, or 0 if it is ambiguous.
// ambiguousMark is the mark in its numbers such as 1,234, if any. Times often keep their point in a
// file of decimal commas, so a point in another column is weak evidence.
func (r *Reader) chooseDecimalMark(ambiguousMark byte, provenMarks []byte) byte {
	commas, points := slices.Contains(provenMarks, ','), slices.Contains(provenMarks, '.')
	switch {
	case ambiguousMark == '.' && points:
		return '.'
	case commas, ambiguousMark == ',' && r.splitter.separator == ';':
		return ','
	case points && ambiguousMark != ',':
		return '.'
	}
	return 0
}
