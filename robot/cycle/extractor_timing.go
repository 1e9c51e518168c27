package cycle

import "math"

// delayRegression fits a line to the machine's delay against its phase, over one pass. Its slope is
// the pace. A pause or a jump starts a new piece of the line with the same slope.
type delayRegression struct {
	// Origin keeps the sums small.
	Origin               float64
	Weight, MeanX, MeanY float64
	XX, XY, YY           float64
	// Span is the phase that the pieces cover.
	Span    float64
	Count   int
	IsSplit bool
	// Last is the last point, and its Change the difference from the delay before it.
	Last struct{ Phase, Delay, Weight, Change float64 }
}

// add removes the previous point again if its delay differs from both neighbours' by over tolerance:
// it was located on the wrong side of a turn, or has a late timestamp.
func (r *delayRegression) add(phase, time, weight, tolerance float64) {
	if r.Weight == 0 {
		r.Origin, r.Last.Phase, r.Last.Delay, r.Last.Change = time-phase, phase, 0, 0
	}
	last, delay := &r.Last, time-phase-r.Origin
	change := delay - last.Delay
	if r.update(phase, delay, weight); change*last.Change < 0 && min(math.Abs(change), math.Abs(last.Change)) > tolerance {
		r.update(last.Phase, last.Delay, -last.Weight)
		change += last.Change
	} else {
		r.Count++
	}
	r.Span += phase - last.Phase
	last.Phase, last.Delay, last.Weight, last.Change = phase, delay, weight, change
}

func (r *delayRegression) update(x, y, weight float64) {
	r.Weight += weight
	dx, dy := x-r.MeanX, y-r.MeanY
	r.MeanX, r.MeanY = r.MeanX+dx*weight/r.Weight, r.MeanY+dy*weight/r.Weight
	r.XX, r.XY, r.YY = r.XX+weight*dx*(x-r.MeanX), r.XY+weight*dy*(x-r.MeanX), r.YY+weight*dy*(y-r.MeanY)
}

func (r *delayRegression) split() { r.Weight, r.MeanX, r.MeanY, r.IsSplit = 0, 0, 0, r.Count > 0 }

// isLinear reports whether the line explains nearly all of the delay. One hesitation leaves a quarter.
func (r *delayRegression) isLinear() bool { return r.Count >= 6 && square(r.XY) > 0.9*r.XX*r.YY }

// weightedSum is a sum of deviations and the sum of their weights.
type weightedSum struct{ Sum, Weight float64 }

type timingState struct {
	Regression delayRegression
	// Since and CycleSince are the timestamps at which the pass and the cycle began.
	Since, CycleSince float64
	// PreviousStart is when the previous pass would have begun at the learned pace, if HasPrevious.
	PreviousStart float64
	HasPrevious   bool
	// Pace and Interval pool the cycle's passes.
	Pace, Interval weightedSum
	// CycleMotion is the phase gained in this cycle. CycleIsWhole is set if all of that was seen.
	CycleMotion  float64
	CycleIsWhole bool
}

// timingWeight returns, from 0 to 1, how well a location determines its phase to within seconds. The
// slower the machine, the less its pose says about the time.
func (m *move) timingWeight(h *hypothesis, step, seconds float64) float64 {
	knot := m.knotIndex(h.Phase)
	state := &m.states[knot]
	travel := square(min(state.stride/step, (m.states[knot+1].arc-state.arc)/m.interval) * seconds)
	return travel / (travel + state.variance + square(h.Distance))
}

func (e *featureExtractor) addToTiming(f *localizedFrame, m *move) {
	step := e.program.Scale.Step
	// At an end of the move, the machine may have been waiting.
	margin := 2 * m.stateAt(f.Phase).tolerance
	if f.Phase < stopMargin(step) && m.followsStop && f.Pose.distance(m.Knots[0]) < margin || m.Stop != nil && f.Phase > m.Duration-stopMargin(step) && f.Pose.distance(m.Stop.Pose) < margin {
		return
	}
	if weight := m.timingWeight(&f.hypothesis, step, max(timestampJitter, 0.05*step)); weight > 0.02 && !e.Grace.excusesRest() && f.Phase > 0 && f.Phase < m.Duration {
		e.Timing.Regression.add(f.Phase, f.Time, weight, max(step/2, 5*timestampJitter))
	}
}

