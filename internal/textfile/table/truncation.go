package table

import (
	"bytes"
	"slices"
)

// lengthHistory is a ring buffer of the lengths of recent rows' last cells.
type lengthHistory struct {
	recent [8]int
	rows   int
}

func (t *lengthHistory) add(length int) {
	t.recent[t.rows%len(t.recent)] = length
	t.rows++
}

// isLastRowTruncated distinguishes a truncated last row from one that only lacks its terminator.
// A truncated number still parses, so a last cell shorter than all recent ones counts as truncated.
func (r *Reader) isLastRowTruncated() bool {
	if r.lineReader.truncated || len(r.cells) < len(r.Columns) || bytes.IndexByte(r.line.text, 0) >= 0 {
		return true
	}
	last := r.cells[len(r.Columns)-1]
	recent := slices.Clone(r.recentLengths.recent[:min(r.recentLengths.rows, len(r.recentLengths.recent))])
	if len(last) > 0 {
		if !bytes.ContainsAny(last[:1], "0123456789+-.") {
			return false
		}
		recent = slices.DeleteFunc(recent, func(length int) bool { return length == 0 })
	}
	return len(recent) > 0 && len(last) < slices.Min(recent)
}
