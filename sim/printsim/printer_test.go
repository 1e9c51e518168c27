package printsim

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

// meanWatts returns the mean reading between two times of the printing phase, or NaN if there is none.
func (r Recording) meanWatts(formatSamples, to float64) float64 {
	var sum, count float64
	for _, sample := range r.Samples {
		if sample.Source == recording.Meter && inRange(sample.Time-r.Printing, formatSamples, to) {
			sum, count = sum+sample.Watts, count+1
		}
	}
	return sum / count
}

// printDuration is the time from the start of printing to the last announcement.
func (r Recording) printDuration() float64 {
	for _, sample := range slices.Backward(r.Samples) {
		if sample.State != recording.Unannounced {
			return sample.Time - r.Printing
		}
	}
	return math.NaN()
}

func (r Recording) formatStates() string {
	var formatStates []string
	for _, sample := range r.Samples {
		if sample.State != recording.Unannounced {
			formatStates = append(formatStates, sample.State.String())
		}
	}
	return fmt.Sprint(formatStates)
}

// formatSamples returns one source's samples as text, in which NaN equals NaN.
func (r Recording) formatSamples(source recording.Source, endTime float64) (samples []string) {
	for _, sample := range r.Samples {
		if sample.Source == source && sample.Time < endTime {
			samples = append(samples, fmt.Sprint(sample))
		}
	}
	return samples
}

func checkOrder(t *testing.T, name string, r Recording) {
	t.Helper()
	var last recording.Sample
	line := 0
	for _, sample := range r.Samples {
		if sample.Time < last.Time || sample.Time == last.Time && sample.Source < last.Source ||
			sample.Report.Line != 0 && sample.Report.Line < line || sample.Source == recording.Meter && !inRange(sample.Watts, 1, 900) {
			t.Fatalf("%s: %+v follows %+v", name, sample, last)
		}
		last, line = sample, max(line, sample.Report.Line)
	}
}

func TestPrintDurationForEverySetupAndShape(t *testing.T) {
	for i, name := range SetupNames() {
		for j, shape := range Shapes() {
			part := Part{Shape: shape, Material: []Material{PLA, PETG, ABS}[(i+j)%3], Minutes: 15}
			r := testenv.Must(Record(Config{Setup: testenv.Must(NewSetup(name, uint64(j))), Part: part, Seed: uint64(i)}))
			checkOrder(t, name, r)
			if !inRange(r.printDuration(), 800, 1050) || r.formatStates() != "[running finished]" {
				t.Errorf("%s, %+v: %.0f s, %v", name, part, r.printDuration(), r.formatStates())
			}
			for _, sample := range r.Samples {
				report := sample.Report
				if inRange(sample.Time-r.Printing, 400, 750) && (math.Abs(report.Bed-report.BedTarget) > 4.5 || math.Abs(report.Nozzle-report.NozzleTarget) > 5.5) {
					t.Fatalf("%s, %+v: the heaters do not hold: %+v", name, part, report)
				}
			}
		}
	}
}

func TestSeedDeterminesSamples(t *testing.T) {
	readings := func(seed uint64) []string {
		return testenv.Must(Record(Config{Seed: seed, Part: Part{Minutes: 2}})).formatSamples(recording.Meter, math.Inf(1))
	}
	if first := readings(1); !slices.Equal(first, readings(1)) || slices.Equal(first, readings(2)) {
		t.Error("the seed does not decide")
	}
}

func TestFeeds(t *testing.T) {
	for name, expected := range map[string][2]float64{"marlin": {2000, 5000}, "polled": {400, 700}, "percent": {95, 120}} {
		lines := map[int]bool{}
		for _, sample := range testenv.Must(Record(Config{Setup: testenv.Must(NewSetup(name, 0))})).Samples {
			lines[sample.Report.Line] = true
		}
		if !inRange(float64(len(lines)), expected[0], expected[1]) {
			t.Errorf("%s reports %d different lines", name, len(lines))
		}
	}
}

func TestStartMacroHidesSoakAndProbing(t *testing.T) {
	probing := 0
	for _, sample := range testenv.Must(Record(Config{Setup: testenv.Must(NewSetup("klipper", 0))})).Samples {
		if sample.Report.NozzleTarget == 150 && sample.Report.Bed > 59 && sample.Report.Line == 0 {
			probing++
		}
	}
	if probing < 100 {
		t.Errorf("soak and probing take %d s", probing)
	}
}

