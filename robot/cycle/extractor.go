package cycle

import (
	"gonum.org/v1/gonum/floats"
)

const (
	// runSectionCount is the number of sections in a signalRun.
	runSectionCount = 4
	// maxDrift is how far the whole task may shift slowly without an alert, in units of the minimum
	// offset: 0.15 mm. An arm grows by about 0.1 mm as it warms up.
	maxDrift = 5
)

// featureExtractor turns localized frames into measurements. Training and checking share it, so that
// limits are learned from exactly the values that they are applied to.
type featureExtractor struct {
	// Location is that of the last frame. PreviousMove precedes its move, or is -1.
	Location     hypothesis
	PreviousMove int
	// Step is the typical interval between this feed's frames, from StepCount of them.
	Step, StepCount float64
	Run             stationaryRun
	Rest            restState
	Grace           gracePeriod
	// ChoiceReported is set once the transition into this move has been reported.
	ChoiceReported bool
	History        history
	Section        sectionSums
	Stop           stopState
	Timing         timingState
	// Drift estimates a slow shift of the whole task, from DriftCount sections.
	Drift      vector
	DriftCount float64
	// RecentSignals holds each signal's standardized deviation in the last sections.
	RecentSignals [][]float64

	program *program
	space   *space
	signals []signal
	emit    func(*measurement)
	output  measurement
}

// gracePeriod covers the machine's way back to its task after the start, a gap, an announcement or a
// long rest. Motion off the path is then unchecked, but no finding.
type gracePeriod struct {
	Active bool
	// Strayed is set once the machine has been off the path. Nothing is measured until it has rejoined.
	Strayed bool
	// AtCycleStart is set if the period began with a rest between cycles, which excuses no jump.
	AtCycleStart bool
	// Progress is the phase gained on the path since it began or strayed.
	Progress float64
}

// excusesRest reports whether a rest that began in this period is part of the way back to the task.
func (g gracePeriod) excusesRest() bool { return g.Strayed || g.Active && g.Progress < minRestSeconds }

type sectionSums struct {
	Index, Count int
	Since        float64
	// Offsets is a reservoir sample of the frames' offsets, each clipped to the tolerance.
	Offsets []vector
	Signals signalAccumulator
}

func newExtractor(p *program, s *space) featureExtractor {
	return featureExtractor{
		Location: hypothesis{Move: -1}, PreviousMove: -1, Step: p.Scale.Step, Grace: gracePeriod{Active: true}, Stop: stopState{Move: -1},
		Drift: make(vector, s.axisCount()), RecentSignals: make([][]float64, len(s.signals())),
	}
}

func (e *featureExtractor) bind(p *program, s *space, emit func(*measurement)) {
	e.program, e.space, e.signals, e.emit = p, s, s.signals(), emit
}

func (e *featureExtractor) report(m measurement) {
	e.output = m
	e.emit(&e.output)
}

func (e *featureExtractor) add(f *localizedFrame) {
	if f.isSpike {
		return
	}
	if f.stationary {
		e.Run.add(f.frame, true)
		e.continueRest(f)
	} else {
		e.addMotion(f)
	}
	if e.noteState(f); e.Grace.Strayed {
		e.Section.Count = 0
	}
	e.History.observe(f.Inputs)
}

