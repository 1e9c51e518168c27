package cycle

import (
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/detect"
)

const (
	// soloFactor is how far one measurement must exceed its limit to need no confirmation. Real noise
	// has rare outliers that training may not have met.
	soloFactor = 2.0
	// minStopShift is the smallest reported offset of a stop, in units of the minimum offset: 0.07 mm.
	// Real stops vary by a few hundredths of a millimetre from day to day.
	minStopShift = 2.3
	// violationScore is the score of a finding that has no size, such as a forbidden move.
	violationScore = 5
	// maxLogicAlerts is how many wrong choices in a row each get an alert, since each spoils a part.
	maxLogicAlerts = 3
)

// stopDeviation is a stop, by its move, and the size of its offset.
type stopDeviation struct {
	Move int
	Size float64
}

// wrongMove is a move that a rule forbids. It is reported once no allowed move explains the motion.
type wrongMove struct {
	Cause   detect.Cause
	Move    int
	Allowed []int
	Inputs  []float64
	// Count is the number of wrong choices in a row.
	Count int
}

func (c *programChecker) checkMeasurement(m *measurement) {
	switch m.Quantity {
	case cycleEvent:
		c.checkCycleLength(m)
		c.closeCycle(m.since)
	case choiceEvent:
		c.checkChoice(m.Move, m.Index)
	case dropoutEvent:
		c.countDropout(m)
	case pauseEvent:
		c.checkPause(m)
	case jumpEvent:
		c.checkJump(m)
	default:
		if m.Quantity == stopOffset {
			c.checkWrongStop(m.Move)
		}
		if chart, index := c.program.chart(m.chartKey); chart != nil {
			c.checkChart(m, chart, &c.Charts[index])
		}
	}
}

func (c *programChecker) checkChart(m *measurement, chart *controlChart, state *chartState) {
	deviation := m.value.minus(chart.Mean)
	if m.Quantity == moveInterval {
		// The machine may always wait longer.
		deviation[0] = min(deviation[0], 0)
	}
	if m.remaining > 0 {
		// A finding need not wait for the cycle's end: the rest is taken to go on like the last cycles.
		if state.Averages[0] == nil {
			return
		}
		deviation.blend(state.Averages[1], m.remaining)
		state = &chartState{[...]vector{slices.Clone(state.Averages[0]), slices.Clone(state.Averages[1])}, 0, state.Onset}
	}
	size, solo := deviation.norm(), soloFactor
	switch {
	case m.Quantity == signalRun, m.reliable && (m.Quantity == sectionOffset || m.Quantity == movePace) && c.LastScores[m.Quantity] >= 1:
		// The previous section or pass confirms this one.
		solo = 1
	case !m.reliable:
		solo = ifElse(m.Quantity == movePace, 2*soloFactor, maxMagnitude)
	}
	allowance := m.uncertainty + c.allowance(m)
	score := chart.observe(state, deviation.scaled(chart.confidence(m.weight)*(1-allowance/max(size, allowance, 1/maxMagnitude))), solo, c.onsetAt(m.since))
	if c.LastScores[m.Quantity] = ifElse(m.reliable, state.LastScore, 0); state.LastScore < 1 && state.Averages[0].norm() > size {
		// For a small change the average is the better estimate.
		deviation = state.Averages[0]
	}
	switch m.Quantity {
	case sectionOffset:
		c.addPathEvidence(score, deviation, func(offset vector) detect.Alert {
			move := &c.program.Moves[m.Move]
			phase := move.sectionMiddle(m.Index)
			return c.formatter.pathAlert(offset, move.interpolate(move.Knots, phase), c.formatter.describeLocation(m.Move, phase), state.Onset)
		})
	case stopOffset, stopContrast:
		c.checkStop(m, score, deviation, state.Onset)
	case sectionSignal, stopSignal, stopPeak, signalRun:
		c.checkSignal(m, score, deviation, state.Onset)
	default:
		c.checkTiming(m, score, deviation[0], state.Onset)
	}
}

// hasOtherRate reports whether the feed's rate differs from that of training.
func (c *programChecker) hasOtherRate() bool {
	const maxRatio = 1.35
	return c.Extractor.Step > maxRatio*c.program.Scale.Step || c.program.Scale.Step > maxRatio*c.Extractor.Step
}

