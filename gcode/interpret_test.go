package gcode_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tellwatt/tellwatt/gcode"
)

// parseSnippet reads a job written with / for a new line.
func parseSnippet(t testing.TB, text string, flavor gcode.Flavor) *gcode.Job {
	t.Helper()
	job, err := gcode.FromBytes([]byte(strings.ReplaceAll(text, "/", "\n")), gcode.Options{Flavor: flavor})
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return job
}

func commands(t testing.TB, job *gcode.Job) []gcode.Command {
	t.Helper()
	var all []gcode.Command
	for c, err := range job.Commands() {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, *c)
		all[len(all)-1].Text = bytes.Clone(c.Text)
	}
	return all
}

func TestFilamentAndPath(t *testing.T) {
	const marlin, klipper, reprap = gcode.Marlin, gcode.Klipper, gcode.RepRap
	for _, c := range []struct {
		text           string
		flavor         gcode.Flavor
		filament, path float64
	}{
		{"M82/G1 X10 E5 F600/G92 E0/G1 X20 E3", "", 8, 20},
		{"M83/G90/G1 X10 E1 F600/G1 X20 E2", marlin, 2, 20},
		{"M83/G90/G1 X10 E1 F600/G1 X20 E2", klipper, 3, 20},
		{"M200 D1.75/G1 X10 E5", klipper, 5, 10},
		{"M221 S50/M221/G1 E10", klipper, 10, 0},
		{"M221 S50/M221/G1 E10", marlin, 5, 0},
		{"PRINT_START BED=60", "", 0, 0},
		{"M83/G90/G1 X10 E1 F600/G1 X20 E2", reprap, 3, 20},
		{"M83/G90/G1 X10 E1 F600/G1 X20 E2/; gcode_flavor = klipper", "", 3, 20},
		{";FLAVOR:RepRap/M83/G90/G1 X10 E1/G1 X20 E2", "", 3, 20},
		{";FLAVOR:RepRap/M83/G90/G1 X10 E1/G1 X20 E2", "Marlin", 2, 20},
		{"PRINT_START/M83/G90/G1 X10 E1/G1 X20 E2", "", 3, 20},
		{"M82/G91/G1 X10 E1/G1 X10 E2", marlin, 3, 20},
		{"M82/G91/G1 X10 E1/G1 X10 E2", reprap, 2, 20},
		{"G91/M82/G1 X10 E1/G1 X10 E2", marlin, 2, 20},
		{"G91/M82/G1 X10 E1/G1 X10 E2", klipper, 3, 20},
		{"G1 X10 E5/G92/G1 X10 E5", marlin, 5, 10},
		{"G1 X10 E5/G92/G1 X10 E5", klipper, 10, 20},
		{"G1 X10/G92 X0/G1 X10", "", 0, 20},
		{"G1 X3 Y4/G28 X/G1 X3 Y0", "", 0, 10},
		{"G1X3E2F60", "", 2, 3},
		{"g1 x3 e2 f60", "", 2, 3},
		{"G01 X+3. Y 4 E.5", "", 0.5, 5},
		{"\ufeffG1 X10 E1", "", 1, 10},
		{"N1 G1 X10 E1*57/N2G1X20E2*3", "", 2, 20},
		{"%/(start) G1 X10 (not Y5) E1 ; nor Z9/%", "", 1, 10},
		{"G1 X10/G1 X0 Y{machine_depth}/M117 X99 E5 is inf", "", 0, 20},
		{"G20/G1 X1 E1/G21/G1 X0", "", 25.4, 50.8},
		{"M221 S50/G1 X1 E4/M221 S/G1 X2 E6", "", 3, 2},
		{"M83/M221 T1 S50/G1 E2/T1/G1 E2", "", 3, 0},
		{"M200 D2/G1 E3.14159265/M200 D0/G92 E0/G1 E1", "", 2, 0},
		{"M83/G1 X1 E1/G10/G11/G10", "", 1, 1},
		{"M207 S2 Z0.5/M208 S0.3/M221 S50/G10/G10/G11", marlin, 0.3, 1},
		{"M207 S2 W9/M208 W1/G10 S1/G11/G10 S1", marlin, -8, 0},
		{"M83/M207 S2/M209 S1/G1 E-5/G1 X1 E1", marlin, -1, 1},
		{"M207 S2/G10/T1/G10", marlin, -4, 0},
		{"M207 S2 R0.2 Z1/M208 S1/G10/G11", reprap, 0.2, 2},
		{"SET_RETRACTION RETRACT_LENGTH=2/M221 S50/G10", klipper, -1, 0},
		{"M83/M221 S50/G1 E2/G1 X1 E2", reprap, 3, 1},
		{"M83/M221 T1 S50/M221 S0/G1 E2", klipper, 1, 0},
		{"M221 S50/G1 E2/ACTIVATE_EXTRUDER EXTRUDER=extruder1/G1 E2", klipper, 3, 0},
		{"G1 X3 E1/G60 S1/G1 X7 Z3 E2/G61 S1/G1 X4 E2", marlin, 3, 16},
		{"G1 X3/G60/G1 X9 Y8/G61 X6/G61 S2", marlin, 0, 13},
		{"G1 X3/G60 S1/G1 X9/G1 R1 X1", reprap, 0, 14},
		{"M120/G91/G1 X3/M121/G1 X3", reprap, 0, 3},
		{"G1 X5/SAVE_GCODE_STATE/G92 X0/G1 X2/RESTORE_GCODE_STATE/G1 X8", klipper, 0, 8},
		{"G1 E5/SAVE_GCODE_STATE/G92 E0/G1 E1/RESTORE_GCODE_STATE/G1 E6", klipper, 7, 0},
		{"G1 Z1/SET_GCODE_OFFSET Z=0.2/G1 Z1/SET_GCODE_OFFSET Z_ADJUST=0.1 MOVE=1/G1 Z1", klipper, 0, 1.3},
		{"SET_GCODE_OFFSET Z=0.5/G28/G1 Z1", klipper, 0, 1.5},
		{`M862.3 P "MK3S"/M83/G90/G1 E1/G1 E2`, "", 3, 0},
		{"; printer_model = MK2.5S/M82/G91/G1 E1/G1 E2", "", 2, 0},
		{"; printer_model = MK3.5/M83/G90/G1 E1/G1 E2", "", 2, 0},
		{"; printer_model = Bambu Lab A1/G3 I10 P1", "", 0, 20 * math.Pi},
		{"G2 X10 E1/G1 X4", marlin, 0, 4},
		{"G2 X0.4 I0.2", klipper, 0, 0.4},
		{"G2 X2 I1", klipper, 0, 3},
		{"M83/SAVE_GCODE_STATE/M82/RESTORE_GCODE_STATE/G1 E1/G1 E1", "", 2, 0},
		{"G2 X20 Y0 I10 J0 F600", "", 0, 10 * math.Pi},
		{"G2 X10 Y10 I10", "", 0, 5 * math.Pi},
		{"G3 X10 Y10 I10", "", 0, 15 * math.Pi},
		{"G2 I10 E3", "", 3, 20 * math.Pi},
		{"G3 I10 P1", marlin, 0, 40 * math.Pi},
		{"G2 X10 Y10 R10", "", 0, 5 * math.Pi},
		{"G3 X10 Y10 R10", "", 0, 5 * math.Pi},
		{"G2 X10 Y10 R-10", "", 0, 15 * math.Pi},
		{"G2 X20 R1", "", 0, 10 * math.Pi},
		{"G3 Z5 J10", "", 0, math.Hypot(20*math.Pi, 5)},
		{"G1 X5/G91/G2 X20 I10", "", 0, 5 + 10*math.Pi},
		{"G18/G2 Z20 K10", "", 0, 10 * math.Pi},
		{"G20/G2 X2 I1", "", 0, 25.4 * math.Pi},
	} {
		info := parseSnippet(t, c.text, c.flavor).Info()
		if math.Abs(info.Filament-c.filament) > 1e-6 || math.Abs(info.Path-c.path) > 1e-6 {
			t.Errorf("%q on %q: %g mm of filament and %g mm of path, expected %g and %g", c.text, c.flavor, info.Filament, info.Path, c.filament, c.path)
		}
	}
}