func (e *featureExtractor) addMotion(f *localizedFrame) {
	offPath, previous := e.program.isOffPath(&f.hypothesis), e.Location
	if e.Run.Count > 0 && !f.AfterGap {
		e.StepCount = min(e.StepCount+1, 30)
		e.Step += 1 / (e.StepCount + 1) * (clamp(f.Time-e.Run.End, e.Step/3, 3*e.Step) - e.Step)
	}
	// The tracker can revise a location that it had to emit while it was ambiguous.
	connected := !f.Jumped && previous.Move >= 0 && f.Move >= 0 &&
		ifElse(f.Hops == 0, f.Move == previous.Move, f.Hops > 1 || e.program.Moves[previous.Move].To == e.program.Moves[f.Move].From)
	e.endRest(f, connected)
	if !connected || f.Hops > 0 {
		e.changeMove(f, connected)
	}
	e.Location = f.hypothesis
	e.updateGrace(f, offPath)
	e.Run.add(f.frame, false)
	e.Rest.begin(f, e.Grace)
	e.Timing.CycleMotion, e.Timing.CycleSince = e.Timing.CycleMotion+f.Advance, ifElse(e.Timing.CycleMotion <= 0, f.Timestamp, e.Timing.CycleSince)
	if e.Grace.Strayed || !connected {
		e.Timing.CycleIsWhole = false
	}
	if offPath || e.Grace.Strayed {
		return
	}
	m := &e.program.Moves[f.Move]
	if e.Stop.Move >= 0 && e.stopAt(f.Pose) != e.Stop.Move {
		e.closeStop()
	}
	if !e.ChoiceReported && !f.ambiguous && f.Pose.distance(m.Knots[0]) > 2*max(f.Distance, e.program.Scale.RestRadius) {
		e.ChoiceReported = true
		e.History.resolve(f.latest.Inputs)
		if e.PreviousMove >= 0 {
			e.report(measurement{Quantity: choiceEvent, Move: e.PreviousMove, Index: f.Move, since: f.Timestamp})
		}
		// Moves that end at one node may share their last part.
		if e.PreviousMove >= 0 || f.Phase < m.Duration/4 {
			e.History.push(f.Move)
		}
	}
	e.addToSection(f, m)
	e.addToTiming(f, m)
}

// changeMove ends the current pass, and begins one at f.
func (e *featureExtractor) changeMove(f *localizedFrame, connected bool) {
	p, previous := e.program, e.Location
	if !connected && f.Move >= 0 && f.Move == previous.Move && f.Phase >= previous.Phase {
		// The same pass continues after a dropout or a jump.
		e.Timing.Regression.split()
		return
	}
	e.closeSection()
	e.closePass()
	e.PreviousMove = previous.Move
	if !connected || f.Hops > 1 || !e.ChoiceReported {
		e.PreviousMove, e.Timing.HasPrevious = -1, false
		e.History.reset()
	}
	if f.Move >= 0 && previous.Move >= 0 {
		wrapped := p.Moves[f.Move].CycleTime+f.Phase < p.Moves[previous.Move].CycleTime+previous.Phase-p.MotionTime/3
		if ifElse(connected && f.Hops == 1, p.CycleStart.matches(p.Moves, previous.Move, f.Move), wrapped) {
			// The part of the advance that precedes this move belongs to the cycle that ends.
			before := max(f.Advance-f.Phase, 0)
			e.closeStop()
			e.Timing.CycleMotion += before
			e.closeCycle(f.Timestamp, connected && f.Hops == 1)
			e.Timing.CycleMotion = -before
		}
	}
	e.ChoiceReported, e.Timing.Since = false, f.Timestamp
	e.History.enter(f.Inputs)
}

// updateGrace ends the grace period once the machine has advanced along its path for long enough.
func (e *featureExtractor) updateGrace(f *localizedFrame, offPath bool) {
	grace := &e.Grace
	switch {
	case !grace.Active:
	case offPath:
		grace.Strayed, grace.Progress = true, 0
	case e.Run.Count > 0 && f.Pose.distance(e.Run.Center) > 0.2*e.program.Moves[f.Move].stateAt(f.Phase).stride*min(e.Step/e.program.Scale.Step, 1):
		// A machine that has strayed may pass near its path before it rejoins it.
		isBeside := grace.Strayed && f.Distance > e.program.Moves[f.Move].stateAt(f.Phase).tolerance
		grace.Progress += clamp(f.Advance, 0, 1.5*e.Step+minRestSeconds) * ifElse(isBeside, 0.25, 1)
		if grace.Progress >= max(2.5*e.program.Scale.Step, min(ifElse(grace.Strayed, 1, 0.4), e.program.MotionTime/4)) {
			*grace = gracePeriod{}
		}
	case e.Run.Count > 0 && f.Distance > e.program.Moves[f.Move].stateAt(f.Phase).tolerance && e.stopAt(f.Pose) < 0:
		// The machine sways beside its path.
		grace.Strayed, grace.Progress = true, 0
	}
}

