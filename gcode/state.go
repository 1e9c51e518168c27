package gcode

import (
	"cmp"
	"fmt"
	"math"
)

const (
	maxSavedStates = 1000
	// maxStackDepth is RepRapFirmware's limit on M120.
	maxStackDepth = 10
)

// modes are the settings that a job can save and restore.
type modes struct {
	relative, relativeE bool
	// e is the extruder position in mm of filament, before M221. feed is in mm/s, before M220.
	e, feed float64
	// origin is the machine position of the job's origin, as G92 and SET_GCODE_OFFSET move it.
	origin Point
	// offset is the part of that from SET_GCODE_OFFSET, and its value for the extruder.
	offset Axes
}

type savedState struct {
	modes
	position                Point
	speedFactor, flowFactor float64
}

// saveState executes SAVE_GCODE_STATE or G60.
func (in *interpreter) saveState(name string) error {
	c := &in.command
	in.saved[name] = savedState{in.modes, c.To, c.SpeedFactor, c.FlowFactor}
	if len(in.saved) > maxSavedStates {
		return fmt.Errorf("%w: it saves more than %d states", ErrTooLarge, maxSavedStates)
	}
	return nil
}

func (in *interpreter) stateName() string {
	name, _ := in.command.Param("NAME")
	return cmp.Or(name, "default")
}

func (in *interpreter) slotName(letter byte) string {
	return fmt.Sprint("slot ", in.words.getOr(letter, 0))
}

// restoreKlipperState executes RESTORE_GCODE_STATE.
func (in *interpreter) restoreKlipperState() {
	c := &in.command
	state, ok := in.saved[in.stateName()]
	if !ok {
		// A macro may have saved it.
		c.Kind, c.Untimed = Macro, true
		return
	}
	for axis := range c.To {
		c.To[axis] += in.origin[axis] - state.origin[axis]
	}
	in.modes, c.From, c.SpeedFactor, c.ZOffset = state.modes, c.To, state.speedFactor, state.offset[2]
	in.extruder().flowFactor, c.FlowFactor = state.flowFactor, state.flowFactor
	in.moveIfRequested(state.position)
}

// setGCodeOffset executes SET_GCODE_OFFSET. Without MOVE=1, an axis moves by its offset when an
// absolute move next names it.
func (in *interpreter) setGCodeOffset() {
	c := &in.command
	position := c.To
	for axis, name := range [...]string{"X", "Y", "Z", "E"} {
		offset, ok := in.numberParam(name)
		if !ok {
			adjustment, _ := in.numberParam(name + "_ADJUST")
			offset = in.offset[axis] + adjustment
		}
		delta := offset - in.offset[axis]
		if in.offset[axis] = offset; axis < axisE {
			in.origin[axis] += delta
			c.To[axis] -= delta
		} else if move, _ := in.numberParam("MOVE"); move != 0 {
			c.Filament = delta
		} else {
			in.e -= delta / c.FlowFactor
		}
	}
	c.From, c.ZOffset = c.To, in.offset[2]
	in.moveIfRequested(position)
}

// moveIfRequested applies MOVE and MOVE_SPEED. M220 does not scale the latter.
func (in *interpreter) moveIfRequested(position Point) {
	c := &in.command
	if move, _ := in.numberParam("MOVE"); move != 0 {
		speed, _ := in.numberParam("MOVE_SPEED")
		c.To, c.Feed = position, in.feed*c.SpeedFactor
		setPositive(&c.Feed, speed)
		c.measureLine()
	}
}

// restoreMarlinPosition executes G61. The extruder position is set without moving.
func (in *interpreter) restoreMarlinPosition(slotLetter byte) {
	c, w := &in.command, &in.words
	state, ok := in.saved[in.slotName(slotLetter)]
	if !ok {
		return
	}
	c.Feed = in.feed
	setPositive(&c.Feed, w.getOr('F', 0)*in.unit/60)
	allAxes := !w.hasXYZ() && !w.has('E')
	in.targetSaved(&state, allAxes)
	if allAxes || w.has('E') {
		in.e = state.e + w.getOr('E', 0)*in.perE
	}
	c.measureLine()
	if !allAxes {
		c.Feed *= c.SpeedFactor
		return
	}
	// do_blocking_move_to raises Z before it moves X and Y, or lowers it afterwards.
	rise := c.To[2] - c.From[2]
	c.ZMove = ZMove{Distance: rise, Feed: c.Feed, First: rise > 0}
	c.Length = math.Hypot(c.To[0]-c.From[0], c.To[1]-c.From[1]) + math.Abs(rise)
}

// targetSaved sets each axis that the command names to its saved position plus the given value.
func (in *interpreter) targetSaved(state *savedState, allAxes bool) {
	for axis, position := range state.position {
		if letter := 'X' + byte(axis); allAxes || in.words.has(letter) {
			in.command.To[axis] = position + in.words.getOr(letter, 0)*in.unit
		}
	}
}

// pushOrPopModes executes RepRapFirmware's M120 and M121.
func (in *interpreter) pushOrPopModes(push bool) {
	switch top := len(in.stack) - 1; {
	case in.flavor != RepRap:
	case push && len(in.stack) < maxStackDepth:
		in.stack = append(in.stack, in.modes)
	case !push && top >= 0:
		saved := in.stack[top]
		in.relative, in.relativeE, in.feed, in.stack = saved.relative, saved.relativeE, saved.feed, in.stack[:top]
	}
}