// allowance returns the deviation that is accepted beyond a chart's limits: the user's tolerance, and
// the effects of drift not yet estimated, of another sample rate and of the speed override.
func (c *programChecker) allowance(m *measurement) float64 {
	p, feedStep := c.program, c.Extractor.Step
	move := &p.Moves[m.Move]
	otherRate := ifElse(c.hasOtherRate(), 1.0, 0)
	timingError, settling := otherRate*(0.03*max(feedStep, p.Scale.Step)+timestampJitter/3), otherRate*p.Scale.RestRadius/2
	drift := p.TrainingDrift * max(1-c.Aggregator.Checked/(4*p.MotionTime), 0)
	switch m.Quantity {
	case sectionOffset:
		return drift + otherRate*0.75*move.Sections[m.Index].Tolerance + move.Sections[m.Index].allowance + c.OverrideAllowance*move.stateAt(move.sectionMiddle(m.Index)).stride
	case stopOffset:
		return drift + settling + move.Sections[len(move.Sections)-1].allowance
	case stopContrast:
		previous := &p.Moves[c.PreviousStop.Move]
		return settling + move.Sections[len(move.Sections)-1].allowance + previous.Sections[len(previous.Sections)-1].allowance
	case movePace:
		return 3*timingError/move.Duration + c.OverrideAllowance + move.paceAllowance
	case cyclePace, cycleInterval:
		return timingError*float64(len(p.Moves))/p.MotionTime + c.OverrideAllowance*ifElse(m.Quantity == cyclePace, 1, maxMagnitude) + p.paceAllowance
	case moveInterval:
		return 3*timingError + c.OverrideAllowance*maxMagnitude + p.paceAllowance*p.MotionTime
	}
	return 0
}

func (c *programChecker) checkStop(m *measurement, score float64, offset vector, since onset) {
	move := m.Move
	if m.Quantity == stopOffset {
		c.PreviousStop, c.LastStop = c.LastStop, stopDeviation{move, offset.norm()}
	} else if c.PreviousStop.Size > c.LastStop.Size && c.program.Moves[c.PreviousStop.Move].Stop != nil {
		// Of two stops that have moved apart, the one further from its own pose has moved.
		move, offset = c.PreviousStop.Move, offset.scaled(-1)
	}
	build := func(offset vector) detect.Alert {
		return c.formatter.pathAlert(offset, c.program.Moves[move].Stop.Pose, "at "+c.formatter.stopName(c.program.Moves[move].To), since)
	}
	if c.addPathEvidence(min(score, offset.norm()/(minStopShift*c.model.Space.MinOffsets[0])), offset, build) {
		// A stop shows the whole offset, where the way to it shows only the part across the path.
		c.Pending.replace(build(offset))
		c.raisePending()
	}
}

func (c *programChecker) checkSignal(m *measurement, score float64, deviation vector, since onset) {
	s, size := &c.formatter.signals[m.Signal], deviation.norm()
	if m.Quantity == signalRun {
		score = min(score, size/minSignalRun)
	}
	if s.cause == detect.Channel && m.Quantity != signalRun && score > 0.01 {
		c.Reading.Deviations.Channel = detect.Deviation{Measured: size, Limit: size / score}
	} else if shown := &c.Reading.Deviations.Channel; s.cause == detect.Channel && score >= 1 {
		shown.Limit = min(shown.Limit, shown.Measured/score)
	}
	explained := s.cause == detect.Channel && c.Aggregator.isOpen(detect.Speed) || c.isDisplaced()
	if c.Aggregator.addEvidence(s.cause, score, ifElse(m.Quantity == signalRun, 0, size)) && !explained {
		if m.Quantity == signalRun {
			m.Move, m.Index, deviation = c.Extractor.Location.Move, c.Extractor.Section.Index, vector{math.Copysign(c.Reading.Deviations.Channel.Measured, deviation[0])}
		}
		c.Aggregator.raise(c.formatter.signalAlert(m, deviation, since))
	}
}

