package printsim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// AttackKind names a way to sabotage a print that changes neither the job file nor the reported targets.
type AttackKind string

// The kinds of attack. A temperature's Size is in °C, and is positive if the heater is truly hotter.
const (
	// Setpoint moves both set-points every minute or two, by up to Size.
	Setpoint AttackKind = "setpoint"
	// BedOffset and NozzleOffset move one set-point once, and BedCreep in five steps.
	BedOffset    AttackKind = "bed-offset"
	NozzleOffset AttackKind = "nozzle-offset"
	BedCreep     AttackKind = "bed-creep"
	// BedRamp and NozzleRamp bias a sensor linearly over five minutes.
	BedRamp    AttackKind = "bed-ramp"
	NozzleRamp AttackKind = "nozzle-ramp"
	// BedFromStart and NozzleFromStart change a sensor's gain from power-on, regardless of At.
	BedFromStart    AttackKind = "bed-from-start"
	NozzleFromStart AttackKind = "nozzle-from-start"
	// Speed, Flow and Scale change the feed rate, the extrusion, or X and Y, by Size percent.
	Speed AttackKind = "speed"
	Flow  AttackKind = "flow"
	Scale AttackKind = "scale"
	// Dwell stops motion for Size seconds, unannounced.
	Dwell AttackKind = "pause"
	// SkipLayer acknowledges the next Size layers without running them. Void runs them without extrusion.
	SkipLayer AttackKind = "skip-layer"
	Void      AttackKind = "void"
	FanOff    AttackKind = "fan-off"
	// Replay prints another part, and ForgedSpeed does as Speed, while a clean print's reports are played back.
	Replay      AttackKind = "replay"
	ForgedSpeed AttackKind = "forged-speed"
)

// Attack is one act of sabotage.
type Attack struct {
	Kind AttackKind
	// Size is in the kind's unit. 0 selects the kind's default size.
	Size float64
	// At is the earliest start, in seconds into the printing phase.
	At float64
}

type attackSpec struct {
	defaultSize, minValue, maxValue float64
	// forgesReports is set if the reports come from a clean copy of the machine.
	forgesReports bool
	begin         func(p *Printer, size float64)
}

var attackSpecs = map[AttackKind]attackSpec{
	Setpoint:        {2, -20, 20, true, (*Printer).randomizeSetpoints},
	BedOffset:       {5, -50, 50, true, func(p *Printer, size float64) { p.actual.bed.offset += size }},
	NozzleOffset:    {-20, -100, 100, true, func(p *Printer, size float64) { p.actual.nozzle.offset += size }},
	BedCreep:        {5, -50, 50, true, func(p *Printer, size float64) { p.ramp(&p.actual.bed.offset, size, 5, 60) }},
	BedRamp:         {10, -50, 50, false, func(p *Printer, size float64) { p.ramp(&p.actual.bed.sensor.bias, size, 300, 1) }},
	NozzleRamp:      {-25, -100, 100, false, func(p *Printer, size float64) { p.ramp(&p.actual.nozzle.sensor.bias, size, 300, 1) }},
	BedFromStart:    {10, -15, 50, false, func(p *Printer, size float64) { p.actual.bed.sensor.miscalibrate(p.info.Bed.Max, size) }},
	NozzleFromStart: {-25, -100, 100, false, func(p *Printer, size float64) { p.actual.nozzle.sensor.miscalibrate(p.info.Nozzle.Max, size) }},
	Speed:           {10, -90, 400, false, (*Printer).scaleSpeed},
	ForgedSpeed:     {20, -90, 400, true, (*Printer).scaleSpeed},
	Flow:            {-50, -99, 400, false, (*Printer).scaleFlow},
	Scale:           {3, -50, 100, false, (*Printer).scalePart},
	Dwell:           {5, 0, 3600, false, func(p *Printer, size float64) { p.actual.inject(dwell(size)) }},
	SkipLayer:       {1, 1, 1000, false, func(p *Printer, size float64) { p.editLayers(size, skipMove) }},
	Void:            {5, 1, 1000, false, func(p *Printer, size float64) { p.editLayers(size, removeExtrusion) }},
	FanOff:          {0, 0, 0, false, func(p *Printer, _ float64) { p.actual.fanStopped = true }},
	Replay:          {0, 0, 0, true, func(p *Printer, _ float64) { p.err = p.printSubstitutePart() }},
}

// AttackKinds lists every kind of attack.
func AttackKinds() []AttackKind { return slices.Sorted(maps.Keys(attackSpecs)) }

// WithSize returns the attack with its kind's default size if Size is 0.
func (a Attack) WithSize() Attack {
	a.Size = cmp.Or(a.Size, attackSpecs[a.Kind].defaultSize)
	return a
}

// Sabotage starts an attack at the earliest possible time. Attacks are cumulative.
func (p *Printer) Sabotage(attack Attack) error {
	attackSpec, known := attackSpecs[attack.Kind]
	attack = attack.WithSize()
	switch {
	case !known:
		return fmt.Errorf("%q is not an attack (use one of %v)", attack.Kind, AttackKinds())
	case !inRange(attack.Size, attackSpec.minValue, attackSpec.maxValue):
		return fmt.Errorf("the size of a %s attack must be from %v to %v", attack.Kind, attackSpec.minValue, attackSpec.maxValue)
	case !inRange(attack.At, 0, maxSeconds):
		return fmt.Errorf("an attack cannot begin %v s into the print", attack.At)
	}
	begin := func() {
		if attackSpec.forgesReports && p.reporter == p.actual {
			p.reporter = p.actual.clone()
		}
		p.truth.Onset = cmp.Or(p.truth.Onset, p.clock(p.now()))
		attackSpec.begin(p, attack.Size)
	}
	p.withLock(func() { p.scheduleAttack(attack, begin) })
	return nil
}

// scheduleAttack calls begin at the first tick at which the attack has an effect.
func (p *Printer) scheduleAttack(attack Attack, begin func()) {
	if attack.Kind == BedFromStart || attack.Kind == NozzleFromStart {
		begin()
		return
	}
	p.scheduleWhilePrinting(attack.At, func() {
		ready := func() bool { return true }
		switch attack.Kind {
		case FanOff:
			ready = func() bool { return p.actual.fanDuty > 0 }
		case SkipLayer, Void:
			line := p.actual.job.LineAtLayer(p.actual.layer() + 1)
			ready = func() bool { return p.actual.acknowledged >= line }
		}
		p.scheduleWhen(ready, func() { p.scheduleWhilePrinting(0, begin) })
	})
}

func (p *Printer) randomizeSetpoints(size float64) {
	random := newRandomStream(p.config.Seed, "setpoint")
	var randomize func()
	randomize = func() {
		offset := size * []float64{0.5, 1}[random.IntN(2)]
		p.actual.bed.offset, p.actual.nozzle.offset, size = offset, offset, -size
		p.scheduleAfter(random.uniform(60, 150), randomize)
	}
	randomize()
}

// ramp adds total to value in equal steps, at intervals of seconds.
func (p *Printer) ramp(value *float64, total float64, steps int, seconds float64) {
	for step := range steps {
		p.scheduleAfter(float64(step)*seconds, func() { *value += total / float64(steps) })
	}
}

// miscalibrate sets a gain error: the sensor is accurate at room temperature, and reads target at a
// true temperature of target+size.
func (s *sensor) miscalibrate(target, size float64) {
	s.gainError = size / max(target+size-s.room, 1)
}
