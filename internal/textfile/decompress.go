// Package textfile decompresses and decodes text files within limits, and splits them into lines.
package textfile

import (
	"bufio"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// Limits on a file, all far above real use.
const (
	MaxBytes = 64 << 30
	// MaxCompressionRatio limits the decompressed size relative to the file's, above 64 MiB.
	MaxCompressionRatio = 200
	maxZstdWindow       = 256 << 20
)

// Decompress returns a file's content, decompressed if it is gzip or zstd.
func Decompress(file io.Reader) (*bufio.Reader, error) {
	compressed := &countingReader{Reader: file}
	buffered := bufio.NewReaderSize(compressed, 64<<10)
	var decompressed io.Reader
	var err error
	switch {
	case HasPrefix(buffered, "\x1f\x8b"):
		decompressed, err = gzip.NewReader(buffered)
	case HasPrefix(buffered, "\x28\xb5\x2f\xfd"):
		// Without concurrency the decoder starts no goroutine, and needs no closing.
		decompressed, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxZstdWindow))
	default:
		return buffered, nil
	}
	if err != nil {
		return nil, fmt.Errorf("the gzip header is corrupt: %w", err)
	}
	return bufio.NewReader(&boundedReader{countingReader{Reader: decompressed}, compressed}), nil
}

// HasPrefix reports whether r starts with magic, without consuming it.
func HasPrefix(r *bufio.Reader, magic string) bool {
	start, _ := r.Peek(len(magic))
	return string(start) == magic
}

type countingReader struct {
	io.Reader
	bytes int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.bytes += int64(n)
	return n, err
}

// boundedReader checks the compression ratio of the bytes read so far, so that a large
// decompression bomb is rejected as early as a small one.
type boundedReader struct {
	decompressed countingReader
	compressed   *countingReader
}

func (b *boundedReader) Read(p []byte) (int, error) {
	const minLimitBytes = 64 << 20
	switch size := b.decompressed.bytes; {
	case size > MaxBytes:
		return 0, fmt.Errorf("the file decompresses to more than the limit of %d GiB", MaxBytes>>30)
	case size > max(b.compressed.bytes*MaxCompressionRatio, minLimitBytes):
		return 0, fmt.Errorf("the file decompresses to over %d times its size, which is the limit", MaxCompressionRatio)
	}
	return b.decompressed.Read(p)
}
