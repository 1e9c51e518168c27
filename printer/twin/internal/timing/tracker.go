package timing

import (
	"math"

	"github.com/tellwatt/tellwatt/detect"
)

const (
	// blockSeconds is how long reports are pooled, keeping the tightest bounds on the lag.
	blockSeconds = 4
	// haltSeconds is how long a host may repeat one line before that is an alert. A shorter halt is
	// judged when it ends, because a host that was only stale then catches up.
	haltSeconds = 45
)

// Mark is a reported line, with the bounds that it puts on the lag.
type Mark struct {
	Time, PlanTime float64
	// Line is the first line of a block, and LastLine its last.
	Line, LastLine int
	MinLag, MaxLag float64
	// PausedSeconds is the announced pause since the previous block.
	PausedSeconds float64
}

// Tracker follows one print by its reported lines. Its exported fields are its state.
type Tracker struct {
	model    *Model
	timeline *Timeline

	// Last is the first report of the latest line, and ReportTime the time of the latest report.
	Last       Mark
	ReportTime float64
	// Stride and Leap are the decaying maxima of the lines and the plan time advanced in one report.
	Stride, Leap float64
	// Open is the block being pooled since OpenTime. Pending waits for it, because a late report
	// looks like a pause until the next one arrives on time.
	Open, Pending Mark
	OpenTime      float64
	// PausedSeconds is the announced pause that no block has taken yet.
	PausedSeconds float64
	// Lag is the estimate of the wall clock minus the plan's.
	Lag  float64
	Test lagTest
}

// Attach gives a new or restored tracker its model and timeline.
func (t *Tracker) Attach(model *Model, timeline *Timeline) { t.model, t.timeline = model, timeline }

// Observe takes a reported line, which must be within the job. It appends a finding for every block
// in which a change persists, so the caller must merge repeated alerts.
func (t *Tracker) Observe(time float64, line int, step *detect.Step) {
	if t.Open.Line > 0 && time >= t.OpenTime+blockSeconds {
		t.closeBlock(step)
	}
	switch {
	case line < t.Last.Line && t.Test.Previous.Line == 0:
		// The earlier line was left over from another print.
		t.Last, t.Open, t.Pending = Mark{}, Mark{}, Mark{}
		t.addMark(time, line)
	case line < t.Last.Line:
		return
	case line > t.Last.Line:
		t.addMark(time, line)
		t.Test.Excluded.visit(t.timeline, t.Last, step)
	case t.IsPrinting() && t.overdueSeconds(time) > haltSeconds+t.model.Threshold+t.PausedSeconds && !t.IsWaiting():
		step.Alerts = append(step.Alerts, newPauseAlert(t.Last, t.overdueSeconds(time)-t.PausedSeconds))
	}
	t.ReportTime = time
}

func (t *Tracker) addMark(time float64, line int) {
	const strideDecay, pollSeconds = 0.9, 1
	timeline, index := t.timeline, t.timeline.knotOf(line)
	mark := Mark{Time: time, PlanTime: timeline.earliestAck(index), Line: line, LastLine: line, PausedSeconds: t.PausedSeconds}
	mark.MaxLag, mark.MinLag = time-mark.PlanTime, time-timeline.latestAck(index+1)
	if t.Last.Line > 0 {
		t.Stride = max(float64(line-t.Last.Line), strideDecay*t.Stride)
		t.Leap = max(mark.PlanTime-t.Last.PlanTime, strideDecay*t.Leap)
		// A feed in whole percent shows a line some time after it was acknowledged.
		if leap, poll := mark.PlanTime-t.Last.PlanTime, time-t.ReportTime; t.ReportTime > t.Last.Time && index-timeline.knotOf(t.Last.Line) > 1 {
			mark.MinLag -= min(poll, leap)
		} else if poll > 2*pollSeconds {
			mark.MinLag -= pollSeconds
		}
	} else {
		// Until the feed shows better, it may be in whole percent of the lines or of the time.
		t.Stride, t.Leap = float64(timeline.Info.Lines)/100, timeline.End/100
	}
	// The estimate moves no further than the bounds demand.
	t.Last, t.Lag, t.PausedSeconds = mark, min(max(t.Lag, mark.MinLag), mark.MaxLag), 0
	if t.Open.Line == 0 {
		t.Open, t.OpenTime = mark, time
		return
	}
	t.Open.MaxLag, t.Open.MinLag = min(t.Open.MaxLag, mark.MaxLag), max(t.Open.MinLag, mark.MinLag)
	t.Open.PausedSeconds, t.Open.LastLine = t.Open.PausedSeconds+mark.PausedSeconds, line
}

