package twin

import (
	"cmp"
	"fmt"
	"math"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/printer/twin/internal/resample"
	"github.com/tellwatt/tellwatt/printer/twin/internal/thermal"
	"github.com/tellwatt/tellwatt/printer/twin/internal/timing"
)

// progressEstimator locates the printer in its job: by the host's lines, or else by the time since
// the meter showed the heat-up ending.
type progressEstimator struct {
	// PlanTime is the position on the plan's clock, give or take Uncertainty seconds.
	PlanTime, Uncertainty float64
	// Printing says that the part is being printed, and ByHost that the host's lines give the position.
	Printing, HasPrinted, ByHost bool
	// HeatUpEnd is when the heaters last ran at full power before printing, for FullSeconds in a row.
	HeatUpEnd, FullSeconds float64
	// HeatUpWatts is the peak power at HeatUpEnd, and StageCount how many runs at full power led up to it.
	HeatUpWatts float64
	StageCount  int
	// Lost says that the job waited for a person while no host reported progress.
	Lost bool
	// IsHot says that the host has not shown a heater still far under the job's temperature.
	IsHot bool
	// HasShutDown says that the meter showed the heaters staying off where the job may end.
	HasShutDown bool
	// Done says that the end of the job was reached.
	Done bool
	// StartTime is the wall time of the plan's anchor, for training.
	StartTime float64
	// Targets and Fan are the last targets of the bed and the nozzle, and the last fan speed.
	Targets [2]float64
	Fan     float64
}

// locateFrame updates the position, and fills demand with what the printer should be doing.
func (d *detector) locateFrame(frame *resample.Frame, demand *thermal.Demand) {
	p, timeline := &d.Position, d.timeline
	// The meter describes the recent past.
	time := frame.Time - resample.FrameSeconds/2 - frame.MeterPeriod/2
	moving := false
	wasByHost := p.ByHost
	if p.ByHost = timeline != nil && d.Tracker.Last.Line > 0 && !d.Clock.Mismatch; p.ByHost {
		if p.Lost = false; !wasByHost && d.Tracker.Last.PlanTime <= timeline.Start+endSeconds {
			// What the meter took for printing was the start code.
			d.Counter = coverageCounter{}
		}
		p.PlanTime, p.Uncertainty, moving = d.Tracker.Position(time)
		moving = moving && d.Tracker.Last.Line >= timeline.Info.FirstLine
	}
	if timeline != nil && (!p.ByHost || d.Tracker.Last.Line < timeline.Info.FirstLine) {
		d.trackHeatUp(frame)
	}
	if timeline != nil && !p.ByHost {
		// A host that reports temperatures but no line shows at least that printing has not begun.
		p.IsHot = p.IsHot || !(frame.Nozzle.Temperature < max(thermal.MinPrintCelsius, timeline.Info.Nozzle.Min-saturatedKelvin) || frame.Bed.Temperature < timeline.Info.Bed.Min-saturatedKelvin) && frame.Time > p.HeatUpEnd+maxSkewSeconds && p.HeatUpEnd != 0
		moving = d.estimateByMeter(time) && p.IsHot
	}
	// A firmware that shuts down may go on reporting its last targets.
	if d.Claims.Stopped && d.Thermal.Shutdown.ShowsOff(frame.Watts) {
		frame.Bed.Target, frame.Nozzle.Target = 0, 0
	}
	claimed := [2]float64{frame.Bed.Target, frame.Nozzle.Target}
	*demand = thermal.Demand{Fan: p.Fan, FanRange: 1, Known: moving, ByHost: p.ByHost, MeterDelay: d.Clock.getMeterDelay(), Starting: !p.HasPrinted}
	if timeline == nil {
		p.Printing = frame.Nozzle.Temperature > thermal.MinPrintCelsius && frame.Nozzle.Target > 0
		demand.Disabled = true
	} else {
		p.Printing = moving && p.PlanTime > timeline.Start && p.PlanTime < timeline.End
		d.setJobDemand(frame, demand, &claimed)
	}
	p.HasPrinted, p.Fan = p.HasPrinted || p.Printing, demand.Fan
	for heater, target := range claimed {
		if !math.IsNaN(target) {
			p.Targets[heater] = target
		}
	}
	if demand.Targets = p.Targets; d.Clock.isPending(frame.Time) {
		demand.Disabled, demand.Starting = true, true
	}
}

