package gcode

import (
	"archive/zip"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"

	"github.com/tellwatt/tellwatt/gcode/internal/bgcode"
	"github.com/tellwatt/tellwatt/internal/textfile"
)

// maxBufferedBytes limits input that can only be read from memory: a pipe, or a gzipped archive.
const maxBufferedBytes = 256 << 20

const zipMagic = "PK\x03\x04"

// openText unpacks a stored job. Errors come from Read.
func openText(stored *io.SectionReader, plate int) io.Reader {
	text, err := decodeContainer(stored, plate)
	if err != nil {
		return errorReader{err}
	}
	return limitSize(text, MaxTextBytes, "its text")
}

func decodeContainer(stored *io.SectionReader, plate int) (io.Reader, error) {
	data := bufio.NewReaderSize(stored, 32<<10)
	if textfile.HasPrefix(data, "\x1f\x8b") {
		unzipped, err := gzip.NewReader(data)
		if err != nil {
			return nil, err
		}
		if data = bufio.NewReader(unzipped); textfile.HasPrefix(data, zipMagic) {
			archive, err := io.ReadAll(limitSize(data, maxBufferedBytes, "a gzipped archive"))
			if err != nil {
				return nil, err
			}
			return openPlate(bytes.NewReader(archive), int64(len(archive)), plate)
		}
	}
	switch {
	case textfile.HasPrefix(data, zipMagic):
		return openPlate(stored, stored.Size(), plate)
	case textfile.HasPrefix(data, bgcode.Magic):
		return bgcode.NewReader(data)
	}
	return decodeUTF16(data), nil
}

// decodeUTF16 detects UTF-16 by its byte order mark or its zero bytes. Unlike textfile.Decode it keeps
// a UTF-8 byte order mark, which counts in a host's offsets.
func decodeUTF16(data *bufio.Reader) io.Reader {
	head, _ := data.Peek(4)
	switch {
	case len(head) < 4:
	case textfile.HasPrefix(data, "\xff\xfe") || head[0] != 0 && head[1] == 0 && head[3] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Reader(data)
	case textfile.HasPrefix(data, "\xfe\xff") || head[1] != 0 && head[0] == 0 && head[2] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Reader(data)
	}
	return data
}

// openPlate opens a plate of the archives that Bambu Studio and OrcaSlicer write.
func openPlate(stored io.ReaderAt, size int64, plate int) (io.Reader, error) {
	archive, err := zip.NewReader(stored, size)
	if errors.Is(err, zip.ErrFormat) {
		return nil, fmt.Errorf("%w: the archive lacks its directory", ErrCutOff)
	} else if err != nil {
		return nil, err
	}
	var selected *zip.File
	lowestNumber := 0
	for _, file := range archive.File {
		var number int
		_, err := fmt.Sscanf(file.Name+"\n", "Metadata/plate_%d.gcode\n", &number)
		if err == nil && (number == plate || plate == 0 && (selected == nil || number < lowestNumber)) {
			selected, lowestNumber = file, number
		}
	}
	switch {
	case selected == nil && plate != 0:
		return nil, fmt.Errorf("the archive has no sliced plate %d", plate)
	case selected == nil:
		return nil, fmt.Errorf("%w: the archive has no sliced plate (export the plate's sliced file)", ErrNotGCode)
	case selected.UncompressedSize64 > uint64(MaxTextBytes):
		return nil, newTooLargeError("its text", MaxTextBytes)
	}
	return selected.Open()
}

type errorReader struct{ err error }

func (r errorReader) Read([]byte) (int, error) { return 0, r.err }

// limitSize fails once more than limit bytes have been read.
func limitSize(source io.Reader, limit int64, subject string) io.Reader {
	return &sizeLimitReader{source: source, remaining: limit, err: newTooLargeError(subject, limit)}
}

func newTooLargeError(subject string, limit int64) error {
	return fmt.Errorf("%w: %s may have at most %d MiB", ErrTooLarge, subject, limit>>20)
}

type sizeLimitReader struct {
	source    io.Reader
	remaining int64
	err       error
}

func (r *sizeLimitReader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	if r.remaining -= int64(n); r.remaining < 0 {
		return 0, r.err
	}
	return n, err
}
