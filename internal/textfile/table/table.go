// Package table reads CSV files and workbooks with their common variations:
// any common separator, decimal commas, titles above the header, units, dates, gzip and .xlsx.
package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"
)

// Limits on a table, all far above real use.
const (
	MaxLineBytes = 1 << 20
	MaxColumns   = 4096
	// MaxEmptyRows limits consecutive empty rows, to twice the capacity of a spreadsheet.
	MaxEmptyRows = 1 << 21
	// MaxBufferedBytes limits a table that must be held in memory: a workbook, or a table with its newest row first.
	MaxBufferedBytes = 512 << 20
	// maxHeaderLine is the last line that may hold the header, and the row count for format inference.
	maxHeaderLine = 100
)

// ErrAmbiguous matches the error for a cell that a Format option must disambiguate.
var ErrAmbiguous = errors.New("is ambiguous")

// ErrNoHeader matches the error for a file in which Options.IsHeader accepts no line.
var ErrNoHeader = errors.New("no header")

// Format resolves the ambiguities of a table. The zero value infers from the content.
type Format struct {
	// Zone is the zone of dates that name none. Nil is UTC, so that a result never depends on the computer.
	Zone *time.Location
	// DateOrder is "dmy" or "mdy", for dates such as 01/02/2026.
	DateOrder string
	// Decimal is "point" or "comma", for numbers such as 1,234.
	Decimal string
}

// Options describe the expected table.
type Options struct {
	Format
	// IsHeader recognises the header among the first rows.
	IsHeader func(Columns) bool
	// ExpectedColumns names the columns that IsHeader looks for, for the message when it finds none.
	ExpectedColumns string
	// Live stops the reader from reading ahead to infer the row order and the format.
	Live bool
	// HandWritten is set if no logger wrote the table, so that its last row is never treated as truncated.
	HandWritten bool
}

// Reader reads a table row by row. Its errors name the file and the line.
type Reader struct {
	Columns Columns
	// OnBadRow, if set, receives the error of each malformed or out-of-order row, which is then skipped.
	OnBadRow func(error)

	name                  string
	format                Format
	lineReader            *lineReader
	splitter              *splitter
	closer                io.Closer
	line                  line
	cells                 [][]byte
	err                   error
	isHandWritten, isLive bool
	isTruncated           bool
	recentLengths         lengthHistory
	// decimalMarks holds each column's decimal mark, or 0 if it is unknown.
	decimalMarks []byte
	// dateColumn is the index of a column that holds the date alone, or -1.
	dateColumn int
	dateTime   dateTimeState
	// header is the header's line, which a logger may repeat when it restarts.
	header []byte
}

// NewReader reads a table of text up to its header. Errors include name.
func NewReader(name string, text io.Reader, options Options) (*Reader, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	r := &Reader{name: name, format: options.Format, isHandWritten: options.HandWritten, isLive: options.Live, lineReader: newLineReader(text)}
	if err := r.findHeader(options); err != nil {
		return nil, err
	}
	r.dateColumn = slices.IndexFunc(r.Columns, func(column Column) bool { return slices.Contains(dateNames, column.Key) })
	preview := maxHeaderLine
	if options.Live {
		preview = 0
	} else {
		r.readUnitsRow()
	}
	r.inferFormat(preview)
	return r, nil
}

func (f Format) validate() error {
	if f.DateOrder != "" && f.DateOrder != dayFirst && f.DateOrder != monthFirst {
		return fmt.Errorf("the date order %q is neither dmy nor mdy", f.DateOrder)
	}
	if f.Decimal != "" && decimalMarks[f.Decimal] == 0 {
		return fmt.Errorf("the decimal mark %q is neither point nor comma", f.Decimal)
	}
	return nil
}

// Close releases the file, if the reader opened one.
func (r *Reader) Close() error {
	if r.closer == nil {
		return nil
	}
	return r.closer.Close()
}

// Next moves to the next row that is not empty. After it returns false, see Err and IsTruncated.
func (r *Reader) Next() bool {
	for skippedCount := 0; r.err == nil; skippedCount++ {
		if skippedCount > MaxEmptyRows {
			r.err = r.LineError(fmt.Errorf("there are more than the limit of %d consecutive empty rows", MaxEmptyRows))
			return false
		}
		if !r.nextRecord() {
			return false
		}
		if isBlank(r.cells) || isComment(r.line.text) || bytes.Equal(r.line.text, r.header) {
			continue
		}
		if r.line.unterminated && !r.isHandWritten && r.isLastRowTruncated() {
			r.isTruncated = true
			return false
		}
		if len(r.cells) != len(r.Columns) && !r.fitToHeader() {
			if r.skipBadRow() {
				continue
			}
			return false
		}
		r.recentLengths.add(len(r.cells[len(r.cells)-1]))
		return true
	}
	return false
}

