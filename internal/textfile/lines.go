package textfile

import (
	"bufio"
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// LineScanner scans lines that end in LF, CRLF or a lone CR.
type LineScanner struct {
	*bufio.Scanner
	// Unterminated is set once the last line has been read, if it has no terminator.
	Unterminated bool
}

// Decode returns text as UTF-8. It removes a byte order mark, and decodes UTF-16 that has one.
func Decode(text io.Reader) io.Reader {
	return transform.NewReader(text, unicode.BOMOverride(transform.Nop))
}

// NewLineScanner returns a scanner over the decoded text.
func NewLineScanner(text io.Reader, maxLineBytes int) *LineScanner {
	l := &LineScanner{Scanner: bufio.NewScanner(Decode(text))}
	l.Buffer(make([]byte, 16<<10), maxLineBytes)
	l.Split(l.split)
	return l
}

func (l *LineScanner) split(data []byte, atEOF bool) (advance int, token []byte, err error) {
	end := bytes.IndexByte(data, '\n')
	first := data
	if end >= 0 {
		first = data[:end]
	}
	switch cr := bytes.IndexByte(first, '\r'); {
	case cr >= 0 && cr == end-1:
		return end + 1, data[:cr], nil
	case cr >= 0 && (cr+1 < len(data) || atEOF):
		return cr + 1, data[:cr], nil
	case end >= 0:
		return end + 1, first, nil
	case atEOF && len(data) > 0:
		l.Unterminated = true
		return len(data), data, nil
	}
	return 0, nil, nil
}
