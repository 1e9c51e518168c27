package twin

import (
	"fmt"
	"math"
	"strings"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/printer/twin/internal/format"
	"github.com/tellwatt/tellwatt/printer/twin/internal/resample"
)

const (
	// A print counts as checked only where a bed change of maxBedKelvin, and a speed change of
	// maxSpeedFraction, would be caught.
	maxBedKelvin, maxSpeedFraction = 15, 0.5
	// sensitivityQuantile is the fraction of the checked time in which a stated sensitivity holds.
	sensitivityQuantile = 0.95
)

// kelvinSteps holds the sizes in which a heater's sensitivity is stated.
var kelvinSteps = [...]float64{1, 1.5, 2, 3, 4, 5, 7, 10, maxBedKelvin, 20, 30, 50}

// histogram counts frames by the smallest of kelvinSteps that they would show. The last bin counts those that show none.
type histogram [len(kelvinSteps) + 1]float32

func (h *histogram) add(kelvin float64) {
	index := 0
	for index < len(kelvinSteps) && kelvinSteps[index] < kelvin {
		index++
	}
	h[index]++
}

// getSensitivity returns the size that sensitivityQuantile of the frames would show, or 0.
func (h *histogram) getSensitivity(change string) detect.Sensitivity {
	var total, sum float32
	for _, count := range h {
		total += count
	}
	for index, kelvin := range kelvinSteps {
		if sum += h[index]; sum > 0 && sum >= sensitivityQuantile*total {
			return detect.Sensitivity{Change: change, Size: kelvin, Unit: "°C", Within: format.Duration(quietSeconds)}
		}
	}
	return detect.Sensitivity{Change: change, Unit: "°C"}
}

// coverageCounter counts how much of the printing phase was checked, in seconds.
type coverageCounter struct {
	PrintingSeconds, CheckedSeconds float64
	// MeterSeconds counts the printing time under each status of the meter, and GapSeconds that of the present gap.
	MeterSeconds [resample.Changed + 1]float64
	GapSeconds   float64
	// MeterPeriod is the mean time between the meter's values.
	MeterPeriod float64
	Heaters     [2]histogram
	// EmptyJob says that the job prints nothing, and Finished that the recording has ended.
	EmptyJob, Finished bool
}

func (d *detector) countCoverage(frame *resample.Frame, step *detect.Step) {
	const noticeSeconds = 30
	c, p := &d.Counter, &d.Position
	if timeline := d.timeline; timeline != nil && p.ByHost && !d.Claims.Stopped {
		// A feed in whole percent never reaches the last line, so its announcement counts.
		p.Done = p.Done || d.Tracker.Last.Line >= timeline.Info.LastLine || d.Claims.Finished && d.Tracker.NextLine() >= timeline.Info.LastLine
	}
	if !p.Printing {
		return
	}
	if p.StartTime == 0 && p.ByHost {
		p.StartTime = frame.Time - (p.PlanTime - d.timeline.Anchor)
	}
	c.PrintingSeconds += resample.FrameSeconds
	c.MeterSeconds[frame.Meter] += resample.FrameSeconds
	c.MeterPeriod += (frame.MeterPeriod - c.MeterPeriod) * resample.FrameSeconds / c.PrintingSeconds
	if frame.Meter < resample.Unchanged {
		if c.GapSeconds += resample.FrameSeconds; c.GapSeconds == noticeSeconds {
			step.Notices = append(step.Notices, detect.Notice{Time: frame.Time - noticeSeconds, Kind: "gap",
				Message: "The meter is silent, frozen or reads zero, so the power is not being checked."})
		}
		return
	}
	c.GapSeconds = 0
	if d.Thermal.Detectable[0] <= maxBedKelvin {
		c.CheckedSeconds += resample.FrameSeconds
		for heater, kelvin := range d.Thermal.Detectable {
			c.Heaters[heater].add(kelvin)
		}
	}
}

