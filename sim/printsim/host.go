package printsim

import (
	"github.com/tellwatt/tellwatt/recording"
)

// emitHostSamples emits the messages of the last tick, and a status report once a second.
func (p *Printer) emitHostSamples() {
	feed := p.config.Setup.Feed
	for _, hostMessage := range p.reporter.messages {
		if hostMessage.line == 0 || feed == EveryAck {
			sample := recording.Sample{Source: recording.Host, State: hostMessage.state, Report: recording.EmptyReport()}
			sample.Report.Line = hostMessage.line
			p.emit(hostMessage.time, sample)
		}
	}
	if p.ticks%ticksPerSecond != 0 {
		return
	}
	bed, nozzle := &p.reporter.bed, &p.reporter.nozzle
	emitHostSamples := recording.Report{
		Nozzle: round(nozzle.sensor.reading, 100), NozzleTarget: nozzle.target,
		Bed: round(bed.sensor.reading, 100), BedTarget: bed.target, Claims: p.buildClaims(),
	}
	switch feed {
	case Polled:
		emitHostSamples.Line = p.reporter.acknowledged
	case Percent:
		emitHostSamples.Line = p.percentLine()
	}
	p.emit(p.now(), recording.Sample{Source: recording.Host, Report: emitHostSamples})
}

// buildClaims returns the host's values other than temperatures and progress, or nil.
func (p *Printer) buildClaims() *recording.Claims {
	m := p.reporter
	if !m.klipper {
		if p.config.Setup.Feed != EveryAck {
			return nil
		}
		// On the serial line, Marlin's response to M105 has each duty in 7 bits.
		claims := recording.NewClaims()
		claims.NozzleDuty, claims.BedDuty = round(round(m.nozzle.control.duty, 127), 1000), round(round(m.bed.control.duty, 127), 1000)
		return claims
	}
	claims := &recording.Claims{
		NozzleDuty: round(m.nozzle.control.duty, 1000), BedDuty: round(m.bed.control.duty, 1000),
		SpeedFactor: round(m.settings[speedFactor]*m.speedOverride, 1e6), FlowFactor: round(m.settings[flowFactor]*m.flowOverride, 1e6),
		ZOffset: m.settings[zOffset], Filament: round(m.fedVolume/crossSection(m.job), 1000), Excluded: m.excluded,
	}
	if !m.fanStopped {
		claims.Fan = round(m.fanDuty, 1000)
	}
	return claims
}

// percentLine returns the line that a driver infers from the whole percent that the printer shows.
func (p *Printer) percentLine() int {
	for p.percent < 100 && p.config.Job.LineAtPercent(float64(p.percent+1)) <= p.reporter.acknowledged {
		p.percent++
	}
	return min(p.config.Job.LineAtPercent(float64(p.percent)), p.reporter.acknowledged)
}
