package cycle

import (
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/recording"
)

const (
	// An excursion is at least minExcursionFrames in a row beyond the tolerance, for minExcursionSeconds.
	minExcursionFrames, minExcursionSeconds = 3, 0.1
	// maxApproachSeconds is the motion within which the machine must join its task, unless a cycle is longer.
	maxApproachSeconds = 15.0
	// A path alert waits for its full size: pathSettleSeconds after it last grew, maxPathDelay in all.
	pathSettleSeconds, maxPathDelay = 1.5, 8.0
	// minExplainingPace is the smallest change of pace that explains a small offset.
	minExplainingPace = 0.03
	maxSpikeNotices   = 10
)

// excursionFrameCount returns the length of the shortest excursion at the rate of training.
func excursionFrameCount(step float64) int {
	return max(minExcursionFrames, int(math.Ceil(minExcursionSeconds/step)))
}

// programChecker checks a feed against one program.
type programChecker struct {
	Tracker    tracker
	Extractor  featureExtractor
	Aggregator alertAggregator
	Coverage   coverageCounter
	// Charts holds the state of each of the program's charts, and LastScores that of each quantity.
	Charts     []chartState
	LastScores map[quantity]float64
	Pending    pendingAlert
	Excursion  excursion
	Outlier    recurringOutlier
	// Spike is the previous frame, if that was far from every path. SpikeCount counts the notices of those.
	Spike      frame
	SpikeCount int
	WrongMove  wrongMove
	Replay     replayDetector
	// LastStop and PreviousStop are the two stops that a stopContrast compares.
	LastStop, PreviousStop stopDeviation
	// OffPathSeconds is the motion on no learned path since the timestamp OffPathSince.
	OffPathSeconds, OffPathSince float64
	// WithinTolerance is all the motion that was on the path.
	WithinTolerance float64
	// Frame is the last one that the tracker emitted, and Reading its status and measurements.
	Frame   frame
	Reading detect.Reading
	// RestSeconds is the time that the current rest has added to Coverage.
	RestSeconds float64
	// AfterDropout is set if the motion before Frame was hidden, and has been counted as such.
	AfterDropout bool
	// OverrideAllowance covers the part of the timing that does not scale with the speed override.
	OverrideAllowance float64

	program   *program
	model     *model
	formatter *alertFormatter
	// untimed is set if the feed or the model has no clock.
	untimed bool
}

// pendingAlert is a path alert whose offset may still grow. Its times are on the aggregator's Clock.
type pendingAlert struct {
	Active            bool
	Alert             detect.Alert
	Start, LastGrowth float64
}

// excursion counts the frames beyond the tolerance since the time of the last one within it.
type excursion struct {
	FrameCount                          int
	Since, LastTimeWithin, LastDistance float64
}

// recurringOutlier is a pose at which single frames are far off the path. Once, that is a glitch. In
// consecutive cycles it is a turning point that has moved, as when a drill goes deeper.
type recurringOutlier struct {
	Pose  vector
	Clock float64
	Count int
}

func newChecker(m *model, p *program, untimed bool) *programChecker {
	c := &programChecker{Extractor: newExtractor(p, &m.Space), Aggregator: alertAggregator{CycleLength: p.MotionTime}, Charts: make([]chartState, len(p.Charts))}
	c.bind(m, p, untimed)
	return c
}

// bind attaches what is not part of the saved state.
func (c *programChecker) bind(m *model, p *program, untimed bool) {
	c.model, c.program, c.formatter, c.untimed = m, p, newFormatter(p, &m.Space), untimed
	c.Tracker.bind(p, c.checkFrame)
	c.Extractor.bind(p, &m.Space, c.checkMeasurement)
	if c.LastScores == nil {
		c.LastScores = map[quantity]float64{}
	}
}

func (c *programChecker) onsetAt(timestamp float64) onset {
	return onset{timestamp, max(c.Aggregator.CycleNumber, 1)}
}

