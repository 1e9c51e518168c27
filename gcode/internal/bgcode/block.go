package bgcode

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// The kinds of block.
const (
	fileMetadata = iota
	gcodeBlock
	slicerMetadata
	printerMetadata
	printMetadata
	thumbnail
)

// maxBlockBytes is far above the 64 KiB of a G-code block and the size of any thumbnail.
const maxBlockBytes = 16 << 20

type block struct {
	kind uint16
	// parameters holds the encoding, or a thumbnail's format, width and height.
	parameters []uint16
	data       []byte
}

// fieldReader reads little-endian values and keeps the first error.
type fieldReader struct {
	source io.Reader
	err    error
}

func (f *fieldReader) bytes(size uint32) []byte {
	data := make([]byte, size)
	if f.err == nil {
		_, f.err = io.ReadFull(f.source, data)
	}
	return data
}

func (f *fieldReader) uint16() uint16 { return binary.LittleEndian.Uint16(f.bytes(2)) }
func (f *fieldReader) uint32() uint32 { return binary.LittleEndian.Uint32(f.bytes(4)) }

// readBlock returns the next block, decompressed, or io.EOF if the file ends before it.
func readBlock(source io.Reader, checksums bool) (block, error) {
	sum := crc32.NewIEEE()
	f := fieldReader{source: io.TeeReader(source, sum)}
	b := block{kind: f.uint16()}
	if f.err != nil {
		return b, f.err
	}
	compression, size := f.uint16(), f.uint32()
	compressedSize := size
	if compression != 0 {
		compressedSize = f.uint32()
	}
	if f.err == nil && (b.kind > thumbnail || max(size, compressedSize) > maxBlockBytes) {
		return b, fmt.Errorf("binary G-code is damaged: it has a block of type %d and %d bytes", b.kind, max(size, compressedSize))
	}
	b.parameters = []uint16{f.uint16()}
	if b.kind == thumbnail {
		b.parameters = append(b.parameters, f.uint16(), f.uint16())
	}
	compressed := f.bytes(min(compressedSize, maxBlockBytes))
	if expected := sum.Sum32(); checksums && f.uint32() != expected && f.err == nil {
		return b, errors.New("binary G-code is damaged: a block's checksum is wrong")
	}
	if errors.Is(f.err, io.EOF) {
		return b, io.ErrUnexpectedEOF
	} else if f.err != nil {
		return b, f.err
	}
	if b.data = decompress(compressed, compression, int(size)); len(b.data) != int(size) {
		return b, fmt.Errorf("binary G-code is damaged: a block with compression %d does not decompress", compression)
	}
	return b, nil
}

// decompress returns a slice whose length differs from size if the data is corrupt.
func decompress(compressed []byte, compression uint16, size int) []byte {
	switch compression {
	case 0:
		return compressed
	case 1:
		inflater, err := zlib.NewReader(bytes.NewReader(compressed))
		if err != nil {
			return nil
		}
		data := make([]byte, size)
		n, _ := io.ReadFull(inflater, data)
		return data[:n]
	case 2:
		return decodeHeatshrink(compressed, 11, size)
	case 3:
		return decodeHeatshrink(compressed, 12, size)
	}
	return nil
}

// decodeHeatshrink decodes heatshrink: a 1 bit and a byte, or a 0 bit, a distance and a length.
func decodeHeatshrink(compressed []byte, windowBits uint, size int) []byte {
	const lengthBits = 4
	data := make([]byte, 0, size)
	var bits uint64
	var bitCount uint
	readBits := func(count uint) int {
		bitCount -= count
		return int(bits >> bitCount & (1<<count - 1))
	}
	for len(data) < size {
		for ; bitCount <= 56 && len(compressed) > 0; compressed = compressed[1:] {
			bits, bitCount = bits<<8|uint64(compressed[0]), bitCount+8
		}
		if bitCount <= 8 {
			break
		}
		if readBits(1) == 1 {
			data = append(data, byte(readBits(8)))
			continue
		}
		if bitCount < windowBits+lengthBits {
			break
		}
		from := len(data) - readBits(windowBits) - 1
		for end := from + readBits(lengthBits); from <= end; from++ {
			if from < 0 {
				data = append(data, 0)
			} else {
				data = append(data, data[from])
			}
		}
	}
	return data
}
