package table

import (
	"bytes"
	"encoding/csv"
	"slices"
	"strings"
)

// splitter splits lines into cells. A line without quotes is split without copying.
type splitter struct {
	separator byte
	cells     [][]byte
	quoted    *csv.Reader
	pending   bytes.Buffer
}

// split returns cells that are valid until the next call, and whether the last one's quote is still open.
func (s *splitter) split(text []byte) (cells [][]byte, isQuoteOpen bool) {
	s.cells = s.cells[:0]
	if s.separator == ' ' {
		if text = bytes.TrimSpace(text); bytes.IndexByte(text, '"') >= 0 {
			return s.splitQuoted(text)
		}
		s.cells = slices.AppendSeq(s.cells, bytes.FieldsSeq(text))
		return s.cells, false
	}
	// Cells are too short for bytes.IndexByte to be faster.
	cells, separator, start := s.cells, s.separator, 0
	for i, b := range text {
		switch b {
		case separator:
			cells, start = append(cells, trim(text[start:i])), i+1
		case '"':
			return s.splitQuoted(text)
		}
	}
	s.cells = append(cells, trim(text[start:]))
	return s.cells, false
}

func trim(cell []byte) []byte {
	isGraphicASCII := func(b byte) bool { return b > ' ' && b < 0x7f }
	if len(cell) == 0 || isGraphicASCII(cell[0]) && isGraphicASCII(cell[len(cell)-1]) {
		return cell
	}
	return bytes.TrimSpace(cell)
}

func (s *splitter) splitQuoted(text []byte) (cells [][]byte, isQuoteOpen bool) {
	if s.quoted == nil {
		s.quoted = csv.NewReader(&s.pending)
		s.quoted.Comma = rune(s.separator)
		s.quoted.LazyQuotes, s.quoted.ReuseRecord, s.quoted.FieldsPerRecord = true, true, -1
		// Trimming would remove the empty cells between tabs.
		s.quoted.TrimLeadingSpace = s.separator != '\t'
	}
	s.pending.Write(text)
	s.pending.WriteByte('\n')
	// With lazy quotes and any number of fields, no text is malformed.
	fields, _ := s.quoted.Read()
	for _, field := range fields {
		isQuoteOpen = strings.HasSuffix(field, "\n")
		// Some exports wrap cells in quotes twice.
		s.cells = append(s.cells, []byte(strings.Trim(strings.TrimSpace(field), `"`)))
	}
	return s.cells, isQuoteOpen
}
