// Package detecttest tests every method against one contract.
package detecttest

import (
	"bytes"
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

// Contract checks what the server and the fleet rely on: training is deterministic, and neither
// storing the model nor saving and restoring the monitor changes a finding. The tampered run must
// raise an alert.
func Contract(t *testing.T, method detect.Method, training []recording.Run, tampered recording.Run) {
	t.Helper()
	model, stored := trainModel(t, method, training)
	if _, again := trainModel(t, method, training); !bytes.Equal(stored, again) {
		t.Error("training twice gave different models")
	}
	expected, err := detect.CheckRun(model, tampered, requireFiniteReadings(t))
	testenv.Check(t, err)
	if expected.Verdict != detect.Tampered {
		t.Fatalf("the tampered run is %s", expected.Verdict)
	}
	_, err = json.Marshal(expected)
	testenv.Check(t, err)

	decoded, err := method.Decode(stored)
	testenv.Check(t, err)
	alerts, assessment := checkWithRestarts(t, decoded, tampered)
	if !reflect.DeepEqual(alerts, expected.Alerts) || !reflect.DeepEqual(assessment, expected.Assessment) {
		t.Errorf("stored and restored:\n got %+v %+v\nexpected %+v %+v", assessment, alerts, expected.Assessment, expected.Alerts)
	}
	for _, invalid := range []string{"", "null", "{}", string(stored[:len(stored)/2])} {
		if _, err := method.Decode([]byte(invalid)); err == nil {
			t.Errorf("Decode accepted the invalid model %.20q", invalid)
		}
	}
}

func trainModel(t *testing.T, method detect.Method, runs []recording.Run) (detect.Model, []byte) {
	t.Helper()
	model, err := method.Train(t.Context(), runs, detect.Options{Seed: 1})
	testenv.Check(t, err)
	stored, err := json.Marshal(model)
	testenv.Check(t, err)
	return model, stored
}

func requireFiniteReadings(t *testing.T) detect.Watcher {
	return func(time float64, step *detect.Step) {
		r := step.Reading
		sum := r.Score + r.Expected + r.Measured + r.Progress + r.Position[0] + r.Position[1] + r.Position[2]
		if math.IsNaN(sum) || math.IsInf(sum, 0) {
			t.Fatalf("the reading at %v is not finite: %+v", time, r)
		}
	}
}

// checkWithRestarts replaces the monitor by a restored one many times along the run, and overwrites
// each sample after use to expose a detector that keeps it.
func checkWithRestarts(t *testing.T, model detect.Model, run recording.Run) ([]detect.Alert, detect.Assessment) {
	t.Helper()
	const restartCount = 40
	monitor, err := detect.NewMonitor(model, "", run.Header)
	testenv.Check(t, err)
	var alerts []detect.Alert
	for i, sample := range run.Samples {
		if i%(len(run.Samples)/restartCount+1) == 0 {
			saved, err := monitor.Save()
			testenv.Check(t, err)
			monitor, err = detect.NewMonitor(model, "", run.Header)
			testenv.Check(t, err)
			testenv.Check(t, monitor.Restore(saved))
		}
		sample.Values = slices.Clone(sample.Values)
		step, err := monitor.Observe(&sample)
		testenv.Check(t, err)
		alerts = append(alerts, step.Alerts...)
		step.Revise(alerts)
		clear(sample.Values)
	}
	step, err := monitor.Finish()
	testenv.Check(t, err)
	step.Revise(alerts)
	return append(alerts, step.Alerts...), monitor.Assess()
}
