package gcode_test

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"math/rand/v2"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

const klipperConfig = `[mcu]
serial: /dev/secret
[printer]
kinematics: corexy
max_velocity = 200 ; mm/s
Max_Accel: 4000 # tuned
[extruder]
rotation_distance: 22.5
nozzle_diameter: 0.400
filament_diameter: 1.75
pid_kp: 20
[gcode_arcs]
[gcode_macro print_start]
description: starts
gcode:
    G28

    {% if params.PURGE %} _purge {% endif %} ; secret
[gcode_macro _PURGE]
variable_token: "secret"
gcode:
  WIPE
[gcode_macro WIPE]
gcode: G1 X3
[gcode_macro UNUSED]
gcode: WIPE

#*# <---------------------- SAVE_CONFIG ---------------------->
#*# DO NOT EDIT THIS BLOCK OR BELOW. The contents are auto-generated.
#*#
#*# [extruder]
#*# pid_kp = 30
#*# pid_ki = 1.5
#*#
#*# [bed_mesh default]
#*# points =
#*# 	0.1, 0.2
`

const marlinConfig = `Send: M503
Recv: echo:  G21    ; Units in mm (mm)
echo:; Filament settings: Disabled
echo:  M200 D1.75
echo:  M200 D0
echo: M92 X80.00 Y80.00 Z400.00 E93.00
echo: M92 T1 E400.00
echo:  M203 X500.00 Y500.00 Z5.00 E25.00
echo:; Acceleration (units/s2): P<print_accel> R<retract_accel> T<travel_accel>
echo:  M204 P500.00 R1000.00 T700.00
echo:  M205 B20000.00 S0.00 T0.00 X8.00 Y8.00 Z0.40 E5.00
echo:  M207 S3.00 W13.00 F2500.00 Z0.00
echo:  M301 P21.73 I1.54 D76.55
ok
`

