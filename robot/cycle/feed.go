package cycle

import (
	"fmt"
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/recording"
)

const (
	// minStep is the shortest interval between frames, in seconds. A faster feed is decimated.
	minStep = 0.0145
	// rowSeconds is the assumed interval between the rows of a training feed without a clock.
	rowSeconds = 0.05
	// minGap is the shortest silence that is a gap, in seconds.
	minGap = 0.6
)

func gapTimeout(step float64) float64 { return max(minGap, 3.5*step) }

func isRunning(state recording.State) bool {
	return state == recording.Unannounced || state == recording.Running
}

// feedState turns samples into frames, for training and checking alike. It decimates them, keeps
// the task clock and the announced state, and measures silence.
type feedState struct {
	Decimator decimator
	// Last is the last frame, and FrameCount the number so far.
	Last       frame
	FrameCount int
	State      recording.State
	// Now is the time of the last sample or tick. InGap is set while the feed is silent.
	Now   float64
	InGap bool
	// Silence is the running time, in seconds, that was spent in gaps.
	Silence float64
}

// advance takes any sample, and reports whether it produced a new Last. A silence beyond timeout is a
// gap. If secondsPerRow is positive, it replaces the feed's clock.
func (s *feedState) advance(sample *recording.Sample, r *frameReader, timeout, secondsPerRow float64, step *detect.Step) bool {
	if s.FrameCount > 0 && !r.feed.NoClock && sample.Time-s.Last.Timestamp > timeout {
		s.countSilence(sample, step)
	}
	if s.Now = sample.Time; sample.State != recording.Unannounced && sample.State != s.State {
		if notice, ok := stateNotices[sample.State]; ok && (!isRunning(sample.State) || !isRunning(s.State)) {
			notice.Time = sample.Time
			step.Notices = append(step.Notices, notice)
		}
		s.State = sample.State
	}
	if sample.Values == nil || !r.feed.NoClock && !s.Decimator.keep(sample.Time, sample.Values[:r.feed.PoseWidth()]) && s.State == s.Last.State {
		return false
	}
	f := frame{Timestamp: sample.Time, State: s.State, AfterGap: s.InGap, Tags: recording.Tags{Override: 100}}
	if r.feed.Override || r.feed.Line || r.feed.Part {
		// A tag holds until the next one.
		if f.Tags = r.feed.Tags(sample.Values); math.IsNaN(f.Tags.Override) {
			f.Tags.Override = ifElse(s.FrameCount > 0, s.Last.Tags.Override, 100)
		}
	}
	if s.FrameCount > 0 {
		f.Time = s.Last.Time + ifElse(secondsPerRow > 0, secondsPerRow, (sample.Time-s.Last.Timestamp)*clamp(s.Last.Tags.Override, 1, 1000)/100)
	}
	r.read(sample.Values, &f)
	s.Last, s.FrameCount, s.InGap = f, s.FrameCount+1, false
	return true
}

func (s *feedState) countSilence(sample *recording.Sample, step *detect.Step) {
	const minNoticeSeconds = 5.0
	since := ifElse(s.InGap, s.Now, s.Last.Timestamp)
	step.Reading.Status, step.Reading.Compared, s.InGap = detect.Idle, false, true
	if !isRunning(s.State) {
		return
	}
	step.Reading.Status = detect.Blind
	s.Silence += sample.Time - since
	if seconds := sample.Time - s.Last.Timestamp; sample.Values != nil && seconds >= minNoticeSeconds {
		step.Notices = append(step.Notices, detect.Notice{Time: sample.Time, Kind: "gap", Message: fmt.Sprintf("The feed was silent for %s s.", formatNumber(seconds))})
	}
}

var stateNotices = map[recording.State]detect.Notice{
	recording.Running:  {Kind: "resume", Message: "The robot announced that it is running again."},
	recording.Paused:   {Kind: "pause", Message: "The robot announced a pause."},
	recording.Stopped:  {Kind: "stop", Message: "The robot announced a stop."},
	recording.Finished: {Kind: "finish", Message: "The robot announced that its program has finished."},
	recording.Manual:   {Kind: "manual", Message: "The robot announced manual mode, and is off task until it rejoins its path."},
}

