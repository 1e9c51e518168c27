package gcode

import (
	"bytes"
	"fmt"
	"io"
	"slices"
)

// scanMetadata reads the text once before it is interpreted, since many slicers state the flavour
// last. It also caches a text of up to maxCachedBytes.
func (j *Job) scanMetadata(storedBytes int64, keepOnDisk bool) (*slicerMetadata, error) {
	kept := &textCache{}
	if storedBytes <= maxCachedBytes && !keepOnDisk {
		kept.text = make([]byte, 0, storedBytes)
	}
	lines := newLineReader(io.TeeReader(j.text(), kept))
	metadata := &slicerMetadata{}
	for text, ok := lines.nextAnnotated(); ok; text, ok = lines.nextAnnotated() {
		if lines.number > MaxLines {
			return nil, fmt.Errorf("%w: it has over %d lines", ErrTooLarge, MaxLines)
		}
		if text = trimLeft(text); len(text) > 0 && text[0] != 'G' {
			metadata.read(text, lines.number)
		}
	}
	if lines.err != nil {
		return nil, lines.err
	}
	if lines.number == 0 {
		return nil, fmt.Errorf("%w: the file is empty", ErrNotGCode)
	}
	j.info.Lines, j.info.Bytes = lines.number, lines.end
	if kept.text != nil {
		j.text = func() io.Reader { return bytes.NewReader(kept.text) }
	}
	return metadata, nil
}

// textCache stores the text written to it. Past maxCachedBytes, text is nil.
type textCache struct{ text []byte }

func (k *textCache) Write(p []byte) (int, error) {
	size := len(k.text) + len(p)
	if k.text == nil || size > maxCachedBytes {
		k.text = nil
		return len(p), nil
	}
	if size > cap(k.text) {
		// Doubling copies less than append's own growth would.
		k.text = slices.Grow(k.text, size)
	}
	k.text = append(k.text, p...)
	return len(p), nil
}
