package gcode

import (
	"encoding/binary"
	"math"
	"sort"
)

// lineIndex maps offsets to lines in about one byte a line, with no need to read the job again.
type lineIndex struct {
	groups []lineGroup
	lines  int
}

const groupLines = 1024

type lineGroup struct {
	offset int64
	// sizes holds each line's size as a varint.
	sizes []byte
}

func (x *lineIndex) add(start, end int64) {
	if x.lines%groupLines == 0 {
		x.groups = append(x.groups, lineGroup{start, make([]byte, 0, groupLines)})
	}
	group := &x.groups[len(x.groups)-1]
	group.sizes = binary.AppendUvarint(group.sizes, uint64(end-start))
	x.lines++
}

// LineAtOffset returns the last complete line before a byte offset, as reported by OctoPrint, Klipper
// or Marlin's SD card. It is 0 if there is none.
func (j *Job) LineAtOffset(offset int64) int {
	groups := j.index.groups
	at := max(sort.Search(len(groups), func(i int) bool { return groups[i].offset > offset })-1, 0)
	line, end := at*groupLines, groups[at].offset
	for sizes := groups[at].sizes; len(sizes) > 0; line++ {
		size, used := binary.Uvarint(sizes)
		if end += int64(size); end > offset {
			break
		}
		sizes = sizes[used:]
	}
	return line
}

// LineAtPercent returns the first line at which a printer reports percent, from 0 to 100: by the job's
// M73 commands if it has any, and otherwise by byte offset.
func (j *Job) LineAtPercent(percent float64) int {
	if !(percent > 0) {
		return 0
	}
	percent = min(percent, 100)
	if !j.info.StatesProgress {
		// The percentage is reached once the line that contains its last byte has been read.
		return j.LineAtOffset(int64(math.Ceil(percent/100*float64(j.info.Bytes)))-1) + 1
	}
	return j.percent[int(percent)]
}

// LineAtLayer returns the line that starts a layer. It is 0 before the first layer, and the job's
// last line after the last.
func (j *Job) LineAtLayer(layer int) int {
	switch {
	case layer < 1:
		return 0
	case layer > len(j.layers):
		return j.info.Lines
	}
	return j.layers[layer-1]
}

// LayerAtLine returns the layer that holds a line, as a Command's Layer does.
func (j *Job) LayerAtLine(line int) int { return sort.SearchInts(j.layers, line+1) }
