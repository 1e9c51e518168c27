package cycle

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
	"github.com/tellwatt/tellwatt/robot/kinematics"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

func loadArm(t testing.TB, name string) *kinematics.Arm {
	t.Helper()
	arm, err := kinematics.Load(name)
	testenv.Check(t, err)
	return arm
}

// loadShared loads the real recordings that match a pattern.
func loadShared(t testing.TB, set, pattern string) []recording.Run {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(testenv.Shared(t, "robots", set), pattern+".csv.gz"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no recordings match %s: %v", pattern, err)
	}
	return mapSlice(paths, func(path string) recording.Run {
		run, err := fileio.Load(path, fileio.Options{})
		testenv.Check(t, err)
		return run
	})
}

func record(t testing.TB, script robotsim.Script) *robotsim.Recording {
	t.Helper()
	r, err := robotsim.Record(script)
	testenv.Check(t, err)
	return r
}

// simulate records clean cycles.
func simulate(t testing.TB, config robotsim.Config, seed uint64, cycles int) recording.Run {
	t.Helper()
	config.Seed = seed
	return record(t, robotsim.Script{Config: config, CleanCycles: cycles}).Run
}

func train(t testing.TB, method Method, runs ...recording.Run) detect.Model {
	t.Helper()
	m, err := method.Train(t.Context(), runs, detect.Options{})
	testenv.Check(t, err)
	return m
}

func check(t testing.TB, m detect.Model, run recording.Run, watchers ...detect.Watcher) detect.Result {
	t.Helper()
	result, err := detect.CheckRun(m, run, watchers...)
	testenv.Check(t, err)
	return result
}

func expectClean(t testing.TB, m detect.Model, run recording.Run) detect.Result {
	t.Helper()
	result := check(t, m, run)
	if result.Verdict != detect.Clean {
		t.Errorf("a clean run is %s: %+v %v", result.Verdict, result.Alerts, result.NotChecked)
	}
	return result
}

// expectAlert requires exactly one alert, of a cause.
func expectAlert(t testing.TB, result detect.Result, cause detect.Cause) detect.Alert {
	t.Helper()
	if len(result.Alerts) != 1 || result.Alerts[0].Cause != cause {
		t.Fatalf("expected one %s alert, got %+v", cause, result.Alerts)
	}
	return result.Alerts[0]
}

// editSamples returns a copy of a run with each sample changed.
func editSamples(run recording.Run, edit func(row int, sample *recording.Sample)) recording.Run {
	run.Samples = slices.Clone(run.Samples)
	for i := range run.Samples {
		run.Samples[i].Values = slices.Clone(run.Samples[i].Values)
		edit(i, &run.Samples[i])
	}
	return run
}

func withSamples(run recording.Run, parts ...[]recording.Sample) recording.Run {
	run.Samples = slices.Concat(parts...)
	return run
}

// point is a tool position, for the tests' own geometry.
type point [3]float64

func (p *point) add(factor float64, q *point) { floats.AddScaled(p[:], factor, q[:]) }
func (p *point) minus(q *point) point         { return point(vector(p[:]).minus(q[:])) }
func (p *point) times(factor float64) point   { return point(vector(p[:]).scaled(factor)) }
func (p *point) dot(q *point) float64         { return floats.Dot(p[:], q[:]) }
func (p *point) norm() float64                { return vector(p[:]).norm() }
func (p *point) distance(q *point) float64    { return vector(p[:]).distance(q[:]) }

var trainPositionModel = sync.OnceValues(func() (detect.Model, error) {
	clean := testenv.Must(robotsim.Record(robotsim.Script{Config: robotsim.Config{Feed: robotsim.Position, Seed: 1}, CleanCycles: 40}))
	return Method{}.Train(context.Background(), []recording.Run{clean.Run}, detect.Options{})
})

// positionModel returns the model of 40 simulated pick-and-place cycles that tests share.
func positionModel(t *testing.T) detect.Model {
	t.Helper()
	m, err := trainPositionModel()
	testenv.Check(t, err)
	return m
}
