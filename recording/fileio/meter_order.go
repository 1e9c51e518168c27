package fileio

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/internal/stats"
	"github.com/tellwatt/tellwatt/internal/textfile/table"
)

// StepQuantile returns a quantile of the positive intervals between readings in seconds, or 0.
func StepQuantile(readings []Reading, fraction float64) float64 {
	var steps []float64
	for i := 1; i < len(readings); i++ {
		if step := readings[i].Time - readings[i-1].Time; step > 0 {
			steps = append(steps, step)
		}
	}
	return stats.Quantile(steps, fraction)
}

// orderReadings puts the readings in time order, and returns an error if their times are not usable.
func (m *meterReader) orderReadings() error {
	balance := 0
	for i := 1; i < len(m.readings); i++ {
		balance += cmp.Compare(m.readings[i].Time, m.readings[i-1].Time)
	}
	if balance < 0 {
		slices.Reverse(m.readings)
	}
	m.dropTimeOutliers()
	if !slices.IsSortedFunc(m.readings, compareTimes) {
		if m.isRepeatedHour && balance >= 0 || !m.sortBlocks() {
			return m.stepBackErr
		}
		m.addNotice("order", "has rows out of time order; they were sorted, and repeated rows were left out")
	}
	first, last := m.readings[0].Time, m.readings[len(m.readings)-1].Time
	// In seconds, these would be less than a minute of readings at over 20 Hz.
	if isDays := table.IsSerialDay(first) && last-first < 60 || first > 0 && last < 1; isDays && m.rows.Columns[m.layout.clock].Unit == "" {
		if step := StepQuantile(m.readings, 0.5); step > 0 && step < 0.05 {
			return fmt.Errorf("%s: its times look like a spreadsheet's day numbers: format them as dates with seconds, and save it again", m.path)
		}
	}
	if spreadWithinMinutes(m.readings) {
		m.addNotice("clock", "has times without seconds, so the rows of each minute were spaced evenly")
	}
	return nil
}

func compareTimes(a, b Reading) int { return cmp.Compare(a.Time, b.Time) }

// dropTimeOutliers drops a reading whose time is not between those of its neighbours, or is years
// from the others, as when a logger starts before its clock is set.
func (m *meterReader) dropTimeOutliers() {
	const maxDistanceSeconds = 10 * 365 * 86400
	all := m.readings
	middle := stats.Median([]float64{all[len(all)/4].Time, all[len(all)/2].Time, all[len(all)*3/4].Time})
	m.readings = all[:0]
	for i, reading := range all {
		isOutlier := math.Abs(reading.Time-middle) > maxDistanceSeconds
		if keptCount := len(m.readings); keptCount > 0 && i+1 < len(all) {
			previous, next := m.readings[keptCount-1].Time, all[i+1].Time
			isOutlier = isOutlier || previous <= next && (reading.Time < previous || reading.Time > next)
		}
		if isOutlier {
			m.drop(wholeRow, fmt.Errorf("%s has the time %.3f, which disagrees with the rows around it", m.path, reading.Time))
		} else {
			m.readings = append(m.readings, reading)
		}
	}
}

// sortBlocks sorts a table whose blocks of rows are out of order or repeated, as in a Shelly's export.
// It reports false if blocks overlap with different values, as after a clock reset.
func (m *meterReader) sortBlocks() bool {
	type indexedReading struct {
		Reading
		index int
	}
	sorted := make([]indexedReading, len(m.readings))
	for i, reading := range m.readings {
		sorted[i] = indexedReading{reading, i}
	}
	slices.SortStableFunc(sorted, func(a, b indexedReading) int { return compareTimes(a.Reading, b.Reading) })
	sorted = slices.CompactFunc(sorted, func(a, b indexedReading) bool { return a.Time == b.Time && cmp.Compare(a.Value, b.Value) == 0 })
	// Overlapping blocks alternate in sorted order, so the row index jumps back every few rows.
	const minJumpRows, minBlockRows, maxAlternations = 3, 8, 1
	lastJump, alternationCount := -minBlockRows, 0
	m.readings = m.readings[:len(sorted)]
	for i, reading := range sorted {
		if m.readings[i] = reading.Reading; i > 0 && sorted[i-1].index-reading.index >= minJumpRows {
			if i-lastJump < minBlockRows {
				alternationCount++
			}
			lastJump = i
		}
	}
	return alternationCount <= maxAlternations
}

// spreadWithinMinutes restores the seconds that a spreadsheet drops when it saves dates as text.
// It reports whether the readings needed that.
func spreadWithinMinutes(readings []Reading) bool {
	if slices.ContainsFunc(readings, func(reading Reading) bool { return math.Mod(reading.Time, 60) != 0 }) {
		return false
	}
	var minutes [][]Reading
	var rowCounts []float64
	for start, end := 0, 1; end <= len(readings); end++ {
		if end == len(readings) || readings[end].Time != readings[start].Time {
			minutes, rowCounts, start = append(minutes, readings[start:end]), append(rowCounts, float64(end-start)), end
		}
	}
	rowsPerMinute := stats.Quantile(rowCounts, 0.75)
	if rowsPerMinute < 2 {
		return false
	}
	for i, minute := range minutes {
		step, offset := 60/float64(len(minute)), 0.0
		// The first and last minutes are partial.
		if i == 0 || i == len(minutes)-1 {
			step = min(step, 60/rowsPerMinute)
		}
		if i == 0 {
			offset = 60 - step*float64(len(minute))
		}
		for j := range minute {
			minute[j].Time += offset + step*float64(j)
		}
	}
	return true
}
