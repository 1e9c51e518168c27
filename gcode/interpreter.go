package gcode

import (
	"fmt"
	"io"
	"math"
)

const (
	maxTools = 64
	// initialFeed is Marlin's and Klipper's speed before the first F.
	initialFeed       = 25
	initialRepRapFeed = 50
	mmPerInch         = 25.4
)

// interpreter holds the modal state of a job.
type interpreter struct {
	lines lineReader
	// index, if not nil, records every line.
	index   *lineIndex
	words   words
	command Command
	err     error
	// knownLineCount and unknownLineCount count the lines that look like G-code, and those that do not.
	knownLineCount, unknownLineCount int

	dialect
	modes
	// extrusionModeSet is set once the job has sent M82 or M83.
	extrusionModeSet bool
	// unit is the job's unit in mm, and perE the filament length of one unit of E.
	unit, perE        float64
	backupSpeedFactor float64
	arcResolution     float64
	plane             Plane
	tools             [maxTools]tool
	retraction        retraction
	saved             map[string]savedState
	stack             []modes
}

type tool struct {
	target, flowFactor float64
	// retracted is set between G10 and G11, and swapped if that G10 had S1.
	retracted, swapped bool
	retractedLength    float64
}

func newInterpreter(text io.Reader, d dialect) *interpreter {
	in := &interpreter{
		lines: newLineReader(text), dialect: d, unit: 1, backupSpeedFactor: 1,
		modes:         modes{feed: initialFeed, relativeE: d.initialRelativeE},
		arcResolution: d.config.limit("gcode_arcs.resolution", 1),
		retraction:    newRetraction(d.flavor, d.config),
		saved:         map[string]savedState{},
	}
	if d.flavor == RepRap {
		in.feed = initialRepRapFeed
	}
	in.command.State = State{Limits: &Limits{}, SpeedFactor: 1, FlowFactor: 1}
	for i := range in.tools {
		in.tools[i].flowFactor = 1
	}
	in.scaleE()
	return in
}

// next interprets the next command, and reports whether there was one.
func (in *interpreter) next() bool {
	for text, ok := in.lines.next(); ok; text, ok = in.lines.next() {
		if in.index != nil {
			in.index.add(in.lines.start, in.lines.end)
		}
		plain := in.words.parsePlainMove(text)
		if !plain {
			text = Strip(text)
		}
		if len(text) == 0 {
			continue
		}
		c := &in.command
		c.Line, c.Offset, c.Text = in.lines.number, in.lines.start, trimRight(text)
		c.Action = Action{}
		c.From = c.To
		if plain {
			in.knownLineCount++
			in.moveLine()
		} else if err := in.execute(text); err != nil {
			in.err = fmt.Errorf("line %d: %w", c.Line, err)
			return false
		}
		return true
	}
	in.err = in.lines.err
	return false
}

func (in *interpreter) execute(text []byte) error {
	letter, code, rest, ok := splitCode(text)
	if !ok {
		return in.executeMacro()
	}
	in.knownLineCount++
	err := in.words.parse(rest)
	switch letter {
	case 'G':
		if err != nil {
			return err
		}
		return in.executeG(code)
	case 'M':
		// Many M commands take free text, so one with no usable numbers is not an error.
		in.executeM(code, rest)
	default:
		in.selectTool(code)
	}
	return nil
}

func (in *interpreter) executeG(code int) error {
	switch code {
	case 0, 1:
		in.moveLine()
	case 2, 3:
		in.moveArc(code == 2)
	case 4:
		in.executeDwell()
	case 10:
		in.executeG10()
	case 11:
		in.retract(false, false)
	case 17, 18, 19:
		in.plane = Plane(code - 17)
	case 20:
		in.unit = mmPerInch
		in.scaleE()
	case 21:
		in.unit = 1
		in.scaleE()
	case 28:
		in.homeAxes()
	case 29, 30, 32, 33, 34, 80:
		in.markUntimed(Probe)
	case 60, 61:
		switch {
		case in.flavor == Klipper || in.flavor == RepRap && code == 61:
			in.markUntimed(Macro)
		case code == 61:
			in.restoreMarlinPosition('S')
		case in.words.has('Q'):
			in.restoreMarlinPosition('Q')
		case in.words.has('D'):
			delete(in.saved, in.slotName('D'))
		default:
			return in.saveState(in.slotName('S'))
		}
	case 90, 91:
		in.relative = code == 91
		if in.flavor == Marlin && in.vendor != prusaAVR {
			in.relativeE = in.relative
		}
	case 92:
		in.setPosition()
	case 29 + subcode, 29 + 2*subcode, 392:
		// Bambu Lab's levelling and clog detection switches.
	default:
		in.markUntimed(Macro)
	}
	return nil
}

