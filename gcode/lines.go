package gcode

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
)

const byteOrderMark = "\xef\xbb\xbf"

// lineReader splits text at LF, CRLF or CR, and tracks each line's number and offset.
type lineReader struct {
	source io.Reader
	// The unread data is buffer[at:]. Updating an index, unlike a slice, needs no write barrier.
	buffer []byte
	at     int
	atEOF  bool
	err    error

	number     int
	start, end int64
	// unterminated is set if the text stopped before the last line's end.
	unterminated bool
}

func newLineReader(source io.Reader) lineReader {
	return lineReader{source: source, buffer: make([]byte, 0, 64<<10)}
}

// next returns a line, which lacks its LF but keeps the CR of a CRLF.
func (r *lineReader) next() (text []byte, ok bool) {
	text = r.buffer[r.at:]
	length := bytes.IndexByte(text, '\n')
	for length < 0 && !r.atEOF {
		r.fillBuffer()
		text, length = r.buffer, bytes.IndexByte(r.buffer, '\n')
	}
	size := length + 1
	if length < 0 {
		if len(text) == 0 {
			return nil, false
		}
		length, size, r.unterminated = len(text), len(text), true
	}
	r.at += size
	r.start, r.end = r.end, r.end+int64(size)
	if r.number++; r.number == 1 {
		return bytes.TrimPrefix(text[:length], []byte(byteOrderMark)), true
	}
	return text[:length], true
}

// nextAnnotated is next, but may skip lines that have neither a comment nor a macro's underscore.
func (r *lineReader) nextAnnotated() (text []byte, ok bool) {
	plain := r.buffer[r.at:]
	// The bound keeps many underscores from each causing a search to the buffer's end.
	plain = plain[:min(len(plain), 2048)]
	for _, mark := range [...]byte{';', '_'} {
		if at := bytes.IndexByte(plain, mark); at >= 0 {
			plain = plain[:at]
		}
	}
	plain = plain[:bytes.LastIndexByte(plain, '\n')+1]
	r.at, r.end, r.number = r.at+len(plain), r.end+int64(len(plain)), r.number+bytes.Count(plain, []byte("\n"))
	return r.next()
}

func (r *lineReader) fillBuffer() {
	kept := copy(r.buffer, r.buffer[r.at:])
	r.buffer, r.at = r.buffer[:cap(r.buffer)], 0
	if kept >= MaxLineBytes {
		r.fail(fmt.Errorf("%w: line %d is longer than %d MiB", ErrTooLarge, r.number+1, MaxLineBytes>>20))
		return
	}
	if kept == len(r.buffer) {
		r.buffer = slices.Grow(r.buffer, kept)[: 2*kept : 2*kept]
	}
	size := kept
	var err error
	for size < len(r.buffer) && err == nil {
		var n int
		n, err = r.source.Read(r.buffer[size:])
		size += n
	}
	r.buffer, r.atEOF = r.buffer[:size], err != nil
	normalizeLoneCR(r.buffer, r.atEOF)
	switch zero := bytes.IndexByte(r.buffer, 0); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		r.fail(fmt.Errorf("%w: its compressed data is truncated", ErrCutOff))
	case err != nil && !errors.Is(err, io.EOF):
		r.fail(err)
	case zero >= 0:
		line := r.number + 1 + bytes.Count(r.buffer[:zero], []byte("\n"))
		r.fail(fmt.Errorf("%w: line %d holds binary data", ErrNotGCode, line))
	}
}

func (r *lineReader) fail(err error) { r.err, r.atEOF, r.buffer = err, true, nil }

// normalizeLoneCR turns each CR that no LF follows into an LF, which keeps offsets as they were.
func normalizeLoneCR(text []byte, final bool) {
	for {
		at := bytes.IndexByte(text, '\r')
		if at < 0 || at == len(text)-1 && !final {
			return
		}
		if at == len(text)-1 || text[at+1] != '\n' {
			text[at] = '\n'
		}
		text = text[at+1:]
	}
}
