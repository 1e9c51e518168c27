package robot

import (
	"fmt"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/recording"
)

// detector follows one run.
type detector struct {
	task       *Task
	rule       *Rule
	sampler    *sampler
	errorMeter *errorMeter
	span       float64
	widestAxis int
	scratch    []float64
	state      detectorState
}

type detectorState struct {
	OffTask bool
	Rest    rest
	// LastMotionTime is when the arm last moved.
	LastMotionTime float64
	// FirstCycle bounds the first FirstCycleRows rows, which show a mismatch of units or columns.
	FirstCycle     Box
	FirstCycleRows int
	UnitsVerified  bool
	Findings       pendingFindings
	Cycle          openCycle
	// Checked and Missed are the working time that was and was not checked, up to Clock.
	Checked, Missed, Clock float64
	Started                bool
}

// openCycle is the cycle under way.
type openCycle struct {
	Start, Score       float64
	Rows, FullyChecked int
}

func newDetector(task *Task, rule *Rule, sampler *sampler, comparison Comparison) *detector {
	return &detector{
		task: task, rule: rule, sampler: sampler, errorMeter: newErrorMeter(task, comparison),
		span: task.Range.Span(), widestAxis: task.widestAxis(), scratch: make([]float64, comparison.Errors),
	}
}

func (d *detector) Observe(sample *recording.Sample, step *detect.Step) error {
	state := &d.state
	if offTask := isOffTask(sample.State, state.OffTask); offTask != state.OffTask {
		if state.OffTask = offTask; offTask {
			step.Notices = append(step.Notices, detect.Notice{Time: sample.Time, Kind: "stop", Message: fmt.Sprintf("The robot announced that it is %s.", sample.State)})
		}
	}
	silent := sample.Time-d.sampler.state.NowTime > d.sampler.grid.Gap
	if silent && state.Started && !d.isIdle() {
		step.Reading = detect.Reading{Status: detect.Blind}
	}
	defer d.countCoverage(sample.Time, step, silent && !d.isIdle())
	if sample.Values == nil {
		return nil
	}
	begins, err := d.sampler.add(sample)
	if err != nil {
		return err
	}
	if begins {
		d.interrupt()
		step.Reading = detect.Reading{Status: detect.Blind}
	}
	for row := d.sampler.next(); row != nil; row = d.sampler.next() {
		if err := d.addRow(row, sample.Time, step); err != nil {
			return err
		}
	}
	return nil
}

func (d *detector) isIdle() bool {
	return d.state.Rest.Rows >= d.task.Rest || d.state.OffTask && d.state.Rest.Rows > 0
}

// countCoverage counts the time since the last sample.
func (d *detector) countCoverage(time float64, step *detect.Step, silent bool) {
	state := &d.state
	switch {
	case !state.Started:
	case silent || step.Reading.Status == detect.Blind:
		state.Missed += time - state.Clock
	case step.Reading.Status == detect.Watching:
		state.Checked += time - state.Clock
	}
	state.Clock, state.Started = time, true
}

func (d *detector) addRow(row []float64, time float64, step *detect.Step) error {
	state, axes := &d.state, row[:d.task.Feed.Axes()]
	if state.Rest.add(axes, d.span); state.Rest.Rows == 0 {
		state.LastMotionTime = time
	}
	step.Reading = detect.Reading{Status: detect.Blind, Placed: true, Position: d.task.Feed.position(row)}
	if d.isIdle() {
		step.Reading.Status = detect.Idle
	}
	if d.isIdle() || state.OffTask {
		d.interrupt()
	} else {
		d.compare(row, time, &step.Reading)
	}
	if !d.hasSeenCycle() && !d.isIdle() {
		state.FirstCycle.include(axes)
		state.FirstCycleRows++
	}
	if d.hasSeenCycle() && state.Rest.Rows == 0 || d.isIdle() {
		return d.deliver(step)
	}
	return nil
}

func (d *detector) hasSeenCycle() bool { return d.state.FirstCycleRows >= d.task.CycleLength() }

