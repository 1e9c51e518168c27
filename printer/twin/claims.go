package twin

import (
	"fmt"
	"math"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/recording"
)

// claimChecker holds the host's claims to the job. No claim stops the meter from being checked.
type claimChecker struct {
	Settings [settingCount]settingState
	// Paused, Stopped and Finished are the announced state. Time is that of the latest report.
	Paused, Stopped, Finished bool
	Time, ResumeTime          float64
	// PauseLine is the line at which the latest pause or stop was announced.
	PauseLine int
	// Filament and FilamentLine are the reported filament and line where the present comparison began.
	Filament     float64
	FilamentLine int
}

// isStandingStill reports whether the printer has announced a pause or a stop, or has only just resumed.
func (c *claimChecker) isStandingStill(now float64) bool {
	const resumeSeconds = 5
	return c.Paused || c.Stopped || c.ResumeTime != 0 && now < c.ResumeTime+resumeSeconds
}

// observeState takes an announcement. A pause excuses lost time, and nothing else.
func (d *detector) observeState(sample *recording.Sample, step *detect.Step) {
	c := &d.Claims
	if c.Paused || c.Stopped {
		d.Tracker.PausedSeconds += sample.Time - c.Time
		// Queued moves run on after an announcement, but a job that runs on for longer is not paused.
		if d.timeline != nil && d.Tracker.Last.PlanTime > d.timeline.EndOf(max(c.PauseLine, d.timeline.Info.FirstLine))+endSeconds {
			d.resume(sample.Time, step)
			d.Tracker.PausedSeconds = 0
		}
	} else {
		c.PauseLine = max(d.Tracker.Last.Line, sample.Report.Line)
	}
	c.Time = sample.Time
	notify := func(kind, message string) {
		step.Notices = append(step.Notices, detect.Notice{Time: sample.Time, Kind: kind, Message: message})
	}
	switch state := sample.State; {
	case state == recording.Paused && !c.Paused:
		c.Paused = true
		notify("pause", "The printer announced a pause.")
	case state == recording.Stopped && !c.Stopped && !d.Position.Done:
		c.Stopped = true
		notify("cancel", "The printer announced that the print was stopped.")
	case state == recording.Finished:
		c.Finished = true
	case state == recording.Running && (c.Paused || c.Stopped):
		d.resume(sample.Time, step)
	}
}

// resume ends an announced pause or stop. A stopped print cannot go on, so that claim was false.
func (d *detector) resume(now float64, step *detect.Step) {
	c := &d.Claims
	if c.Stopped && d.Position.HasPrinted {
		step.Alerts = append(step.Alerts, detect.Alert{Since: now, Line: c.PauseLine, Cause: detect.Timing, Claimed: true,
			Message: "The printer announced that the print was stopped, and then went on with it."})
	}
	c.Paused, c.Stopped, c.ResumeTime = false, false, now
}

// checkClaims compares a report with the job, while the part is being printed.
func (d *detector) checkClaims(sample *recording.Sample, step *detect.Step) {
	report, claims := &sample.Report, sample.Report.Claims
	if claims != nil {
		for _, name := range claims.Excluded {
			d.Tracker.Exclude(name, sample.Time, step)
		}
	}
	if !d.Tracker.IsPrinting() || d.Tracker.Last.PlanTime < d.timeline.Start {
		return
	}
	d.checkSetting(bedSetting, report.BedTarget, sample.Time, step)
	if !d.timeline.ChangesTool {
		d.checkSetting(nozzleSetting, report.NozzleTarget, sample.Time, step)
	}
	if claims != nil {
		for setting, value := range [...]float64{claims.Fan, claims.SpeedFactor, claims.FlowFactor, claims.ZOffset} {
			d.checkSetting(fanSetting+setting, value, sample.Time, step)
		}
		d.checkFilament(claims, sample.Time, step)
	}
}

// checkFilament compares the filament that the host has fed with the job's, over spans without a pause or a macro.
func (d *detector) checkFilament(claims *recording.Claims, now float64, step *detect.Step) {
	// The margin, in mm, covers a retraction and the lines between two reports.
	const spanLength, margin, maxError = 50, 6, 0.05
	c, line := &d.Claims, d.Tracker.Last.Line
	if math.IsNaN(claims.Filament) || d.Tracker.Last.Time != now {
		return
	}
	planned, fed := d.timeline.FilamentAt(line)-d.timeline.FilamentAt(c.FilamentLine), claims.Filament-c.Filament
	isComparable := c.FilamentLine > 0 && !c.Paused && d.Tracker.Last.PausedSeconds == 0 && !d.timeline.HasWait(c.FilamentLine, line) &&
		!c.Settings[flowSetting].Overridden && !c.Settings[flowSetting].Differs && len(d.Tracker.Test.Excluded.Objects) == 0
	if isComparable && planned < spanLength {
		return
	}
	reach := d.timeline.FilamentAt(d.Tracker.NextLine()) - d.timeline.FilamentAt(line)
	if isComparable && math.Abs(fed-planned) > margin+math.Abs(reach)+maxError*planned {
		percent := math.Round(100 * (fed/planned - 1))
		step.Alerts = append(step.Alerts, detect.Alert{Since: now, Line: c.FilamentLine, Cause: detect.Extrusion, Size: percent, Unit: "%", Claimed: true, Message: fmt.Sprintf(
			"The printer fed %.0f mm of filament where the job needs %.0f mm. This rests on what the printer reports.", fed, planned)})
	}
	c.Filament, c.FilamentLine = claims.Filament, line
}
