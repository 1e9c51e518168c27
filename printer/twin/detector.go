package twin

import (
	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/printer/twin/internal/resample"
	"github.com/tellwatt/tellwatt/printer/twin/internal/thermal"
	"github.com/tellwatt/tellwatt/printer/twin/internal/timing"
	"github.com/tellwatt/tellwatt/recording"
)

const stateVersion = 2

// detector follows one print. Samples become frames, each frame is located in the job, and then its
// power is checked. Progress and settings are checked as they are reported.
type detector struct {
	model      *model
	config     *gcode.Config
	tolerances recording.Tolerances
	// job, timeline and timing are unset without a job that prints something.
	job      *gcode.Job
	timeline *timing.Timeline
	timing   timing.Model
	// startDelay is the model's StartDelay for this job.
	startDelay [2]float64
	commands   commandMeter
	// frame and demand are reused, to spare allocations.
	frame  resample.Frame
	demand thermal.Demand
	state
}

// state is all that changes during a print.
type state struct {
	Started bool
	// LastTime is the time of the latest sample from the meter or the host.
	LastTime  float64
	Resampler resample.Resampler
	Thermal   thermal.Checker
	Tracker   timing.Tracker
	Position  progressEstimator
	Clock     clockCheck
	Claims    claimChecker
	Alerts    alertAggregator
	Counter   coverageCounter
}

func (m *model) newDetector(header recording.Header) (d *detector, err error) {
	d = &detector{model: m, config: header.Config, tolerances: header.Tolerances}
	if header.Job != nil && header.Job.Info().FirstLine > 0 {
		d.job, d.timing = header.Job, m.getTiming(header)
		d.timeline, err = getTimeline(d.timing, header)
	}
	d.startDelay = m.getStartDelay(d.timeline)
	d.Counter.EmptyJob = header.Job != nil && d.job == nil
	d.attach()
	return d, err
}

func (d *detector) attach() {
	d.Thermal.Attach(&d.model.Thermal)
	d.Tracker.Attach(&d.timing, d.timeline)
}

func (d *detector) Observe(sample *recording.Sample, step *detect.Step) error {
	if !d.Started {
		d.Started, d.LastTime = true, sample.Time
		d.checkConfig(sample.Time, step)
	}
	firstAlert := len(step.Alerts)
	for d.Resampler.Next(sample.Time, &d.frame) {
		d.observeFrame(step)
	}
	d.Resampler.Add(sample)
	d.commands.addSample(sample)
	if sample.Source != recording.Tick {
		// A host cannot silence the meter, so a gap in both is tellwatt's own, whose clock may have been reset.
		const minGapSeconds = 20
		if sample.Time-d.LastTime > max(minGapSeconds, 3*d.Resampler.Period) && d.Tracker.Last.Line > 0 {
			d.Tracker.Restart(sample.Time)
		}
		d.LastTime = sample.Time
	}
	if sample.Source == recording.Host {
		d.observeHost(sample, step)
	}
	if len(step.Alerts) > firstAlert {
		d.mergeAlerts(sample.Time, firstAlert, step)
	}
	return nil
}

func (d *detector) observeHost(sample *recording.Sample, step *detect.Step) {
	d.observeState(sample, step)
	if d.timeline == nil {
		return
	}
	// Hosts count the empty line after the last line end.
	if line := sample.Report.Line; line > 0 && line <= d.timeline.Info.Lines+1 {
		d.Tracker.Observe(sample.Time, line, step)
		d.commands.addMark(d.Tracker.Last.Time, d.Tracker.AckTime())
	}
	d.checkClaims(sample, step)
}

func (d *detector) observeFrame(step *detect.Step) {
	frame := &d.frame
	d.Clock.observe(frame, step)
	d.locateFrame(frame, &d.demand)
	d.Thermal.Observe(frame, &d.demand, step)
	d.countCoverage(frame, step)

	reading, position := &step.Reading, &d.Position
	*reading = detect.Reading{Status: detect.Idle, Score: max(d.Thermal.Score, d.Tracker.Test.Score)}
	if metered := frame.Meter >= resample.Unchanged; position.Printing && !metered {
		reading.Status = detect.Blind
	} else if position.Printing {
		reading.Status, reading.Compared, reading.Expected, reading.Measured = detect.Watching, true, d.Thermal.ExpectedWatts(), frame.Watts
	}
	if timeline := d.timeline; timeline != nil && position.PlanTime > timeline.Start {
		reading.Line = timeline.LineAt(position.PlanTime)
		reading.Layer, reading.Progress = d.job.LayerAtLine(reading.Line), min((position.PlanTime-timeline.Start)/max(timeline.End-timeline.Start, 1e-9), 1)
		d.commands.measure(timeline, frame.Time, reading, step)
	}
}

func (d *detector) Finish(step *detect.Step) error {
	firstAlert := len(step.Alerts)
	d.Thermal.Shutdown.Decide(step)
	d.checkEnd(step)
	d.mergeAlerts(d.LastTime, firstAlert, step)
	d.Counter.Finished = true
	return nil
}

func (d *detector) MarshalBinary() ([]byte, error) { return detect.EncodeState(stateVersion, &d.state) }

func (d *detector) UnmarshalBinary(data []byte) error {
	saved, err := detect.DecodeState[state](stateVersion, data)
	if err != nil {
		return err
	}
	d.state = *saved
	d.attach()
	return nil
}
