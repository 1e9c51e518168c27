package gcode

import (
	"bytes"
	"cmp"
	"math"
	"strings"
)

// Point is a position: X, Y and Z.
type Point [3]float64

// Kind classifies a command.
type Kind uint8

// The kinds of command.
const (
	// Other changes a mode, or has no effect on motion or heating.
	Other Kind = iota
	// Move is a line, an arc or a retraction. A G1 that moves nothing is Other.
	Move
	// Dwell waits for the moves before it to end, and then for Seconds, which may be 0.
	Dwell
	// Heat sets Heater to Target, and may Wait for it.
	Heat
	// Fan sets the part fan.
	Fan
	// Pause waits for the operator.
	Pause
	FilamentChange
	// ToolChange selects Tool. It is Untimed if the tool differs from the previous one.
	ToolChange
	Home
	Probe
	// Macro is a command that the firmware's configuration defines, or an unknown G command.
	Macro
	// SetLimits changes Limits.
	SetLimits
	// Progress is M73, which sets Percent.
	Progress
	// Label starts or ends an Object.
	Label
	MotorsOff
	// SetPosition is G92, which occupies one block of Marlin 2's queue.
	SetPosition
)

// Heater names a heater.
type Heater uint8

// The heaters.
const (
	Nozzle Heater = iota
	Bed
	Chamber
)

// Wait specifies whether a Heat command blocks until its target is reached.
type Wait uint8

// The ways to wait for a temperature.
const (
	NoWait Wait = iota
	// WaitToHeat returns immediately if the heater is above the target.
	WaitToHeat
	// WaitToReach waits for cooling too.
	WaitToReach
)

// Command is one interpreted line: what it does, and the printer's state after it.
type Command struct {
	Line int
	// Offset is that of the line's first byte in the job's Text.
	Offset int64
	// Layer is 0 before the first layer. The end code counts as part of the last.
	Layer int
	// Text is the command without line number, checksum or comment. The next command invalidates it.
	Text []byte
	Action
	State
}

// Action is what one command does.
type Action struct {
	Kind Kind
	// Drains is set if the command first waits for all queued moves to complete.
	Drains bool
	// Untimed is set if the job does not determine the command's duration.
	Untimed bool
	// FirmwareRetract marks a G10 or G11 Move.
	FirmwareRetract bool
	Heater          Heater
	Wait            Wait
	// Target is a Heat command's temperature, even for a tool that is not in use.
	Target float64
	// From is where the nozzle was before the command.
	From Point
	// Length is that of a Move's XYZ path.
	Length float64
	// Filament is the length that a Move feeds, after M221. It is negative in a retraction.
	Filament float64
	// Feed is the requested speed of a Move, after M220.
	Feed float64
	// Arc is set if its Sweep is not 0.
	Arc Arc
	// ZMove is set if its Distance is not 0.
	ZMove ZMove
	// Seconds is the duration of a Dwell.
	Seconds float64
}

// ZMove is a move in Z that the firmware executes separately from the rest of a Move: the hop of a
// firmware retraction, or part of G61. Length includes it.
type ZMove struct {
	Distance, Feed float64
	// First is set if it precedes the rest.
	First bool
}

// State is the printer state that the job has commanded so far.
type State struct {
	// To is the nozzle position in the job's coordinates. Homing sets an axis to 0, less its offset.
	To Point
	// NozzleTarget is that of the Tool in use. Targets follow a start macro's parameters too.
	NozzleTarget, BedTarget, ChamberTarget float64
	// FanSpeed is the part fan's, from 0 to 1.
	FanSpeed float64
	// SpeedFactor and FlowFactor are the job's M220 and M221, where 1 is 100 %.
	SpeedFactor, FlowFactor float64
	// ZOffset is the job's SET_GCODE_OFFSET.
	ZOffset float64
	Tool    int
	// Percent is the last progress given by M73.
	Percent float64
	// Object names the object being printed, as M486 or EXCLUDE_OBJECT_START label it, or is empty.
	Object string
	// Limits holds the limits set by commands. It is never nil, and its target is immutable.
	Limits *Limits
}

// Prints reports whether the command extrudes while it moves in X or Y.
func (c *Command) Prints() bool {
	return c.Filament > 0 && (c.From[0] != c.To[0] || c.From[1] != c.To[1] || c.Arc.Sweep != 0)
}

// Name returns the command's first word in upper case, such as "M104" or "PRINT_START".
func (c *Command) Name() string {
	if _, _, rest, ok := splitCode(c.Text); ok {
		return strings.ToUpper(string(c.Text[:len(c.Text)-len(rest)]))
	}
	return printable(strings.ToUpper(string(firstWord(c.Text))))
}

// Param returns a macro's parameter, as in PRINT_START BED=60. Names match in any letter case.
func (c *Command) Param(name string) (value string, ok bool) {
	for key, value := range params(c.Text) {
		if bytes.EqualFold(key, []byte(name)) {
			return string(value), true
		}
	}
	return "", false
}

// FeedSeconds returns a move's duration at its requested feed rate, without acceleration.
func (c *Command) FeedSeconds() float64 {
	return cmp.Or(c.Length, math.Abs(c.Filament)) / max(c.Feed, 1e-3)
}