func TestLastCommand(t *testing.T) {
	type command = gcode.Command
	for _, c := range []struct {
		text      string
		flavor    gcode.Flavor
		predicate func(command) bool
	}{
		{"M220 S50/G1 X1 F600", "", func(c command) bool { return c.Kind == gcode.Move && c.Feed == 5 }},
		{"G1 X1/G1 X1 F600", "", func(c command) bool { return c.Kind == gcode.Other }},
		{"G2 X20 I10", "", func(c command) bool { return math.Abs(c.At(0.5)[1]-10) < 1e-9 && c.At(1) == c.To }},
		{"G4 P500 S2", "", func(c command) bool { return c.Kind == gcode.Dwell && c.Drains && c.Seconds == 2 }},
		{"G4 P500 S2", gcode.Klipper, func(c command) bool { return c.Seconds == 0.5 }},
		{"M400", "", func(c command) bool { return c.Drains && !c.Untimed && c.Seconds == 0 }},
		{"M400 U1", "", func(c command) bool { return c.Kind == gcode.Pause }},
		{"M104 S200", "", func(c command) bool { return c.Kind == gcode.Heat && c.NozzleTarget == 200 && !c.Untimed }},
		{"M190 S60", "", func(c command) bool { return c.BedTarget == 60 && c.Wait == gcode.WaitToHeat && c.Untimed }},
		{"M109 R170", "", func(c command) bool { return c.NozzleTarget == 170 && c.Wait == gcode.WaitToReach }},
		{"M104 S200/M109 R170", gcode.Klipper, func(c command) bool { return c.NozzleTarget == 0 && c.Wait == gcode.NoWait }},
		{"M104 S200/M104 T1 S175", "", func(c command) bool { return c.NozzleTarget == 200 && c.Target == 175 }},
		{"M104 T1 S175/T1", "", func(c command) bool { return c.NozzleTarget == 175 && c.Tool == 1 && c.Untimed }},
		{"M104 S200/T2", "", func(c command) bool { return c.NozzleTarget == 200 }},
		{"G10 P0 S195 R160", "", func(c command) bool { return c.Kind == gcode.Heat && c.NozzleTarget == 195 }},
		{"M207 S5 F3600/G10", "", func(c command) bool { return c.Filament == -5 && c.Feed == 60 && !c.Untimed }},
		{"G10", "", func(c command) bool { return c.FirmwareRetract && c.Untimed }},
		{"M220 S50/M221 S90/SET_GCODE_OFFSET Z=-0.1", gcode.Klipper, func(c command) bool {
			return c.SpeedFactor == 0.5 && c.FlowFactor == 0.9 && c.ZOffset == -0.1
		}},
		{"G18/G2 X20 I10", gcode.Marlin, func(c command) bool { return c.At(0.5)[2] < -9 }},
		{"G18/G2 X20 I10", gcode.Klipper, func(c command) bool { return c.At(0.5)[2] > 9 }},
		{"; printer_model = MK3/M204 S900 T1000", "", func(c command) bool { return c.Limits.TravelAccel == 900 && c.Limits.RetractAccel == 1000 }},
		{"M106 S51/M106 P2 S255", "", func(c command) bool { return c.FanSpeed == 0.2 }},
		{"; printer_model = Bambu Lab P1S/M106 P1 S51", "", func(c command) bool { return c.FanSpeed == 0.2 }},
		{"M106 S0.5", gcode.RepRap, func(c command) bool { return c.FanSpeed == 0.5 }},
		{"M106/M107", "", func(c command) bool { return c.Kind == gcode.Fan && c.FanSpeed == 0 }},
		{"M600", "", func(c command) bool { return c.Kind == gcode.FilamentChange && c.Untimed }},
		{"G90/pause", "", func(c command) bool { return c.Kind == gcode.Pause }},
		{"G29", "", func(c command) bool { return c.Kind == gcode.Probe && c.Untimed }},
		{"M73 P40 R3", "", func(c command) bool { return c.Kind == gcode.Progress && c.Percent == 40 }},
		{"M486 S2/M486 AShape S9/G1 X1", "", func(c command) bool { return c.Object == "2" }},
		{"M486 S2/M486 S-1", "", func(c command) bool { return c.Kind == gcode.Label && c.Object == "" }},
		{"EXCLUDE_OBJECT_START NAME='a b'/G1 X1", "", func(c command) bool { return c.Object == "a b" }},
		{"M204 S900 T1000", "", func(c command) bool { return c.Limits.Accel == 900 && c.Limits.TravelAccel == 1000 }},
		{"M204 P900", gcode.Klipper, func(c command) bool { return c.Limits.Accel == 0 }},
		{"M204 P900 T800", gcode.Klipper, func(c command) bool { return c.Limits.Accel == 800 }},
		{"M203 X6000/M566 Y600", gcode.RepRap, func(c command) bool { return c.Limits.AxisSpeed[0] == 100 && c.Limits.Jerk[1] == 10 }},
		{"G90/SET_VELOCITY_LIMIT accel=700", "", func(c command) bool { return c.Kind == gcode.SetLimits && c.Limits.Accel == 700 }},
		{"G90/SET_HEATER_TEMPERATURE HEATER=heater_bed TARGET=70", "", func(c command) bool { return c.BedTarget == 70 }},
		{"G90/SET_PRESSURE_ADVANCE ADVANCE=0.1", "", func(c command) bool { return !c.Untimed }},
		{"G90/print_start bed_temp=70 EXTRUDER=210 NOZZLE=0.4 NOTE=\"a=b c\" ; go", "", func(c command) bool {
			note, _ := c.Param("note")
			return c.Name() == "PRINT_START" && c.Untimed && c.BedTarget == 70 && c.NozzleTarget == 210 && note == "a=b c"
		}},
	} {
		all := commands(t, parseSnippet(t, c.text, c.flavor))
		if last := all[len(all)-1]; !c.predicate(last) {
			t.Errorf("%q on %q: %+v", c.text, c.flavor, last)
		}
	}
}

