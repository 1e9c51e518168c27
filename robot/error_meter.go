package robot

import "math"

// rmseRows is the number of rows over which a sample's RMSE is taken.
const rmseRows = 5

// errorMeter turns rows into the RMSE of each axis, for each sample and each cycle.
type errorMeter struct {
	comparison Comparison
	// period is the rows in a cycle, or 0 if there are no cycles.
	period float64
	// errors and sample belong to the last row; cycle belongs to the last cycle that ended.
	errors, sample, cycle []float64
	state                 errorMeterState
}

type errorMeterState struct {
	History History
	// Squares holds the squared errors of the last rmseRows rows, as a ring.
	Squares   []float64
	CycleSums []float64
	CycleRows int
}

func newErrorMeter(task *Task, comparison Comparison) *errorMeter {
	n := comparison.Errors
	m := &errorMeter{comparison: comparison, errors: make([]float64, n), sample: make([]float64, n), cycle: make([]float64, n)}
	if task.Repeats {
		m.period = task.Period
	}
	m.state = errorMeterState{Squares: make([]float64, rmseRows*n), CycleSums: make([]float64, n)}
	m.state.History.Width = task.Feed.width()
	return m
}

func (m *errorMeter) reset() {
	history := &m.state.History
	history.Values, history.PredictorState, history.Count, m.state.CycleRows = history.Values[:0], history.PredictorState[:0], 0, 0
	clear(m.state.Squares)
	clear(m.state.CycleSums)
}

// add takes the next row, and reports how well it was checked and whether it ends a cycle.
func (m *errorMeter) add(row []float64) (level CheckLevel, endsCycle bool) {
	state := &m.state
	state.History.add(row, m.comparison.Memory)
	if level = m.comparison.Compare(&state.History, m.errors); level == NotChecked {
		clear(m.errors)
	}
	state.CycleRows++
	slot := int(state.History.Count % rmseRows)
	for axis, value := range m.errors {
		ring := state.Squares[axis*rmseRows:][:rmseRows]
		ring[slot] = value * value
		state.CycleSums[axis] += value * value
		sum := 0.0
		for _, square := range ring {
			sum += square
		}
		m.sample[axis] = math.Sqrt(sum / rmseRows)
	}
	if m.period == 0 || m.progress()*m.period >= 1 {
		return level, false
	}
	for axis, sum := range state.CycleSums {
		m.cycle[axis] = math.Sqrt(sum / float64(state.CycleRows))
	}
	clear(state.CycleSums)
	state.CycleRows = 0
	return level, true
}

// progress returns the fraction of the cycle that is done.
func (m *errorMeter) progress() float64 {
	if m.period == 0 {
		return 0
	}
	cycles := float64(m.state.History.Count) / m.period
	return cycles - math.Floor(cycles)
}
