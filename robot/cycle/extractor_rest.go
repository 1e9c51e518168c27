package cycle

import (
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/recording"
)

const (
	// idleSeconds is the shortest rest at a stop that counts as idle.
	idleSeconds = 3.0
	// A rest in mid-move is a pause from minPauseSeconds on. Beyond maxPauseSeconds it is idle time:
	// someone has stopped the cell, which independent sensors cannot announce.
	minPauseSeconds, maxPauseSeconds = 0.9, 30.0
	// maxStopShift is how far a stop may have moved along the path, as a fraction of the extent.
	maxStopShift = 0.1
)

// stopMargin returns the phase, before and after a stop, within which a rest belongs to that stop.
func stopMargin(step float64) float64 { return max(0.4, 1.5*step) }

// restState describes the current stationary run.
type restState struct {
	Since   float64
	Signals signalAccumulator
	// Grace is the grace period at the run's start, and State the last announcement.
	Grace gracePeriod
	State recording.State
	// Announced is set if the machine said during the run that it was not running.
	Announced, Idle bool
}

// stopState collects the rests around one stop, and keeps the one that is nearest to it.
type stopState struct {
	// Move is -1 if the machine is at no stop.
	Move     int
	Reported bool
	Nearest  stopVisit
	// Previous is the last visit that was reported.
	Previous stopVisit
}

type stopVisit struct {
	// Offset is nil if there was no visit.
	Offset             vector
	Uncertainty, Since float64
	Reliable           bool
	Signals            signalAccumulator
}

func (r *restState) begin(f *localizedFrame, grace gracePeriod) {
	r.Since, r.Grace, r.Announced, r.Idle = f.Timestamp, grace, false, false
	r.Signals.reset()
}

// noteState starts a grace period at each announcement that the machine is not running.
func (e *featureExtractor) noteState(f *localizedFrame) {
	if f.State == recording.Manual {
		e.Grace = gracePeriod{Active: true, Strayed: true}
	} else if f.State != e.Rest.State && !isRunning(f.State) {
		e.Grace.Active, e.Grace.Progress = true, 0
	}
	e.Rest.State, e.Rest.Announced = f.State, e.Rest.Announced || !isRunning(f.State)
}

// stopAt returns the move whose stop a pose at the current location belongs to, or -1. A stop that was
// shifted along the path lies a little before the end of that move, or a little into the next.
func (e *featureExtractor) stopAt(pose vector) int {
	p, location := e.program, &e.Location
	if location.Move < 0 {
		return -1
	}
	m, margin, found, reach := &p.Moves[location.Move], stopMargin(p.Scale.Step), -1, maxStopShift*p.Scale.Extent
	consider := func(index int, phase float64) {
		if index < 0 || p.Moves[index].Stop == nil {
			return
		}
		if distance := pose.distance(p.Moves[index].Stop.Pose); distance < reach && (phase < margin || distance < 2*location.Distance+m.stateAt(location.Phase).tolerance && phase < m.Duration/2) {
			found, reach = index, distance
		}
	}
	consider(location.Move, m.Duration-location.Phase)
	consider(e.PreviousMove, location.Phase)
	return found
}

