// Package robottest holds what the tests of the paper's methods share.
package robottest

import (
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

// Clean returns a training set of one simulated run.
func Clean(config robotsim.Config, cycles int) []recording.Run {
	return []recording.Run{testenv.Must(robotsim.Record(robotsim.Script{Config: config, CleanCycles: cycles})).Run}
}

// RecordAttack returns a run of ten clean cycles and five under an attack. Its noise is not Clean's.
func RecordAttack(config robotsim.Config, attack robotsim.Attack) *robotsim.Recording {
	config.Seed += 1000
	return testenv.Must(robotsim.Record(robotsim.Script{Config: config, CleanCycles: 10, Attack: attack, AttackCycles: 5}))
}

// Train returns a method's model of some runs.
func Train(t testing.TB, method detect.Method, runs []recording.Run) detect.Model {
	t.Helper()
	model, err := method.Train(t.Context(), runs, detect.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return model
}

// ExpectVerdict checks a run, and fails unless it gets the verdict.
func ExpectVerdict(t *testing.T, model detect.Model, run recording.Run, expected detect.Verdict) detect.Result {
	t.Helper()
	result, err := detect.CheckRun(model, run)
	if err != nil || result.Verdict != expected {
		t.Fatalf("got %+v, %v, with the alerts %+v; expected %s", result.Assessment, err, result.Alerts, expected)
	}
	return result
}

// ExpectCaught fails unless the first alert comes within some seconds after the onset.
func ExpectCaught(t *testing.T, model detect.Model, run *robotsim.Recording, within float64) {
	t.Helper()
	first := ExpectVerdict(t, model, run.Run, detect.Tampered).Alerts[0]
	if delay := first.Time - run.Intervals[0].Start; delay < 0 || delay > within {
		t.Errorf("%v s after the onset: %s", delay, first.Message)
	}
}

// Rows returns the values of a run's samples.
func Rows(samples []recording.Sample) [][]float64 {
	rows := make([][]float64, len(samples))
	for i, sample := range samples {
		rows[i] = sample.Values
	}
	return rows
}