// deliver delivers the findings, unless a mismatch of units or columns explains them.
func (d *detector) deliver(step *detect.Step) error {
	if !d.state.UnitsVerified && (d.hasSeenCycle() || len(d.state.Findings.Alerts) > 0) {
		if err := d.task.Range.diagnoseUnits(&d.state.FirstCycle); err != nil {
			return err
		}
		d.state.UnitsVerified = d.hasSeenCycle()
	}
	d.state.Findings.deliver(step)
	return nil
}

// interrupt forgets the rows so far, since the next ones do not follow on from them.
func (d *detector) interrupt() {
	d.state.Findings.discardSince(d.state.LastMotionTime)
	d.state.Cycle = openCycle{}
	d.errorMeter.reset()
}

func (d *detector) compare(row []float64, time float64, reading *detect.Reading) {
	cycle := &d.state.Cycle
	if cycle.Rows++; cycle.Rows == 1 {
		cycle.Start = time
	}
	level, endsCycle := d.errorMeter.add(row)
	sample := d.rule.scoreErrors(d.errorMeter.sample, d.rule.Sample, d.scratch)
	reading.Score, reading.Progress, cycle.Score = sample.score, d.errorMeter.progress(), max(cycle.Score, sample.score)
	if level == FullyChecked {
		reading.Status = detect.Watching
		cycle.FullyChecked++
	}
	if level != NotChecked && d.rule.perAxis(d.task) {
		reading.Compared, reading.Measured, reading.Expected = true, row[d.widestAxis], row[d.widestAxis]-d.errorMeter.errors[d.widestAxis]
	}
	d.state.Findings.QuietRows = max(d.state.Findings.QuietRows-1, 0)
	d.recordAnomaly(sample, time, "", reading.Position)
	if !endsCycle {
		return
	}
	whole := d.rule.scoreErrors(d.errorMeter.cycle, d.rule.Cycle, d.scratch)
	d.recordAnomaly(whole, cycle.Start, " over a cycle", reading.Position)
	d.state.Findings.addCycle(*cycle, time, max(cycle.Score, whole.score))
	*cycle = openCycle{}
}

// recordAnomaly turns the first anomaly after a quiet cycle into an alert.
func (d *detector) recordAnomaly(j errorScore, since float64, over string, position detect.Point) {
	if j.score < 1 {
		return
	}
	pendingFindings := &d.state.Findings
	known := pendingFindings.QuietRows > 0
	if pendingFindings.QuietRows = 2 * d.task.CycleLength(); known {
		return
	}
	message := fmt.Sprintf("The arm was about %s from the learned path%s.", d.task.FormatDistance(j.size), over)
	if d.rule.perAxis(d.task) {
		message = fmt.Sprintf("%s was %s from its prediction%s; %d of %d axes passed their thresholds.",
			d.task.Feed.axisName(j.worst), d.task.FormatDistance(j.size), over, j.anomalous, len(d.rule.Sample))
	}
	alert := detect.Alert{Since: since, Cause: detect.Path, Size: j.size, Unit: d.task.unit(), Message: message}
	if over == "" {
		alert.Place = &position
	}
	if d.task.Repeats {
		alert.Cycle = pendingFindings.Count + 1
	}
	pendingFindings.Alerts = append(pendingFindings.Alerts, pendingAlert{alert, d.sampler.state.NowTime})
}

func (d *detector) Finish(step *detect.Step) error {
	d.state.Findings.discardSince(d.state.LastMotionTime)
	return d.deliver(step)
}

func (d *detector) Coverage() detect.Coverage {
	var coverage detect.Coverage
	state := &d.state
	if state.Checked > 0 {
		coverage.Share = state.Checked / (state.Checked + state.Missed)
	}
	notChecked := func(reason string) { coverage.NotChecked = append(coverage.NotChecked, reason) }
	if coverage.Share < detect.MinCoverage {
		notChecked("This method must watch for a while after each start, stop or gap, and needs a feed as fast as in training.")
	}
	if d.task.Grid.TimeIndependent {
		notChecked("This method checks neither speed nor the order of moves.")
	}
	if len(d.sampler.layout.Channels) > 0 {
		notChecked("This method does not check extra channels.")
	}
	if !d.hasSeenCycle() {
		coverage.Unsupported = true
		notChecked("The robot did not go once through its task.")
	}
	if d.rule.isTooLoose(d.task) {
		coverage.Unsupported = true
		notChecked(isTooLoose)
	}
	return coverage
}
