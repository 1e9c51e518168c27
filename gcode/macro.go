package gcode

import (
	"bytes"
	"strconv"
	"strings"
)

// executeMacro executes one of Klipper's extended commands: a name with KEY=value parameters.
func (in *interpreter) executeMacro() error {
	c := &in.command
	// Some slicers write this before every feature, so it skips the allocation in Name.
	if equalFold(firstWord(c.Text), "SET_VELOCITY_LIMIT") {
		in.knownLineCount++
		in.setVelocityLimit()
		return nil
	}
	if !hasMacroSyntax(c.Text) {
		in.unknownLineCount++
	} else if word := firstWord(c.Text); len(word) < len(c.Text) && bytes.ContainsRune(word, '_') {
		in.knownLineCount++
	}
	switch name := c.Name(); name {
	case "SET_HEATER_TEMPERATURE":
		if heater, ok := in.heaterFromParameter("HEATER"); ok {
			target, _ := in.numberParam("TARGET")
			in.setTarget(heater, c.Tool, target)
		}
	case "TURN_OFF_HEATERS":
		in.setTarget(Bed, c.Tool, 0)
		in.setTarget(Nozzle, c.Tool, 0)
	case "SET_RETRACTION":
		in.setKlipperRetraction()
	case "SET_GCODE_OFFSET":
		in.setGCodeOffset()
	case "ACTIVATE_EXTRUDER":
		in.markUntimed(Macro)
		in.e, in.extruder().flowFactor, c.FlowFactor = 0, 1, 1
	case "EXCLUDE_OBJECT_START":
		object, _ := c.Param("NAME")
		c.Kind, c.Object = Label, printable(object)
	case "EXCLUDE_OBJECT_END":
		c.Kind, c.Object = Label, ""
	case "SAVE_GCODE_STATE":
		return in.saveState(in.stateName())
	case "RESTORE_GCODE_STATE":
		in.restoreKlipperState()
	case "PAUSE":
		in.markUntimed(Pause)
	case "BED_MESH_CALIBRATE", "QUAD_GANTRY_LEVEL", "Z_TILT_ADJUST", "PROBE":
		in.markUntimed(Probe)
	case "TEMPERATURE_WAIT":
		in.markUntimed(Macro)
	default:
		if !isInstant(name) {
			c.Kind, c.Untimed = Macro, true
			in.inferTargets(name)
		}
	}
	return nil
}

// hasMacroSyntax reports whether text has the form NAME KEY=value, unlike prose or a table's row.
func hasMacroSyntax(text []byte) bool {
	name := firstWord(text)
	for _, b := range name {
		if !isLetter(b) && !isDigit(b) && b != '_' {
			return false
		}
	}
	rest := firstWord(trimLeft(text[len(name):]))
	return !isDigit(name[0]) && (len(rest) == 0 || bytes.IndexByte(rest, '=') > 0)
}

// isInstant reports whether a command only sets or displays a value. OctoPrint's start with @.
func isInstant(name string) bool {
	for _, prefix := range [...]string{"SET_", "_SET_", "EXCLUDE_OBJECT", "DEFINE_OBJECT", "RESPOND", "STATUS_", "BED_MESH_", "SKEW_", "@"} {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

// numberParam returns a macro's numeric parameter.
func (in *interpreter) numberParam(name string) (value float64, ok bool) {
	text, _ := in.command.Param(name)
	return parseFloat([]byte(text))
}

func (in *interpreter) heaterFromParameter(param string) (Heater, bool) {
	name, _ := in.command.Param(param)
	switch strings.ToLower(name) {
	case "extruder":
		return Nozzle, true
	case "heater_bed":
		return Bed, true
	}
	return Chamber, strings.Contains(strings.ToLower(name), "chamber")
}

// inferTargets takes temperatures from the parameter names that start macros commonly have.
func (in *interpreter) inferTargets(executeMacro string) {
	const minNozzleTarget = 100
	if !strings.Contains(executeMacro, "START") {
		return
	}
	c := &in.command
	for key, text := range params(c.Text) {
		value, _ := parseNumber(text)
		name := strings.ToUpper(string(key))
		for _, affix := range [...]string{"TEMPERATURE", "TEMP", "TARGET", "T_", "_"} {
			name = strings.ReplaceAll(name, affix, "")
		}
		switch name {
		case "BED", "HOTBED", "B":
			c.BedTarget = max(value, 0)
		case "CHAMBER":
			c.ChamberTarget = max(value, 0)
		case "EXTRUDER", "HOTEND", "NOZZLE", "TOOL", "E", "":
			if value >= minNozzleTarget {
				c.NozzleTarget, in.tools[c.Tool].target = value, value
			}
		}
	}
}

// labelByNumber executes M486 S, whose A parameter, if any, is free text.
func (in *interpreter) labelByNumber(parameters []byte) {
	parameters = trimLeft(parameters)
	if !hasPrefixFold(parameters, "S") {
		return
	}
	c := &in.command
	c.Kind, c.Object = Label, ""
	if number, size := parseNumber(parameters[1:]); size > 0 && number >= 0 {
		c.Object = strconv.FormatFloat(number, 'f', 0, 64)
	}
}
