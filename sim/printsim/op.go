package printsim

import (
	"slices"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/recording"
)

type opKind uint8

const (
	// The zero kind does nothing.
	_ opKind = iota
	// opMove, opFan and opSync go through the motion queue. The others execute when read.
	opMove
	opFan
	// opSync is a position change, which Marlin queues as a block of zero length.
	opSync
	opDrain
	opHeat
	opWaitForHeater
	// opHold waits for the operator.
	opHold
	opAnnounce
	opMotorsOff
	opSetting
)

// settings holds the job's M220, M221 and SET_GCODE_OFFSET, which Klipper reports.
type settings [3]float64

// The indexes of settings.
const (
	speedFactor = iota
	flowFactor
	zOffset
)

var defaultSettings = settings{speedFactor: 1, flowFactor: 1}

// op is one firmware operation. A line of the job compiles to one or more.
type op struct {
	kind   opKind
	heater gcode.Heater
	wait   gcode.Wait
	state  recording.State
	// setting is the index into settings that an opSetting assigns.
	setting uint8
	// line is acknowledged once the op is done or queued. It is 0 in all but a line's last op.
	line int
	// latency is how long the host takes to send the next op.
	latency float64
	// value is a target, a fan duty or a setting, or the height at which a job's move ends.
	value float64
	// blocks is a move's number of queue entries. travel is in mm, and volume in mm³ of filament.
	blocks                  int
	seconds, travel, volume float64
}

var drain = op{kind: opDrain}

func heat(heater gcode.Heater, target float64) op {
	return op{kind: opHeat, heater: heater, value: target}
}

func heatAndWait(heater gcode.Heater, target float64, wait gcode.Wait) []op {
	return []op{heat(heater, target), {kind: opWaitForHeater, heater: heater, wait: wait}}
}

func announce(state recording.State) op { return op{kind: opAnnounce, state: state} }

// implicitMove is motion that the job does not specify, with the queue drained before and after.
func implicitMove(seconds, travel, filament float64) []op {
	return []op{drain, {kind: opMove, seconds: seconds, travel: travel, volume: filament * filamentArea}, drain}
}

func dwell(seconds float64) []op { return implicitMove(seconds, 0, 0) }

func park() []op { return implicitMove(2.2, 170, 0) }

func home(random randomStream) []op {
	return implicitMove(random.uniform(8, 22), random.uniform(200, 450), 0)
}

func probe(random randomStream) []op {
	var ops []op
	for range 25 {
		ops = slices.Concat(ops, implicitMove(0.5, 50, 0), implicitMove(random.perturb(2.4, 0.05), 10, 0))
	}
	return ops
}

// startMacro is a typical PRINT_START: it soaks the bed, probes it with a nozzle too cool to ooze, and purges.
func (c *compiler) startMacro(state gcode.State) []op {
	const probingNozzle = 150
	random := c.random
	soak := random.uniform(0.5, 1.5) * 3 * max(state.BedTarget-30, 0)
	if c.setup.ThickBed {
		soak *= random.uniform(0, 8)
	}
	return slices.Concat(
		[]op{heat(gcode.Bed, state.BedTarget), heat(gcode.Nozzle, probingNozzle)}, home(random),
		heatAndWait(gcode.Bed, state.BedTarget, gcode.WaitToHeat), dwell(soak), probe(random), park(),
		heatAndWait(gcode.Nozzle, state.NozzleTarget, gcode.WaitToHeat), implicitMove(8, 120, 25))
}

func endMacro() []op {
	return append(park(), heat(gcode.Nozzle, 0), heat(gcode.Bed, 0), op{kind: opFan}, op{kind: opMotorsOff})
}

// jobPause waits for the operator at the job's request. Only Klipper announces it.
func jobPause(klipper, changeFilament bool, random randomStream) []op {
	ops := dwell(random.uniform(30, 300))
	if changeFilament {
		ops = slices.Concat(implicitMove(5, 0, -80), ops, implicitMove(5, 0, 80), implicitMove(15, 0, 45))
	}
	ops = slices.Concat(park(), ops, park())
	if klipper {
		return slices.Concat([]op{announce(recording.Paused)}, ops, []op{announce(recording.Running)})
	}
	return ops
}

func operatorPause() []op {
	return slices.Concat([]op{announce(recording.Paused)}, park(), []op{{kind: opHold}, announce(recording.Running)}, park())
}