// decimator drops samples that are less than minStep apart, and rows that a logger repeats because
// it polls faster than the controller updates.
type decimator struct {
	Started bool
	Pose    []float64
	// The times of the last sample, the last one kept, and the last new pose.
	SampleTime, KeptTime, ChangeTime float64
	// The typical intervals between samples, and between new poses.
	PollInterval, UpdateInterval float64
}

func (d *decimator) keep(time float64, pose []float64) bool {
	if !d.Started {
		*d = decimator{Started: true, Pose: slices.Clone(pose), SampleTime: time, KeptTime: time, ChangeTime: time}
		return true
	}
	d.PollInterval, d.SampleTime = smoothInterval(d.PollInterval, time-d.SampleTime), time
	if len(pose) == 0 || !slices.Equal(pose, d.Pose) {
		copy(d.Pose, pose)
		d.UpdateInterval, d.ChangeTime = smoothInterval(d.UpdateInterval, time-d.ChangeTime), time
	} else if d.UpdateInterval > 1.3*d.PollInterval && (time-d.ChangeTime < 1.5*d.UpdateInterval || time-d.KeptTime < 0.8*d.UpdateInterval) {
		return false
	}
	if time-d.KeptTime < minStep {
		return false
	}
	d.KeptTime = time
	return true
}

// smoothInterval updates a moving average that rests and gaps hardly affect.
func smoothInterval(average, interval float64) float64 {
	switch {
	case interval <= 0 || interval > minGap/2:
		return average
	case average == 0:
		return interval
	}
	return average + 0.05*(min(interval, 2*average)-average)
}

// repeatBefore returns the frame that a report-on-change feed omitted just before next: the machine
// still stood at the previous pose. It returns false if no frame was omitted.
func repeatBefore(previous, next *frame, step float64) (frame, bool) {
	repeat := *previous
	repeat.Time, repeat.Timestamp, repeat.AfterGap = next.Time-step, max(next.Timestamp-step, previous.Timestamp), false
	return repeat, next.Time-previous.Time > 1.6*step && next.Time-previous.Time > minRestSeconds
}

// coverageCounter divides the running time, in seconds, by what was checked.
type coverageCounter struct {
	Checked, Unlocated, Manual float64
	// Stale is the motion hidden by repeated rows. Bridged is the part of that and of silence after
	// which the machine was on schedule, in a feed whose training had such dropouts too.
	Stale, Bridged float64
}

func (c coverageCounter) summarize(silence float64, sawWholeCycle bool, r *frameReader) (coverage detect.Coverage) {
	const minReportedFraction = 0.02
	total := max(c.Checked+c.Unlocated+c.Stale+silence, 1/maxMagnitude)
	coverage.Share = (c.Checked + c.Bridged) / total
	report := func(seconds float64, format string) {
		if seconds > minReportedFraction*total {
			coverage.NotChecked = append(coverage.NotChecked, fmt.Sprintf(format, 100*seconds/total))
		}
	}
	report(silence+c.Stale-c.Bridged, "The feed was silent, stale or too slow to follow for %.0f %% of the running time.")
	report(c.Bridged, "For %.0f %% of the running time the feed dropped out briefly, as in training. Timing was checked across those gaps, but the path within them was not.")
	report(c.Unlocated, "For %.0f %% of the running time the machine was moving but not yet located in its task, or in manual mode.")
	if c.Manual > 0 {
		coverage.NotChecked = append(coverage.NotChecked, "What the machine did in manual mode was not checked.")
	}
	if coverage.Unsupported = !sawWholeCycle; coverage.Unsupported {
		coverage.NotChecked = append(coverage.NotChecked, "Less than one cycle of the learned task was seen.")
	}
	coverage.NotChecked = append(coverage.NotChecked, r.notChecked...)
	return coverage
}