func (c *programChecker) checkFrame(f *localizedFrame) {
	e, aggregator := &c.Extractor, &c.Aggregator
	if f.isSpike {
		c.Spike = *f.frame
		return
	}
	if c.Spike.Pose != nil {
		c.checkSpike(f)
	}
	elapsed := ifElse(f.AfterGap || e.Run.Count == 0, 0, f.Time-c.Frame.Time)
	sinceMotion := ifElse(e.Run.Count == 0, 0, f.Time-e.Run.Start)
	if c.AfterDropout = false; f.State != c.Frame.State && !isRunning(f.State) && f.State != recording.Finished && aggregator.Clock-c.Pending.Start <= pathSettleSeconds && e.program.isOffPath(&f.hypothesis) {
		// The announcement may come a moment after the machine has left its path.
		c.dropPending()
	}
	c.Frame, aggregator.Line = *f.frame, f.Tags.Line
	e.add(f)
	if e.Grace.Strayed && f.State != recording.Finished {
		c.dropPending()
	}
	checked := f.Move >= 0 && !e.Grace.Strayed
	c.countCoverage(f, elapsed, checked)
	if !f.stationary {
		c.checkMotion(f, ifElse(checked && !e.program.isOffPath(&f.hypothesis), max(f.Advance, 0), min(sinceMotion, e.Step+minRestSeconds)), checked)
	} else if e.Run.Count == 2 && f.Move >= 0 && e.stopAt(f.Pose) == f.Move && len(c.program.Moves[f.Move].successors) > 1 {
		c.resetChoiceScores()
	}
	if pending := &c.Pending; pending.Active && (e.Rest.Idle || !e.Grace.Active && aggregator.Clock > min(pending.LastGrowth+pathSettleSeconds, pending.Start+maxPathDelay)) {
		c.raisePending()
	}
}

// checkSpike takes the frame after one that was far from every path.
func (c *programChecker) checkSpike(next *localizedFrame) {
	spike := c.Spike
	if c.Spike = (frame{}); c.program.isOffPath(&next.hypothesis) || c.Extractor.Grace.Active {
		return
	}
	if m := &c.program.Moves[next.Move]; c.Outlier.recurs(spike.Pose, c.Aggregator.Clock, c.program) {
		c.addPathEvidence(violationScore, spike.Pose.minus(m.interpolate(m.Knots, next.Phase)), func(offset vector) detect.Alert {
			return c.formatter.pathAlert(offset, spike.Pose.minus(offset), c.formatter.describeLocation(next.Move, next.Phase), c.onsetAt(spike.Timestamp))
		})
	} else if c.SpikeCount++; c.SpikeCount <= maxSpikeNotices {
		c.Aggregator.Notices = append(c.Aggregator.Notices, spikeNotice(spike.Timestamp))
	}
}

// checkMotion checks a frame at which the machine has moved on by seconds of its task.
func (c *programChecker) checkMotion(f *localizedFrame, seconds float64, checked bool) {
	if cycle := &c.Aggregator.Cycle.Result; f.Tags.Part != "" && f.Tags.Part != cycle.Part {
		if cycle.Part != "" {
			c.closeCycle(f.Timestamp)
		}
		cycle.Part = f.Tags.Part
	}
	if !c.AfterDropout && (checked || f.State != recording.Manual) {
		c.Aggregator.advance(c.Extractor.Rest.Since, seconds, checked)
	}
	c.checkOverride(f)
	c.checkOffPath(f, seconds)
	c.checkReplay(f)
	if checked {
		m := &c.program.Moves[f.Move]
		c.Reading.Progress = clamp((m.CycleTime+f.Phase)/c.program.MotionTime, 0, 1)
		c.WithinTolerance += ifElse(f.Distance <= m.stateAt(f.Phase).tolerance, seconds, 0)
		c.checkDistance(f, m)
		c.checkWrongMove(f, m)
	}
}

func (c *programChecker) countCoverage(f *localizedFrame, elapsed float64, checked bool) {
	e := &c.Extractor
	c.RestSeconds, c.Reading.Status = ifElse(f.stationary, c.RestSeconds, 0), detect.Idle
	if f.State == recording.Manual {
		// Jogging is off task, but the task itself goes unchecked in manual mode.
		if c.Coverage.Manual += elapsed; e.program.isOffPath(&f.hypothesis) || f.Advance < elapsed/2 || f.Advance > 2*elapsed {
			return
		}
	}
	switch resting := e.Run.isRest(); {
	case resting && (e.Rest.Idle || !checked || c.Aggregator.Checked == 0 || !isRunning(f.State)):
	case checked:
		c.Reading.Status, c.Coverage.Checked = detect.Watching, c.Coverage.Checked+elapsed
		c.RestSeconds += ifElse(f.stationary, elapsed, 0)
	default:
		c.Reading.Status, c.Coverage.Unlocated = detect.Blind, c.Coverage.Unlocated+elapsed
	}
}

