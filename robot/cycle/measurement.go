package cycle

import "math"

// quantity names what a measurement is of. Control charts store it.
type quantity string

// The quantities that have control charts.
const (
	sectionOffset quantity = "section_offset"
	stopOffset    quantity = "stop_offset"
	// stopContrast is a stop's offset minus the previous stop's, in which a shift of the whole cycle cancels.
	stopContrast  quantity = "stop_contrast"
	sectionSignal quantity = "section_signal"
	stopSignal    quantity = "stop_signal"
	stopPeak      quantity = "stop_peak"
	// signalRun is a channel's mean deviation, relative to each section's limit,
	// over runSectionCount sections.
	signalRun quantity = "signal_run"
	// movePace is the fraction by which a pass is slower than its path, and cyclePace that of a cycle.
	movePace  quantity = "move_pace"
	cyclePace quantity = "cycle_pace"
	// moveInterval is the time from one move to the next, and cycleInterval the relative deviation of
	// a cycle's sum of those.
	moveInterval  quantity = "move_interval"
	cycleInterval quantity = "cycle_interval"
)

// The events, which have no chart. The value of the first three is in seconds.
const (
	pauseEvent   quantity = "pause"
	jumpEvent    quantity = "jump"
	dropoutEvent quantity = "dropout"
	// choiceEvent follows the transition from the key's Move to the move in its Index.
	choiceEvent quantity = "choice"
	cycleEvent  quantity = "cycle"
)

// chartKey identifies a measurement. Index is a section, or the next move of a transition.
type chartKey struct {
	Quantity quantity `json:"quantity"`
	Move     int      `json:"move,omitzero"`
	Index    int      `json:"index,omitzero"`
	Signal   int      `json:"signal,omitzero"`
}

// axisCount returns the length of the key's values, or 0 if it can have no chart.
func (k chartKey) axisCount(s *space, signals []signal) int {
	switch k.Quantity {
	case sectionOffset, stopOffset, stopContrast:
		return s.axisCount()
	case sectionSignal, stopSignal, stopPeak, signalRun:
		if k.Signal >= 0 && k.Signal < len(signals) {
			return signals[k.Signal].axisCount
		}
	case movePace, cyclePace, moveInterval, cycleInterval:
		return 1
	}
	return 0
}

// measurement is one observation of a quantity, or an event.
type measurement struct {
	chartKey
	value vector
	// weight is proportional to the inverse of the value's variance.
	weight float64
	// uncertainty is a bound on the value's error, beyond its noise.
	uncertainty float64
	// remaining is the fraction of a cycle that a provisional measurement has yet to see.
	remaining float64
	// since is the timestamp at which the measurement began.
	since float64
	// reliable is set if the value cannot be the result of one outlier or one hesitation.
	reliable bool
}

// signalAccumulator sums the signals of some frames, and skips missing values.
type signalAccumulator struct {
	Sums, Peaks []float64
	Counts      []int
}

func (a *signalAccumulator) add(values []float64) {
	for len(a.Sums) < len(values) {
		a.Sums, a.Peaks, a.Counts = append(a.Sums, 0), append(a.Peaks, -maxMagnitude), append(a.Counts, 0)
	}
	for i, value := range values {
		if !math.IsNaN(value) {
			a.Sums[i], a.Peaks[i], a.Counts[i] = a.Sums[i]+value, ifElse(value > a.Peaks[i], value, a.Peaks[i]), a.Counts[i]+1
		}
	}
}

func (a *signalAccumulator) reset() {
	a.Sums, a.Peaks, a.Counts = a.Sums[:0], a.Peaks[:0], a.Counts[:0]
}

// mean returns a signal's mean and the number of frames that had it.
func (a *signalAccumulator) mean(s *signal) (vector, float64) {
	if s.index >= len(a.Counts) || a.Counts[s.index] == 0 {
		return nil, 0
	}
	count := float64(a.Counts[s.index])
	return vector(a.Sums[s.index:][:s.axisCount]).scaled(1 / count), count
}
