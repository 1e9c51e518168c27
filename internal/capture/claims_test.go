package capture

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/recording"
)

func TestNoClaimStopsMeterSamplesWhileHeatersAreOn(t *testing.T) {
	fault := at(cube, 500, recording.Stopped)
	fault.Fault = "shutdown"
	for name, claim := range map[string][]device.Reading{
		"cancel": {at(cube, 500, recording.Stopped)}, "finish": {at(cube, cube.Lines(), recording.Finished)},
		"idle": {idleHost(0)}, "idle with heaters on": {idleHost(200)}, "fault": {fault}, "silence": nil,
	} {
		s := printerScript(t, cube)
		s.playPower(2, 280, 2, at(cube, 10, recording.Running))
		s.print(cube, 10, 500)
		s.playPower(35, 80, 10, claim...)
		heatersOffTime := s.now
		s.playPower(2, 8, 1, claim...)
		if len(s.runs) != 1 || s.runs[0].end == nil {
			t.Fatalf("%s: %d runs, expected one that has ended", name, len(s.runs))
		}
		meter := s.runs[0].from(recording.Meter)
		if tail := meter[len(meter)-1].Time - heatersOffTime; tail < 55 || tail > 75 || len(meter) < 120+50+35*60+55 {
			t.Errorf("%s: %d meter samples end %.0f s after the heaters went off", name, len(meter), tail)
		}
	}
}

func TestRandomFalseStatesDoNotSplitARun(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 10 {
		s := printerScript(t, cube)
		s.print(cube, 10, 50)
		for line := 60; line < 900; line += 10 {
			claims := []device.Printer{at(cube, line, recording.Stopped), at(cube, line, recording.Paused), at(cube, line, recording.Finished), idleHost(0)}
			s.repeat(random.IntN(2)*random.IntN(90), device.Power{Watts: 80 + 60*random.Float64()}, claims[random.IntN(len(claims))])
			s.print(cube, line, line)
		}
		run := s.stop("")[0]
		if states := run.states(); slices.Max(lines(run)) != 890 || states[len(states)-1] != recording.Running {
			t.Errorf("states %v, lines %v", states, lines(run))
		}
	}
}

func TestHeatUpAfterAConfirmedEndBelongsToTheNextPrint(t *testing.T) {
	s := printerScript(t, cube)
	s.print(cube, 10, 1020)
	s.repeat(30, cold, at(cube, cube.Lines(), recording.Finished))
	heatUpTime := s.now
	s.repeat(100, warm, idleHost(200))
	s.print(cube, 10, 100)
	if delay := s.stop(Finished, "")[1].Start - heatUpTime; delay < 0 || delay > 2 {
		t.Errorf("the second run starts %.1f s after its heat-up", delay)
	}
}

func TestDroppedClaimIsReportedOnce(t *testing.T) {
	s := printerScript(t, cube)
	s.print(cube, 10, 100)
	reading := at(cube, 110, recording.Running)
	reading.Dropped = []string{"bed duty"}
	s.repeat(5, warm, reading)
	if notices := s.stop("")[0].notices; len(notices) != 1 {
		t.Errorf("notices %q", notices)
	}
}

func TestOversizedConfigIsDropped(t *testing.T) {
	for macroCount, isKept := range map[int]bool{100: true, 5000: false} {
		sections := map[string]map[string]string{}
		for i := range macroCount {
			sections[fmt.Sprint("gcode_macro M", i)] = map[string]string{"gcode": "G28"}
		}
		s, reading := printerScript(t, cube), at(cube, 10, recording.Running)
		reading.Config = gcode.NewKlipperConfig(sections)
		s.repeat(3, warm, reading)
		if run := s.stop("")[0]; (run.Header.Config != nil) != isKept || (len(run.notices) == 0) != isKept {
			t.Errorf("%d macros: notices %q", macroCount, run.notices)
		}
	}
}
