package twin

import (
	"fmt"
	"math"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/printer/twin/internal/timing"
)

// The settings that the host reports and the job determines.
const (
	bedSetting = iota
	nozzleSetting
	fanSetting
	speedSetting
	flowSetting
	offsetSetting
	settingCount
)

type settingKind struct {
	name, unit string
	cause      detect.Cause
	// scale converts to unit, in which resolution is how far a true report may be off.
	scale, resolution float64
	getSchedule       func(*timing.Timeline) timing.Schedule
}

var settingKinds = [settingCount]settingKind{
	bedSetting:    {"bed's target", "°C", detect.Bed, 1, 0.6, func(t *timing.Timeline) timing.Schedule { return t.Bed }},
	nozzleSetting: {"nozzle's target", "°C", detect.Nozzle, 1, 0.6, func(t *timing.Timeline) timing.Schedule { return t.Nozzle }},
	// Firmware scales the fan to its minimum and maximum power.
	fanSetting:    {"part fan", "%", detect.Fan, 100, 24, func(t *timing.Timeline) timing.Schedule { return t.Fan }},
	speedSetting:  {"speed factor", "%", detect.Timing, 100, 0.6, func(t *timing.Timeline) timing.Schedule { return t.SpeedFactor }},
	flowSetting:   {"flow factor", "%", detect.Extrusion, 100, 0.6, func(t *timing.Timeline) timing.Schedule { return t.FlowFactor }},
	offsetSetting: {"Z offset", "mm", detect.Config, 1, 0.004, func(t *timing.Timeline) timing.Schedule { return t.ZOffset }},
}

// settingState follows one setting.
type settingState struct {
	Reported bool
	// Initial is the first report while printing. It stands in where the job states no value, and
	// it is the base of the Z offset, which start macros set.
	Initial, InitialJobValue float64
	// Overridden says that checking goes on against Override until the job sets another value than JobValue.
	Overridden         bool
	Override, JobValue float64
	// Differs says that the host has reported Value, which is not the expected one, since Since and Line.
	Differs      bool
	Value, Since float64
	Line         int
}

// getJobValue returns the value that the job needs at a line, or NaN if that is unknown.
func (s *settingState) getJobValue(setting int, timeline *timing.Timeline, line int) float64 {
	value := settingKinds[setting].getSchedule(timeline).At(line)
	if s.Reported && (math.IsNaN(value) || setting == offsetSetting) {
		return s.Initial + zeroNaN(value) - s.InitialJobValue
	}
	return value
}

// getExpected is getJobValue, or the operator's value if that is still in force.
func (s *settingState) getExpected(setting int, timeline *timing.Timeline, line int) float64 {
	if value := s.getJobValue(setting, timeline, line); !s.Overridden || value != s.JobValue {
		return value
	}
	return s.Override
}

// checkSetting compares a reported value with the job's.
func (d *detector) checkSetting(setting int, value, now float64, step *detect.Step) {
	if math.IsNaN(value) {
		return
	}
	kind, state, timeline, tracker := &settingKinds[setting], &d.Claims.Settings[setting], d.timeline, &d.Tracker
	schedule, line, resolution := kind.getSchedule(timeline), tracker.Last.Line, kind.resolution/kind.scale
	if !state.Reported {
		state.Reported, state.Initial, state.InitialJobValue = true, value, zeroNaN(schedule.At(line))
	}
	jobValue, expected := state.getJobValue(setting, timeline, line), state.getExpected(setting, timeline, line)
	// The fan changes when its move runs, the others when their line is read, and a report may lag.
	const lagSeconds = 4
	from, to := min(timeline.LineAt(tracker.Last.PlanTime-lagSeconds), line-2*int(tracker.Stride)), tracker.NextLine()
	low, high := schedule.Range(max(from, timeline.Info.FirstLine), to)
	isChanging := math.IsNaN(low) != math.IsNaN(schedule.At(to)) || low < high && (value >= low-resolution && value <= high+resolution || setting == offsetSetting)
	matches := math.Abs(value-expected) <= resolution || isChanging || to >= timeline.Info.LastLine

	// A pause, a cancel and a macro may set anything, so a value counts only once the job runs on under it.
	const confirmSeconds = 1.5
	mayBeSet := d.Claims.isStandingStill(now) || timeline.HasWait(state.Line, line)
	switch isConfirmed := state.Differs && line > state.Line && tracker.Last.Time > state.Since+confirmSeconds && !mayBeSet; {
	case isConfirmed && (value == state.Value || state.Value == 0 && setting <= nozzleSetting):
		d.reportSetting(setting, jobValue, step)
		state.Differs, state.Overridden, state.Override, state.JobValue = false, value == state.Value && math.Abs(value-jobValue) > resolution, value, jobValue
	case matches:
		state.Differs = false
	case !state.Differs || value != state.Value || mayBeSet:
		state.Differs, state.Value, state.Since, state.Line = true, value, now, line
	}
	if setting == speedSetting {
		tracker.Test.SpeedRatio = max(state.getExpected(setting, timeline, line), 0.01) / jobValue
	}
}

// reportSetting raises an alert for a setting that differs from the job's, or a notice if the tolerances allow it.
func (d *detector) reportSetting(setting int, jobValue float64, step *detect.Step) {
	const babyStepLayers, maxBabyStep = 2, 0.2
	kind, state, t := &settingKinds[setting], &d.Claims.Settings[setting], &d.tolerances
	convert := func(value float64) float64 { return math.Round(value*kind.scale*1000) / 1000 }
	size, tolerance := convert(state.Value-jobValue), [settingCount]float64{t.Bed, t.Nozzle, t.Fan, t.Speed, t.Flow, t.ZOffset}[setting]
	if setting == offsetSetting && d.job.LayerAtLine(state.Line) <= babyStepLayers {
		tolerance = max(tolerance, maxBabyStep)
	}
	message := fmt.Sprintf("The %s is %g %s, where the job needs %g %[3]s.", kind.name, convert(state.Value), kind.unit, convert(jobValue))
	switch {
	case math.Abs(size) <= kind.resolution:
	case math.Abs(size) <= tolerance:
		step.Notices = append(step.Notices, detect.Notice{Time: state.Since, Kind: "setting", Message: message + " That is within the tolerances."})
	default:
		step.Alerts = append(step.Alerts, detect.Alert{
			ID: settingMarker, Since: state.Since, Line: state.Line, Cause: kind.cause, Size: size, Unit: kind.unit, Claimed: true,
			Message: message + " This rests on what the printer reports.",
		})
	}
}
