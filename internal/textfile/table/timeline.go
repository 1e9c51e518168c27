package table

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
)

// lookaheadRows is how many rows decide the table's direction, and whether a time is an outlier.
const lookaheadRows = 8

// Timeline reads a table's rows oldest first. Equal times keep their order, and a descending table
// is reversed. A few rows whose time disagrees with their neighbours' are bad rows; a lasting step
// back is an error.
type Timeline struct {
	*Reader
	// At is the current row's time.
	At float64
	// SkipStepsBack makes every row behind At a bad row, however long the step back lasts.
	SkipStepsBack bool

	column int
	// pending holds the rows that were read ahead.
	pending []timedLine
	// A step over stepLimit seconds is compared with the following rows.
	stepLimit float64
	// behindCount is the number of consecutive rows behind At, and behindErr the error for the first.
	behindCount int
	behindErr   error
}

type timedLine struct {
	line
	time float64
}

// Timeline starts to read the remaining rows by the times in a column.
func (r *Reader) Timeline(column int) *Timeline {
	t := &Timeline{Reader: r, At: math.Inf(-1), column: column}
	if !r.isLive {
		t.reverseIfDescending()
	}
	return t
}

// Next moves to the next row and sets At.
func (t *Timeline) Next() bool {
	for {
		at, ok := t.popRow()
		if !ok {
			return false
		}
		if at < t.At {
			if !t.skipRowBehind(t.At - at) {
				return false
			}
			continue
		}
		if at-t.At > t.stepLimit && t.OnBadRow != nil && !t.isLive && t.isOutlier(at) {
			t.OnBadRow(t.CellError(t.column, "disagrees with the times of the rows around it"))
			continue
		}
		// The limit decays, so that one long gap does not disable the test.
		if step := at - t.At; !math.IsInf(step, 0) {
			t.stepLimit = max(4*step, 0.99*t.stepLimit)
		}
		t.At, t.behindCount = at, 0
		return true
	}
}

// skipRowBehind handles a row that is earlier than At. It reports false if reading must stop.
func (t *Timeline) skipRowBehind(seconds float64) bool {
	err := t.StepBackError(t.column, seconds)
	if t.behindCount++; t.behindCount == 1 {
		t.behindErr = err
	}
	if t.OnBadRow == nil || t.behindCount > lookaheadRows && !t.SkipStepsBack {
		t.err, t.pending = t.behindErr, nil
		return false
	}
	t.OnBadRow(err)
	return true
}

// StepBackError returns the error for a row that is seconds earlier than the one before.
func (r *Reader) StepBackError(column int, seconds float64) error {
	advice := "rows must be in time order"
	if r.IsRepeatedHour(seconds) {
		advice = "if daylight saving time ended there, name the zone with --timezone"
	}
	return r.CellError(column, fmt.Sprintf("steps back in time by %.6g s; %s", seconds, advice))
}

// IsRepeatedHour reports whether a step back by seconds to the current row looks like the end of
// daylight saving time in local dates that were read as UTC.
func (r *Reader) IsRepeatedHour(seconds float64) bool {
	state := &r.dateTime
	return state.zone == time.UTC && seconds >= 1800 && seconds <= 3600 && math.Mod(state.previous, secondsPerDay) < 4*3600
}

// isOutlier reports whether most following rows continue from At rather than from at. A first row
// is also an outlier if it was written before the logger's clock was set.
func (t *Timeline) isOutlier(at float64) bool {
	const maxLeadSeconds = 365 * secondsPerDay
	current := t.line
	current.text = bytes.Clone(current.text)
	for hasMore := true; hasMore && len(t.pending) < lookaheadRows; {
		hasMore = t.readAhead()
	}
	t.restoreRow(current)
	following, contradictionCount := t.pending[:min(len(t.pending), lookaheadRows)], 0
	for _, row := range following {
		if row.time >= t.At && row.time < at || math.IsInf(t.At, -1) && row.time > at+maxLeadSeconds {
			contradictionCount++
		}
	}
	return contradictionCount > max(1, len(following)/2)
}

func (t *Timeline) popRow() (at float64, ok bool) {
	if len(t.pending) == 0 {
		return t.readRow()
	}
	row := t.pending[0]
	t.pending = t.pending[1:]
	t.restoreRow(row.line)
	return row.time, true
}

func (t *Timeline) readRow() (at float64, ok bool) {
	for t.Reader.Next() {
		if at, t.err = t.Time(t.column); t.err == nil {
			return at, true
		}
		t.skipBadRow()
	}
	return 0, false
}

func (t *Timeline) readAhead() bool {
	at, ok := t.readRow()
	if ok {
		t.pending = append(t.pending, timedLine{line{text: bytes.Clone(t.line.text), number: t.line.number}, at})
	}
	return ok
}

// reverseIfDescending reads ahead until the direction is known, and to the end if it is descending.
func (t *Timeline) reverseIfDescending() {
	balance, stepCount, byteCount := 0, 0, 0
	for (stepCount < lookaheadRows || balance < 0) && t.readAhead() {
		last := len(t.pending) - 1
		if direction := cmp.Compare(t.pending[last].time, t.pending[max(last-1, 0)].time); direction != 0 {
			balance, stepCount = balance+direction, stepCount+1
		}
		if byteCount += len(t.line.text); byteCount > MaxBufferedBytes {
			t.err, t.pending = t.LineError(fmt.Errorf("over %d MiB of rows are not in ascending time order; sort the file oldest first", MaxBufferedBytes>>20)), nil
			return
		}
	}
	if balance < 0 {
		slices.Reverse(t.pending)
	}
}
