package table

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/tellwatt/tellwatt/internal/textfile"
)

type line struct {
	text         []byte
	number       int
	unterminated bool
}

// lineReader splits text into lines, and lets its caller look ahead.
type lineReader struct {
	scanner *textfile.LineScanner
	queue   []line
	count   int
	// truncated is set if a compressed stream ended early.
	truncated bool
	err       error
}

func newLineReader(text io.Reader) *lineReader {
	return &lineReader{scanner: textfile.NewLineScanner(text, MaxLineBytes)}
}

// next returns a line that is valid until the following call.
func (l *lineReader) next() (line, bool) {
	if len(l.queue) > 0 {
		first := l.queue[0]
		l.queue = l.queue[1:]
		return first, true
	}
	return l.scan()
}

// peek returns the line that next will return after skip other lines.
func (l *lineReader) peek(skip int) (line, bool) {
	for len(l.queue) <= skip {
		next, ok := l.scan()
		if !ok {
			return line{}, false
		}
		next.text = bytes.Clone(next.text)
		l.queue = append(l.queue, next)
	}
	return l.queue[skip], true
}

func (l *lineReader) scan() (line, bool) {
	ok := l.err == nil && l.scanner.Scan()
	if !ok || l.scanner.Unterminated {
		switch err := l.scanner.Err(); {
		case errors.Is(err, io.ErrUnexpectedEOF):
			l.truncated = true
		case errors.Is(err, bufio.ErrTooLong):
			l.err = fmt.Errorf("the line is longer than the limit of %d MiB", MaxLineBytes>>20)
		default:
			l.err = err
		}
	}
	if !ok || l.err != nil {
		return line{}, false
	}
	l.count++
	return line{l.scanner.Bytes(), l.count, l.scanner.Unterminated}, true
}
