package twin_test

import (
	"cmp"
	"slices"
	"sync"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/printer/twin"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/printsim"
)

func trainModel(t testing.TB, runs ...recording.Run) detect.Model {
	t.Helper()
	model, err := twin.Method{}.Train(t.Context(), runs, detect.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func checkRun(t testing.TB, model detect.Model, run recording.Run) detect.Result {
	t.Helper()
	result, err := detect.CheckRun(model, run)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// assertVerdict checks the verdict, and that there is a notice of each kind.
func assertVerdict(t *testing.T, result detect.Result, verdict detect.Verdict, notices ...string) {
	t.Helper()
	if result.Verdict != verdict {
		t.Errorf("the verdict is %s, expected %s: %+v %q", result.Verdict, verdict, result.Alerts, result.NotChecked)
	}
	for _, kind := range notices {
		if !slices.ContainsFunc(result.Notices, func(notice detect.Notice) bool { return notice.Kind == kind }) {
			t.Errorf("there is no %s notice among %+v", kind, result.Notices)
		}
	}
}

// testPrinter is a simulated printer with its training prints and their model.
type testPrinter struct {
	setup printsim.Setup
	runs  []recording.Run
	model detect.Model
}

var trainedPrinters sync.Map

// getTrainedPrinter trains on a kind of printer once for all tests.
func getTrainedPrinter(t testing.TB, name string) *testPrinter {
	t.Helper()
	if known, ok := trainedPrinters.Load(name); ok {
		return known.(*testPrinter)
	}
	r := &testPrinter{setup: testenv.Must(printsim.NewSetup(name, 1))}
	for seed, shape := range []printsim.Shape{printsim.Box, printsim.Cylinder, printsim.Posts, printsim.Box} {
		r.runs = append(r.runs, r.record(printsim.Config{Seed: uint64(seed), Part: printsim.Part{Shape: shape}}).Run)
	}
	r.model = trainModel(t, r.runs...)
	trainedPrinters.Store(name, r)
	return r
}

// record runs a print. Unless the config says otherwise, it is of a part that was not trained on.
func (r *testPrinter) record(config printsim.Config) printsim.Recording {
	config.Setup = r.setup
	if config.Part.Shape == "" {
		config.Part.Shape, config.Part.Minutes = printsim.Cone, 20
		config.Seed += 100
	}
	return testenv.Must(printsim.Record(config))
}

// editSamples returns a copy of a run with each sample changed, or dropped if change returns false.
func editSamples(run recording.Run, change func(*recording.Sample) bool) recording.Run {
	samples := make([]recording.Sample, 0, len(run.Samples))
	for _, sample := range run.Samples {
		if change(&sample) {
			samples = append(samples, sample)
		}
	}
	slices.SortStableFunc(samples, func(a, b recording.Sample) int { return cmp.Compare(a.Time, b.Time) })
	run.Samples = samples
	return run
}

func meterOnly(run recording.Run) recording.Run {
	run.MeterOnly = true
	return editSamples(run, func(s *recording.Sample) bool { return s.Source == recording.Meter })
}

func withoutJob(run recording.Run) recording.Run {
	run.Job = nil
	return run
}

// decimateMeter keeps one reading of the meter in so many seconds.
func decimateMeter(seconds float64) func(recording.Run) recording.Run {
	return func(run recording.Run) recording.Run {
		next := 0.0
		return editSamples(run, func(s *recording.Sample) bool {
			if s.Source != recording.Meter || s.Time < next {
				return s.Source != recording.Meter
			}
			next = s.Time + seconds - 0.1
			return true
		})
	}
}

func mapRuns(runs []recording.Run, change func(recording.Run) recording.Run) (changed []recording.Run) {
	for _, run := range runs {
		changed = append(changed, change(run))
	}
	return changed
}
