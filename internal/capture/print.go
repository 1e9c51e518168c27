package capture

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/recording"
)

const (
	// tailSeconds of idle power after a print's claimed end are kept, so that a detector can confirm it.
	tailSeconds = 60
	// idleTimeoutSeconds of low power end a print that only a meter sees.
	idleTimeoutSeconds = 120
	// hostTimeoutSeconds without a report from the host end a print, once the meter shows idle power.
	hostTimeoutSeconds = 1800
	// heatersOffSeconds without progress and with the heaters off end a print whose end nobody announces.
	heatersOffSeconds = 10
	// outageSeconds is long enough for one print to end unseen and the same job to start again.
	outageSeconds = 60
)

// currentPrint follows one print from its start to its end.
type currentPrint struct {
	out  *output
	idle *idlePrinter
	// firstSampleTime restarts the host's timeout in a resumed print, since a reboot may move the clock.
	firstSampleTime float64
	file            string
	job             *gcode.Job
	locator         *jobs.Locator
	commands        commandStream
	// since is when the print was seen to start.
	since float64

	state   recording.State
	heaters heaters
	heated  bool
	// hasFailed is set if the firmware aborted the print, and hasDropped once a malformed claim was reported.
	hasFailed, hasDropped bool
	line                  int
	// The latest times at which the host reported, it made progress and the state changed.
	lastReportTime, lastProgressTime, stateChangeTime float64
	// idleSince is since when a meter without a host has shown no work, or 0.
	idleSince float64
}

func newCurrentPrint(out *output, idle *idlePrinter, prepared preparation, since float64, buffered []item) *currentPrint {
	p := &currentPrint{
		out: out, idle: idle, file: prepared.run.File, job: prepared.run.Header.Job, locator: prepared.locator,
		since: since, lastReportTime: since, lastProgressTime: since,
	}
	if len(buffered) > 0 {
		p.firstSampleTime = buffered[0].sample.Time
	}
	p.commands = newCommandStream(out, p.job, buffered)
	return p
}

func (p *currentPrint) hasClaimedEnd() bool {
	return p.state == recording.Finished || p.state == recording.Stopped
}

// findEnd returns why and when the print ended, if it did so before this sample.
func (p *currentPrint) findEnd(next *item) (reason Reason, at float64) {
	now := next.sample.Time
	switch {
	case now <= p.since || p.idle.meterOnly && p.idle.always:
	case p.idleSince > 0 && now-p.idleSince > idleTimeoutSeconds:
		return Idle, p.idleSince + idleTimeoutSeconds
	case p.hasClaimedEnd() && !p.resumes(next):
		if end := p.tailEnd(); now > end || p.restarts(next) {
			return p.endReason(), min(now-microsecond, end)
		}
	case now-max(p.lastReportTime, p.firstSampleTime) > hostTimeoutSeconds && now-p.idle.work.last > tailSeconds:
		return Lost, max(p.lastReportTime+hostTimeoutSeconds, p.idle.work.last+tailSeconds)
	case p.isAnotherJob(next):
		return Replaced, 0
	}
	return "", 0
}

// tailEnd returns when a print whose end has been claimed ends. The claim alone does not stop the
// meter's samples: the power must have been idle for tailSeconds.
func (p *currentPrint) tailEnd() float64 {
	end := max(p.stateChangeTime, p.idle.work.last) + tailSeconds
	if p.job != nil && p.line >= p.job.Info().LastLine && p.heaters.on() {
		// The whole job has been checked, and its end code may leave the bed on for hours.
		return min(end, p.stateChangeTime+hostTimeoutSeconds)
	}
	return end
}

func (p *currentPrint) endReason() Reason {
	switch {
	case p.state == recording.Finished:
		return Finished
	case p.hasFailed:
		return Failed
	}
	return Cancelled
}

// meterConfirmsEnd reports whether the latest whole window since the claimed end had idle power.
func (p *currentPrint) meterConfirmsEnd() bool {
	return p.idle.work.windowStart-max(p.stateChangeTime, p.idle.work.last) >= windowSeconds
}

// resumes reports whether the host retracts its claimed end: the same part continues from where it
// was, and the heaters never went off.
func (p *currentPrint) resumes(next *item) bool {
	reading := next.printer
	if reading == nil || reading.State != recording.Running || reading.File != p.file || p.job == nil || p.locator == nil || p.meterConfirmsEnd() {
		return false
	}
	line := p.locator.Line(*reading)
	return line >= p.line && line > p.job.Info().FirstLine && line < p.job.Info().LastLine
}

