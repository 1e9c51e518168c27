package gcode_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/gcode"
)

func seconds(t *testing.T, text string, limits gcode.Limits) float64 {
	t.Helper()
	total := 0.0
	for _, timing := range plan(t, parseSnippet(t, text, gcode.Marlin), limits) {
		total += timing.Seconds
	}
	return total
}

func TestPlannerMatchesClosedFormTimes(t *testing.T) {
	// Very fine steps leave the ideal trapezoid.
	marlin := gcode.Limits{Accel: 1000, TravelAccel: 1000, StepsPerMM: gcode.Axes{1e6, 1e6, 1e6, 1e6}, MinSegmentSeconds: 1e-9}
	jerk := gcode.Limits{Cornering: gcode.ClassicJerk, Jerk: gcode.Axes{10, 10}}.Or(marlin)
	shortQueue := gcode.Limits{Queue: 2}.Or(marlin)
	klipper := gcode.Limits{Cornering: gcode.SquareCorner, Accel: 1000, SquareCornerSpeed: 10}
	millimetres := "G91/G1 F6000/" + strings.Repeat("G1 X1/", 100)
	for _, c := range []struct {
		name, text string
		limits     gcode.Limits
		expected   float64
	}{
		{"trapezoid", "G1 X100 F6000", marlin, 1.1},
		{"triangle", "G1 X10 F60000", marlin, 0.2},
		{"no corner in a line", millimetres, marlin, 1.1},
		{"stop within the queue", millimetres, shortQueue, 1.56},
		{"dwell", "G1 X100 F6000/G4 P300/G1 X200", marlin, 2.5},
		{"speed kept and restored", "M220 S50/M220 B/M220 S100/M220 R/G1 X100 F12000", marlin, 1.1},
		{"hop at the Z limit", "M207 S0 Z1/G10", marlin, 0.25},
		{"axis limit", "G1 Z10 F6000", marlin, 2.05},
		{"limits from the job", "M204 T500/G1 X100 F6000", marlin, 1.2},
		{"jerk from rest", "G1 X100 F6000", jerk, 1.0905},
		{"jerk at a corner", "G1 X100 F6000/G1 Y100", jerk, 2.1715},
		{"square corner", "G1 X100 F6000/G1 Y100", klipper, 2.181},
		{"cruise ratio", "G1 X10 F60000", klipper, 0.15 * math.Sqrt2},
		{"cruise ratio over many moves", "G91/G1 F60000/" + strings.Repeat("G1 X1/", 10), klipper, 0.15 * math.Sqrt2},
		{"stop around a retraction", "G1 X100 F6000/G1 E-1 F600/G1 X200 F6000", klipper, 2.3125},
	} {
		if actual := seconds(t, c.text, c.limits); math.Abs(actual/c.expected-1) > 0.002 {
			t.Errorf("%s: %.4f s, expected %.4f", c.name, actual, c.expected)
		}
	}
}

func TestMarlinMergesShortMovesAndSlowsOnLowQueue(t *testing.T) {
	if timings := plan(t, parseSnippet(t, "G1 X0.05/G1 X0.1/G1 X0.12", ""), gcode.Limits{}); len(timings) != 1 || timings[0].Line != 2 {
		t.Errorf("only the second move has six steps, but the timings are %+v", timings)
	}
	short := "G91/G1 F6000/" + strings.Repeat("G1 X0.5/", 8)
	if slowed, free := seconds(t, short, gcode.Limits{}), seconds(t, "M205 B0/"+short, gcode.Limits{}); slowed < 1.1*free {
		t.Errorf("%g s with a minimum segment time, and %g s without", slowed, free)
	}
}

func TestRandomMovesRespectLimits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for round := range 90 {
		text := "G91/"
		for range 300 {
			size := math.Pow(10, 3*random.Float64()-1.5)
			text += fmt.Sprintf("G%d X%.3f Y%.3f I%.3f E%.4f F%d/", 1+random.IntN(10)/8, size*random.NormFloat64(), size*random.NormFloat64(), size, size*float64(random.IntN(2))/30, 600+random.IntN(9000))
		}
		job := parseSnippet(t, text, "")
		all, last := commands(t, job), 0
		for _, timing := range plan(t, job, gcode.StockLimits([]gcode.Flavor{gcode.Marlin, gcode.Klipper, gcode.RepRap}[round%3])) {
			c := all[timing.Line-1]
			tooFast := timing.Peak > c.Feed*1.0001 || c.Length > 8 && timing.Seconds < 0.9*c.Length/c.Feed
			if timing.Line <= last || !(timing.Seconds > 0) || tooFast || max(timing.Entry, timing.Exit) > timing.Peak {
				t.Fatalf("round %d: %s has %+v", round, c.Text, timing)
			}
			last = timing.Line
		}
	}
}

func ExamplePlanner() {
	job, _ := gcode.FromBytes([]byte("G1 X100 F6000\nG1 Y100\n"), gcode.Options{})
	limits := gcode.Limits{Cornering: gcode.SquareCorner, Accel: 1000}
	planner := gcode.NewPlanner(limits, func(t gcode.Timing) {
		fmt.Printf("line %d: %.3f s, leaving at %.0f mm/s\n", t.Line, t.Seconds, t.Exit)
	})
	for c, err := range job.Commands() {
		if err != nil {
			panic(err)
		}
		planner.Add(c)
	}
	planner.Flush()
	// Output:
	// line 1: 1.095 s, leaving at 5 mm/s
	// line 2: 1.095 s, leaving at 0 mm/s
}
