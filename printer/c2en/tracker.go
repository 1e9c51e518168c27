package c2en

import (
	"math"
	"sort"

	"github.com/tellwatt/tellwatt/recording"
)

// interval is the time from one move's acknowledgement to the next's.
type interval struct {
	// move is the index of the move whose acknowledgement ends it.
	move               int
	start, end, joules float64
	heaters            [2]heater
	// sincePause counts the moves acknowledged since the printer announced a pause.
	sincePause int
}

type heater struct{ Actual, Target float64 }

// tracker measures the energy between acknowledgements. Its fields are its saved state.
type tracker struct {
	// MaxGap is the longest gap in the meter's readings, or in polled progress, that is interpolated.
	MaxGap float64
	// Power holds the last MaxGap seconds or so of readings.
	Power []reading
	// PendingSteps holds the progress that is later than the meter's last reading.
	PendingSteps []progressStep
	Line         int
	// LineTime is when Line was last reported.
	LineTime float64
	Heaters  [2]heater
	// HaltTransitions counts announced pauses and stops, and is odd during one.
	HaltTransitions int
	// Resumed is the first move after the last of them.
	Resumed int
	// Next is the first move whose acknowledgement is still to be measured, and Last is the one before.
	Next int
	Last energyMark
}

type reading struct {
	Time, Watts, Joules float64
	// Gaps counts the gaps longer than MaxGap so far.
	Gaps int
}

// progressStep is a step in reported progress. Lines between the two are taken as evenly spread.
type progressStep struct {
	FromLine, ToLine int
	From, To         float64
	HaltTransitions  int
}

// energyMark is the meter's total at an acknowledgement.
type energyMark struct {
	Known                 bool
	Time, Joules          float64
	Gaps, HaltTransitions int
}

func newTracker(maxGap float64) tracker {
	unknown := heater{math.NaN(), math.NaN()}
	return tracker{MaxGap: maxGap, Heaters: [2]heater{unknown, unknown}}
}

// observe takes a sample and passes on each interval that it completes.
func (t *tracker) observe(sample *recording.Sample, moves []move, measured func(*interval)) {
	switch sample.Source {
	case recording.Meter:
		t.addPower(sample.Time, sample.Watts)
	case recording.Host:
		t.addReport(sample)
	}
	done := 0
	for _, step := range t.PendingSteps {
		metered := len(t.Power) > 0 && t.Power[len(t.Power)-1].Time >= step.To
		if !metered && sample.Time-step.To <= t.MaxGap {
			break
		}
		t.measure(step, moves, measured)
		done++
	}
	t.PendingSteps = t.PendingSteps[done:]
	for len(t.Power) > 1 && t.Power[1].Time < sample.Time-2*t.MaxGap {
		t.Power = t.Power[1:]
	}
}

func (t *tracker) addPower(time, watts float64) {
	// No printer draws this much, and below it every sum stays finite.
	const maxWatts = 1e9
	if !(math.Abs(watts) < maxWatts) {
		return
	}
	next := reading{Time: time, Watts: watts}
	if len(t.Power) > 0 {
		last := t.Power[len(t.Power)-1]
		if time == last.Time {
			return
		}
		next.Joules, next.Gaps = last.Joules+(time-last.Time)*(watts+last.Watts)/2, last.Gaps
		if time-last.Time > t.MaxGap {
			next.Gaps++
		}
	}
	t.Power = append(t.Power, next)
}

func (t *tracker) addReport(sample *recording.Sample) {
	halted := sample.State == recording.Paused || sample.State == recording.Stopped
	if sample.State != recording.Unannounced && sample.State != recording.Altered && halted != t.halted() {
		t.HaltTransitions++
	}
	report := &sample.Report
	update := func(field *float64, value float64) {
		if !math.IsNaN(value) && !math.IsInf(value, 0) {
			*field = value
		}
	}
	update(&t.Heaters[0].Actual, report.Nozzle)
	update(&t.Heaters[0].Target, report.NozzleTarget)
	update(&t.Heaters[1].Actual, report.Bed)
	update(&t.Heaters[1].Target, report.BedTarget)
	if report.Line < t.Line || report.Line <= 0 {
		return
	}
	if report.Line > t.Line {
		from := t.LineTime
		if t.Line == 0 {
			from = sample.Time - 2*t.MaxGap
		}
		t.PendingSteps = append(t.PendingSteps, progressStep{t.Line, report.Line, from, sample.Time, t.HaltTransitions})
	}
	t.Line, t.LineTime = report.Line, sample.Time
}

func (t *tracker) halted() bool { return t.HaltTransitions%2 == 1 }

func (t *tracker) measure(step progressStep, moves []move, measured func(*interval)) {
	for ; t.Next < len(moves) && int(moves[t.Next].line) <= step.ToLine; t.Next++ {
		var now energyMark
		if behind := step.ToLine - int(moves[t.Next].line); behind == 0 || step.To-step.From <= t.MaxGap {
			now = t.interpolateEnergy(step.To - (step.To-step.From)*float64(behind)/float64(step.ToLine-step.FromLine))
		}
		if now.HaltTransitions = step.HaltTransitions; now.HaltTransitions != t.Last.HaltTransitions {
			t.Resumed = t.Next
		}
		// Moves acknowledged during an announced pause are not measured.
		if last := t.Last; now.Known && last.Known && now.Gaps == last.Gaps && now.HaltTransitions%2 == 0 {
			measured(&interval{t.Next, last.Time, now.Time, now.Joules - last.Joules, t.Heaters, t.Next - t.Resumed})
		}
		t.Last = now
	}
}

// interpolateEnergy interpolates the meter's total, which the trapezoid rule gives at each reading.
func (t *tracker) interpolateEnergy(time float64) energyMark {
	i := sort.Search(len(t.Power), func(i int) bool { return t.Power[i].Time >= time })
	if i == 0 || i == len(t.Power) || t.Power[i-1].Gaps != t.Power[i].Gaps {
		return energyMark{}
	}
	before, after := t.Power[i-1], t.Power[i]
	fraction := (time - before.Time) / (after.Time - before.Time)
	return energyMark{Known: true, Time: time, Joules: before.Joules + fraction*(after.Joules-before.Joules), Gaps: after.Gaps}
}