// checkDistance detects the machine leaving its path.
func (c *programChecker) checkDistance(f *localizedFrame, m *move) {
	section, tolerance, run := &m.Sections[m.sectionIndex(f.Phase)], m.stateAt(f.Phase).tolerance, &c.Excursion
	if c.hasOtherRate() {
		// The frames catch other parts of each corner than those of training did.
		tolerance = section.MaxDistance + section.allowance
	}
	if f.Distance <= tolerance || f.AfterGap || m.passesNear(f, tolerance, c.program.Scale.Step) {
		*run = excursion{LastTimeWithin: f.Time}
		return
	}
	if run.FrameCount++; run.FrameCount == 1 {
		run.Since = f.Timestamp
	}
	// One frame may be misaligned, so the offset's size is the smaller of two.
	step, size := c.program.Scale.Step, ifElse(run.FrameCount == 1, f.Distance, min(f.Distance, run.LastDistance))
	run.LastDistance = f.Distance
	if run.FrameCount < minExcursionFrames || f.Time-run.LastTimeWithin < (float64(excursionFrameCount(step))-0.5)*step {
		if tolerance = section.MaxDistance + section.allowance; f.Distance <= tolerance || f.Hops > 0 || !c.Outlier.recurs(f.Pose, c.Aggregator.Clock, c.program) {
			return
		}
	}
	expected := m.interpolate(m.knotsFor(f.frame), f.Phase)
	c.addPathEvidence(max(size/tolerance, 1), f.Pose.minus(expected).scaled(size/f.Distance), func(offset vector) detect.Alert {
		return c.formatter.pathAlert(offset, expected, c.formatter.describeLocation(f.Move, f.Phase), c.onsetAt(run.Since))
	})
}

// passesNear reports whether a frame of a slow feed lies on a nearby part of the move, such as the next
// of several parallel cuts. So few frames may be aligned with the wrong one.
func (m *move) passesNear(f *localizedFrame, tolerance, step float64) bool {
	const windowSteps = 6
	knots := m.knotsFor(f.frame)
	for knot := m.knotIndex(f.Phase - windowSteps*step); step > sectionSeconds && knot <= m.knotIndex(f.Phase+windowSteps*step); knot++ {
		if _, squared := f.Pose.project(knots[knot], knots[knot+1]); squared <= square(tolerance/2) {
			return true
		}
	}
	return false
}

func (o *recurringOutlier) recurs(pose vector, clock float64, p *program) bool {
	const minCount, maxCyclesApart = 3, 2.5
	switch cycles := (clock - o.Clock) / p.MotionTime; {
	case o.Pose == nil || cycles > maxCyclesApart || pose.distance(o.Pose) > p.Scale.MatchRadius:
		*o = recurringOutlier{pose, clock, 1}
	case cycles > 0.5:
		o.Clock, o.Count = clock, o.Count+1
	}
	return o.Count >= minCount
}

// addPathEvidence scores an offset. It builds an alert only for the largest offset so far.
func (c *programChecker) addPathEvidence(score float64, offset vector, build func(offset vector) detect.Alert) bool {
	const minShownScore = 0.01
	size, pending := c.model.Space.toDisplay(offset).norm(), &c.Pending
	c.Reading.Deviations.Path = detect.Deviation{Measured: size, Limit: ifElse(score > minShownScore, size/score, c.Reading.Deviations.Path.Limit)}
	if !c.Aggregator.addEvidence(detect.Path, score, size) || c.Aggregator.isOpen(detect.Sequence) {
		return false
	}
	if !pending.Active {
		*pending = pendingAlert{Active: true, Alert: build(offset), Start: c.Aggregator.Clock, LastGrowth: c.Aggregator.Clock}
	} else if size > 1.02*pending.Alert.Size {
		pending.replace(build(offset))
		pending.LastGrowth = c.Aggregator.Clock
	}
	return true
}

func (p *pendingAlert) replace(alert detect.Alert) {
	if p.Alert.Since < alert.Since {
		alert.Since, alert.Cycle = p.Alert.Since, p.Alert.Cycle
	}
	p.Alert = alert
}

// raisePending raises the path alert, unless a change of speed explains it: another speed also
// changes how far the machine lags behind its path and cuts corners.
func (c *programChecker) raisePending() {
	if !c.Pending.Active {
		return
	}
	if pace, ok := c.Extractor.pace(); ok && pace.reliable && math.Abs(pace.value[0]) > minExplainingPace {
		c.checkMeasurement(&pace)
	}
	if c.Pending.Active = false; c.Aggregator.isOpen(detect.Speed) && c.LastScores[movePace] >= 1 && c.isOffsetSmall() {
		return
	}
	c.Aggregator.raise(c.Pending.Alert)
}

