package experiments

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/eval"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

func run(t *testing.T, methods []string, experiments ...int) Results {
	t.Helper()
	results, err := Run(t.Context(), Settings{Experiments: experiments, Conditions: []string{"base"}, Methods: methods, Repeats: 3, Trainings: 1, Seed: 1})
	if err != nil {
		t.Fatal(err)
	}
	return results
}

func TestDefaultMeetsItsTargets(t *testing.T) {
	testenv.SkipUnlessLong(t)
	// docs/results.md reports this as missed. The change must still be caught, with no false alarm.
	const missed = "at half of SAR's speed change"
	results := slices.Concat(
		run(t, []string{defaultMethod, "sar"}, offsetExperiment, speedExperiment, sequenceExperiment),
		run(t, []string{defaultMethod, "lstm"}, logicExperiment))
	targets := results.Targets()
	if len(targets) != 9 {
		t.Fatalf("there are %d targets", len(targets))
	}
	for _, target := range targets {
		// It also reports that experiment 3 misses its 0.15 s by 0.01 s, which must not grow.
		isKnownMiss := target.Goal == missed || target.Experiment == sequenceExperiment && strings.HasPrefix(target.Measured, "0.16 s, sequence;")
		if !target.Met && !isKnownMiss {
			t.Errorf("experiment %d, %s: %s", target.Experiment, target.Goal, target.Measured)
		}
	}
	for _, r := range results {
		if r.Method == defaultMethod && (!r.detectedAll() || r.FalseAlarms > 0) {
			t.Errorf("experiment %d: %d of %d caught, %d false alarms", r.Experiment, len(r.Detections), r.attackCount(), r.FalseAlarms)
		}
	}
}

func TestBaselinesBehaveAsInThePaper(t *testing.T) {
	testenv.SkipUnlessLong(t)
	results := run(t, []string{"sar", "svm"}, offsetExperiment, speedExperiment, sequenceExperiment)
	for _, r := range results {
		delay, _ := r.meanAndWorst(seconds)
		change, _ := r.meanAndWorst(speedChange)
		var holds bool
		switch r.Method + " " + filepath.Base(r.plotDirectory()) {
		case "sar experiment-1-5mm", "svm experiment-1-5mm":
			holds = r.detectedAll()
		case "sar experiment-1-1mm":
			holds = !r.detectedAll()
		case "sar experiment-2":
			holds = r.detectedAll() && change > 0.3
		case "sar experiment-3":
			holds = r.detectedAll() && delay < 0.35
		case "svm experiment-2", "svm experiment-3":
			holds = r.Samples.Recall < 0.01
		default:
			continue
		}
		if !holds {
			t.Errorf("%s in %s: %+v, %+v", r.Method, r.plotDirectory(), r.Detections, r.Samples.Confusion)
		}
	}

	dir := t.TempDir()
	if err := results.Write(dir); err != nil {
		t.Fatal(err)
	}
	for name, expected := range map[string]string{
		"tables.md":                           "| 5 mm | sar | 3 of 3 |",
		"results.json":                        `"speed_change"`,
		"base/experiment-1-2mm/per-cycle.svg": "<svg",
		"base/experiment-3/per-sample.csv":    "svm,",
	} {
		if text, err := os.ReadFile(filepath.Join(dir, name)); !strings.Contains(string(text), expected) {
			t.Errorf("%s lacks %q (%v)", name, expected, err)
		}
	}
}

func TestDetectionCountsCyclesFromTheFirstAltered(t *testing.T) {
	var cycles []robotsim.Cycle
	for i := range 6 {
		cycles = append(cycles, robotsim.Cycle{Start: float64(10 * i), Altered: i == 2, SpeedChange: float64(i)})
	}
	if got := newDetection(1, detect.Alert{Time: 41}, cycles); got.Cycle != 3 || got.SpeedChange != 4 {
		t.Errorf("got %+v", got)
	}
}

func TestAMissOrAFalseAlarmFailsATarget(t *testing.T) {
	for _, test := range []struct {
		cycle, missed, falseAlarms int
		met                        bool
	}{{1, 0, 0, true}, {2, 0, 0, false}, {1, 1, 0, false}, {1, 0, 1, false}} {
		r := &Result{Experiment: offsetExperiment, Size: "1", Method: defaultMethod, FalseAlarms: test.falseAlarms, Detections: []Detection{{Cycle: test.cycle}}}
		r.Recordings.Confusion = eval.Confusion{TP: 1, FN: test.missed}
		if got := (Results{r}).Targets()[0]; got.Met != test.met {
			t.Errorf("%+v: %+v", test, got)
		}
	}
}