func TestWithConfigChangesOnlyTheView(t *testing.T) {
	job := parseSnippet(t, "M83/G90/G1 E1/G1 E1/G10", gcode.Marlin)
	view := job.WithConfig(parseConfig(t, "[firmware_retraction]\nretract_length: 0.4"))
	if all := commands(t, view); all[3].Filament != 1 || all[4].Filament != -0.4 || all[4].Untimed || view.Info().Flavor != gcode.Klipper {
		t.Errorf("with the configuration: %+v", all[3:])
	}
	if all := commands(t, job.WithConfig(nil)); all[3].Filament != 0 || !all[4].Untimed {
		t.Errorf("without it: %+v", all[3:])
	}
}

func TestJobTextCarriesNoEscapeCodes(t *testing.T) {
	const escapes = "a\x1b]0;b\a\u009b\x9b\u202e"
	job := parseSnippet(t, "; generated by "+escapes+"/G90/G90/EXCLUDE_OBJECT_START NAME='a\u009b\x7f'/"+escapes, "")
	last := commands(t, job)[3]
	for _, text := range []string{job.Info().Slicer, last.Object, last.Name()} {
		if text == "" || !utf8.ValidString(text) || strings.ContainsAny(text, "\x1b\a\x7f\u009b\u202e") {
			t.Errorf("%q is empty or not printable", text)
		}
	}
}

