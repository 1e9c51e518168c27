package capture

import (
	"cmp"
	"math"

	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/recording"
)

// idlePrinter watches a printer between prints.
type idlePrinter struct {
	always, meterOnly bool
	busyWatts         float64
	heaters           heaters
	// preparingSince is when the printer last began to heat or to take commands, and commanded when
	// it last took one.
	preparingSince, lastCommandTime float64
	// lastReportTime is when the host last reported.
	lastReportTime float64
	work           workDetector
	// unreportedWorkStart is the start of the last work that the host was not there to see.
	unreportedWorkStart float64
}

// heaters holds the latest targets that the printer gave.
type heaters struct {
	nozzle, bed float64
	known       bool
}

func (h *heaters) update(report recording.Report) {
	if !math.IsNaN(report.NozzleTarget) {
		h.nozzle, h.known = report.NozzleTarget, true
	}
	if !math.IsNaN(report.BedTarget) {
		h.bed = report.BedTarget
	}
}

func (h *heaters) on() bool { return h.nozzle > 0 || h.bed > 0 }

// isPrintStart reports whether a sample shows that a print has started.
func (p *idlePrinter) isPrintStart(next *item) bool {
	sample := &next.sample
	switch sample.Source {
	case recording.Tick:
		return false
	case recording.Meter:
		return p.meterOnly && (p.always || sample.Watts > p.busyWatts)
	}
	if !p.isPreparing(sample.Time) {
		p.preparingSince = sample.Time
	}
	if jobs.IsWork(next.printer.Command) {
		p.lastCommandTime = sample.Time
	}
	if p.heaters.update(sample.Report); p.heaters.known && !p.heaters.on() {
		p.unreportedWorkStart = 0
	}
	if sample.State != recording.Unannounced {
		return sample.State == recording.Running || sample.State == recording.Paused
	}
	return jobs.Extrudes(next.printer.Command)
}

func (p *idlePrinter) isPreparing(now float64) bool {
	// Homing and probing hold one command for minutes.
	const maxCommandSeconds = 600
	return p.heaters.on() || now-p.lastCommandTime < maxCommandSeconds
}

// observeSample takes each sample once, during a print too.
func (p *idlePrinter) observeSample(sample *recording.Sample, inPrint bool) {
	claimed := p.currentClaim(sample.Time)
	if inPrint {
		claimed, p.unreportedWorkStart = printing, 0
	} else if claimed == hostSilent {
		p.unreportedWorkStart = p.work.since
	}
	if p.work.add(sample, claimed); sample.Source == recording.Host {
		p.lastReportTime = sample.Time
	}
}

func (p *idlePrinter) currentClaim(now float64) claim {
	const minPrintingCelsius = 170
	switch {
	case now-p.lastReportTime > outageSeconds:
		return hostSilent
	case p.heaters.nozzle >= minPrintingCelsius:
		return nozzleHot
	case p.isPreparing(now):
		return warming
	}
	return heatersOff
}

// printFrom returns the time from which samples would belong to a print that started now. The
// heat-up is evidence, also when someone started it by hand or the host was down.
func (p *idlePrinter) printFrom(now float64) float64 {
	from := now
	if p.isPreparing(now) {
		from = p.preparingSince
	}
	if p.unreportedWorkStart == p.work.since && p.unreportedWorkStart > 0 && now-p.unreportedWorkStart < maxLeadSeconds {
		from = min(from, p.unreportedWorkStart)
	}
	return max(from-leadSeconds, now-maxLeadSeconds)
}

// keepFrom returns the time from which samples may yet belong to a run of any kind.
func (p *idlePrinter) keepFrom(now float64) float64 {
	// Work is seen only at the end of its first window.
	from := cmp.Or(p.work.since, p.work.windowStart, now)
	return min(p.printFrom(now), max(from-leadSeconds, now-maxLeadSeconds))
}