func (e *featureExtractor) continueRest(f *localizedFrame) {
	if l := &e.Location; e.Grace.Active && e.Run.isRest() && l.Move >= 0 && l.Distance > e.program.Moves[l.Move].stateAt(l.Phase).tolerance && e.stopAt(e.Run.Center) < 0 {
		// The machine stands beside its path, as after an emergency stop.
		e.Grace.Strayed, e.Grace.Progress = true, 0
	}
	if e.Rest.Idle {
		return
	}
	index, seconds, idleAfter, atCycleStart := e.stopAt(e.Run.Center), e.Run.duration(), maxPauseSeconds, false
	if index >= 0 {
		m := &e.program.Moves[index]
		if seconds <= m.Stop.ShortWait {
			e.Rest.Signals.add(f.Signals)
		}
		idleAfter = max(idleSeconds, 2*m.Stop.LongWait)
		atCycleStart = !slices.ContainsFunc(m.successors, func(next int) bool { return !e.program.CycleStart.matches(e.program.Moves, index, next) })
		// A frozen pose away from the stop may yet prove to be a stale row.
		trusted := !e.Run.isFrozen() || e.Run.Center.distance(m.Stop.Pose) <= m.stateAt(m.Duration).tolerance || seconds > maxPauseSeconds
		if trusted && e.Run.Count > 2 && seconds >= min(m.Stop.ShortWait, maxRestSamples*restSampleSpacing) && (e.Stop.Move != index || !e.Stop.Reported) {
			e.considerStop()
			if e.reportStop(); index == e.Location.Move && e.Stop.Reported {
				e.closeSection()
				e.closePass()
			}
		}
		if atCycleStart && e.Stop.Reported && seconds > m.Stop.ShortWait {
			e.closeCycle(e.Rest.Since, true)
		}
	}
	if seconds > idleAfter || index < 0 && e.Grace.Active && seconds > idleSeconds {
		// An operator may now jog the machine, switch it off, or restart the program.
		e.Rest.Idle, e.Grace, e.Stop.Previous = true, gracePeriod{Active: true, Strayed: e.Grace.Strayed, AtCycleStart: atCycleStart}, stopVisit{}
		e.History.reset()
	}
}

// considerStop keeps the current run as the visit to a stop, if it is the nearest rest so far.
func (e *featureExtractor) considerStop() {
	index := e.stopAt(e.Run.Center)
	if index < 0 || !e.Run.isRest() || e.Rest.Grace.excusesRest() {
		return
	}
	s := e.program.Moves[index].Stop
	// Two frames may lie on either side of a turn, unless the machine always waits for that long.
	if e.Run.duration() < min(s.ShortWait/3, maxRestSamples*restSampleSpacing) || e.Run.Count == 2 && e.Run.duration() > 1.1*s.ShortWait {
		return
	}
	if index != e.Stop.Move {
		e.closeStop()
		e.Stop.Move = index
	}
	visit := stopVisit{Offset: trimmedMean(e.Run.Poses).minus(s.Pose), Since: e.Rest.Since, Reliable: len(e.Run.Poses) > 2 || e.program.OnChange && e.Run.duration() > 2.5*e.Step}
	if len(e.Run.Poses) == 2 {
		// One of the two frames may show the machine still braking.
		visit.Uncertainty = e.Run.Poses[0].distance(e.Run.Poses[1]) / 2
	}
	size := visit.Offset.norm()
	// Two frames far from the stop are no visit, and neither is a rest where the task has another.
	if !visit.Reliable && (size > e.program.Scale.MatchRadius || e.program.OnChange && e.Run.duration() < 1.5*e.Step) ||
		size > 4*e.program.Scale.RestRadius && e.program.restsAt(e.Run.Center, size/10) {
		return
	}
	if e.Run.duration() >= min(s.ShortWait, maxRestSamples*restSampleSpacing)-e.Step {
		visit.Signals, e.Rest.Signals = e.Rest.Signals, signalAccumulator{}
	}
	if e.Stop.Nearest.Offset == nil || size < e.Stop.Nearest.Offset.norm() {
		e.Stop.Nearest = visit
	}
}

func (e *featureExtractor) closeStop() {
	e.reportStop()
	e.Stop = stopState{Move: -1, Previous: e.Stop.Previous}
}

func (e *featureExtractor) reportStop() {
	visit, previous := e.Stop.Nearest, e.Stop.Previous
	if e.Stop.Reported || visit.Offset == nil {
		return
	}
	e.Stop.Reported, e.Stop.Previous = true, visit
	report := func(q quantity, signal int, value vector, uncertainty float64, reliable bool) {
		e.report(measurement{chartKey: chartKey{q, e.Stop.Move, 0, signal}, value: value, weight: 1, uncertainty: uncertainty, since: visit.Since, reliable: reliable})
	}
	report(stopOffset, 0, visit.Offset.minus(e.Drift), visit.Uncertainty, visit.Reliable)
	if previous.Offset != nil {
		report(stopContrast, 0, visit.Offset.minus(previous.Offset), visit.Uncertainty+previous.Uncertainty, visit.Reliable && previous.Reliable)
	}
	for i := range e.signals {
		if value, count := visit.Signals.mean(&e.signals[i]); count > 0 {
			if report(stopSignal, i, value, 0, visit.Reliable); e.signals[i].minChange == 0 {
				report(stopPeak, i, vector{visit.Signals.Peaks[e.signals[i].index]}, 0, false)
			}
		}
	}
}

