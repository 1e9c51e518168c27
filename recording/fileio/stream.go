package fileio

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"

	"github.com/tellwatt/tellwatt/internal/textfile/table"
	"github.com/tellwatt/tellwatt/recording"
)

// stream turns the rows of one table into samples.
type stream struct {
	path string
	rows *table.Reader
	// timeline is nil if the table has no clock.
	timeline *table.Timeline
	// fill reads the current row into the sample, and reports whether it held any value.
	fill   func(*recording.Sample) bool
	sample recording.Sample
	// isClaim is set for a host's reports, of which any number may be malformed.
	isClaim bool

	rowCount            int
	firstTime, lastTime float64
	notices             []recording.Notice
	drops               []dropCounter
	hasUnknownState     bool
	// isTimeOnly is set if the last row held only a time.
	isTimeOnly bool
	err        error
}

// readByTime makes next follow the times in column, and drop bad rows with a notice.
func (s *stream) readByTime(column int) {
	s.dropBadRows()
	s.timeline = s.rows.Timeline(column)
}

// next moves to the next sample. After it returns false, see finish.
func (s *stream) next() bool {
	for s.err == nil && s.nextRow() {
		if s.rowCount++; s.rowCount == 1 {
			s.firstTime = s.lastTime
		}
		s.sample.Time = s.lastTime
		if s.isTimeOnly = !s.fill(&s.sample); !s.isTimeOnly {
			return s.err == nil
		}
	}
	// A last row with only a time becomes a tick, which marks the end of the run.
	hasFinalTick := s.isTimeOnly && s.err == nil && s.timeline != nil
	s.sample, s.isTimeOnly = recording.Sample{Time: s.lastTime}, false
	return hasFinalTick
}

func (s *stream) nextRow() bool {
	switch {
	case s.timeline == nil && s.rows.Next():
		s.lastTime++
	case s.timeline != nil && s.timeline.Next():
		s.lastTime = s.timeline.At
	default:
		s.err = s.rows.Err()
		return false
	}
	return true
}

// finish returns what was left out, or the error that ended the stream.
func (s *stream) finish() ([]recording.Notice, error) {
	s.fail(s.checkRowCount())
	for _, dropped := range s.drops {
		dropped.time = cmp.Or(dropped.time, s.firstTime)
		s.notices = append(s.notices, dropped.toNotice(s.path))
	}
	if s.rows.IsTruncated() {
		s.addNotice("truncated", "is cut off in its last row, and was read up to there")
	}
	return s.notices, s.err
}

func (s *stream) addNotice(kind, predicate string) {
	s.notices = append(s.notices, recording.Notice{Time: s.lastTime, Kind: kind, Message: fmt.Sprintf("%s %s.", filepath.Base(s.path), predicate)})
}

// readNumber returns a field of the current row, or NaN if the row has none.
func (s *stream) readNumber(f field) float64 {
	if s.rows.IsEmpty(f.column) {
		return math.NaN()
	}
	value, err := s.rows.Quantity(f.column, f.conversion)
	if err != nil {
		if !isOfflineMarker(s.rows.Text(f.column)) {
			s.rejectCell(f.column, err)
		}
		return math.NaN()
	}
	if recording.IsOutOfRange(value) {
		s.rejectCell(f.column, s.rows.CellError(f.column, "is too large to be a measurement"))
		return math.NaN()
	}
	return value
}

// isOfflineMarker recognises what Home Assistant writes while a device is offline.
func isOfflineMarker(text string) bool { return text == "unavailable" || text == "unknown" }

// rejectCell drops a malformed claim, and ends the stream on any other malformed cell.
func (s *stream) rejectCell(column int, err error) {
	if s.isClaim {
		s.drop(column, err)
	} else {
		s.fail(err)
	}
}

// readState returns the current row's state. Another program's "state" column may mean
// something else, so an unknown value is Unannounced.
func (s *stream) readState(column int) recording.State {
	if s.rows.IsEmpty(column) {
		return recording.Unannounced
	}
	readState, err := recording.ParseState(s.rows.Text(column))
	if err != nil && !s.hasUnknownState {
		s.hasUnknownState = true
		s.addNotice("state", fmt.Sprintf("line %d: %v, so it was ignored", s.rows.Line(), err))
	}
	return readState
}

func (s *stream) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}
