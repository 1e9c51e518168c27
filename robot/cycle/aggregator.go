package cycle

import (
	"slices"

	"github.com/tellwatt/tellwatt/detect"
)

const (
	// scoreCycles is for how many cycles a score holds: until its location has been visited again.
	scoreCycles = 1.15
	// A change has ended once its score has been below quietScore for quietCycles.
	quietScore, quietCycles = 0.8, 4
	// escalationFactor is how much a change must suddenly grow to raise a second alert.
	escalationFactor = 5
	// minCycleFraction is the shortest part of a cycle that gets a verdict of its own.
	minCycleFraction = 0.15
)

var causes = [...]detect.Cause{detect.Path, detect.Speed, detect.Sequence, detect.Logic, detect.Channel, detect.Replay}

// alertAggregator turns scores into one alert for each change, and a verdict for each cycle.
type alertAggregator struct {
	// Clock counts seconds of motion, and Checked those that were checked. A cycle has CycleLength.
	Clock, Checked, CycleLength float64
	Causes                      [len(causes)]causeState
	Cycle                       cycleState
	// CycleNumber counts from 1. Line is the current program line.
	CycleNumber, Line int
	// Alerts, Notices and Cycles have yet to be delivered.
	Alerts  []detect.Alert
	Notices []detect.Notice
	Cycles  []detect.Cycle
}

// causeState holds the evidence of one cause. Its times are on the aggregator's Clock.
type causeState struct {
	Score, ScoreExpiry float64
	// The alert raised at AlertTime covers all evidence until AlertExpiry. Size is the largest since.
	AlertTime, AlertExpiry, Size float64
}

type cycleState struct {
	Result          detect.Cycle
	Motion, Checked float64
}

// advance counts seconds of motion that end at timestamp.
func (a *alertAggregator) advance(timestamp, seconds float64, checked bool) {
	if a.Cycle.Motion == 0 && len(a.Cycle.Result.Causes) == 0 {
		a.Cycle.Result.Start, a.CycleNumber = timestamp, max(a.CycleNumber, 1)
	}
	a.Clock, a.Cycle.Motion = a.Clock+seconds, a.Cycle.Motion+seconds
	if checked {
		a.Checked, a.Cycle.Checked = a.Checked+seconds, a.Cycle.Checked+seconds
	}
}

func (a *alertAggregator) stateOf(cause detect.Cause) *causeState {
	return &a.Causes[slices.Index(causes[:], cause)]
}

// isOpen reports whether an alert of a cause still covers new evidence.
func (a *alertAggregator) isOpen(cause detect.Cause) bool {
	return a.Clock < a.stateOf(cause).AlertExpiry
}

// addEvidence records a score, and reports whether a change of that size needs a new alert.
func (a *alertAggregator) addEvidence(cause detect.Cause, score, size float64) bool {
	state := a.stateOf(cause)
	if score >= min(state.Score, 1) || a.Clock > state.ScoreExpiry {
		state.Score, state.ScoreExpiry = score, a.Clock+scoreCycles*a.CycleLength
	}
	a.Cycle.Result.Score = max(a.Cycle.Result.Score, score)
	if a.Clock >= state.AlertExpiry {
		return score >= 1
	}
	// Speed has few charts, so a score that stays fairly high is not chance.
	if score >= ifElse(cause == detect.Speed, 0.7, 1)*quietScore {
		state.AlertExpiry = a.Clock + quietCycles*a.CycleLength
	}
	if score < 1 {
		return false
	}
	a.flagCycle(cause)
	if size > escalationFactor*state.Size && state.Size > 0 && a.Clock > state.AlertTime+2*a.CycleLength {
		return true
	}
	state.Size = max(state.Size, size)
	return false
}

func (a *alertAggregator) flagCycle(cause detect.Cause) {
	if result := &a.Cycle.Result; !slices.Contains(result.Causes, cause) {
		result.Line, result.Causes = ifElse(len(result.Causes) == 0, a.Line, result.Line), append(result.Causes, cause)
	}
}

func (a *alertAggregator) raise(alert detect.Alert) {
	state := a.stateOf(alert.Cause)
	state.Size, state.AlertTime, state.AlertExpiry = alert.Size, a.Clock, a.Clock+quietCycles*a.CycleLength
	a.Alerts = append(a.Alerts, alert)
	a.flagCycle(alert.Cause)
}

// score returns the highest score that has not expired.
func (a *alertAggregator) score() (score float64) {
	for i := range a.Causes {
		if state := &a.Causes[i]; state.Score > score && a.Clock <= state.ScoreExpiry {
			score = state.Score
		}
	}
	return score
}

// closeCycle ends a cycle. A short fragment without a finding, as at the start of a feed, is dropped.
func (a *alertAggregator) closeCycle(timestamp float64) {
	cycle, result := a.Cycle, a.Cycle.Result
	a.Cycle = cycleState{Result: detect.Cycle{Start: timestamp, Part: result.Part}}
	switch {
	case len(result.Causes) > 0:
		result.Verdict = detect.Tampered
	case cycle.Motion < minCycleFraction*a.CycleLength:
		return
	default:
		result.Verdict = ifElse(cycle.Checked >= detect.MinCoverage*cycle.Motion, detect.Clean, detect.Inconclusive)
	}
	result.End = max(timestamp, result.Start)
	a.Cycles, a.CycleNumber = append(a.Cycles, result), a.CycleNumber+1
}

func (a *alertAggregator) deliver(step *detect.Step, program string) {
	for _, cycle := range a.Cycles {
		cycle.Program = program
		step.Cycles = append(step.Cycles, cycle)
	}
	step.Notices, a.Notices = append(step.Notices, a.Notices...), a.Notices[:0]
	step.Alerts, a.Alerts, a.Cycles = append(step.Alerts, a.Alerts...), a.Alerts[:0], a.Cycles[:0]
}