func (d *detector) Coverage() detect.Coverage {
	c, p, timeline := &d.Counter, &d.Position, d.timeline
	total := c.PrintingSeconds
	if timeline != nil && c.Finished && !p.Done {
		total += max(0, timeline.End-max(p.PlanTime, timeline.Start))
	} else if timeline != nil && c.Finished && len(d.Tracker.Test.Excluded.Objects) == 0 {
		// A recording may start late.
		_, early := d.timing.Tolerance(timeline, timeline.Start, timeline.End)
		total = max(total, timeline.End-timeline.Start-early)
	}
	coverage := detect.Coverage{Share: c.CheckedSeconds / max(total, 1), Sensitivities: d.getSensitivities()}
	add := func(applies, rulesOutClean bool, text string) {
		if applies {
			coverage.NotChecked, coverage.Unsupported = append(coverage.NotChecked, text), coverage.Unsupported || rulesOutClean
		}
	}
	add(c.EmptyJob, true, "The job prints nothing.")
	add(timeline != nil && timeline.SecondNozzle && !d.model.SecondNozzle, true, "The job heats a second nozzle, and no training print did. Train on a print that does.")
	add(d.Clock.isForeign(), true, "The meter does not show the heat-up when the printer reports it: it is on another plug, or its clock is wrong.")
	add(p.Lost, true, "The job waits for a person, and with no progress from the printer the print could not be followed after that.")
	add(d.Claims.Stopped, true, "The print was stopped, so the part is not finished.")
	add(timeline != nil && c.Finished && !p.Done && !d.Claims.Stopped, true, "The recording does not show the print reaching its end.")
	for status, fault := range [...]string{resample.Silent: "silent", resample.Zero: "reading zero", resample.Frozen: "frozen"} {
		add(c.MeterSeconds[status] > 0.02*c.PrintingSeconds, false, fmt.Sprintf("The power is not known for %.0f s of the print: the meter was %s.", c.MeterSeconds[status], fault))
	}
	insensitive := c.MeterSeconds[resample.Unchanged] + c.MeterSeconds[resample.Changed] - c.CheckedSeconds
	add(insensitive > (1-sensitivityQuantile)*c.PrintingSeconds, false, fmt.Sprintf(
		"For %.0f s a bed change of %d °C would have been missed, while the heaters were settling or the power was too noisy.", insensitive, maxBedKelvin))
	add(c.MeterPeriod > slowMeterSeconds, false, fmt.Sprintf("The meter gave a new value only every %.0f s, so small or brief changes of power would be missed.", c.MeterPeriod))
	for heater, name := range []detect.Cause{detect.Bed, detect.Nozzle} {
		add(c.PrintingSeconds > 0 && !d.Thermal.HeatUp.Heaters[heater].Checked && (heater == 1 || timeline == nil || timeline.Info.Bed.Max > 0), false, fmt.Sprintf(
			"The %s's heat-up from cold was not seen, here or in training, so a sensor that was wrong from the start would be missed.", name))
	}
	if timeline == nil || c.PrintingSeconds == 0 {
		return coverage
	}
	speed := d.getSpeedSensitivity()
	add(!p.ByHost, false, "The printer reported no progress, so speed, pauses and skipped layers were checked only by when the print ended.")
	add(c.Finished && !(speed <= maxSpeedFraction), true, "The job's timing could not be checked: too little progress was reported, macros fill it, or it moves in ways that neither training nor printer.cfg shows.")
	if unchecked := d.Tracker.UncheckedFraction(); p.ByHost {
		add(unchecked > 1-detect.MinCoverage, false, fmt.Sprintf("%.0f %% of the print lay next to the job's macros or waits, where slowing or a pause would be missed.", 100*unchecked))
	}
	names := d.Tracker.ExcludedNames()
	add(len(names) > 0, false, "These objects were excluded, and are not certified: "+strings.Join(names, ", ")+".")
	return coverage
}

// slowMeterSeconds is the period beyond which a meter blurs a nozzle's pulse away.
const slowMeterSeconds = 5

// getSpeedSensitivity returns the smallest change of speed that would have been caught, as a fraction.
func (d *detector) getSpeedSensitivity() float64 {
	speed, _ := d.Tracker.Sensitivity(quietSeconds)
	if p := &d.Position; !p.ByHost || math.IsInf(speed, 1) && d.Thermal.Shutdown.OffSeconds > 0 && d.Tracker.ReportTime < d.LastTime-quietSeconds {
		// The end alone shows a change that lasted the whole print.
		return (2*p.Uncertainty + endSeconds) / max(d.timeline.End-d.timeline.Start, 1)
	}
	return speed
}

// getSensitivities returns the smallest change of each kind that would have been caught in this print.
func (d *detector) getSensitivities() []detect.Sensitivity {
	heaters := &d.Counter.Heaters
	speed, pause := detect.Sensitivity{Change: "speed", Unit: "%"}, detect.Sensitivity{Change: "pause", Unit: "s"}
	if _, seconds := d.Tracker.Sensitivity(quietSeconds); d.timeline != nil && d.Position.ByHost && !math.IsInf(seconds, 1) {
		speed.Size, speed.Within = math.Ceil(100*d.getSpeedSensitivity()), format.Duration(quietSeconds)
		pause.Size, pause.Within = math.Ceil(seconds), format.Duration(quietSeconds)
	}
	sensitivities := []detect.Sensitivity{heaters[0].getSensitivity("bed temperature"), heaters[1].getSensitivity("nozzle temperature"), speed, pause}
	for _, setting := range []int{fanSetting, flowSetting} {
		if kind := &settingKinds[setting]; d.Claims.Settings[setting].Reported {
			sensitivities = append(sensitivities, detect.Sensitivity{Change: "reported " + kind.name, Size: math.Floor(kind.resolution + 1), Unit: kind.unit, Within: "1 min"})
		}
	}
	return sensitivities
}