// restarts reports whether a sample belongs to the next print, or to its heat-up.
func (p *currentPrint) restarts(next *item) bool {
	// Commands that were in flight are still acknowledged after a cancel.
	const inFlightSeconds = 5
	reading := next.printer
	return reading != nil && (next.sample.State == recording.Running ||
		next.sample.Time-p.stateChangeTime > inFlightSeconds && jobs.Extrudes(reading.Command) ||
		p.meterConfirmsEnd() && (jobs.IsWork(reading.Command) || !p.heaters.on() && (reading.NozzleTarget > 0 || reading.BedTarget > 0)))
}

func (p *currentPrint) isAnotherJob(next *item) bool {
	reading := next.printer
	if reading == nil || reading.State != recording.Running {
		return false
	}
	if reading.File != "" && p.file != "" && reading.File != p.file {
		return true
	}
	return next.sample.Time-p.lastReportTime > outageSeconds && p.locator != nil && reading.Offset > 0 && p.locator.Line(*reading) < p.line
}

// forwardSample completes a sample and sends it on.
func (p *currentPrint) forwardSample(next *item) {
	sample := next.sample
	if sample.Source == recording.Host {
		if p.hasClaimedEnd() && p.resumes(next) {
			p.state = recording.Unannounced
		}
		p.forwardReport(&sample, next.printer)
		return
	}
	if sample.Source == recording.Meter && p.idle.meterOnly {
		p.lastReportTime, p.idleSince = sample.Time, cmp.Or(p.idleSince, sample.Time)
		if sample.Watts > p.idle.busyWatts {
			p.idleSince = 0
		}
	}
	p.out.sample(&sample)
}

func (p *currentPrint) forwardReport(sample *recording.Sample, reading *device.Printer) {
	p.lastReportTime = sample.Time
	p.heaters.update(sample.Report)
	p.heated = p.heated || p.heaters.on()
	var progress commandResult
	if reading.Command != "" || reading.Starved {
		progress = p.commands.handleCommand(sample.Time, reading, p.state)
	} else if sample.Time >= p.since {
		// Until then, hosts show the progress of the print before.
		progress.line = p.locate(reading)
	}
	if progress.line > 0 && progress.line != p.line || progress.state == recording.Running {
		p.lastProgressTime = sample.Time
	}
	sample.Report.Line, p.line = progress.line, cmp.Or(progress.line, p.line)
	if sample.State = p.newState(sample.Time, cmp.Or(sample.State, progress.state), reading); sample.State != recording.Unannounced {
		p.state, p.stateChangeTime, p.hasFailed = sample.State, sample.Time, reading.Fault != ""
		if p.hasFailed {
			p.out.notice(sample.Time, "shutdown", fmt.Sprintf("The print failed. The host reports %.200q.", reading.Fault))
		}
	}
	if len(reading.Dropped) > 0 && !p.hasDropped {
		p.hasDropped = true
		p.out.notice(sample.Time, "malformed", fmt.Sprintf("The host reported an invalid %s, which was dropped.", strings.Join(reading.Dropped, " and ")))
	}
	if sample.State != recording.Unannounced || !sample.Report.Empty() {
		p.out.sample(sample)
	}
	if progress.altered {
		sample.State = recording.Altered
		p.out.sample(sample)
	}
}

func (p *currentPrint) locate(reading *device.Printer) int {
	// Some hosts are slow to reset the previous print's 100 %.
	if p.locator == nil || p.state == recording.Stopped || p.line == 0 && reading.Percent >= 100 {
		return 0
	}
	// Some count from 0 again as a print ends.
	line := p.locator.Line(*reading)
	if ending := reading.Idle || reading.State == recording.Stopped || reading.State == recording.Finished; ending && line < p.line {
		return 0
	}
	return line
}

// newState returns the state that a report gives or implies, if it has changed.
func (p *currentPrint) newState(now float64, state recording.State, reading *device.Printer) recording.State {
	switch {
	case now < p.since || p.hasClaimedEnd():
		return recording.Unannounced
	case state != recording.Unannounced:
	case reading.Idle || p.state == recording.Paused && resetsLineNumbers(reading.Command) || p.commands.seen && p.file == "" && p.hasHeatersOffTimeout(now):
		state = p.unannouncedEnd(reading)
	}
	if state == p.state {
		return recording.Unannounced
	}
	return state
}

func (p *currentPrint) hasHeatersOffTimeout(now float64) bool {
	return p.heated && p.heaters.known && !p.heaters.on() && now-p.lastProgressTime > heatersOffSeconds
}

// unannouncedEnd judges by its progress whether a print that is no longer running was finished.
func (p *currentPrint) unannouncedEnd(reading *device.Printer) recording.State {
	// The last report may be a poll old, and whole percents stop at 99.
	const minFinishedFraction = 0.98
	if p.job != nil && float64(p.line) < minFinishedFraction*float64(p.job.Info().LastLine) && !(reading.Percent >= 100*minFinishedFraction) {
		return recording.Stopped
	}
	return recording.Finished
}