func (e *featureExtractor) addToSection(f *localizedFrame, m *move) {
	sums, index := &e.Section, m.sectionIndex(f.Phase)
	if sums.Count == 0 || index != sums.Index {
		e.closeSection()
		sums.Index, sums.Since, sums.Offsets = index, f.Timestamp, sums.Offsets[:0]
		sums.Signals.reset()
	}
	offset := m.interpolate(m.knotsFor(f.frame), f.Phase)
	floats.SubTo(offset, f.Pose, offset)
	if tolerance := m.stateAt(f.Phase).tolerance; f.Distance > tolerance {
		floats.Scale(tolerance/f.Distance, offset)
	}
	if sums.Count++; sums.Count <= maxRestSamples {
		sums.Offsets = append(sums.Offsets, offset)
	} else if index := quasiRandomIndex(sums.Count, sums.Count); index < maxRestSamples {
		sums.Offsets[index] = offset
	}
	sums.Signals.add(f.Signals)
}

func (e *featureExtractor) closeSection() {
	sums := &e.Section
	if sums.Count == 0 {
		return
	}
	key, count, offset := chartKey{sectionOffset, e.Location.Move, sums.Index, 0}, float64(sums.Count), trimmedMean(sums.Offsets)
	sums.Count = 0
	e.removeDrift(offset, &e.program.Moves[key.Move], sums.Index)
	e.report(measurement{chartKey: key, value: offset, weight: min(count, 4), since: sums.Since, reliable: count >= 3})
	key.Quantity = sectionSignal
	for key.Signal = range e.signals {
		if value, weight := sums.Signals.mean(&e.signals[key.Signal]); weight > 0 {
			e.report(measurement{chartKey: key, value: value, weight: weight, since: sums.Since, reliable: weight >= 3})
			e.extendSignalRun(key, value[0], weight)
		}
	}
}

// removeDrift subtracts the drift across the path from a section's offset, and updates the drift.
func (e *featureExtractor) removeDrift(offset vector, m *move, section int) {
	knot := m.knotIndex(m.sectionMiddle(section))
	direction := m.Knots[knot+1].minus(m.Knots[knot])
	floats.Sub(offset, e.Drift)
	floats.AddScaled(offset, floats.Dot(e.Drift, direction)/(floats.Dot(direction, direction)+1/maxMagnitude), direction)
	bound, sectionsPerCycle := maxDrift*e.space.MinOffsets[0], e.program.MotionTime*float64(len(m.Sections))/m.Duration
	if offset.norm() > bound {
		return
	}
	e.DriftCount = min(max(e.DriftCount, sectionsPerCycle/2)+1, 2*sectionsPerCycle+1)
	floats.AddScaled(e.Drift, 1/e.DriftCount, offset)
	floats.Scale(bound/max(e.Drift.norm(), bound), e.Drift)
}

// extendSignalRun measures a deviation that is too small for one noisy section but lasts for several.
func (e *featureExtractor) extendSignalRun(key chartKey, value, weight float64) {
	chart, _ := e.program.chart(key)
	if chart == nil || e.signals[key.Signal].minChange > 0 {
		return
	}
	// The deviation is a fraction of the section's own limit, and clipped so that two sections cannot make a run.
	recent := append(e.RecentSignals[key.Signal], clamp((value-chart.Mean[0])*chart.confidence(weight)/chart.Limits[0][0], -1.8*minSignalRun, 1.8*minSignalRun))
	if len(recent) == runSectionCount {
		e.report(measurement{Quantity: signalRun, Signal: key.Signal, value: vector{floats.Sum(recent) / runSectionCount}, weight: 1, since: e.Section.Since, reliable: true})
		recent = append(recent[:0], recent[1:]...)
	}
	e.RecentSignals[key.Signal] = recent
}

// finish measures what the end of the feed has cut short.
func (e *featureExtractor) finish(timestamp float64) {
	e.closeSection()
	e.considerStop()
	e.closeStop()
	e.closePass()
	e.closeCycle(timestamp, false)
}
