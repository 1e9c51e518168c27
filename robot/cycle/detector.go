package cycle

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/recording"
)

// checkpointVersion is that of detectorState and channelDetectorState.
const checkpointVersion = 1

var errForeignCheckpoint = errors.New("the saved state belongs to another model")

// detector checks a feed against every program of a model, and reports for the one that is running.
type detector struct {
	detectorState
	model  *model
	reader *frameReader
}

type detectorState struct {
	Feed     feedState
	Checkers []*programChecker
	// Running is the index of the program that the machine is taken to be doing. Announced is that of
	// the last one named in a notice, from 1.
	Running, Announced int
	// Candidates is set while the running program has a finding that another might explain. It holds
	// the motion that each had checked by then, or -1 for one that has failed too.
	Candidates []float64
	// ColumnsVerified is set once the feed has followed the task, so that its units are as in training.
	ColumnsVerified bool
	Recent          recentPoses
}

func newDetector(m *model, r *frameReader) *detector {
	d := &detector{model: m, reader: r}
	d.Checkers = mapSlice(m.Programs, func(p *program) *programChecker { return newChecker(m, p, d.isUntimed()) })
	return d
}

func (d *detector) isUntimed() bool { return d.reader.feed.NoClock || d.model.Space.Layout.NoClock }

// Observe implements detect.Detector.
func (d *detector) Observe(sample *recording.Sample, step *detect.Step) error {
	p := d.model.Programs[d.Running]
	timeout, onChange := gapTimeout(p.Scale.Step), p.OnChange && d.Feed.FrameCount > 0 && !d.isUntimed()
	var previous *frame
	if onChange {
		if previous = new(d.Feed.Last); sample.Time-previous.Timestamp > timeout {
			timeout = max(timeout, p.maxSilence(previous.Pose))
		}
	}
	if !d.Feed.advance(sample, d.reader, timeout, ifElse(d.isUntimed(), p.Scale.Step, 0), step) {
		if !d.Feed.InGap && (!onChange || sample.Time-previous.Timestamp < max(idleSeconds, gapTimeout(p.Scale.Step))) {
			return nil
		}
		// During a silence, nothing will resolve the pending frames or add to a pending alert.
		d.Checkers[d.Running].flush()
		return d.deliver(step)
	}
	f := &d.Feed.Last
	for _, c := range d.Checkers {
		if onChange && !f.AfterGap {
			if repeat, ok := repeatBefore(previous, f, max(p.Scale.Step, min(c.Extractor.Step, d.Feed.Decimator.PollInterval))); ok {
				c.Tracker.add(new(repeat))
			}
		}
		c.Tracker.add(f)
	}
	c := d.Checkers[d.Running]
	if !d.ColumnsVerified && f.State != recording.Manual {
		d.Recent.add(sample.Values[:d.reader.feed.PoseWidth()], f.Time)
		// Swapped wrist joints may agree for a part of the cycle.
		d.ColumnsVerified = c.WithinTolerance > ifElse(d.reader.feed.Joints >= 6, p.MotionTime, min(p.MotionTime/4, maxApproachSeconds))
	}
	reading := &step.Reading
	*reading = c.Reading
	reading.Placed, reading.Position = true, d.model.Space.toPoint(f.Pose)
	reading.Score = min(c.Aggregator.score(), ifElse(d.Candidates != nil, quietScore, maxMagnitude))
	reading.Measured, reading.Expected = reading.Deviations.Path.Measured, reading.Deviations.Path.Limit
	reading.Compared = reading.Status == detect.Watching && reading.Expected > 0
	return d.deliver(step)
}

// deliver passes on the running program's findings.
func (d *detector) deliver(step *detect.Step) error {
	if len(d.Checkers) > 1 && !d.chooseProgram(step) {
		return nil
	}
	c := d.Checkers[d.Running]
	if len(c.Aggregator.Alerts) > 0 && !d.ColumnsVerified {
		if err := d.diagnoseUnits(); err != nil {
			return err
		}
	}
	if c.Pending.Active && len(c.Aggregator.Alerts) == 0 {
		// A cycle's verdict waits for the alert behind it.
		return nil
	}
	c.Aggregator.deliver(step, ifElse(len(d.Checkers) > 1, c.program.Name, ""))
	return nil
}

