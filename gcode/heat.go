package gcode

// executeHeat executes M104, M109 and their equivalents for the bed and chamber.
func (in *interpreter) executeHeat(heater Heater, waits bool) {
	w := &in.words
	target, given := w.get('S')
	wait := WaitToHeat
	switch {
	case in.flavor == Klipper:
		// Klipper ignores R, and defaults S to 0.
		target, wait = w.getOr('S', 0), WaitToReach
	case !given && waits && w.has('R'):
		target, wait = w.getOr('R', 0), WaitToReach
	case !given:
		return
	}
	tool := in.toolFromParameter('T')
	if in.flavor == RepRap && w.has('P') {
		tool = in.toolFromParameter('P')
	}
	in.setTarget(heater, tool, target)
	if waits && target > 0 {
		in.waitForHeater(heater, target, wait)
	}
}

func (in *interpreter) setTarget(heater Heater, tool int, target float64) {
	c := &in.command
	target = max(target, 0)
	c.Kind, c.Heater, c.Target = Heat, heater, target
	switch heater {
	case Nozzle:
		in.tools[tool].target = target
		c.NozzleTarget = in.tools[c.Tool].target
	case Bed:
		c.BedTarget = target
	case Chamber:
		c.ChamberTarget = target
	}
}

func (in *interpreter) waitForHeater(heater Heater, target float64, wait Wait) {
	in.markUntimed(Heat)
	c := &in.command
	c.Heater, c.Target, c.Wait = heater, target, wait
}

func (in *interpreter) setFan(speed float64) {
	// Klipper ignores P, unless a macro replaces M106.
	ignoresIndex := in.flavor == Klipper && in.config != nil && in.config.HasAllMacros && in.config.Macros["M106"] == ""
	index := in.words.getOr('P', 0)
	if isPartFan := index == 0 || index == 1 && in.vendor == bambuLab || ignoresIndex; !isPartFan {
		return
	}
	if in.flavor != RepRap || speed > 1 {
		speed /= 255
	}
	in.command.Kind, in.command.FanSpeed = Fan, min(max(speed, 0), 1)
}
