package bgcode_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/gcode/internal/bgcode"
)

// buildSingleBlockFile returns a file with one block of G-code.
func buildSingleBlockFile(checksum bool, compression, encoding uint16, size int, data string) []byte {
	le := binary.LittleEndian
	block := le.AppendUint32(le.AppendUint16([]byte{1, 0}, compression), uint32(size))
	if compression != 0 {
		block = le.AppendUint32(block, uint32(len(data)))
	}
	block = append(le.AppendUint16(block, encoding), data...)
	if !checksum {
		return slices.Concat([]byte("GCDE\x01\x00\x00\x00\x00\x00"), block)
	}
	return slices.Concat([]byte("GCDE\x01\x00\x00\x00\x01\x00"), le.AppendUint32(block, crc32.ChecksumIEEE(block)))
}

func convert(file []byte) (string, error) {
	r, err := bgcode.NewReader(bytes.NewReader(file))
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(r)
	return string(text), err
}

// meatPackData starts packing and omits spaces, then holds G1, X2, a whole Y with 3, and a new line.
const meatPackData = "\xff\xff\xfb\xff\xff\xf7\x1d\x2e\x3fY\x0c"

func TestMeatPack(t *testing.T) {
	if text, err := convert(buildSingleBlockFile(true, 0, 1, len(meatPackData), meatPackData)); err != nil || !strings.HasPrefix(text, "\nG1 X2 Y3\n") {
		t.Errorf("%q, %v", text, err)
	}
}

func TestTruncationAndCorruptionAreErrors(t *testing.T) {
	file := buildSingleBlockFile(true, 0, 0, 6, "G1 X1\n")
	for i := len(bgcode.Magic); i < len(file); i++ {
		if _, err := convert(file[:i]); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("cut at %d: %v", i, err)
		}
		damaged := slices.Clone(file)
		damaged[i] ^= 0x40
		if _, err := convert(damaged); err == nil {
			t.Errorf("byte %d may be wrong", i)
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add(buildSingleBlockFile(false, 0, 2, len(meatPackData), meatPackData))
	f.Add(buildSingleBlockFile(false, 3, 1, 5, "\xa3\x80\x00\xc0"))
	f.Add(buildSingleBlockFile(false, 1, 0, 1, "x\x9cs\x07\x00\x00H\x00H"))
	f.Fuzz(func(t *testing.T, file []byte) {
		if text, err := convert(file); err == nil && !strings.HasSuffix(text, "prusaslicer_config = end\n\n") {
			t.Errorf("the text does not end whole: %q", text)
		}
	})
}
