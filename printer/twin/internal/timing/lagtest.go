package timing

import (
	"cmp"
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/stats"
)

// periodicSeconds is the most that a periodic macro takes for an occasional task, such as a wipe.
const periodicSeconds = 15

// lagTest holds a one-sided cumulative sum test for lag gained, and one for lag lost, beyond what the
// plan allows. Each sum returns to 0 in a clean print, so a long print is no more likely to reach
// the threshold in any hour than a short one.
type lagTest struct {
	Previous    Mark
	Late, Early driftSum
	// Stalled says that the previous block's delay was put down to the host.
	Stalled bool
	// Score is the evidence of altered timing, 1 at the threshold, and MaxScore its maximum.
	Score, MaxScore float64
	// SpeedRatio is the claimed speed over the job's, or 0 if none is claimed.
	SpeedRatio float64
	Excluded   exclusions
	// PeriodicDelay is the mean lag gained at the PeriodicCount calls of periodic macros.
	PeriodicDelay, PeriodicCount float64
	// CheckedSeconds is the plan time that was tested, and ToleranceSeconds the error allowed in it.
	CheckedSeconds, UncheckedSeconds, ToleranceSeconds float64
	Alternatives                                       alternativeFilter
	// Widths is the sum of the widths of the lag's bounds, weighted by plan time.
	Widths float64
}

// driftSum accumulates the lag's change in one direction. One bound of the lag drives it, and the
// distance to the other is deducted before it is compared with the threshold.
type driftSum struct {
	stats.CUSUM
	// Start is the block at which the sum left 0. The other fields describe the change since then.
	Start                    Mark
	Change, Planned, Largest float64
	// The change is regressed on the planned time, and on the time spent retracting.
	// A shortened retraction shows when it runs, and an omitted one when it is read.
	ByPlan       regression
	ByRetraction [2]regression
}

type regression struct{ Products, Squares float64 }

func (r *regression) add(x, y float64) { r.Products, r.Squares = r.Products+x*y, r.Squares+x*x }

func (r regression) slope() float64 { return r.Products / max(r.Squares, 1e-9) }

// getExplained returns the part of the squared changes that the regressor accounts for.
func (r regression) getExplained() float64 { return r.Products * r.slope() }

// interval is the step from one block to the next.
type interval struct {
	from, to Mark
	// change is that of the lag; late and early are how much of it the plan allows.
	change, late, early float64
	// retractions holds the seconds of retraction that ran, and that were read.
	retractions [2]float64
}

func (s *driftSum) add(increment float64, in *interval) {
	if s.Add(in.to.Time, increment) == 0 {
		*s = driftSum{Start: in.to}
		return
	}
	planned := in.to.PlanTime - in.from.PlanTime
	s.Change, s.Planned, s.Largest = s.Change+in.change, s.Planned+planned, max(s.Largest, math.Abs(in.change))
	s.ByPlan.add(planned, in.change)
	s.ByRetraction[0].add(in.retractions[0], in.change)
	s.ByRetraction[1].add(in.retractions[1], in.change)
}

