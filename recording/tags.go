package recording

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
)

// MaxPartBytes is the length limit of a part ID. SetTags keeps the end of a longer one, where
// serial numbers differ.
const MaxPartBytes = 40

// A part ID is packed into Values as integers of bytesPerValue bytes, so that every encoding of
// samples carries it unchanged.
const bytesPerValue = 4

// Tags holds what a controller declares about a robot sample. All of it is a claim.
type Tags struct {
	// Override is the speed override in percent, or NaN if it was not reported.
	Override float64
	// Line is the program line, or 0 if it was not reported.
	Line int
	// Part is the ID of the part being worked on, or empty.
	Part string
}

// tagIndices returns the index in Values at which each tag starts, and the length of Values.
func (l Layout) tagIndices() (override, line, part, end int) {
	widthIf := func(present bool, width int) int {
		if present {
			return width
		}
		return 0
	}
	override = l.PoseWidth() + l.Inputs + len(l.Channels)
	line = override + widthIf(l.Override, 1)
	part = line + widthIf(l.Line, 1)
	return override, line, part, part + widthIf(l.Part, MaxPartBytes/bytesPerValue)
}

// Columns returns the header of a recording's value columns. A part ID is one column, the last.
func (l Layout) Columns() []string {
	_, _, part, end := l.tagIndices()
	return slices.Clip(l.Names()[:min(part+1, end)])
}

// Tags reads the tags in a sample's Values.
func (l Layout) Tags(values []float64) Tags {
	override, line, part, end := l.tagIndices()
	tags := Tags{Override: math.NaN()}
	if l.Override {
		tags.Override = values[override]
	}
	if l.Line && values[line] > 0 {
		tags.Line = int(min(values[line], math.MaxInt32))
	}
	text := make([]byte, 0, MaxPartBytes)
	for _, value := range values[part:end] {
		if value > 0 && value <= math.MaxUint32 {
			text = binary.BigEndian.AppendUint32(text, uint32(value))
		}
	}
	tags.Part = strings.ToValidUTF8(strings.TrimRight(string(text), "\x00"), "")
	return tags
}

// SetTags writes the tags that the layout has into a sample's Values.
func (l Layout) SetTags(values []float64, tags Tags) {
	override, line, part, end := l.tagIndices()
	if l.Override {
		values[override] = tags.Override
	}
	if l.Line {
		if values[line] = float64(tags.Line); tags.Line <= 0 {
			values[line] = math.NaN()
		}
	}
	var text [MaxPartBytes]byte
	copy(text[:], strings.ToValidUTF8(tags.Part[max(len(tags.Part)-MaxPartBytes, 0):], ""))
	for i := range end - part {
		values[part+i] = float64(binary.BigEndian.Uint32(text[i*bytesPerValue:]))
	}
}