func (c *programChecker) isOffsetSmall() bool {
	return c.Pending.Alert.Size < c.model.Space.displaySize(c.program.Scale.MatchRadius)
}

// dropPending withdraws an offset that was the start of a permitted departure from the task.
func (c *programChecker) dropPending() {
	if c.Pending.Active {
		c.Pending.Active, c.Aggregator.stateOf(detect.Path).Score = false, 0
		c.Aggregator.Cycle.Result.Score = min(c.Aggregator.Cycle.Result.Score, quietScore)
		for i := range c.Aggregator.Cycles {
			if cycle := &c.Aggregator.Cycles[i]; slices.Equal(cycle.Causes, []detect.Cause{detect.Path}) {
				cycle.Verdict, cycle.Causes = detect.Inconclusive, nil
			}
		}
	}
}

// isDisplaced reports whether the path has changed, which changes timing and signals with it.
func (c *programChecker) isDisplaced() bool {
	return c.Pending.Active || c.Aggregator.isOpen(detect.Path) && c.Aggregator.stateOf(detect.Path).Score >= 1
}

// checkOffPath detects a machine that keeps moving without joining any learned path.
func (c *programChecker) checkOffPath(f *localizedFrame, elapsed float64) {
	if !isRunning(f.State) || !c.program.isOffPath(&f.hypothesis) && !c.Extractor.Grace.Strayed {
		c.OffPathSeconds = 0
		return
	}
	if c.OffPathSeconds == 0 {
		c.OffPathSince = f.Timestamp
	}
	c.OffPathSeconds += elapsed
	if limit := max(c.program.MotionTime, maxApproachSeconds); c.OffPathSeconds > limit {
		if c.Aggregator.addEvidence(detect.Path, c.OffPathSeconds/limit, 0) && !c.Pending.Active {
			c.Aggregator.raise(c.formatter.offPathAlert(f.Pose, f.Distance, c.onsetAt(c.OffPathSince)))
		}
		// No cycle start will be seen, so the clock divides the cycles.
		if c.Aggregator.Cycle.Motion > c.program.MotionTime {
			c.closeCycle(f.Timestamp)
		}
	}
}

// checkOverride detects a speed override outside the allowed range. Within it, the task clock
// accounts for the override.
func (c *programChecker) checkOverride(f *localizedFrame) {
	const resolution, unscaledFraction = 0.5, 0.1
	override, trained := f.Tags.Override, c.program.Override
	allowed := [2]float64{min(trained[0], c.model.AllowedOverride[0]), max(trained[1], c.model.AllowedOverride[1])}
	if c.model.AllowedOverride[1] == 0 {
		allowed = trained
	}
	if override < trained[0] || override > trained[1] {
		c.OverrideAllowance = max(c.OverrideAllowance, unscaledFraction*math.Abs(math.Log(max(override, 1)/max(clamp(override, trained[0], trained[1]), 1))))
	}
	if f.State != recording.Manual && (override < allowed[0]-resolution || override > allowed[1]+resolution) && c.Aggregator.addEvidence(detect.Speed, violationScore, 0) {
		c.Aggregator.raise(c.formatter.overrideAlert(override, allowed, c.onsetAt(f.Timestamp)))
	}
}

func (c *programChecker) checkReplay(f *localizedFrame) {
	p := c.program
	if p.ReplayCycles == 0 {
		return
	}
	c.Replay.add(f.frame, c.Aggregator.Clock, p.MotionTime)
	if cycles := c.Replay.Repeated / p.MotionTime; cycles >= p.ReplayCycles && c.Aggregator.addEvidence(detect.Replay, cycles/p.ReplayCycles, 0) {
		c.Aggregator.raise(c.formatter.replayAlert(cycles, c.onsetAt(c.Replay.Since)))
	}
}

func (c *programChecker) closeCycle(timestamp float64) {
	if c.Pending.Active {
		c.Aggregator.flagCycle(detect.Path)
	}
	c.Aggregator.closeCycle(timestamp)
	c.OverrideAllowance = 0
}

// flush reports what is pending.
func (c *programChecker) flush() {
	if c.Tracker.flush(len(c.Tracker.Pending)); !c.Extractor.Grace.Active {
		c.raisePending()
	}
}

func (c *programChecker) finish() {
	c.Tracker.flush(len(c.Tracker.Pending))
	c.Extractor.finish(c.Frame.Timestamp)
	c.raisePending()
	c.closeCycle(c.Frame.Timestamp)
}