func (c *programChecker) checkTiming(m *measurement, score, deviation float64, since onset) {
	if m.Quantity == cycleInterval {
		score = min(score, math.Abs(deviation)/minCycleInterval, ifElse(c.paceConfirms(deviation), score, quietScore))
	}
	size := ifElse(m.Quantity == moveInterval, 0, 100*math.Abs(deviation))
	// A small offset does not change the pace evenly and by far more than its limit.
	explained := c.isDisplaced() && (!m.reliable || math.Abs(deviation) < minExplainingPace || !c.isOffsetSmall()) || c.Aggregator.isOpen(detect.Sequence)
	if c.untimed || score >= 1 && explained {
		return
	}
	if size > 0 && score > 0.01 {
		c.Reading.Deviations.Speed = detect.Deviation{Measured: size, Limit: size / score}
	} else if score >= 1 {
		c.Reading.Deviations.Pause = detect.Deviation{Measured: -deviation, Limit: -deviation / score}
	}
	if c.Aggregator.addEvidence(detect.Speed, score, size) {
		c.Aggregator.raise(c.formatter.timingAlert(m, deviation, since))
	}
}

// paceConfirms reports whether the moves show the change that the intervals show more precisely.
// If not, only the waits have drifted, as a gripper's do with the air pressure.
func (c *programChecker) paceConfirms(deviation float64) bool {
	// Waits grow longer for many reasons, but seldom shorter.
	sigmas := ifElse(deviation < 0, 2.0, 4)
	chart, index := c.program.chart(chartKey{Quantity: cyclePace})
	for i := 0; chart != nil && c.Charts[index].Averages[0] != nil && i < len(ewmaWeights)-1; i++ {
		average, weight := c.Charts[index].Averages[i][0], ewmaWeights[i+1]
		if average/deviation > sigmas/10 && square(average/sigmas) > square(chart.Sigma[0])*weight/(2-weight) {
			return true
		}
	}
	return false
}

// countDropout accounts for motion that stale rows or silence hid.
func (c *programChecker) countDropout(m *measurement) {
	seconds := m.value[0]
	bridged := m.reliable && seconds <= 2*c.program.Dropout
	if !c.Frame.AfterGap {
		c.Coverage.Checked, c.Coverage.Stale = c.Coverage.Checked-min(c.RestSeconds, seconds), c.Coverage.Stale+seconds
	}
	c.Coverage.Bridged += ifElse(bridged && isRunning(c.Frame.State), seconds, 0)
	c.Aggregator.advance(m.since, seconds, bridged)
	c.AfterDropout = true
}

func (c *programChecker) checkPause(m *measurement) {
	seconds, move := m.value[0], &c.program.Moves[m.Move]
	limit := max(minPauseSeconds, 2.5*max(c.program.Scale.Step, c.Extractor.Step), move.Sections[m.Index].MaxPause)
	switch {
	case c.untimed || move.paceAllowance > 1 || c.isDisplaced() && !c.isOffsetSmall():
	case seconds > maxPauseSeconds:
		c.Aggregator.Notices = append(c.Aggregator.Notices, idleNotice(m.since, seconds))
	default:
		c.Reading.Deviations.Pause = detect.Deviation{Measured: seconds, Limit: limit}
		if seconds > limit && c.Aggregator.addEvidence(detect.Speed, seconds/limit, 0) {
			c.Aggregator.raise(c.formatter.pauseAlert(c.Extractor.Run.Center, seconds, c.onsetAt(m.since)))
		}
	}
}

func (c *programChecker) checkJump(m *measurement) {
	const minJumpSeconds = 0.3
	move := &c.program.Moves[m.Move]
	if section := &move.Sections[m.Index]; m.value[0] <= max(minJumpSeconds, section.MaxJump, ifElse(c.hasOtherRate(), 6*max(c.Extractor.Step, c.program.Scale.Step), 0)) || section.allowance > c.program.Scale.MatchRadius {
		return
	}
	// On a path from a much slower feed, the way out along a line may be taken for the way back.
	if phase := c.Extractor.Location.Phase; 3*c.Extractor.Step < c.program.Scale.Step && c.Frame.Pose.distance(move.interpolate(move.Knots, phase)) < c.program.offPathDistance(move.stateAt(phase)) {
		return
	}
	// An offset path can lie nearer to another part of the task than to its own.
	if !c.isDisplaced() && c.Aggregator.addEvidence(detect.Sequence, violationScore, 0) {
		c.Aggregator.raise(c.formatter.jumpAlert(m.Move, move.sectionMiddle(m.Index), c.onsetAt(m.since)))
	}
}