// chooseProgram decides which program is running, and reports whether its findings can be delivered.
// They wait while another program explains the feed, and are dropped once that has done a whole cycle.
func (d *detector) chooseProgram(step *detect.Step) bool {
	running := d.Checkers[d.Running]
	if d.Candidates == nil && len(running.Aggregator.Alerts) > 0 {
		d.Candidates = mapSlice(d.Checkers, func(c *programChecker) float64 { return c.Aggregator.Checked })
	}
	explained := false
	for i, c := range d.Checkers {
		switch {
		case i == d.Running:
		case len(c.Aggregator.Alerts) > 0 || c.Pending.Active && c.OffPathSeconds > 0:
			d.restartChecker(i)
		case c.Extractor.Location.Move < 0 || c.OffPathSeconds > 0 || d.Candidates != nil && d.Candidates[i] < 0:
		case d.Candidates == nil && running.Extractor.Grace.Strayed && !c.Extractor.Grace.Active,
			d.Candidates != nil && c.Aggregator.Checked > d.Candidates[i]+scoreCycles*c.program.MotionTime:
			previous := d.Running
			c.Aggregator.CycleNumber = max(c.Aggregator.CycleNumber, running.Aggregator.CycleNumber)
			// The new program has checked the time for which the old one was lost.
			recovered := min(c.Coverage.Checked, running.Coverage.Unlocated)
			c.Coverage = running.Coverage
			c.Coverage.Checked, c.Coverage.Unlocated = c.Coverage.Checked+recovered, c.Coverage.Unlocated-recovered
			d.Running, d.Candidates = i, nil
			d.restartChecker(previous)
			return d.chooseProgram(step)
		default:
			explained = true
		}
		if i != d.Running && d.Candidates == nil && running.OffPathSeconds == 0 {
			d.Checkers[i].Aggregator.Cycles, d.Checkers[i].Aggregator.Notices = nil, nil
			d.Checkers[i].Coverage = coverageCounter{}
		}
	}
	if !explained {
		d.Candidates = nil
	}
	if d.Candidates == nil && d.Announced != d.Running+1 && slices.ContainsFunc(running.Aggregator.Cycles, func(c detect.Cycle) bool { return c.Verdict != detect.Inconclusive }) {
		d.Announced = d.Running + 1
		step.Notices = append(step.Notices, detect.Notice{Time: d.Feed.Now, Kind: "program", Message: fmt.Sprintf("The robot is running %q.", running.program.Name)})
	}
	return d.Candidates == nil
}

// restartChecker makes a program that is not running search for the machine afresh.
func (d *detector) restartChecker(index int) {
	checked := d.Checkers[index].Aggregator.Checked
	d.Checkers[index] = newChecker(d.model, d.model.Programs[index], d.isUntimed())
	if d.Checkers[index].Aggregator.Checked = checked; d.Candidates != nil {
		d.Candidates[index] = -1
	}
}

// Finish implements detect.Detector.
func (d *detector) Finish(step *detect.Step) error {
	for _, c := range d.Checkers {
		c.finish()
	}
	if err := d.deliver(step); err != nil || d.ColumnsVerified || d.Checkers[d.Running].WithinTolerance > d.model.Programs[d.Running].MotionTime/4 {
		return err
	}
	return d.diagnoseUnits()
}

// Coverage implements detect.Detector.
func (d *detector) Coverage() detect.Coverage {
	sawWholeCycle := slices.ContainsFunc(d.Checkers, func(c *programChecker) bool { return c.Aggregator.Checked >= detect.MinCoverage*c.program.MotionTime })
	coverage := d.Checkers[d.Running].Coverage.summarize(d.Feed.Silence, sawWholeCycle, d.reader)
	if d.isUntimed() {
		coverage.NotChecked = append(coverage.NotChecked, "Speed was not checked, since the recording or the training data has no clock.")
	}
	if slices.ContainsFunc(d.model.Regions, Region.isFree) {
		coverage.NotChecked = append(coverage.NotChecked, "The path within the model's free regions, and the speed of the moves through them, were not checked.")
	}
	if d.Candidates != nil {
		coverage.Unsupported = true
		coverage.NotChecked = append(coverage.NotChecked, "The machine has left its program, and has not yet done a whole cycle of another.")
	}
	return coverage
}

// MarshalBinary implements detect.Detector.
func (d *detector) MarshalBinary() ([]byte, error) {
	return detect.EncodeState(checkpointVersion, &d.detectorState)
}

// UnmarshalBinary implements detect.Detector.
func (d *detector) UnmarshalBinary(data []byte) error {
	state, err := detect.DecodeState[detectorState](checkpointVersion, data)
	if err != nil {
		return err
	}
	if !slices.EqualFunc(state.Checkers, d.model.Programs, func(c *programChecker, p *program) bool { return len(c.Charts) == len(p.Charts) }) {
		return errForeignCheckpoint
	}
	d.detectorState = *state
	for i, c := range d.Checkers {
		c.bind(d.model, d.model.Programs[i], d.isUntimed())
	}
	return nil
}
