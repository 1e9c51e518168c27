package doctor

import (
	"math"
	"slices"
	"sort"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/stats"
	"github.com/tellwatt/tellwatt/recording"
)

func (p deviceChecker) checkHost() {
	reports, arrivals := filterReadings[device.Printer](p.observations)
	anyReport := func(has func(device.Printer) bool) bool { return slices.ContainsFunc(reports, has) }
	streamed := anyReport(func(r device.Printer) bool { return r.Command != "" })
	p.measureRate(arrivals)
	// Some hosts report only changes, so only a running print must report continuously.
	var whilePrinting []float64
	for i, step := range computeIntervals(arrivals) {
		if reports[i].State == recording.Running && !streamed {
			whilePrinting = append(whilePrinting, step)
		}
	}
	p.checkGaps(whilePrinting, 3)
	if !anyReport(func(r device.Printer) bool { return !math.IsNaN(r.Nozzle) }) {
		p.addFinding(Warning, Progress, "Have the host program poll temperatures (M105), or turn on auto-reporting (M155 S1).", "It gave no temperatures.")
	}
	switch latest := reports[len(reports)-1]; {
	case latest.Fault != "":
		p.addFinding(Warning, Connection, "Correct the cause before the next print.", "It reports a fault: %.200q.", latest.Fault)
	case streamed:
		p.addFinding(Good, Progress, "", "It shows every command as it is acknowledged.")
	case latest.State != recording.Running:
		p.addFinding(Good, Connection, "", "It answers, and is not printing.")
	case latest.Offset > 0:
		p.addFinding(Good, Progress, "", "It gives its progress to the byte.")
	default:
		p.addFinding(Note, Progress, "", "It gives its progress only roughly, so a change of timing takes longer to show.")
	}
	if latest := reports[len(reports)-1]; latest.State == recording.Running && latest.File != "" {
		if trusted, err := p.store.Match(jobs.Claim{File: latest.File, Bytes: latest.Size}); trusted == nil && err == nil {
			p.addFinding(Warning, Jobs, addJobs, "No trusted job is named like %q, which it is printing.", latest.File)
		}
	}
}

const addJobs = "Add each job with `tellwatt job add`, best as your slicer's post-processing step."

// checkPrinter looks at a printer as a whole. Of several meters, it says which is on the printer.
func (e *diagnosis) checkPrinter(meters, hosts []deviceChecker) {
	machine := deviceChecker{diagnosis: e, Device: &Device{}}
	switch {
	case len(meters)+len(hosts) == 0:
		return
	case len(meters) == 0:
		machine.addFinding(Warning, Pairing, "Add one: it is the only witness that the printer cannot forge.", "No power meter was named, and a printer cannot be watched without one.")
	case len(hosts) == 0:
		machine.addFinding(Note, Pairing, "Name each print's job beforehand. Adding the printer's host shows smaller changes.", "With only a meter, prints are recognised by their power.")
	case len(hosts[0].observations) > 0:
		for _, meter := range meters {
			if len(meter.observations) > 0 {
				meter.checkPairing(hosts[0])
			}
		}
	}
	if entries, err := e.store.List(); err != nil {
		machine.addFinding(Problem, Jobs, "Check the directory's permissions.", "%v.", err)
	} else if len(entries) == 0 {
		machine.addFinding(Warning, Jobs, addJobs, "There are no trusted jobs yet, and a print without one is inconclusive.")
	}
}

const (
	// The weakest heater, a nozzle's, draws about twice heaterWatts.
	heaterWatts = 15
	// maxDelaySeconds is how long a usable meter may take to show it.
	maxDelaySeconds = 12
	// idleWatts is more than any printer draws with its heaters off.
	idleWatts = 80
)

// checkPairing compares the meter with what the host says of its heaters.
func (p deviceChecker) checkPairing(host deviceChecker) {
	powers, arrivals := filterReadings[device.Power](p.observations)
	watts := make([]float64, len(powers))
	for i, power := range powers {
		watts[i] = power.Watts
	}
	const retry = "Run the doctor again, and set the bed to 60 °C after a few seconds."
	const moveMeter = "Check which plug or channel the printer is on."
	switchedOn, everOn, alwaysOn := heaterHistory(host)
	before := sort.SearchFloat64s(arrivals, switchedOn-2)
	switch {
	case switchedOn > 0 && before > 0:
		base := stats.Quantile(watts[:before], 0.5)
		rise := slices.IndexFunc(watts[before:], func(value float64) bool { return value > base+heaterWatts })
		switch {
		case rise >= 0:
			p.Delay = new(max(0, arrivals[before+rise]-switchedOn))
			p.addFinding(Good, Pairing, "", "It is on this printer: it rose by %.0f W, %.1f s after a heater was switched on.", slices.Max(watts[before:])-base, *p.Delay)
		case arrivals[len(arrivals)-1]-switchedOn > maxDelaySeconds:
			p.addFinding(Problem, Pairing, moveMeter, "It does not seem to be on this printer: it stayed near %.0f W when a heater was switched on.", base)
		default:
			p.addFinding(Note, Pairing, retry, "A heater was switched on too late to see the meter follow.")
		}
	case alwaysOn && slices.Max(watts) < heaterWatts && p.end-p.start > maxDelaySeconds:
		p.addFinding(Problem, Pairing, moveMeter, "It does not seem to be on this printer: it read at most %.0f W while the printer was heating.", slices.Max(watts))
	case !everOn && stats.Quantile(watts, 0.5) > idleWatts:
		p.addFinding(Warning, Pairing, "Give the printer a meter of its own.", "It reads %.0f W with the heaters off, so something else is on it.", stats.Quantile(watts, 0.5))
	default:
		p.addFinding(Note, Pairing, retry, "No heater was switched on, so it is not known whether the meter is on this printer.")
	}
}

// heaterHistory returns when the heaters went from off to heating by more than minHeatUpCelsius, or 0, and whether
// any was at work in some report, or in all.
func heaterHistory(host deviceChecker) (switchedOn float64, everOn, alwaysOn bool) {
	const minHeatUpCelsius = 10
	reports, arrivals := filterReadings[device.Printer](host.observations)
	everOff := false
	for i, r := range reports {
		if math.IsNaN(r.NozzleTarget) && math.IsNaN(r.BedTarget) {
			continue
		}
		if everOff && switchedOn == 0 && (r.NozzleTarget > r.Nozzle+minHeatUpCelsius || r.BedTarget > r.Bed+minHeatUpCelsius) {
			switchedOn = arrivals[i]
		}
		on := r.NozzleTarget > max(0, r.Nozzle-minHeatUpCelsius) || r.BedTarget > max(0, r.Bed-minHeatUpCelsius)
		everOn, everOff = everOn || on, everOff || !on
	}
	return switchedOn, everOn, everOn && !everOff
}