func (l *lagTest) add(model *Model, timeline *Timeline, block Mark, nextLine int, step *detect.Step) {
	in := interval{from: l.Previous, to: block}
	if l.Previous = block; in.from.Line == 0 {
		l.Late.Start, l.Early.Start = block, block
		return
	}
	planned := block.PlanTime - in.from.PlanTime
	totals := timeline.totalsBetween(in.from.PlanTime, block.PlanTime)
	// A firmware that buffers by time reports too roughly to tell retractions from other moves.
	if in.change = block.MaxLag - in.from.MaxLag; model.Queue.Seconds == 0 {
		in.retractions = [2]float64{totals[totalRetraction], timeline.totalsBetween(timeline.EndOf(in.from.Line), timeline.EndOf(block.Line))[totalRetraction]}
	}
	in.late, in.early = model.Tolerance(timeline, in.from.PlanTime, block.PlanTime)
	if model.isLearned {
		l.Alternatives.narrow(&in, totals[totalAlternative:], model.getRateTolerance(planned, &totals), totals[totalUnknown])
	}
	if l.SpeedRatio > 0 && l.SpeedRatio != 1 {
		// Between none and all of the time scales with the speed, depending on acceleration.
		full, least := planned/l.SpeedRatio-planned, max(0, planned-4*totals[totalOverhead])*(1/l.SpeedRatio-1)
		in.late, in.early = in.late+max(full, least), in.early-min(full, least)
	}
	// gained and lost are the changes of the lag that are certain.
	gained, lost := block.MinLag-in.from.MaxLag-in.late, in.from.MinLag-block.MaxLag-in.early
	skipped := l.Excluded.getSeconds(timeline, &in, lost, step)
	in.early += skipped

	pauseLimit, checked := model.PauseSeconds+skipped, true
	if block.PausedSeconds > 0 {
		// Parking, reheating and the queue make a pause longer than its announcement.
		pauseLimit = block.PausedSeconds + haltSeconds
	}
	waits := timeline.waitsBetween(timeline.LineAt(in.from.PlanTime-blockSeconds), nextLine)
	if slices.ContainsFunc(waits, func(w wait) bool { return !w.periodic }) {
		pauseLimit, checked = math.Inf(1), false
	} else if len(waits) > 0 {
		pauseLimit = max(pauseLimit, (periodicSeconds+2*l.PeriodicDelay)*max(1, float64(len(waits))/3))
		checked = l.learnPeriodicDelay(gained, len(waits))
	}
	// One delay is a stall of the host, and says nothing about speed. Consecutive delays do.
	stalled := gained > stallFraction*planned && (!l.Stalled || pauseLimit > model.PauseSeconds) || !checked
	l.Stalled = stalled
	if model.isLearned && !stalled && skipped == 0 && cmp.Or(l.SpeedRatio, 1) == 1 && l.Score < 1.0/4 {
		l.Alternatives.learn(model, &in, totals[totalAlternative:])
	}
	if stalled {
		l.Late.Sum = max(0, l.Late.Sum-(in.from.MaxLag-in.from.MinLag))
	} else {
		l.Late.add(in.change-in.late, &in)
	}
	l.Early.add(in.from.MinLag-block.MinLag-in.early, &in)
	width := block.MaxLag - block.MinLag
	if checked {
		l.CheckedSeconds, l.Widths = l.CheckedSeconds+planned, l.Widths+width*planned
		l.ToleranceSeconds += in.late + in.early - skipped
	} else {
		l.UncheckedSeconds += planned
	}
	pause, slow, fast := gained/pauseLimit, (l.Late.Sum-width)/model.Threshold, (l.Early.Sum-width)/model.Threshold
	l.Score = max(pause, slow, fast, 0)
	l.MaxScore = max(l.MaxScore, l.Score)
	switch {
	case pause >= 1:
		step.Alerts = append(step.Alerts, newPauseAlert(in.from, in.change-block.PausedSeconds))
	case slow >= 1:
		step.Alerts = append(step.Alerts, l.Late.newAlert())
	case fast >= 1:
		step.Alerts = append(step.Alerts, l.Early.newAlert())
	}
	// A sum that has raised an alert must not outlast the change for long.
	l.Late.Sum, l.Early.Sum = min(l.Late.Sum, model.Threshold+width), min(l.Early.Sum, model.Threshold+width)
}

// stallFraction is the most that the lag grows, as a fraction of the planned time, without a stall.
const stallFraction = 0.05

// learnPeriodicDelay averages the delay at periodic macros over their first calls, and reports
// whether that is short enough for the speed around them to be checked.
func (l *lagTest) learnPeriodicDelay(gained float64, callCount int) bool {
	const learningCount, briefSeconds = 12, 0.1
	if l.PeriodicCount < learningCount {
		l.PeriodicCount++
		l.PeriodicDelay += (max(gained, 0)/float64(callCount) - l.PeriodicDelay) / l.PeriodicCount
	}
	return l.PeriodicDelay < briefSeconds
}