func TestPhaseWithoutComments(t *testing.T) {
	const part = "G1 Z0.2/G1 X50 Y50/G1 X60 Y55 E1/G1 X50 Y60 E2/G1 Z1/G1 Z0.2/G1 X51 Y50 E3/G1 Z0.4/G1 X60 Y55 E4/G1 E0/G1 Z10/M104 S0"
	for _, c := range []struct {
		start string
		first int
	}{
		{"G28/", 4},
		{"G28/G1 Z0.3/G1 Y100 E10/G1 X0.4/G1 Y10 E20/G92 E0/", 9},
		{"G28/G1 X50 Y2 E10/G21/G92 E0/", 7},
	} {
		job := parseSnippet(t, c.start+part, "")
		if info := job.Info(); info.FirstLine != c.first || info.LastLine != c.first+6 || info.Layers != 2 || job.LineAtLayer(2) != c.first+5 {
			t.Errorf("after %q: %+v", c.start, info)
		}
	}
}

func ExampleJob_Commands() {
	job, _ := gcode.FromBytes([]byte("M104 S200\nG1 X30 Y40 E2 F1200\n"), gcode.Options{})
	for c, err := range job.Commands() {
		if err != nil {
			panic(err)
		}
		if c.Kind == gcode.Move {
			fmt.Printf("line %d: %g mm at %g mm/s and %g °C\n", c.Line, c.Length, c.Feed, c.NozzleTarget)
		}
	}
	// Output: line 2: 50 mm at 20 mm/s and 200 °C
}

// A comment forces a line through the general parser.
func TestFastPathMatchesGeneralParser(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	pieces := []string{" X", " Y", " E", " F", " z", "1", "25", "007", "7", ".", ".5", "-", "+", " ", "E", "12345", "\t"}
	for range 1000 {
		line := "G" + string("01"[random.IntN(2)])
		for range 1 + random.IntN(4) {
			line += pieces[random.IntN(5)] + pieces[5+random.IntN(12)] + pieces[5+random.IntN(6)]
		}
		plain, commented := commands(t, parseSnippet(t, line+"/", ""))[0], commands(t, parseSnippet(t, line+" ; x/", ""))[0]
		if plain.Action != commented.Action || plain.To != commented.To || !bytes.Equal(plain.Text, commented.Text) {
			t.Fatalf("%q: %+v, but with a comment %+v", line, plain, commented)
		}
	}
}