func (t *Tracker) closeBlock(step *detect.Step) {
	block := t.Pending
	t.Pending, t.Open = t.Open, Mark{}
	// Bounds that cross show a pause, or else that one line was read early, by about the time that is buffered.
	const maxEarlyBuffers = 1.5
	if p := &t.Pending; p.MinLag > p.MaxLag+maxEarlyBuffers*t.model.Queue.Seconds {
		p.MinLag = p.MaxLag
	} else if p.MinLag > p.MaxLag {
		p.MinLag, p.MaxLag = p.MaxLag, p.MinLag
	}
	if info := &t.timeline.Info; block.PlanTime > t.timeline.Start && block.Line > info.FirstLine && t.Pending.Line <= info.LastLine {
		// A lag that both neighbours contradict is a late report, or a burst of read-ahead.
		if previous := &t.Test.Previous; previous.Line > 0 {
			block.MinLag = min(block.MinLag, max(t.Pending.MaxLag, previous.MaxLag))
			block.MaxLag = max(block.MaxLag, min(t.Pending.MinLag, previous.MinLag))
		}
		t.Test.add(t.model, t.timeline, block, t.Pending.Line, step)
	}
}

// Restart forgets the lag, after a gap whose duration cannot be trusted.
func (t *Tracker) Restart(time float64) {
	t.Open, t.Pending, t.Test.Previous, t.Test.Late, t.Test.Early = Mark{}, Mark{}, Mark{}, driftSum{}, driftSum{}
	gap := time - t.ReportTime
	t.Last.MinLag, t.Last.MaxLag, t.Lag, t.ReportTime = t.Last.MinLag+gap, t.Last.MaxLag+gap, t.Lag+gap, time
}

// AckTime returns the plan time at which the latest line is most likely acknowledged.
func (t *Tracker) AckTime() float64 {
	k := &t.timeline.knots[t.timeline.knotOf(t.Last.Line)]
	return k.end - float64(k.lead)
}

// NextLine returns the furthest line that the printer can have reached without a new report.
func (t *Tracker) NextLine() int {
	next := t.timeline.knots[min(t.timeline.knotOf(t.Last.Line)+1, len(t.timeline.knots)-1)].line
	return max(int(next), t.Last.Line+2*int(math.Ceil(t.Stride)), t.timeline.LineAt(t.Last.PlanTime+2*t.Leap))
}

// overdueSeconds returns how long ago the next report was due.
func (t *Tracker) overdueSeconds(time float64) float64 {
	return time - t.Last.MaxLag - t.timeline.latestAck(t.timeline.knotOf(t.NextLine())+1)
}

// IsPrinting reports whether the latest line is in the job's printing phase.
func (t *Tracker) IsPrinting() bool {
	return t.Last.Line >= t.timeline.Info.FirstLine && t.Last.Line < t.timeline.Info.LastLine
}

// IsWaiting reports whether the printer may be at one of the job's own waits.
func (t *Tracker) IsWaiting() bool { return t.timeline.HasWait(t.Last.Line-1, t.NextLine()) }

// Position returns the plan time of the nozzle and its uncertainty in seconds, and whether the
// reports show it moving. While the host is silent it extrapolates.
func (t *Tracker) Position(time float64) (planTime, uncertainty float64, moving bool) {
	overdue := t.overdueSeconds(min(time, t.ReportTime))
	moving = overdue < stallSeconds+minPauseSeconds
	if !moving {
		time = min(time, t.ReportTime) - overdue
	}
	planTime = time - t.Lag
	uncertainty = max(t.Last.MaxLag-t.Lag, t.Lag-t.Last.MinLag)
	if time > t.ReportTime+blockSeconds {
		late, early := t.model.Tolerance(t.timeline, t.Last.PlanTime, planTime)
		uncertainty += max(late, early) + stallSeconds
		// A host is silent during a filament change, whose length the job does not give.
		moving = moving && !t.timeline.HasWait(t.Last.Line, t.timeline.ReadLineAt(planTime))
	}
	return planTime, uncertainty, moving
}