// endRest classifies the interval between the last motion and f: a wait at a stop, a pause, a dropout
// of the feed while the machine moved on, or a jump to another part of the task.
func (e *featureExtractor) endRest(f *localizedFrame, connected bool) {
	p, from := e.program, &e.Location
	if f.AfterGap && (!connected || from.Move < 0) {
		e.Stop.Previous = stopVisit{}
	}
	if connected && f.Hops == 0 && f.Advance > maxSpeedFactor*(f.Time-e.Run.Start)+minRestSeconds {
		// A wait within the move was shorter than in training.
		e.Timing.Regression.split()
	}
	if connected && !f.AfterGap && !e.Run.isRest() || e.Run.Count == 0 || from.Move < 0 || f.Move < 0 {
		return
	}
	m, elapsed, lastStep := &p.Moves[from.Move], f.Time-e.Run.Start, f.Time-e.Run.End
	margin := 2.5*max(p.Scale.Step, e.Step) + 0.05*min(elapsed, p.MotionTime) + 5*timestampJitter
	advance := ifElse(connected, f.Advance, p.phaseDifference(from, &f.hypothesis, elapsed))
	hidden := advance > 2*lastStep+margin/2 || f.AfterGap
	teleported := f.Pose.distance(e.Run.Center) > 2*max(m.stateAt(from.Phase).stride, p.Moves[f.Move].stateAt(f.Phase).stride)*lastStep/p.Scale.Step+p.Scale.MatchRadius
	onSchedule := math.Abs(advance-elapsed) <= margin
	dropout := f.AfterGap || e.Run.isRest() && e.Run.isFrozen() && hidden && (teleported || !connected && onSchedule)
	report := func(q quantity, seconds float64) {
		e.report(measurement{Quantity: q, Move: from.Move, Index: m.sectionIndex(from.Phase), value: vector{seconds}, since: e.Rest.Since, reliable: onSchedule})
	}
	if dropout {
		report(dropoutEvent, clamp(advance, 0, min(elapsed, p.MotionTime)))
		if f.AfterGap || elapsed > p.MotionTime {
			e.Grace = gracePeriod{Active: true, Strayed: e.Grace.Strayed}
		}
	} else if e.considerStop(); !connected {
		advance = p.phaseDifference(from, &f.hypothesis, lastStep)
	}
	if f.AfterGap || e.Rest.Grace.Strayed {
		e.Timing.Regression.split()
		return
	}
	excused := e.Grace.Active && !e.Grace.AtCycleStart && (e.Grace.excusesRest() || dropout) || e.program.isOffPath(from)
	if excess := max(advance-ifElse(dropout, elapsed, lastStep), -advance); f.Jumped && !excused && excess > margin {
		report(jumpEvent, excess)
		return
	}
	delay := elapsed - max(advance, lastStep)
	if delay <= max(0.1, 0.7*p.Scale.Step)+0.3*advance {
		return
	}
	atStop := slices.ContainsFunc(p.Moves, func(other move) bool {
		isAdjacent := other.To == m.From && from.Phase < m.Duration/2 || other.To == m.To && from.Phase >= m.Duration/2
		return isAdjacent && other.Stop != nil && e.Run.Center.distance(other.Stop.Pose) <= max(p.Scale.MatchRadius, 2*m.stateAt(from.Phase).tolerance)
	})
	if r := &e.Timing.Regression; atStop && from.Phase < m.Duration/2 {
		// The move has not begun yet.
		*r = delayRegression{}
	} else if !atStop || f.Hops == 0 {
		r.split()
	}
	// A dropout may hide a wait at a stop.
	passedStop := dropout && (m.Stop != nil || m.followsStop) && (f.Move != from.Move || f.Phase < from.Phase)
	if !atStop && !passedStop && !e.Rest.Announced && !e.Rest.Grace.excusesRest() {
		report(pauseEvent, delay)
	}
}
