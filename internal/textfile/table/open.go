package table

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/tellwatt/tellwatt/internal/textfile"
)

// Open opens a table file, which may be compressed or an .xlsx workbook.
func Open(path string, options Options) (*Reader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	reader, err := newFileReader(path, file, options)
	if err != nil {
		file.Close()
		return nil, err
	}
	reader.closer = file
	return reader, nil
}

func newFileReader(path string, file *os.File, options Options) (*Reader, error) {
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s: this is a directory, not a table", path)
	case info.Size() > textfile.MaxBytes:
		return nil, fmt.Errorf("%s: the file is larger than the limit of %d GiB", path, textfile.MaxBytes>>30)
	}
	content, err := textfile.Decompress(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if !textfile.HasPrefix(content, "PK\x03\x04") {
		return NewReader(path, content, options)
	}
	var firstErr error
	for text, err := range readSheets(content) {
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		reader, err := NewReader(path, text, options)
		if err == nil {
			return reader, nil
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return nil, cmp.Or(firstErr, errors.New(path+": the file is empty"))
}