func TestEvents(t *testing.T) {
	with := func(event Event) Recording { return testenv.Must(Record(Config{Events: []Event{event}})) }
	clean := testenv.Must(Record(Config{}))
	if r := with(Event{Kind: OperatorPause, At: 200, Seconds: 100}); r.formatStates() != "[running paused running finished]" || !inRange(r.printDuration()-clean.printDuration(), 85, 105) {
		t.Errorf("pause: %v, %.0f s longer", r.formatStates(), r.printDuration()-clean.printDuration())
	}
	if r := with(Event{Kind: Cancel, At: 200}); r.formatStates() != "[running stopped]" || !r.Cancelled || r.Samples[len(r.Samples)-1].Time > r.Printing+230 {
		t.Errorf("cancel: %v, %+v", r.formatStates(), r.Truth)
	}
	if r := with(Event{Kind: MeterGap, At: 200, Seconds: 60}); !math.IsNaN(r.meanWatts(201, 259)) || math.IsNaN(r.meanWatts(260, 265)) {
		t.Error("the gap is not where it was put")
	}
	if r := with(Event{Kind: Lamp, At: 200, Seconds: 60, Watts: 20}); !inRange(r.meanWatts(205, 255)-clean.meanWatts(205, 255), 18, 22) || r.meanWatts(270, 300) != clean.meanWatts(270, 300) {
		t.Error("the lamp's power is not where it was put")
	}
	if r := testenv.Must(Record(Config{Part: Part{FilamentChanges: 2}})); r.printDuration()-clean.printDuration() < 2*55 {
		t.Errorf("two filament changes take %.0f s", r.printDuration()-clean.printDuration())
	}
}

func TestLivePrinterCanBeSabotagedPausedAndCancelled(t *testing.T) {
	printer := testenv.Must(New(Config{}))
	var live Recording
	actions := map[int]func(){
		2000: func() { testenv.Must(0, printer.Sabotage(Attack{Kind: BedOffset})) },
		2500: printer.Pause, 2600: printer.Pause, 3000: printer.Resume, 3500: printer.Pause, 4000: printer.Cancel, 4020: printer.Resume,
	}
	for sample, ok := printer.Next(); ok; sample, ok = printer.Next() {
		live.Samples = append(live.Samples, sample)
		if action := actions[len(live.Samples)]; action != nil {
			action()
		}
	}
	checkOrder(t, "live", live)
	if truth := printer.Truth(); live.formatStates() != "[running paused running paused stopped]" || !inRange(truth.Onset-live.Samples[1999].Time, 0, tick) {
		t.Errorf("%v, %+v", live.formatStates(), truth)
	}
}

func TestUnreachableTemperatureEndsThePrint(t *testing.T) {
	job := testenv.Must(gcode.FromBytes([]byte("M190 S400\nM83\nG1 Z0.2 F600\nG1 X10 E1\nG1 Y10 E1\nG1 X0 E1\n"), gcode.Options{}))
	if r := testenv.Must(Record(Config{Job: job})); !r.Cancelled {
		t.Errorf("%+v", r.Truth)
	}
}

func TestRealSlicersJobsRunToTheirEnd(t *testing.T) {
	testenv.SkipUnlessLong(t)
	for _, path := range testenv.Must(filepath.Glob(filepath.Join(testenv.Shared(t, "gcode"), "*gcode*"))) {
		job := testenv.Must(gcode.Open(path, gcode.Options{}))
		name := "marlin"
		if job.Info().Flavor == gcode.Klipper {
			name = "klipper"
		}
		r := testenv.Must(Record(Config{Setup: testenv.Must(NewSetup(name, 0)), Job: job}))
		checkOrder(t, path, r)
		if r.Cancelled || r.Printing == 0 {
			t.Errorf("%s: %+v", path, r.Truth)
		}
	}
}

func TestEveryTrialOfAWeekRuns(t *testing.T) {
	testenv.SkipUnlessLong(t)
	var end, longest, cleanHours float64
	for _, trial := range Week(testenv.Must(NewSetup("klipper", 1)), 1, 60) {
		r := testenv.Must(Record(trial.Config))
		if r.Samples[0].Time < end || (r.Onset != 0) != (trial.Attack.Kind != "") {
			t.Errorf("%s: starts at %.0f after %.0f, %+v", trial.Name, r.Samples[0].Time, end, r.Truth)
		}
		end, longest = r.Samples[len(r.Samples)-1].Time, max(longest, r.printDuration())
		if !trial.Training && r.Onset == 0 {
			cleanHours += (end - r.Samples[0].Time) / 3600
		}
	}
	if longest < 19.5*3600 || cleanHours < 60 {
		t.Errorf("the longest print takes %.1f h, and the clean ones %.1f h", longest/3600, cleanHours)
	}
}

func BenchmarkThousandHours(b *testing.B) {
	for b.Loop() {
		for _, trial := range Week(testenv.Must(NewSetup("marlin", 0)), 1, 1000) {
			testenv.Must(Record(trial.Config))
		}
	}
}
