package cycle

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/detect/detecttest"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

// applyDeadband keeps the samples that differ from the last one kept by more than a deadband.
func applyDeadband(run recording.Run, deadband float64) recording.Run {
	kept := run.Samples[:1:1]
	for _, sample := range run.Samples {
		if floats.Distance(sample.Values, kept[len(kept)-1].Values, 2) > deadband {
			kept = append(kept, sample)
		}
	}
	return withSamples(run, kept)
}

func TestReportOnChange(t *testing.T) {
	waiting := task{acceleration: 1500, rate: 20, resolution: 0.01, scatter: 0.01, jitter: 0.002, points: []waypoint{
		{at: point{450, -150, 400}, speed: 200, wait: 1, extraWait: 5},
		{at: point{450, 150, 400}, speed: 200, wait: 0.4},
		{at: point{520, 150, 300}, speed: 100, wait: 2},
	}}
	training, full := applyDeadband(waiting.record(1, 25), 0), waiting.record(2, 20)
	m, run := train(t, Method{}, training), applyDeadband(full, 0)
	if result := expectClean(t, m, run); result.Coverage < 0.95 || len(result.Notices) > 0 {
		t.Errorf("the waits count as gaps: %+v %+v", result.Assessment, result.Notices)
	}
	expectClean(t, m, full)

	// Whole cycles go by unseen, from a wait to the same wait.
	var waits []int
	for row, sample := range run.Samples[:len(run.Samples)-1] {
		if sample.Values[2] < 301 && run.Samples[row+1].Time > sample.Time+1 {
			waits = append(waits, row+1)
		}
	}
	for name, blind := range map[string]recording.Run{
		"an outage":         withSamples(run, run.Samples[:waits[3]], run.Samples[waits[13]:]),
		"a feed that stops": withSamples(run, run.Samples[:waits[13]], []recording.Sample{{Time: run.Samples[waits[13]].Time + 100}}),
	} {
		if result := check(t, m, blind); result.Verdict != detect.Inconclusive {
			t.Errorf("%s: %+v %+v", name, result.Assessment, result.Alerts)
		}
	}

	waiting.points[2].at[2] -= 0.3
	moved := applyDeadband(waiting.record(3, 4), 0)
	if alert := expectAlert(t, check(t, m, moved), detect.Path); !strings.Contains(alert.Message, "mm low") {
		t.Errorf("a stop that is 0.3 mm low gives %q", alert.Message)
	}
	detecttest.Contract(t, Method{}, []recording.Run{training}, moved)
}

func TestCellReportedOnChange(t *testing.T) {
	testenv.SkipUnlessLong(t)
	for _, deadband := range []float64{0.1, 0.5} {
		t.Run(fmt.Sprint(deadband), func(t *testing.T) {
			thinned := func(runs []recording.Run) []recording.Run {
				return mapSlice(runs, func(run recording.Run) recording.Run { return applyDeadband(run, deadband) })
			}
			m := train(t, Method{}, thinned(loadShared(t, "cell", "train/*"))...)
			for _, run := range thinned(cleanCellRuns(t)) {
				expectClean(t, m, run)
			}
			for _, run := range thinned(loadShared(t, "cell", "test/*-case[24]")) {
				if alerts := check(t, m, run).Alerts; !slices.ContainsFunc(alerts, func(a detect.Alert) bool { return a.Cause == detect.Path }) {
					t.Errorf("a drop point moved by 8.2 mm gives %+v", alerts)
				}
			}
		})
	}
}