func (in *interpreter) executeM(code int, rest []byte) {
	c, w := &in.command, &in.words
	switch code {
	case 0, 1, 25, 125, 226, 601:
		in.markUntimed(Pause)
	case 600, 701, 702:
		in.markUntimed(FilamentChange)
	case 18, 84:
		if !w.has('S') || in.flavor == Klipper {
			c.Kind, c.Drains = MotorsOff, true
		}
	case 48, 98, 303, 622, 623, 970, 974, 983, 984:
		// Tests, calls of other files, and Bambu Lab's conditional blocks and calibrations.
		c.Kind, c.Untimed = Macro, true
	case 73:
		if percent, ok := w.get('P'); ok {
			c.Kind, c.Percent = Progress, min(max(percent, 0), 100)
		}
	case 82, 83:
		in.relativeE, in.extrusionModeSet = code == 83, true
	case 104, 109, 568:
		in.executeHeat(Nozzle, code == 109)
	case 140, 190:
		in.executeHeat(Bed, code == 190)
	case 141, 191:
		in.executeHeat(Chamber, code == 191)
	case 116:
		in.waitForHeater(Nozzle, c.NozzleTarget, WaitToReach)
	case 106:
		in.setFan(w.getOr('S', 255))
	case 107:
		in.setFan(0)
	case 200:
		in.setVolumetric()
	case 201, 203, 204, 205, 566:
		in.setLimits(code)
	case 207, 208:
		in.setRetraction(code)
	case 220:
		in.setSpeedFactor()
	case 221:
		in.setFlowFactor()
	case 209:
		in.retraction.auto = in.flavor == Marlin && w.getOr('S', 0) != 0
	case 120, 121:
		in.pushOrPopModes(code == 120)
	case 862 + 3*subcode:
		// Prusa's check of the printer model, which overrides the slicer's comment.
		in.vendor = detectVendor(rest)
	case 400:
		in.finishMoves()
	case 486:
		in.labelByNumber(rest)
	}
}

// markUntimed marks a command that stops motion for an unknown duration.
func (in *interpreter) markUntimed(kind Kind) {
	c := &in.command
	c.Kind, c.Drains, c.Untimed = kind, true, true
}

func (in *interpreter) executeDwell() {
	seconds := in.words.getOr('P', 0) / 1000
	if in.flavor != Klipper {
		seconds = in.words.getOr('S', seconds)
	}
	c := &in.command
	c.Kind, c.Drains, c.Seconds = Dwell, true, max(seconds, 0)
}

// finishMoves is M400, to which Bambu Lab adds a dwell, and a pause with U1.
func (in *interpreter) finishMoves() {
	if in.words.has('U') {
		in.markUntimed(Pause)
		return
	}
	in.executeDwell()
	if in.flavor != Marlin {
		in.command.Seconds = 0
	}
}

func (in *interpreter) selectTool(number int) {
	c := &in.command
	if number >= maxTools {
		// Bambu Lab unloads with T255 and readies the nozzle with T1000.
		in.markUntimed(Macro)
		return
	}
	c.Kind = ToolChange
	if number != c.Tool {
		in.markUntimed(ToolChange)
	}
	// Several filaments may share one nozzle, which then keeps its temperature.
	if next := &in.tools[number]; next.target == 0 {
		next.target = c.NozzleTarget
	}
	c.Tool, c.NozzleTarget = number, in.tools[number].target
	c.FlowFactor = in.extruder().flowFactor
}

// toolFromParameter returns the tool that a parameter names, or else the one in use.
func (in *interpreter) toolFromParameter(letter byte) int {
	if number, ok := in.words.get(letter); ok && number >= 0 && number < maxTools {
		return int(number)
	}
	return in.command.Tool
}

func (in *interpreter) setVolumetric() {
	if in.flavor == Klipper {
		// Klipper has no M200, and ignores unknown commands.
		return
	}
	if diameter, ok := in.words.get('D'); ok {
		if in.volumetric = diameter > minDiameter/in.unit; in.volumetric {
			in.diameter = diameter * in.unit
		}
	}
	if on, ok := in.words.get('S'); ok {
		in.volumetric = on != 0
	}
	in.scaleE()
}

func (in *interpreter) scaleE() {
	in.perE = in.unit
	if in.volumetric {
		in.perE = in.unit * in.unit * in.unit / (math.Pi * in.diameter * in.diameter / 4)
	}
}
