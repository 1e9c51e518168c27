package gcode

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
)

var (
	klipperSectionLine = regexp.MustCompile(`(?m)^[ \t]*\[[A-Za-z][^\]\n]*\][ \t]*([#;].*)?$`)
	sectionHeader      = regexp.MustCompile(`^\[(.+)\]`)
	// Klipper cuts a line at any '#'; configparser cuts it at a ';' that follows white space.
	configComment = regexp.MustCompile(`(#|(^|\s);).*`)
	macroName     = regexp.MustCompile(`[A-Z0-9_]+(\.[0-9]+)?`)
	sha256Hex     = regexp.MustCompile(`^[0-9a-f]{64}$`)
	// unsafeChars are those that a stored name or value may not contain.
	unsafeChars = regexp.MustCompile(`[^\pL\pN _.,:+/()-]`)
)

const (
	maxValueLength = 100

	stepperOptions = "rotation_distance gear_ratio full_steps_per_rotation step_distance "
	heaterOptions  = "sensor_type pullup_resistor inline_resistor control max_power max_delta pid_kp pid_ki pid_kd "
	sensorOptions  = "temperature1 temperature2 temperature3 resistance1 resistance2 resistance3 beta voltage1 voltage2 voltage3"
)

// checkedOptions lists the stored options by section kind. See sectionKind.
var checkedOptions = map[string][]string{
	"printer": strings.Fields(`kinematics max_velocity max_accel max_accel_to_decel minimum_cruise_ratio
		square_corner_velocity max_z_velocity max_z_accel`),
	"stepper": strings.Fields(stepperOptions),
	"extruder": strings.Fields(stepperOptions + heaterOptions + `nozzle_diameter filament_diameter pressure_advance
		pressure_advance_smooth_time max_extrude_only_velocity max_extrude_only_accel instantaneous_corner_velocity`),
	"heater_bed":          strings.Fields(heaterOptions),
	"heater_generic":      strings.Fields(heaterOptions),
	"thermistor":          strings.Fields(sensorOptions),
	"adc_temperature":     strings.Fields(sensorOptions),
	"gcode_arcs":          {"resolution"},
	"firmware_retraction": {"retract_length", "retract_speed", "unretract_extra_length", "unretract_speed"},
}

// klipperDefaults holds the defaults of optional options. An empty one is derived from other options.
var klipperDefaults = map[string]string{
	"minimum_cruise_ratio": "0.5", "square_corner_velocity": "5", "max_accel_to_decel": "",
	"max_z_velocity": "", "max_z_accel": "", "max_extrude_only_velocity": "", "max_extrude_only_accel": "",
	"gear_ratio": "1:1", "full_steps_per_rotation": "200", "instantaneous_corner_velocity": "1",
	"pressure_advance": "0", "pressure_advance_smooth_time": "0.04",
	"pullup_resistor": "4700", "inline_resistor": "0", "max_power": "1", "resolution": "1",
	"retract_length": "0", "retract_speed": "20", "unretract_extra_length": "0", "unretract_speed": "10",
}

// requiredOption names, by section kind, an option without which Klipper does not start.
// A section that lacks it is an excerpt.
var requiredOption = map[string]string{
	"printer": "max_accel", "stepper": "rotation_distance", "extruder": "rotation_distance",
	"heater_bed": "sensor_type", "heater_generic": "sensor_type",
	// NewKlipperConfig sets these defaults whenever the section exists.
	"gcode_arcs": "resolution", "firmware_retraction": "retract_length",
}

// sectionKind maps "extruder1" to "extruder", "stepper_z1" to "stepper" and "thermistor x" to "thermistor".
func sectionKind(section string) string {
	kind, _, _ := strings.Cut(section, " ")
	if strings.HasPrefix(kind, "stepper_") {
		return "stepper"
	}
	return strings.TrimRight(kind, "0123456789")
}

func isSensorSection(section string) bool {
	kind := sectionKind(section)
	return kind == "thermistor" || kind == "adc_temperature"
}

// effectiveValue returns a setting's value or its default. It reports false if the value is unknown.
func (c *Config) effectiveValue(key string) (value string, known bool) {
	if value, known = c.Settings[key]; known || c.Flavor != Klipper || c.HasIncludes {
		return value, known
	}
	section, option := splitKey(key)
	if isSensorSection(section) {
		// A new section can redefine a built-in sensor_type.
		return "", c.HasAllMacros
	}
	value, optional := klipperDefaults[option]
	_, complete := c.Settings[section+"."+requiredOption[sectionKind(section)]]
	return value, optional && complete
}

// sanitizeValue makes text safe to print, and to write on one line of a printer.cfg.
func sanitizeValue(text string) string {
	runes := []rune(unsafeChars.ReplaceAllString(strings.Join(strings.Fields(text), " "), "_"))
	return strings.TrimSpace(string(runes[:min(len(runes), maxValueLength)]))
}

