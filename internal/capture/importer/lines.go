package importer

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/tellwatt/tellwatt/internal/textfile"
)

// A printer's files are held in memory, so these limits allow for days of serial traffic, and weeks of
// Klipper's statistics or of a meter's readings.
const (
	maxLogLineBytes = 4 << 20
	maxLogBytes     = 8 << 30
	maxLogLines     = 10_000_000
	maxReadings     = 5_000_000
)

var errTooManyReadings = fmt.Errorf("it holds more than %d readings; import it in parts", maxReadings)

// forEachLine calls visit for each terminated line, after a first pass has checked the limits.
func (m *importer) forEachLine(path string, visit func(line string) error) error {
	truncatedLine, err := m.scanLines(path, func([]byte) error { return nil })
	if err != nil {
		return err
	}
	if truncatedLine > 0 {
		m.addNote("%s: line %d has no end, and was left out as cut off.", path, truncatedLine)
	}
	_, err = m.scanLines(path, func(line []byte) error { return visit(string(line)) })
	return err
}

func (m *importer) scanLines(path string, visit func(line []byte) error) (truncatedLine int, err error) {
	err = withFile(path, func(data io.Reader) error {
		text := &io.LimitedReader{R: data, N: maxLogBytes}
		lines, number := textfile.NewLineScanner(text, maxLogLineBytes), 1
		for ; m.ctx.Err() == nil && lines.Scan(); number++ {
			if text.N <= 0 || number > maxLogLines {
				return fmt.Errorf("it has over %d GiB or %d lines; import it in parts", maxLogBytes>>30, maxLogLines)
			}
			if lines.Unterminated {
				truncatedLine = number
				break
			}
			if err := visit(lines.Bytes()); err != nil {
				return fmt.Errorf("line %d: %w", number, err)
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			return fmt.Errorf("line %d: it is longer than %d MiB", number, maxLogLineBytes>>20)
		} else if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		return m.ctx.Err()
	})
	return truncatedLine, err
}
