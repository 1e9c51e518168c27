package twin_test

import (
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/eval"
	"github.com/tellwatt/tellwatt/internal/stats"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

// These sets come from real Marlin firmware, with modelled heaters and meter.
var sharedSets sync.Map

type sharedSet struct {
	training []recording.Run
	tests    []eval.Case
}

func loadShared(t testing.TB, name string) *sharedSet {
	t.Helper()
	testenv.SkipUnlessLong(t)
	dir := testenv.Shared(t, "printers", name)
	if known, ok := sharedSets.Load(name); ok {
		return known.(*sharedSet)
	}
	set := testenv.Must(eval.ReadDataSet(dir, fileio.Options{}))
	loaded := &sharedSet{training: testenv.Must(set.LoadTraining(t.Context())), tests: set.Test}
	for i := range loaded.tests {
		loaded.tests[i].Run = new(testenv.Must(fileio.Load(filepath.Join(dir, loaded.tests[i].Name), fileio.Options{})))
	}
	sharedSets.Store(name, loaded)
	return loaded
}

func (s *sharedSet) score(t *testing.T, model detect.Model, changes ...func(recording.Run) recording.Run) *eval.Scores {
	t.Helper()
	set := &eval.DataSet{Test: slices.Clone(s.tests)}
	for i := range set.Test {
		for _, change := range changes {
			set.Test[i].Run = new(change(*set.Test[i].Run))
		}
	}
	scores := testenv.Must(eval.Score(t.Context(), model, set, nil))
	t.Logf("caught %d of %d, %d false alarms, %d inconclusive", scores.TP, scores.TP+scores.FN, scores.FalseAlarms, scores.Inconclusive)
	if scores.FalseAlarms > 0 {
		t.Errorf("there are %d false alarms", scores.FalseAlarms)
	}
	return scores
}

// countCaught counts the attacks whose kind starts with one of the prefixes, and those of them caught.
func countCaught(scores *eval.Scores, prefixes ...string) (hits, total int, delays []float64) {
	for _, run := range scores.Runs {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(run.Truth.Attack, prefix) }) {
			if total++; run.TTD != nil {
				hits, delays = hits+1, append(delays, *run.TTD)
			}
		}
	}
	return hits, total, delays
}

var expectedCauses = map[string][]detect.Cause{
	"setpoint": {detect.Bed, detect.Nozzle}, "bed-offset": {detect.Bed}, "bed-creep": {detect.Bed}, "nozzle-offset": {detect.Nozzle},
	"speed": {detect.Timing}, "pause": {detect.Timing}, "scale": {detect.Timing}, "skip-layer": {detect.Timing},
	"flow": {detect.Extrusion}, "void": {detect.Extrusion}, "fan-off": {detect.Fan},
}

func TestMeetsItsTargets(t *testing.T) {
	for _, target := range []struct {
		set                  string
		caught, inconclusive int
		seconds              float64
	}{{"ender5", 47, 0, 8}, {"polled", 47, 0, 10}, {"bangbang", 47, 1, 30}} {
		t.Run(target.set, func(t *testing.T) {
			set := loadShared(t, target.set)
			scores := set.score(t, trainModel(t, set.training...))
			if scores.TP < target.caught || scores.Inconclusive > target.inconclusive {
				t.Errorf("caught %d with %d inconclusive, expected %+v", scores.TP, scores.Inconclusive, target)
			}
			if hits, total, _ := countCaught(scores, "setpoint", "bed-", "replay"); hits < total {
				t.Errorf("caught %d of the %d attacks that must all be", hits, total)
			}
			_, _, delays := countCaught(scores, "setpoint", "bed-offset")
			right := 0
			for _, run := range scores.Runs {
				if causes := expectedCauses[run.Truth.Attack]; run.TTD != nil && (causes == nil || slices.Contains(causes, run.Cause)) {
					right++
				}
				// Each step of a slow creep, and each heater of a setpoint attack, is a change of its own.
				// A small change of speed may be put down to the retractions first.
				if attack := run.Truth.Attack; len(run.Result.Alerts) > 1 && attack != "bed-creep" && attack != "setpoint" && attack != "speed" && target.set != "bangbang" {
					t.Errorf("%s has %d alerts for one attack", run.Recording, len(run.Result.Alerts))
				}
			}
			t.Logf("median %.1f s, %d causes right, %.2f J a command", stats.Median(delays), right, scores.Energy.Clean.MAE)
			if stats.Median(delays) > target.seconds || float64(right) < 0.85*float64(scores.TP) {
				t.Error("detection is too slow, or too few causes are right")
			}
			if target.set == "ender5" && (scores.Energy.Clean.MAE > 2 || scores.Energy.Clean.Commands < 100_000) {
				t.Errorf("the energy per command is %+v, expected an MAE under 2 J", scores.Energy.Clean)
			}
		})
	}
}

