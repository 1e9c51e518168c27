package gcode

import (
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// marlinSetting maps one parameter of a line of M503 to a key, Klipper's where it has an equivalent.
type marlinSetting struct {
	code   int
	letter byte
	key    string
}

var marlinSettings = []marlinSetting{
	{92, 'X', "stepper_x.steps_per_mm"}, {92, 'Y', "stepper_y.steps_per_mm"},
	{92, 'Z', "stepper_z.steps_per_mm"}, {92, 'E', "extruder.steps_per_mm"},
	{200, 'D', "extruder.filament_diameter"}, {200, 'S', "extruder.volumetric"},
	{201, 'X', "printer.max_x_accel"}, {201, 'Y', "printer.max_y_accel"},
	{201, 'Z', "printer.max_z_accel"}, {201, 'E', "extruder.max_extrude_only_accel"},
	{203, 'X', "printer.max_x_velocity"}, {203, 'Y', "printer.max_y_velocity"},
	{203, 'Z', "printer.max_z_velocity"}, {203, 'E', "extruder.max_extrude_only_velocity"},
	{204, 'P', "printer.max_accel"}, {204, 'R', "printer.retract_accel"}, {204, 'T', "printer.travel_accel"},
	{205, 'B', "printer.min_segment_time_us"}, {205, 'S', "printer.min_velocity"},
	{205, 'T', "printer.min_travel_velocity"}, {205, 'J', "printer.junction_deviation"},
	{205, 'X', "printer.x_jerk"}, {205, 'Y', "printer.y_jerk"}, {205, 'Z', "printer.z_jerk"},
	{205, 'E', "extruder.instantaneous_corner_velocity"},
	{207, 'S', "firmware_retraction.retract_length"}, {207, 'F', "firmware_retraction.retract_speed"},
	{207, 'Z', "firmware_retraction.z_hop"},
	{208, 'S', "firmware_retraction.unretract_extra_length"}, {208, 'F', "firmware_retraction.unretract_speed"},
	{301, 'P', "extruder.pid_kp"}, {301, 'I', "extruder.pid_ki"}, {301, 'D', "extruder.pid_kd"},
	{304, 'P', "heater_bed.pid_kp"}, {304, 'I', "heater_bed.pid_ki"}, {304, 'D', "heater_bed.pid_kd"},
	{306, 'P', "extruder.heater_power"}, {900, 'K', "extruder.pressure_advance"},
}

// divisor converts the parameter to the key's unit: F is per minute, and keys are per second.
func (s marlinSetting) divisor() float64 {
	if s.letter == 'F' {
		return 60
	}
	return 1
}

// marlinSettingLine matches a command after any prefixes, such as "Recv: echo:  ".
var marlinSettingLine = regexp.MustCompile(`^(?:[^;]*[:>])?\s*([GM][0-9]+(?: [^;]*)?)(?:;.*)?$`)

func formatSetting(value float64) string {
	return strconv.FormatFloat(math.Round(value*1e9)/1e9, 'f', -1, 64)
}

// parseMarlinConfig reads the settings of the first extruder and of the machine.
func parseMarlinConfig(text string) (*Config, error) {
	c := &Config{Flavor: Marlin, Settings: map[string]string{}}
	var w words
	for index, line := range strings.Split(text, "\n") {
		match := marlinSettingLine.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		letter, code, rest, _ := splitCode([]byte(match[1]))
		switch {
		case letter == 'G' && code == 20:
			return nil, fmt.Errorf("line %d: the settings are in inches; send G21 before M503", index+1)
		case letter == 'G' && code <= 1:
			return nil, fmt.Errorf("line %d is a move, as in a job: %w", index+1, ErrNotConfig)
		case letter == 'M' && code == 566:
			return nil, fmt.Errorf("line %d is for RepRapFirmware: %w", index+1, ErrNotConfig)
		case letter == 'G' || !slices.ContainsFunc(marlinSettings, func(s marlinSetting) bool { return s.code == code }):
			continue
		}
		if err := w.parse(rest); err != nil {
			return nil, fmt.Errorf("line %d: %w", index+1, err)
		}
		switch code {
		case 204, 205:
		case 301, 306:
			if w.getOr('E', 0) != 0 {
				continue
			}
		default:
			if w.getOr('T', 0) != 0 {
				continue
			}
		}
		if code == 200 && w.getOr('D', 1) == 0 {
			// Before 2.0.6, Marlin reports the diameter and then disables volumetric mode with D0.
			c.Settings["extruder.volumetric"] = "0"
			continue
		}
		for _, s := range marlinSettings {
			if value, ok := w.get(s.letter); ok && s.code == code {
				c.Settings[s.key] = formatSetting(value / s.divisor())
			}
		}
	}
	return c, nil
}

func (c *Config) writeMarlin(w io.Writer) {
	fmt.Fprint(w, "; The settings that tellwatt checks.")
	previous := 0
	for _, s := range marlinSettings {
		if value, ok := c.Number(s.key); ok {
			if s.code != previous {
				fmt.Fprintf(w, "\nM%d", s.code)
			}
			fmt.Fprintf(w, " %c%s", s.letter, formatSetting(value*s.divisor()))
			previous = s.code
		}
	}
	fmt.Fprintln(w)
}

func (c *Config) marlinLimits() Limits {
	limit := func(code int, letter byte) float64 {
		index := slices.IndexFunc(marlinSettings, func(s marlinSetting) bool { return s.code == code && s.letter == letter })
		return c.limit(marlinSettings[index].key, 0)
	}
	axes := func(code int) Axes {
		return Axes{limit(code, 'X'), limit(code, 'Y'), limit(code, 'Z'), limit(code, 'E')}
	}
	limits := Limits{
		StepsPerMM: axes(92), AxisAccel: axes(201), AxisSpeed: axes(203), Jerk: axes(205),
		Accel: limit(204, 'P'), RetractAccel: limit(204, 'R'), TravelAccel: limit(204, 'T'),
		MinSpeed: limit(205, 'S'), MinTravelSpeed: limit(205, 'T'), Deviation: limit(205, 'J'),
		MinSegmentSeconds: limit(205, 'B') / 1e6,
	}
	if limits.Deviation > 0 {
		limits.Cornering = JunctionDeviation
	} else if limits.Jerk[0] > 0 {
		limits.Cornering = ClassicJerk
	}
	return limits
}
