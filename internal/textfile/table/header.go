package table

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Column is one column of a table.
type Column struct {
	// Name is the heading as written.
	Name string
	// Key is the heading's letters and digits in lower case, without its unit or any text in brackets.
	Key string
	// Unit is the unit that the heading or the row below it names, such as "kw", or "".
	Unit string
}

// Columns is a table's header.
type Columns []Column

// Key reduces a name to its letters and digits in lower case.
func Key(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

var (
	bracketed = regexp.MustCompile(`[(\[][^()\[\]]*[)\]]`)
	// fusedUnit matches a unit that is the whole key, or has no separator, as in "PowerkW".
	fusedUnit = regexp.MustCompile(`(?:^|power|energy|total)([km]?wh?|(?:kilo|milli)?watts?|millis)$`)
)

// NewColumn parses a heading.
func NewColumn(name string) Column {
	column := Column{Name: name}
	baseName := bracketed.ReplaceAllStringFunc(name, func(text string) string {
		if unit := normalizeUnit(text); unit != "" {
			column.Unit = unit
		} else if strings.Trim(text[1:len(text)-1], "0123456789") == "" {
			return text // an index, as in q[0]
		}
		return ""
	})
	if stem, ok := strings.CutSuffix(baseName, "%"); ok {
		baseName, column.Unit = stem, "percent"
	}
	if cut := strings.LastIndexAny(baseName, " _/"); cut > 0 && column.Unit == "" {
		if column.Unit = normalizeUnit(baseName[cut+1:]); column.Unit != "" {
			baseName = baseName[:cut]
		}
	}
	column.Key = Key(baseName)
	if parts := fusedUnit.FindStringSubmatch(column.Key); parts != nil && column.Unit == "" {
		column.Unit = parts[1]
	}
	return column
}

// Matches returns the indexes of the columns that match the first name with any match. Letter case
// and punctuation are ignored, and so are units unless they distinguish two columns.
func (c Columns) Matches(names ...string) []int {
	for _, name := range names {
		key := Key(name)
		var exactMatches, keyMatches []int
		for i, column := range c {
			if Key(column.Name) == key {
				exactMatches = append(exactMatches, i)
			} else if column.Key == key {
				keyMatches = append(keyMatches, i)
			}
		}
		if len(exactMatches) > 0 {
			return exactMatches
		} else if len(keyMatches) > 0 {
			return keyMatches
		}
	}
	return nil
}

// Has reports whether a column matches one of the names.
func (c Columns) Has(names ...string) bool { return len(c.Matches(names...)) > 0 }

// Find returns the index of the only column that Matches returns, or -1 if there is none.
func (r *Reader) Find(names ...string) (int, error) {
	switch found := r.Columns.Matches(names...); len(found) {
	case 0:
		return -1, nil
	case 1:
		return found[0], nil
	default:
		return -1, r.LineError(fmt.Errorf("columns %q and %q could both be %s; rename one, or choose with --column %s=NAME",
			r.Columns[found[0]].Name, r.Columns[found[1]].Name, names[0], names[0]))
	}
}

func (r *Reader) findHeader(options Options) error {
	var first line
	for r.lineReader.count < maxHeaderLine {
		var ok bool
		if r.line, ok = r.lineReader.next(); !ok {
			break
		}
		r.header = bytes.Clone(r.line.text)
		r.line.text = bytes.TrimLeft(r.header, "#")
		isFirst := first.number == 0 && len(bytes.TrimSpace(r.line.text)) > 0
		if isFirst {
			first = r.line
		}
		// Columns without a header are named by number, from 1.
		isData := isFirst && numericRow.Match(r.line.text) && !numberedHeader.Match(r.line.text)
		found, err := r.trySeparators(options, isData)
		if found && isData {
			r.header, r.lineReader.queue = nil, slices.Insert(r.lineReader.queue, 0, r.line)
		}
		if found || err != nil {
			return err
		}
	}
	switch {
	case r.lineReader.err != nil:
		return r.linesError()
	case first.number == 0:
		return fmt.Errorf("%s: the file is empty", r.name)
	}
	err := fmt.Errorf("%s: %w with %s was found; line %d is %.80q", r.name, ErrNoHeader, options.ExpectedColumns, first.number, first.text)
	if numericRow.Match(first.text) {
		err = fmt.Errorf("%w (name columns without a header by number, as in --column time=1)", err)
	}
	return err
}

var (
	numericRow     = regexp.MustCompile(`^[-+\d\s.,;|:/"eETZ]+$`)
	numberedHeader = regexp.MustCompile(`^\D?(0\D)?1\D2(\D\d+)*$`)
)

func (r *Reader) trySeparators(options Options, nameByNumber bool) (bool, error) {
	for _, separator := range []byte("\t;,| ") {
		r.splitter = &splitter{separator: separator}
		cells, _ := r.splitter.split(r.line.text)
		if len(cells) > MaxColumns {
			return false, r.LineError(fmt.Errorf("there are %d columns, over the limit of %d", len(cells), MaxColumns))
		}
		// A single column is tried last, once no separator has split the line.
		if len(cells) == 1 && separator != ' ' {
			continue
		}
		r.Columns = make(Columns, len(cells))
		for i, cell := range cells {
			if nameByNumber {
				cell = []byte(strconv.Itoa(i + 1))
			}
			r.Columns[i] = NewColumn(string(cell))
		}
		if options.IsHeader(r.Columns) && (separator != ' ' || options.Live || r.nextRowHasHeaderWidth()) {
			return true, nil
		}
	}
	return false, nil
}

// nextRowHasHeaderWidth distinguishes a space-separated header from a title with the same words.
func (r *Reader) nextRowHasHeaderWidth() bool {
	for index := range maxHeaderLine {
		next, ok := r.lineReader.peek(index)
		if cells, _ := r.splitter.split(next.text); len(cells) > 0 || !ok {
			return len(cells) == len(r.Columns)
		}
	}
	return false
}

// readUnitsRow consumes the row below the header if it holds only units.
func (r *Reader) readUnitsRow() {
	next, _ := r.lineReader.peek(0)
	cells, _ := r.splitter.split(next.text)
	for _, cell := range cells {
		if text := string(cell); normalizeUnit(text) == "" && bracketed.FindString(text) != text && text != "-" {
			return
		}
	}
	for i, cell := range cells[:min(len(cells), len(r.Columns))] {
		if unit := normalizeUnit(string(cell)); unit != "" {
			r.Columns[i].Unit = unit
		}
	}
	r.lineReader.next()
}