// NewKlipperConfig returns the checked subset of Klipper's configfile.config, which maps section
// names to options to values.
func NewKlipperConfig(sections map[string]map[string]string) *Config {
	c := &Config{Flavor: Klipper, Settings: map[string]string{}}
	macros := map[string][]map[string]string{}
	for _, header := range slices.Sorted(maps.Keys(sections)) {
		section, options := strings.ToLower(sanitizeValue(header)), sections[header]
		kind := sectionKind(section)
		switch _, name, _ := strings.Cut(strings.ToUpper(section), " "); kind {
		case "include":
			c.HasIncludes = true
		case "mcu":
			c.HasAllMacros = true
		case "gcode_macro", "delayed_gcode":
			macros[name] = append(macros[name], options)
		case "homing_override":
			macros["G28"] = append(macros["G28"], options)
		case "gcode_arcs", "firmware_retraction":
			// The section's presence enables its commands, even if it is empty.
			c.Settings[section+"."+requiredOption[kind]] = klipperDefaults[requiredOption[kind]]
		}
		for _, option := range checkedOptions[kind] {
			if value := sanitizeValue(options[option]); value != "" {
				c.Settings[section+"."+option] = value
			}
		}
	}
	delete(macros, "")
	c.HasAllMacros = (c.HasAllMacros || len(macros) > 0) && !c.HasIncludes
	if len(macros) > 0 {
		c.Macros = map[string]string{}
	}
	for name, definitions := range macros {
		hash, references := digestMacro(definitions)
		c.Macros[name] = hash
		references = slices.DeleteFunc(references, func(callee string) bool { return callee == name || macros[callee] == nil })
		if len(references) > 0 {
			if c.Callees == nil {
				c.Callees = map[string][]string{}
			}
			c.Callees[name] = slices.Compact(slices.Sorted(slices.Values(references)))
		}
	}
	return c
}

// digestMacro hashes a macro's code and variables, ignoring indentation, comments and its
// description. It also returns every identifier in them, since a template can call a macro or read
// its variables anywhere in a line.
func digestMacro(definitions []map[string]string) (hash string, references []string) {
	if stored := definitions[0]; len(definitions) == 1 && stored["gcode"] == "" && sha256Hex.MatchString(stored["sha256"]) {
		return stored["sha256"], strings.Fields(stored["calls"])
	}
	var body strings.Builder
	for _, options := range definitions {
		for _, option := range slices.Sorted(maps.Keys(options)) {
			for line := range strings.Lines(options[option]) {
				if line = strings.TrimSpace(configComment.ReplaceAllString(line, "")); line != "" && option != "description" {
					fmt.Fprintf(&body, "%s:%s\n", option, line)
					references = append(references, macroName.FindAllString(strings.ToUpper(line), -1)...)
				}
			}
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(body.String()))), references
}

func (c *Config) writeKlipper(w io.Writer) {
	fmt.Fprintln(w, "# The settings that tellwatt checks. Macros are reduced to their hashes.")
	if c.HasIncludes {
		fmt.Fprint(w, "\n[include omitted.cfg]\n")
	}
	if c.HasAllMacros {
		fmt.Fprint(w, "\n[mcu]\n")
	}
	previous := ""
	for _, key := range slices.Sorted(maps.Keys(c.Settings)) {
		section, option := splitKey(key)
		if section != previous {
			fmt.Fprintf(w, "\n[%s]\n", section)
		}
		fmt.Fprintf(w, "%s: %s\n", option, c.Settings[key])
		previous = section
	}
	for _, name := range slices.Sorted(maps.Keys(c.Macros)) {
		fmt.Fprintf(w, "\n[gcode_macro %s]\nsha256: %s\n", name, c.Macros[name])
		if callees := c.Callees[name]; len(callees) > 0 {
			fmt.Fprintf(w, "calls: %s\n", strings.Join(callees, " "))
		}
	}
}

// klipperLimits applies the defaults of toolhead.py, kinematics/extruder.py and gcode_arcs.py.
func (c *Config) klipperLimits() Limits {
	speed, accel := c.limit("printer.max_velocity", 0), c.limit("printer.max_accel", 0)
	nozzle, filament := c.limit("extruder.nozzle_diameter", 0.4), c.limit("extruder.filament_diameter", 1.75)
	extrudeRatio := 4 * nozzle * nozzle / (math.Pi * filament * filament / 4)
	limits := Limits{
		Cornering: SquareCorner, Speed: speed, Accel: accel, TravelAccel: accel,
		AxisSpeed:         Axes{2: c.limit("printer.max_z_velocity", speed), axisE: c.limit("extruder.max_extrude_only_velocity", speed*extrudeRatio)},
		AxisAccel:         Axes{2: c.limit("printer.max_z_accel", accel), axisE: c.limit("extruder.max_extrude_only_accel", accel*extrudeRatio)},
		Jerk:              Axes{axisE: c.limit("extruder.instantaneous_corner_velocity", 1)},
		SquareCornerSpeed: c.limit("printer.square_corner_velocity", 5),
		CruiseRatio:       c.limit("printer.minimum_cruise_ratio", 0),
		ArcChord:          c.limit("gcode_arcs.resolution", 1),
	}
	if limits.CruiseRatio == 0 {
		limits.CruiseRatio, limits.AccelToDecel = 0.5, c.limit("printer.max_accel_to_decel", 0)
	}
	return limits
}