// setJobDemand fills demand from the job. It replaces each of targets, the host's claims, that the job determines.
func (d *detector) setJobDemand(frame *resample.Frame, demand *thermal.Demand, targets *[2]float64) {
	p, timeline := &d.Position, d.timeline
	margin := p.Uncertainty + 2*resample.FrameSeconds + frame.MeterPeriod
	from, to := timeline.LineAt(p.PlanTime-margin), timeline.ReadLineAt(p.PlanTime+margin)
	hasClaims := !math.IsNaN(targets[0] + targets[1])
	if demand.Known {
		demand.Flow, demand.Speed = timeline.RatesBetween(p.PlanTime-1, p.PlanTime+1)
		demand.Fan = zeroNaN(d.Claims.Settings[fanSetting].getExpected(fanSetting, timeline, timeline.LineAt(p.PlanTime)))
		low, high := timeline.Fan.Range(from, to)
		demand.FanRange = zeroNaN(high - low)
		demand.MaySwitchLoad = zeroNaN(timeline.Switches.At(from)) != zeroNaN(timeline.Switches.At(to))
	}
	// Around the end code, and once the host announces a heater off, the claims say what the heaters
	// do. The meter must bear them out, and checkClaims holds them to the job.
	isOpening := !p.ByHost && p.PlanTime-p.Uncertainty < timeline.Anchor
	if hasClaims && (isOpening || to >= timeline.Info.LastLine || targets[1] == 0 || targets[0] == 0 && timeline.Bed.At(to) > 0) {
		demand.Known = false
	}
	if hasClaims && !demand.Known {
		demand.MayEnd = p.ByHost && p.PlanTime > timeline.End-endSeconds
		return
	}
	// The end comes when the meter shows it, or at the latest time that the job allows.
	demand.MayEnd = to >= timeline.Info.LastLine
	// A brief dip is not the end, as when a heater overshoots in a start whose duration is unknown.
	const confirmSeconds = 20
	p.HasShutDown = demand.MayEnd && (p.HasShutDown || d.Thermal.Shutdown.OffSeconds >= confirmSeconds)
	isOff := p.HasShutDown || demand.MayEnd && d.Thermal.Shutdown.OffSeconds > 0
	isOver := isOff || p.PlanTime-margin > timeline.EndOf(timeline.Info.Lines) && !timeline.HasWait(timeline.Info.LastLine, timeline.Info.Lines)
	for heater, schedule := range [2]timing.Schedule{timeline.Bed, timeline.Nozzle} {
		line := min(max(timeline.ReadLineAt(p.PlanTime), timeline.Info.FirstLine), timeline.Info.LastLine)
		if target := d.Claims.Settings[heater].getExpected(heater, timeline, line); !math.IsNaN(target) {
			targets[heater] = target
		} else if !hasClaims {
			targets[heater] = cmp.Or(p.Targets[heater], [2]float64{0, nominalNozzleCelsius}[heater])
		}
		low, high := schedule.Range(min(max(from, timeline.Info.FirstLine), line), min(to, timeline.Info.LastLine))
		demand.TargetRanges[heater] = zeroNaN(high - low)
		if state := &d.Claims.Settings[heater]; state.Differs && state.Value > 0 {
			// checkSetting is about to report this change.
			targets[heater] = state.Value
		}
		if isOff || isOver && schedule.At(timeline.Info.Lines) == 0 {
			targets[heater] = 0
		}
	}
	// Until printing has surely begun, the start code may do anything with the nozzle, and a start macro with the bed too.
	if isOpening {
		demand.TargetRanges[1] = nominalNozzleCelsius
		demand.Disabled = !demand.Known || timeline.StartMacro && frame.Time < p.HeatUpEnd+d.startDelay[1]
	}
	demand.Disabled = demand.Disabled || p.Lost || p.ByHost && d.Tracker.Last.Line < timeline.Info.FirstLine
}