// restoreRow makes a row that Next has already accepted the current one again.
func (r *Reader) restoreRow(row line) {
	r.line = row
	r.cells, _ = r.splitter.split(row.text)
	r.fitToHeader()
}

// skipBadRow passes the pending error to OnBadRow and clears it. It reports false if reading must stop.
func (r *Reader) skipBadRow() bool {
	if r.OnBadRow == nil || errors.Is(r.err, ErrAmbiguous) {
		return false
	}
	r.OnBadRow(r.err)
	r.err = nil
	return true
}

// nextRecord splits the next line, joined with the following ones if a quoted cell spans lines.
func (r *Reader) nextRecord() bool {
	const maxCellLines = 100
	var ok, isQuoteOpen bool
	if r.line, ok = r.lineReader.next(); !ok {
		r.isTruncated = r.isTruncated || r.lineReader.truncated
		r.err = r.linesError()
		return false
	}
	r.cells, isQuoteOpen = r.splitter.split(r.line.text)
	for joinedCount := 0; isQuoteOpen && !r.line.unterminated; joinedCount++ {
		text := append(bytes.Clone(r.line.text), '\n')
		more, ok := r.lineReader.next()
		if !ok || joinedCount == maxCellLines || len(text) > MaxLineBytes {
			r.err = r.LineError(errors.New("a quote is opened and never closed"))
			return false
		}
		r.line.text, r.line.unterminated = append(text, more.text...), more.unterminated
		r.cells, isQuoteOpen = r.splitter.split(r.line.text)
	}
	return true
}

func (r *Reader) linesError() error {
	if r.lineReader.err == nil {
		return nil
	}
	return fmt.Errorf("%s line %d: %w", r.name, r.lineReader.count+1, r.lineReader.err)
}

// fitToHeader pads a row whose trailing empty cells were omitted, and rejects one with too many.
func (r *Reader) fitToHeader() bool {
	width := len(r.Columns)
	if len(r.cells) > width && !isBlank(r.cells[width:]) {
		r.err = r.LineError(fmt.Errorf("the row has %d cells but the header has %d (a decimal comma needs quotes, or another separator)", len(r.cells), width))
		return false
	}
	for len(r.cells) < width {
		r.cells = append(r.cells, nil)
	}
	r.cells = r.cells[:width]
	return true
}

// Err returns the error that ended iteration, if any.
func (r *Reader) Err() error { return r.err }

// IsTruncated reports whether the file ended within a row, which is then skipped.
func (r *Reader) IsTruncated() bool { return r.isTruncated }

// Name returns the name that errors use for the table.
func (r *Reader) Name() string { return r.name }

// Line returns the current row's line in the file, from 1.
func (r *Reader) Line() int { return r.line.number }

// IsEmpty reports whether the current row's cell is empty. So is any cell of column -1.
func (r *Reader) IsEmpty(column int) bool { return column < 0 || len(r.cells[column]) == 0 }

// Text returns the current row's cell, without surrounding space. Column -1 gives "".
func (r *Reader) Text(column int) string {
	if column < 0 {
		return ""
	}
	return string(r.cells[column])
}

// LineError returns an error that names the file and the current line.
func (r *Reader) LineError(cause error) error {
	return fmt.Errorf("%s line %d: %w", r.name, r.line.number, cause)
}

// CellError returns an error that also quotes a cell. The cause follows, as in "is not a number".
func (r *Reader) CellError(column int, cause string) error {
	return r.LineError(fmt.Errorf("%.40q in column %q %s", r.cells[column], r.Columns[column].Name, cause))
}

func (r *Reader) ambiguityError(column int, cause string) error {
	return r.LineError(fmt.Errorf("%.40q in column %q %w: it %s", r.cells[column], r.Columns[column].Name, ErrAmbiguous, cause))
}

func isBlank(cells [][]byte) bool {
	for _, cell := range cells {
		if len(cell) > 0 {
			return false
		}
	}
	return true
}

var commentPrefix = regexp.MustCompile("^(#( |$)|#(group|datatype|default),|```)")

// isComment recognises a comment, an InfluxDB annotation, or the fence around a table copied from a chat.
func isComment(text []byte) bool {
	return (text[0] == '#' || text[0] == '`') && commentPrefix.Match(text)
}