func parseConfig(t *testing.T, text string) *gcode.Config {
	t.Helper()
	config, err := gcode.ParseConfig(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func TestParseKlipperConfig(t *testing.T) {
	config := parseConfig(t, klipperConfig)
	expected := map[string]string{
		"printer.kinematics": "corexy", "printer.max_velocity": "200", "printer.max_accel": "4000",
		"extruder.rotation_distance": "22.5", "extruder.nozzle_diameter": "0.400", "extruder.filament_diameter": "1.75",
		"extruder.pid_kp": "20", "extruder.pid_ki": "1.5", "gcode_arcs.resolution": "1",
	}
	if !maps.Equal(config.Settings, expected) {
		t.Errorf("settings are %v, expected %v", config.Settings, expected)
	}
	if !config.Reaches("PRINT_START", "WIPE") || config.Reaches("PRINT_START", "UNUSED") {
		t.Errorf("callees are %v", config.Callees)
	}
	if text := config.Text(); bytes.Contains(text, []byte("secret")) {
		t.Errorf("a secret was stored:\n%s", text)
	}
	limits := config.Limits()
	if limits.AxisSpeed[2] != 200 || math.Abs(limits.AxisSpeed[3]-53.216) > 0.001 || limits.CruiseRatio != 0.5 {
		t.Errorf("limits are %+v, expected Klipper's defaults", limits)
	}
	if windows := parseConfig(t, "\ufeff"+strings.ReplaceAll(klipperConfig, "\n", "\r\n")); !reflect.DeepEqual(windows, config) {
		t.Errorf("with a byte order mark and CRLF: %+v", windows)
	}
	fromHost := gcode.NewKlipperConfig(map[string]map[string]string{"gcode_macro WIPE": {"gcode": "\nG1 X3"}})
	if fromHost.Macros["WIPE"] != config.Macros["WIPE"] {
		t.Error("the same macro has another hash in configfile.config")
	}
}

func TestOpenConfigFollowsIncludes(t *testing.T) {
	directory := t.TempDir()
	for name, text := range map[string]string{
		"printer.cfg":  "[printer]\nmax_accel: 1\nmax_velocity: 1\n[include limits*.cfg]\n[printer]\nmax_velocity: 3\n",
		"limits-1.cfg": "[printer]\nmax_accel: 2\nmax_velocity: 2\n",
		"partial.cfg":  "[include absent.cfg]\n[include printer.cfg]\n",
		"quoted.cfg":   "[printer]\nmax_accel: \"1\"\n",
		"cycle.cfg":    "[include cycle.cfg]\n",
	} {
		testenv.Check(t, os.WriteFile(filepath.Join(directory, name), []byte(text), 0o600))
	}
	for name, partial := range map[string]bool{"printer.cfg": false, "partial.cfg": true} {
		config := testenv.Must(gcode.OpenConfig(filepath.Join(directory, name)))
		if limits := config.Limits(); limits.Accel != 2 || limits.Speed != 3 || config.HasIncludes != partial {
			t.Errorf("%s: %+v", name, config)
		}
	}
	for name, expected := range map[string]string{"cycle.cfg": "includes itself", "quoted.cfg": "max_accel is not a number"} {
		if _, err := gcode.OpenConfig(filepath.Join(directory, name)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: error is %v, expected %q", name, err, expected)
		}
	}
}

func TestRandomConfigsRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for round := range 300 {
		text := []byte([]string{klipperConfig, marlinConfig}[round%2])
		for range 3 {
			const alphabet = " \n\t#;:=[]-.09eX\x1b\xff"
			text[random.IntN(len(text))] = alphabet[random.IntN(len(alphabet))]
		}
		if config, err := gcode.ParseConfig(bytes.NewReader(text)); err == nil {
			if parsed := parseConfig(t, string(config.Text())); !reflect.DeepEqual(parsed, config) || config.Diff(parsed) != nil {
				t.Fatalf("%q: parsed %+v, expected %+v", text, parsed, config)
			}
		}
	}
}

func TestParseMarlinConfig(t *testing.T) {
	config := parseConfig(t, marlinConfig)
	limits := config.Limits()
	if limits.Cornering != gcode.ClassicJerk || limits.StepsPerMM != (gcode.Axes{80, 80, 400, 93}) || limits.TravelAccel != 700 {
		t.Errorf("limits are %+v", limits)
	}
	if diameter, _ := config.Number("extruder.filament_diameter"); diameter != 1.75 {
		t.Errorf("filament diameter is %v, expected 1.75", diameter)
	}
}

func TestConfigTextRoundTrip(t *testing.T) {
	for _, config := range []*gcode.Config{
		parseConfig(t, klipperConfig), parseConfig(t, marlinConfig), parseConfig(t, "[include a.cfg]\n"+klipperConfig),
		gcode.NewKlipperConfig(map[string]map[string]string{
			"extruder": {"sensor_type": "a # b\n[c]\x1b"}, "thermistor my.ntc": {"beta": "3950"}, "gcode_macro a]#b": {"gcode": "G28"},
		}),
	} {
		if parsed := parseConfig(t, string(config.Text())); !reflect.DeepEqual(parsed, config) {
			t.Errorf("parsed %+v, expected %+v", parsed, config)
		}
	}
}

func TestConfigDiff(t *testing.T) {
	for _, test := range []struct{ text, old, new, expected string }{
		{klipperConfig, "0.400", "0.4", ""},
		{klipperConfig, "description: starts", "description: other", ""},
		{klipperConfig, "pid_kp: 20", "pid_kp: 20\ngear_ratio: 2:2", ""},
		{klipperConfig, "rotation_distance: 22.5", "", ""},
		{klipperConfig, "[gcode_macro UNUSED]\ngcode: WIPE", "[include unused.cfg]", ""},
		{klipperConfig, "4000", "5000", "printer.max_accel false;"},
		{klipperConfig, "22.5", "33", "extruder.rotation_distance true;"},
		{klipperConfig, "pid_kp: 20", "pid_kp: 20\ngear_ratio: 2:3", "extruder.gear_ratio true;"},
		{klipperConfig, "G1 X3", "M221 S60", "gcode_macro WIPE true;"},
		{klipperConfig, "[gcode_arcs]", "[gcode_macro M104]\ngcode: G4", "gcode_macro M104 true;"},
		{klipperConfig, "[gcode_arcs]", "[thermistor Generic 3950]\nbeta: 3000", "thermistor generic 3950.beta true;"},
		{marlinConfig, "E93.00", "E60", "extruder.steps_per_mm true;"},
		{marlinConfig, "echo:  M301 P21.73 I1.54 D76.55", "", ""},
	} {
		actual := ""
		for _, change := range parseConfig(t, strings.Replace(test.text, test.old, test.new, 1)).Diff(parseConfig(t, test.text)) {
			actual += fmt.Sprintf("%s %v;", change.Key, change.AltersPart)
		}
		if actual != test.expected {
			t.Errorf("%q to %q: changes are %q, expected %q", test.old, test.new, actual, test.expected)
		}
	}
}

func TestParseConfigRejectsOtherInput(t *testing.T) {
	for _, text := range []string{"", "time,watts\n1,2\n", "M204 P500\nG1 X3\n", "[printer]\nsecret\n", "G20\nM92 X80\n"} {
		if _, err := gcode.ParseConfig(strings.NewReader(text)); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: error is %v", text, err)
		}
	}
}
