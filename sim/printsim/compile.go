package printsim

import (
	"math"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/recording"
)

// edit modifies a command before the firmware executes it. It may turn a Move into Other, and changes
// no other kind.
type edit func(*gcode.Command)

// compiler translates a job into ops. For one seed, each op has the same index and random values
// regardless of the edits, so that an attack can replace the list in mid-print.
type compiler struct {
	setup  Setup
	random randomStream
	// area is the filament's cross-section, in mm².
	area float64
	// clock scales each move's duration, and overhead is added to it, in seconds.
	clock, overhead float64
	ops             []op
	// settings are those of the last command.
	settings settings
	// frames counts the calls of the time-lapse macro.
	frames int
	// timedIndex is the index of the last op that the planner reported.
	timedIndex int
}

func compile(job *gcode.Job, setup Setup, seed uint64, edits []edit) ([]op, error) {
	firmware, random, info := newFirmware(setup), newRandomStream(seed, "motion"), job.Info()
	c := compiler{
		setup: setup, random: random, area: crossSection(job), settings: defaultSettings,
		clock: firmware.clockFactor * random.perturb(1, 0.0003), overhead: firmware.overheadSeconds,
		ops: append(make([]op, 0, info.Commands+512), append(dwell(random.uniform(3, 8)), announce(recording.Running))...),
	}
	if info.Nozzle.Max == 0 {
		// The job leaves the heating to the printer, as UltiGCode does.
		c.ops = append(c.ops, c.startMacro(gcode.State{NozzleTarget: profiles[PLA].nozzle, BedTarget: profiles[PLA].bed})...)
	}
	planner := gcode.NewPlanner(firmware.limits, c.applyTiming)
	var command gcode.Command
	for original, err := range job.WithConfig(firmware.config).Commands() {
		if err != nil {
			return nil, err
		}
		command = *original
		for _, addEdit := range edits {
			addEdit(&command)
		}
		c.add(&command)
		planner.Add(&command)
	}
	planner.Flush()
	c.addTimingNoise()
	return append(c.ops, drain, announce(recording.Finished)), nil
}

// crossSection returns the area of a job's filament, in mm².
func crossSection(job *gcode.Job) float64 {
	diameter := job.Info().FilamentDiameter
	return math.Pi * diameter * diameter / 4
}

func (c *compiler) add(command *gcode.Command) {
	for index, value := range (settings{command.SpeedFactor, command.FlowFactor, command.ZOffset}) {
		if value != c.settings[index] {
			c.settings[index], c.ops = value, append(c.ops, op{kind: opSetting, setting: uint8(index), value: value})
		}
	}
	switch command.Kind {
	case gcode.Move:
		c.ops = append(c.ops, op{kind: opMove, travel: command.Length, volume: command.Filament * c.area, value: command.To[2]})
	case gcode.Fan:
		c.ops = append(c.ops, op{kind: opFan, value: command.FanSpeed})
	case gcode.SetPosition:
		c.ops = append(c.ops, op{kind: opSync, blocks: 1})
	default:
		c.ops = append(append(c.ops, c.expand(command)...), op{})
	}
	c.ops[len(c.ops)-1].line = command.Line
}

func (c *compiler) expand(command *gcode.Command) []op {
	switch command.Kind {
	case gcode.Dwell:
		return dwell(command.Seconds)
	case gcode.Heat:
		return heatCommand(command)
	case gcode.Pause, gcode.FilamentChange:
		return jobPause(c.setup.Klipper, command.Kind == gcode.FilamentChange, c.random)
	case gcode.ToolChange:
		if command.Untimed {
			return append(implicitMove(c.random.perturb(20, 0.1), 300, 20), heat(gcode.Nozzle, command.NozzleTarget))
		}
	case gcode.Home:
		return home(c.random)
	case gcode.Probe:
		return probe(c.random)
	case gcode.MotorsOff:
		return []op{drain, {kind: opMotorsOff}}
	case gcode.Macro:
		return c.expandMacro(command)
	}
	return nil
}

// heatCommand simulates one nozzle, that of the tool in use, and no chamber.
func heatCommand(command *gcode.Command) []op {
	target := command.NozzleTarget
	switch command.Heater {
	case gcode.Chamber:
		return nil
	case gcode.Bed:
		target = command.BedTarget
	}
	if command.Wait == gcode.NoWait {
		return []op{heat(command.Heater, target)}
	}
	return heatAndWait(command.Heater, target, command.Wait)
}

func (c *compiler) expandMacro(command *gcode.Command) []op {
	words := strings.Split(command.Name(), "_")
	switch {
	case slices.Contains(words, "FRAME") && c.setup.FrameEvery > 0:
		if c.frames++; c.frames%c.setup.FrameEvery == 0 {
			return dwell(c.setup.FrameSeconds * c.random.uniform(0.7, 1.3))
		}
	case !slices.Contains(words, "PRINT"):
	case slices.Contains(words, "START"):
		return c.startMacro(command.State)
	case slices.Contains(words, "END"):
		return endMacro()
	}
	return nil
}

func (c *compiler) applyTiming(timing gcode.Timing) {
	for c.ops[c.timedIndex].line < timing.Line {
		c.timedIndex++
	}
	if move := &c.ops[c.timedIndex]; move.kind == opMove {
		move.seconds, move.blocks = timing.Seconds*c.clock+c.overhead, timing.Blocks
	}
}

// addTimingNoise adds a random error to each move's duration, the link's latency and the host's stalls.
func (c *compiler) addTimingNoise() {
	const moveError, linesBetweenStalls, longestStall = 0.01, 3000, 2
	for i := range c.ops {
		op := &c.ops[i]
		if op.line == 0 {
			continue
		}
		op.seconds *= 1 + moveError*c.random.NormFloat64()
		if !c.setup.Klipper {
			op.latency = c.random.uniform(0.002, 0.006)
		}
		if c.random.bernoulli(1.0 / linesBetweenStalls) {
			op.latency = c.random.uniform(0.2, longestStall)
		}
	}
}
