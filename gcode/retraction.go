package gcode

// retraction holds the settings and state of firmware retraction (G10 and G11).
type retraction struct {
	normal retractionLengths
	// swap applies to Marlin's G10 S1, before a tool change.
	swap        retractionLengths
	speed, zHop float64
	// known is set if the job or the configuration gives the length.
	known bool
	// auto makes Marlin replace extruder-only moves with G10 and G11 (M209).
	auto bool
	// currentHop is the height by which the nozzle is raised now.
	currentHop float64
}

type retractionLengths struct{ length, extraLength, unretractSpeed float64 }

// newRetraction returns the firmware's defaults, overridden by config, which may be nil.
func newRetraction(flavor Flavor, config *Config) retraction {
	r := retraction{normal: retractionLengths{3, 0, 8}, swap: retractionLengths{13, 0, 8}, speed: 45}
	switch flavor {
	case Klipper:
		r = retraction{normal: retractionLengths{0, 0, 10}, speed: 20, known: config != nil && !config.HasIncludes}
	case RepRap:
		r = retraction{normal: retractionLengths{2, 0, 1000.0 / 60}, speed: 1000.0 / 60}
	}
	r.update(func(name string) (float64, bool) { return config.Number("firmware_retraction." + name) })
	return r
}

// update applies the settings for which lookup has a value. Names are those of Klipper's options.
func (r *retraction) update(lookup func(name string) (float64, bool)) {
	set := func(field *float64, name string, minValue float64) bool {
		value, ok := lookup(name)
		if ok = ok && value >= minValue && value < maxNumber; ok {
			*field = value
		}
		return ok
	}
	r.known = set(&r.normal.length, "retract_length", 0) || r.known
	set(&r.normal.extraLength, "unretract_extra_length", -r.normal.length)
	set(&r.speed, "retract_speed", explicitZero)
	set(&r.normal.unretractSpeed, "unretract_speed", explicitZero)
	set(&r.zHop, "z_hop", 0)
}

// setKlipperRetraction executes SET_RETRACTION, which also clears the retracted state.
func (in *interpreter) setKlipperRetraction() {
	in.retraction.update(in.numberParam)
	in.retraction.zHop, in.extruder().retracted = 0, false
}

// setRetraction executes M207 and M208.
func (in *interpreter) setRetraction(code int) {
	r, w := &in.retraction, &in.words
	setLength := func(field *float64, letter byte) {
		if value, ok := w.get(letter); ok {
			*field = value * in.unit
		}
	}
	setSpeed := func(field *float64, letter byte) { setPositive(field, w.getOr(letter, 0)*in.unit/60) }
	switch {
	case in.flavor == Klipper:
	case code == 207:
		r.known = r.known || w.has('S')
		setLength(&r.normal.length, 'S')
		setLength(&r.swap.length, 'W')
		setLength(&r.zHop, 'Z')
		setSpeed(&r.speed, 'F')
		if in.flavor == RepRap {
			setLength(&r.normal.extraLength, 'R')
			setSpeed(&r.normal.unretractSpeed, 'F')
			setSpeed(&r.normal.unretractSpeed, 'T')
		}
	case in.flavor == Marlin:
		setLength(&r.normal.extraLength, 'S')
		setLength(&r.swap.extraLength, 'W')
		setSpeed(&r.normal.unretractSpeed, 'F')
		setSpeed(&r.swap.unretractSpeed, 'R')
	}
}

// executeG10 retracts, unless the command has the parameters of RepRapFirmware's tool settings.
func (in *interpreter) executeG10() {
	w := &in.words
	switch {
	case in.flavor == Klipper:
		in.retract(true, false)
	case w.has('L'):
	case w.has('P') || in.flavor == RepRap && w.present != 0:
		if target, ok := w.get('S'); ok {
			in.setTarget(Nozzle, in.toolFromParameter('P'), target)
		}
	default:
		in.retract(true, w.getOr('S', 0) != 0)
	}
}

// retract executes G10 if retracting is set, and otherwise G11. A repeated command does nothing.
func (in *interpreter) retract(retracting, swapping bool) {
	c, r, extruder := &in.command, &in.retraction, in.extruder()
	if extruder.retracted == retracting {
		return
	}
	if extruder.retracted = retracting; retracting {
		extruder.swapped = swapping
	}
	lengths := r.normal
	if extruder.swapped {
		lengths = r.swap
	}
	hop := -r.currentHop
	if retracting {
		extruder.retractedLength = lengths.length
		c.Filament, c.Feed, hop = -lengths.length, r.speed, 0
		if r.currentHop == 0 {
			hop = max(r.zHop, 0)
		}
	} else {
		c.Filament, c.Feed = extruder.retractedLength+lengths.extraLength, lengths.unretractSpeed
	}
	if in.flavor == Klipper {
		// Klipper expands the command to a G1, to which M220 and M221 apply.
		c.Filament, c.Feed = c.Filament*c.FlowFactor, c.Feed*c.SpeedFactor
	}
	r.currentHop += hop
	c.Length, c.ZMove = max(hop, -hop), ZMove{Distance: hop, Feed: maxNumber, First: !retracting}
	c.FirmwareRetract, c.Untimed = true, !r.known
	if c.Filament != 0 || hop != 0 {
		c.Kind = Move
	}
}

// autoRetract replaces an extruder-only move of length mm, within Marlin's MIN_AUTORETRACT and
// MAX_AUTORETRACT, with a firmware retraction.
func (in *interpreter) autoRetract(length float64) {
	if size := max(length, -length); size >= 0.1 && size <= 10 && in.extruder().retracted == (length > 0) {
		in.command.Kind = Other
		in.retract(length < 0, false)
	}
}