// pace returns the measurement of the current pass so far, and whether it has enough frames for one.
func (e *featureExtractor) pace() (measurement, bool) {
	r := &e.Timing.Regression
	// A small fragment of a pass is too easily misaligned.
	const minSpanFraction = 0.12
	if r.Count < 3 || r.XX < square(timestampJitter) || r.Span < minSpanFraction*e.program.Moves[e.Location.Move].Duration {
		return measurement{}, false
	}
	return measurement{Quantity: movePace, Move: e.Location.Move, value: vector{r.XY / r.XX}, weight: r.XX, since: e.Timing.Since, reliable: r.isLinear()}, true
}

// closePass reports the pace of a pass, and the interval since the previous one.
func (e *featureExtractor) closePass() {
	timing, r := &e.Timing, e.Timing.Regression
	pace, ok := e.pace()
	if timing.Regression = (delayRegression{}); !ok {
		timing.HasPrevious = timing.HasPrevious && r.Count == 0 && e.Stop.Reported
		return
	}
	e.report(pace)
	if chart, _ := e.program.chart(pace.chartKey); chart != nil {
		weight, bound := square(chart.confidence(pace.weight)/chart.Sigma[0]), ifElse(pace.reliable, maxMagnitude, chart.Limits[0][0]/chart.confidence(pace.weight))
		timing.Pace = weightedSum{timing.Pace.Sum + weight*clamp(pace.value[0]-chart.Mean[0], -bound, bound), timing.Pace.Weight + weight}
	}
	start := r.Origin + r.MeanY
	if timing.HasPrevious && !r.IsSplit && e.PreviousMove >= 0 {
		interval := measurement{Quantity: moveInterval, Move: e.PreviousMove, Index: pace.Move, value: vector{start - timing.PreviousStart}, weight: 1, since: timing.Since}
		e.report(interval)
		// A wait that is longer than usual is no change of speed.
		if chart, _ := e.program.chart(interval.chartKey); chart != nil && math.Abs(interval.value[0]-chart.Mean[0]) < 6*chart.Sigma[0]+0.01*chart.Mean[0] {
			timing.Interval = weightedSum{timing.Interval.Sum + interval.value[0] - chart.Mean[0], timing.Interval.Weight + chart.Mean[0]}
			if remaining := 1 - timing.Interval.Weight/e.program.Period; remaining > 0.05 {
				e.reportCycleInterval(remaining)
			}
		}
	}
	timing.PreviousStart, timing.HasPrevious = start, !r.IsSplit
}

// closeCycle ends a cycle, which atStart says is followed by the start of the next.
func (e *featureExtractor) closeCycle(timestamp float64, atStart bool) {
	timing := &e.Timing
	if atStart && timing.CycleMotion < minCycleFraction*e.program.MotionTime && timing.Pace.Weight == 0 {
		// The machine has only settled since the last cycle ended.
		timing.CycleMotion, timing.CycleIsWhole = 0, true
		return
	}
	end := measurement{Quantity: cycleEvent, value: vector{timing.CycleMotion}, since: timestamp, reliable: timing.CycleIsWhole && atStart}
	if pace := timing.Pace; pace.Weight > 0 {
		e.report(measurement{Quantity: cyclePace, value: vector{pace.Sum / pace.Weight}, weight: pace.Weight, since: timing.CycleSince, reliable: true})
	}
	if timing.Interval.Weight > 0 {
		e.reportCycleInterval(0)
	}
	timing.Pace, timing.Interval, timing.CycleMotion, timing.CycleIsWhole = weightedSum{}, weightedSum{}, 0, atStart
	e.report(end)
}

func (e *featureExtractor) reportCycleInterval(remaining float64) {
	interval := e.Timing.Interval
	e.report(measurement{Quantity: cycleInterval, value: vector{interval.Sum / interval.Weight}, weight: square(interval.Weight / (1 - remaining)), remaining: remaining, since: e.Timing.CycleSince})
}