// checkCycleLength detects a part of the task that was left out by a route that the graph allows.
func (c *programChecker) checkCycleLength(m *measurement) {
	if m.reliable && m.value[0] < c.program.MinMotionTime && !c.isDisplaced() && c.program.paceAllowance < 1 && c.Aggregator.addEvidence(detect.Sequence, violationScore, 0) {
		c.Aggregator.raise(c.formatter.shortCycleAlert(c.program.MotionTime-m.value[0], c.onsetAt(c.Aggregator.Cycle.Result.Start)))
	}
}

func (c *programChecker) checkChoice(previous, next int) {
	m, h := &c.program.Moves[previous], &c.Extractor.History
	if len(m.successors) > 1 {
		c.resetChoiceScores()
	}
	if c.WrongMove.Cause = ""; !m.Rule.forbids(next, h.Moves, h.Inputs) {
		c.WrongMove.Count = ifElse(m.Rule.readsInputs(), 0, c.WrongMove.Count)
		return
	}
	cause := detect.Logic
	if m.Rule.forbids(next, h.Moves, nil) {
		// Nothing predicts a rare move, and one that fits between a few frames may have been miscounted.
		if len(h.Moves) == 0 || c.program.Moves[next].IsRare || m.IsRare || slices.ContainsFunc(c.program.Moves, func(other move) bool { return other.Duration < 1.5*c.Extractor.Step && len(other.successors) > 1 }) {
			return
		}
		// Counting on from a wrong move would make right ones look wrong.
		cause, h.ResetPending = detect.Sequence, true
	}
	allowed := filterSlice(m.successors, func(move int) bool { return !m.Rule.forbids(move, h.Moves, h.Inputs) })
	c.WrongMove = wrongMove{cause, next, allowed, slices.Clone(h.Inputs[:len(c.Frame.Inputs)]), c.WrongMove.Count}
}

// resetChoiceScores ends the evidence of a wrong move, once the machine is back where it chooses.
func (c *programChecker) resetChoiceScores() {
	c.Aggregator.stateOf(detect.Sequence).Score, c.Aggregator.stateOf(detect.Logic).Score = 0, 0
}

// checkWrongMove raises the alert once the machine is on the forbidden move and on no allowed one.
func (c *programChecker) checkWrongMove(f *localizedFrame, m *move) {
	if c.WrongMove.Cause == "" || c.WrongMove.Move != f.Move || f.Distance > m.stateAt(f.Phase).tolerance {
		return
	}
	for _, index := range c.WrongMove.Allowed {
		allowed, window := &c.program.Moves[index], f.Phase/2+2*stopMargin(c.program.Scale.Step)
		for knot := allowed.knotIndex(f.Phase - window); knot <= allowed.knotIndex(f.Phase+window); knot++ {
			if _, squared := f.Pose.project(allowed.Knots[knot], allowed.Knots[knot+1]); squared <= square(1.5*allowed.states[knot].tolerance) {
				return
			}
		}
	}
	c.raiseWrongMove()
}

// checkWrongStop raises the alert for a forbidden move that shares its whole path with an allowed
// one, once the machine rests where that one would have passed.
func (c *programChecker) checkWrongStop(index int) {
	moves := c.program.Moves
	if c.WrongMove.Cause != "" && c.WrongMove.Move == index && !slices.ContainsFunc(c.WrongMove.Allowed, func(other int) bool {
		return moves[other].To == moves[index].To || moves[other].Stop != nil && moves[other].Stop.Pose.distance(moves[index].Stop.Pose) < c.program.Scale.MatchRadius
	}) {
		c.raiseWrongMove()
	}
}

func (c *programChecker) raiseWrongMove() {
	wrong, since := &c.WrongMove, c.onsetAt(c.Frame.Timestamp)
	isNew := c.Aggregator.addEvidence(wrong.Cause, violationScore, 0)
	if wrong.Cause == detect.Sequence && isNew {
		c.Aggregator.raise(c.formatter.orderAlert(wrong.Move, since))
	} else if wrong.Count++; wrong.Cause == detect.Logic && (isNew || wrong.Count <= maxLogicAlerts) {
		c.Aggregator.raise(c.formatter.logicAlert(wrong.Move, wrong.Inputs, since))
	}
	wrong.Cause = ""
}
