package timing

import "math"

// MaxToleranceLevel is the loosest tolerance that training accepts: a rate error of 7 %.
const MaxToleranceLevel = 9

// PriorToleranceLevel is the tolerance of an untrained printer: a rate error of 1.2 %.
const PriorToleranceLevel = 4

// SetTolerance sets RateError and Threshold to a level of a geometric scale that starts at 0.
func (m *Model) SetTolerance(level float64) {
	const thresholdGrowth = 1.3
	m.RateError, m.Threshold = minRateError*math.Pow(math.Sqrt2, level), minThreshold*math.Pow(thresholdGrowth, level)
	m.PauseSeconds = max(m.Threshold, minPauseSeconds)
}

// Sensitivity returns the smallest change of speed, as a fraction, that the test so far would have
// caught within seconds, and the shortest pause. Both are infinite if too little was tested.
func (t *Tracker) Sensitivity(seconds float64) (speed, pause float64) {
	// The margin covers the parts of a job where the tolerance and the bounds are wider than their means.
	const margin, minCheckedFraction = 1.5, 0.25
	test := &t.Test
	if test.CheckedSeconds == 0 || t.UncheckedFraction() > 1-minCheckedFraction {
		return math.Inf(1), math.Inf(1)
	}
	// A change is seen only after two blocks, and must overcome the bounds at both of its ends.
	lag := t.model.PauseSeconds + 2*test.Widths/test.CheckedSeconds + 1
	tolerance := test.ToleranceSeconds / test.CheckedSeconds
	seconds = min(seconds*(1-t.UncheckedFraction()), test.CheckedSeconds)
	return margin * (tolerance + lag/seconds), margin * lag
}

// UncheckedFraction returns the fraction of the followed plan time whose timing was not tested.
func (t *Tracker) UncheckedFraction() float64 {
	return t.Test.UncheckedSeconds / max(t.Test.CheckedSeconds+t.Test.UncheckedSeconds, 1e-9)
}