// nominalNozzleCelsius stands in for a target that neither the job nor the host states.
const nominalNozzleCelsius = 215

func zeroNaN(value float64) float64 {
	if math.IsNaN(value) {
		return 0
	}
	return value
}

// trackHeatUp finds the end of the heat-up in the power.
func (d *detector) trackHeatUp(frame *resample.Frame) {
	const fullFraction, minFullSeconds = 0.7, 14
	p := &d.Position
	if frame.Meter < resample.Unchanged {
		return
	}
	if p.FullSeconds += resample.FrameSeconds; frame.Watts < fullFraction*d.Thermal.PeakWatts {
		p.FullSeconds = 0
	}
	// Without a start macro, full power that returns after a pause of several frames is not the heat-up.
	openSeconds := float64(2 * minFullSeconds)
	if d.timeline.StartMacro || p.ByHost {
		openSeconds = d.startDelay[1]
	}
	isFirst := d.Thermal.PeakWatts > 2*p.HeatUpWatts && p.PlanTime-p.Uncertainty <= d.timeline.Anchor
	// A hot on/off bed runs at full power again and again, long after the start code's few stages.
	const maxStageCount = 4
	if p.FullSeconds == minFullSeconds {
		p.StageCount++
	}
	if p.HeatUpEnd == 0 || p.FullSeconds >= minFullSeconds && (frame.Time-p.FullSeconds < p.HeatUpEnd+openSeconds && p.StageCount <= maxStageCount || isFirst) {
		p.HeatUpEnd, p.HeatUpWatts = frame.Time, d.Thermal.PeakWatts
	}
}

// estimateByMeter sets the position from the end of the heat-up, and reports whether printing may have begun.
func (d *detector) estimateByMeter(time float64) bool {
	// Stalls of the host add up to about this fraction of the time.
	const stallFraction, settleSeconds = 0.01, 20
	p, timeline, delay := &d.Position, d.timeline, d.startDelay
	elapsed := time - p.HeatUpEnd
	earliest, latest := timeline.Anchor+elapsed-delay[1], timeline.Anchor+elapsed-delay[0]
	late, _ := d.timing.Tolerance(timeline, timeline.Anchor, max(earliest, timeline.Anchor))
	_, early := d.timing.Tolerance(timeline, timeline.Anchor, max(latest, timeline.Anchor))
	earliest, latest = earliest-late-stallFraction*elapsed, latest+early
	p.PlanTime, p.Uncertainty = (earliest+latest)/2, (latest-earliest)/2
	p.Lost = p.Lost || timeline.HasManualWait(timeline.LineAt(latest))
	return p.HeatUpEnd != 0 && elapsed > settleSeconds && d.Thermal.PeakWatts > minBedWatts
}

// checkEnd decides whether the job was completed. If only the meter shows the end, it must not come too early.
func (d *detector) checkEnd(step *detect.Step) {
	p, timeline := &d.Position, d.timeline
	if timeline == nil || p.Done || p.Lost || d.Thermal.Shutdown.OffSeconds == 0 || d.Claims.Stopped || d.Claims.Paused {
		return
	}
	offTime := p.PlanTime - d.Thermal.Shutdown.OffSeconds
	if missing := timeline.End - offTime - p.Uncertainty - endSeconds; missing <= 0 {
		p.Done = true
	} else if p.ByHost {
		step.Notices = append(step.Notices, detect.Notice{Time: d.LastTime - d.Thermal.Shutdown.OffSeconds, Kind: "cancel", Message: "The print ended early: the progress stopped and the heaters went off."})
	} else if !d.Clock.Mismatch && d.Counter.MeterPeriod <= endSeconds {
		step.Alerts = append(step.Alerts, detect.Alert{Since: d.LastTime - d.Thermal.Shutdown.OffSeconds, Cause: detect.Timing, Size: -math.Round(missing), Unit: "s",
			Message: fmt.Sprintf("The heaters went off at least %.0f s before the job could have ended: it ran too fast, was cut short or was another one.", missing)})
	}
}

// endSeconds is how long before the last move ends the heaters may go off, because commands are queued.
const endSeconds = 20