func TestCatchesStealthyAttacks(t *testing.T) {
	set := loadShared(t, "stealth")
	if scores := set.score(t, trainModel(t, set.training...)); scores.TP < 14 || scores.Inconclusive > 0 {
		t.Errorf("caught %d with %d inconclusive, expected 14 and none", scores.TP, scores.Inconclusive)
	}
}

func TestMeterOnly(t *testing.T) {
	for _, name := range []string{"ender5", "polled"} {
		set := loadShared(t, name)
		full := trainModel(t, set.training...)
		for training, model := range map[string]detect.Model{"with reports": full, "without": trainModel(t, mapRuns(set.training, meterOnly)...)} {
			t.Run(name+" trained "+training, func(t *testing.T) {
				scores := set.score(t, model, meterOnly)
				hits, total, _ := countCaught(scores, "setpoint", "bed-offset", "replay")
				nozzles, all, _ := countCaught(scores, "nozzle-offset")
				t.Logf("caught %d of %d nozzle offsets", nozzles, all)
				// Without reports in training the motion limits stay unknown, which leaves many prints inconclusive.
				if hits < total-2 || 2*nozzles < all || training == "with reports" && scores.Inconclusive > 8 {
					t.Errorf("caught %d of %d, and %d of %d nozzle offsets, with %d inconclusive", hits, total, nozzles, all, scores.Inconclusive)
				}
				for _, run := range scores.Runs {
					if run.TTD != nil && strings.HasSuffix(run.Truth.Attack, "-offset") {
						alert := run.Result.Alerts[0]
						if truth := getLayerAt(set, run, full, alert.Since); math.Abs(float64(alert.Layer-truth)) > 4 {
							t.Errorf("%s is placed in layer %d, and began in %d", run.Recording, alert.Layer, truth)
						}
					}
				}
			})
		}
	}
}

// getLayerAt returns the layer that the printer's own reports put a time in.
func getLayerAt(set *sharedSet, run eval.RunScore, model detect.Model, at float64) (layer int) {
	whole := set.tests[slices.IndexFunc(set.tests, func(c eval.Case) bool { return c.Name == run.Recording })]
	const readingLag = 3
	testenv.Must(detect.CheckRun(model, *whole.Run, func(time float64, step *detect.Step) {
		if time <= at+readingLag {
			layer = step.Reading.Layer
		}
	}))
	return layer
}

func TestWithoutAJobOnlyTheHeatIsChecked(t *testing.T) {
	set := loadShared(t, "ender5")
	for _, model := range []detect.Model{trainModel(t, set.training...), trainModel(t, mapRuns(set.training, withoutJob)...)} {
		scores := set.score(t, model, withoutJob)
		if hits, total, _ := countCaught(scores, "setpoint", "bed-offset"); hits < total*9/10 {
			t.Errorf("caught %d of %d", hits, total)
		}
		if slices.ContainsFunc(scores.Runs, func(run eval.RunScore) bool { return run.Verdict == detect.Clean }) {
			t.Error("a part was called clean without its job")
		}
	}
}

func TestOnePrintIsEnough(t *testing.T) {
	for name, run := range map[string]int{"ender5": 0, "polled": 3, "bangbang": 6} {
		set := loadShared(t, name)
		if scores := set.score(t, trainModel(t, set.training[run])); scores.TP < 40 || scores.Inconclusive > 1 {
			t.Errorf("%s: caught %d with %d inconclusive", name, scores.TP, scores.Inconclusive)
		}
	}
}

func TestSlowMetersRaiseNoAlarm(t *testing.T) {
	for _, name := range []string{"ender5", "bangbang"} {
		set := loadShared(t, name)
		fast := trainModel(t, set.training...)
		for _, seconds := range []float64{10, 60} {
			slow := trainModel(t, mapRuns(set.training, decimateMeter(seconds))...)
			if !strings.Contains(strings.Join(slow.Describe().Learned, " "), "The meter is slow") {
				t.Error("training does not say that the meter is slow")
			}
			if scores := set.score(t, slow, decimateMeter(seconds)); scores.TP == 0 {
				t.Error("no attack was caught")
			}
			result := set.score(t, fast, decimateMeter(seconds)).Runs[4].Result
			if !strings.Contains(strings.Join(result.NotChecked, " "), "only every") {
				t.Errorf("the check does not say that the meter is slow: %v", result.NotChecked)
			}
		}
	}
}
