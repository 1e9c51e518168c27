package gcode

import "math"

// moveLine executes G0 and G1.
func (in *interpreter) moveLine() {
	c, w := &in.command, &in.words
	previousE := in.e
	in.readTarget()
	if in.flavor == RepRap && w.has('R') {
		if state, ok := in.saved[in.slotName('R')]; ok {
			in.targetSaved(&state, false)
		}
	}
	c.measureLine()
	switch {
	case w.hasXYZ():
	case in.flavor == RepRap:
		// RepRapFirmware applies M220 and M221 only to moves that name an axis.
		c.Filament, c.Feed = in.e-previousE, in.feed
		c.measureLine()
	case in.retraction.auto:
		in.autoRetract(in.e - previousE)
	}
}

// measureLine sets Length and Kind for a straight move.
func (c *Command) measureLine() {
	c.Length = norm(c.To[0]-c.From[0], c.To[1]-c.From[1], c.To[2]-c.From[2])
	if c.Length > 0 || c.Filament != 0 {
		c.Kind = Move
	}
}

func norm(x, y, z float64) float64 { return math.Sqrt(x*x + y*y + z*z) }

// readTarget reads the end point, filament and feed of a line or an arc.
func (in *interpreter) readTarget() {
	c, w := &in.command, &in.words
	for axis := range c.To {
		if value, ok := w.get('X' + byte(axis)); ok {
			if in.relative {
				c.To[axis] += value * in.unit
			} else {
				c.To[axis] = value * in.unit
			}
		}
	}
	if value, ok := w.get('E'); ok {
		length := value * in.perE
		if in.relativeE || in.relative && in.flavor == Klipper {
			in.e += length
		} else {
			length, in.e = length-in.e, length
		}
		c.Filament = length * c.FlowFactor
	}
	if value, ok := w.get('F'); ok && value > 0 {
		in.feed = value * in.unit / 60
	}
	c.Feed = in.feed * c.SpeedFactor
}

func (in *interpreter) homeAxes() {
	in.markUntimed(Home)
	for axis := range in.command.To {
		if !in.words.hasXYZ() || in.words.has('X'+byte(axis)) {
			in.origin[axis], in.command.To[axis] = in.offset[axis], 0-in.offset[axis]
		}
	}
}

// setPosition executes G92.
func (in *interpreter) setPosition() {
	c, w := &in.command, &in.words
	c.Kind = SetPosition
	if in.flavor == Klipper && !w.hasXYZ() && !w.has('E') {
		c.To, in.e = Point{}, 0
	}
	for axis := range c.To {
		if value, ok := w.get('X' + byte(axis)); ok {
			c.To[axis] = value * in.unit
		}
		in.origin[axis] += c.From[axis] - c.To[axis]
	}
	if value, ok := w.get('E'); ok {
		in.e = value * in.perE
	}
}

func setPositive(setting *float64, value float64) {
	if value > 0 {
		*setting = value
	}
}

// readFactor returns the S of M220 or M221 as a factor. Klipper defaults to 100 % and rejects 0.
func (in *interpreter) readFactor() (factor float64, ok bool) {
	if in.flavor == Klipper {
		factor = in.words.getOr('S', 100) / 100
		return factor, factor >= explicitZero
	}
	factor = in.words.getOr('S', -1) / 100
	return factor, factor >= 0
}

// setSpeedFactor executes M220. In Marlin, B backs the factor up and R restores it.
func (in *interpreter) setSpeedFactor() {
	c := &in.command
	previous := c.SpeedFactor
	if in.flavor == Marlin && in.words.has('R') {
		c.SpeedFactor = in.backupSpeedFactor
	}
	if in.words.has('B') {
		in.backupSpeedFactor = previous
	}
	factor, _ := in.readFactor()
	setPositive(&c.SpeedFactor, factor)
}

// setFlowFactor executes M221.
func (in *interpreter) setFlowFactor() {
	extruder := in.extruder()
	switch in.flavor {
	case Marlin:
		extruder = &in.tools[in.toolFromParameter('T')]
	case RepRap:
		extruder = &in.tools[in.toolFromParameter('D')]
	}
	if factor, ok := in.readFactor(); ok {
		extruder.flowFactor = factor
	}
	in.command.FlowFactor = in.extruder().flowFactor
}

// extruder returns the tool whose flow factor and retraction state apply. Klipper has one of each.
func (in *interpreter) extruder() *tool {
	if in.flavor == Klipper {
		return &in.tools[0]
	}
	return &in.tools[in.command.Tool]
}
