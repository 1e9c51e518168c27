package detect_test

import (
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/detect/detecttest"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

var limit = detecttest.Limit{Highest: 10}

func ExampleMonitor() {
	run := detecttest.Heights(9, 10, 12)
	monitor, err := detect.NewMonitor(detecttest.Limit{Highest: 10}, "monday", run.Header)
	if err != nil {
		log.Fatal(err)
	}
	for _, sample := range run.Samples {
		step, err := monitor.Observe(&sample)
		if err != nil {
			log.Fatal(err)
		}
		for _, alert := range step.Alerts {
			fmt.Println(alert.Time, alert.Cause, alert.Size, alert.Unit)
		}
	}
	fmt.Println(monitor.Assess().Verdict)
	// Output:
	// 2 path 2 mm
	// tampered
}

func TestContract(t *testing.T) {
	detecttest.Contract(t, detecttest.Limit{}, []recording.Run{detecttest.Heights(9, 10)}, detecttest.Heights(9, 12, 12, 9, 13))
}

func TestCallerTicksDoNotAffectResult(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		file := detecttest.Heights(rapid.SliceOfN(rapid.Float64Range(5, 11), 1, 30).Draw(t, "heights")...)
		live := recording.Run{Header: file.Header}
		now := 0.0
		for i := range file.Samples {
			for range rapid.IntRange(0, 4).Draw(t, "ticks") {
				now += rapid.Float64Range(0, 40).Draw(t, "silence")
				live.Samples = append(live.Samples, recording.Sample{Time: now})
			}
			file.Samples[i].Time = now
			live.Samples = append(live.Samples, file.Samples[i])
		}
		expected, expectedErr := detect.CheckRun(limit, file)
		got, err := detect.CheckRun(limit, live)
		if err != nil || expectedErr != nil || !reflect.DeepEqual(got, expected) {
			t.Fatalf("live %+v, %v; from the file %+v, %v", got, err, expected, expectedErr)
		}
	})
}

func TestVerdicts(t *testing.T) {
	withGap := func(run recording.Run) recording.Run {
		run.Samples[1].Time = 1e9
		return run
	}
	noJob := recording.Run{Kind: recording.Printer, Samples: []recording.Sample{{Source: recording.Meter}}}
	for name, c := range map[string]struct {
		run      recording.Run
		expected detect.Verdict
		reason   string
	}{
		"watched":                     {detecttest.Heights(9, 9), detect.Clean, ""},
		"blind":                       {withGap(detecttest.Heights(9, 9)), detect.Inconclusive, "Only 0 %"},
		"an alert outranks blindness": {withGap(detecttest.Heights(9, 12)), detect.Tampered, "Only 0 %"},
		"no trusted job":              {noJob, detect.Inconclusive, "no trusted job"},
	} {
		got, err := detect.CheckRun(limit, c.run)
		if err != nil || got.Verdict != c.expected || !strings.Contains(strings.Join(got.NotChecked, " "), c.reason) {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}

func TestAlertsAtOneTimeHaveTheirOwnIDs(t *testing.T) {
	run := detecttest.Heights(12, 9, 12)
	run.Samples[1].Time, run.Samples[2].Time = 0, 0
	got, err := detect.CheckRun(limit, run)
	if err != nil || len(got.Alerts) != 2 || got.Alerts[0].ID == got.Alerts[1].ID {
		t.Errorf("%+v, %v", got.Alerts, err)
	}
}

func TestMalformedSampleIsDroppedWithOneNotice(t *testing.T) {
	for expected, malformed := range map[string]recording.Sample{
		"time -1.000":      {Time: -1, Source: recording.Arm},
		"time NaN":         {Time: math.NaN(), Source: recording.Arm},
		"not from a robot": {Time: 1, Source: recording.Meter},
		"has 2 values":     {Time: 1, Source: recording.Arm, Values: []float64{1, 2}},
		"not a finite":     {Time: 1, Source: recording.Arm, Values: []float64{math.NaN()}},
	} {
		run := detecttest.Heights(12, 9, 12)
		run.Samples = slices.Insert(run.Samples, 2, malformed, malformed)
		got, err := detect.CheckRun(limit, run)
		if err != nil || len(got.Alerts) != 2 || len(got.Notices) != 1 || !strings.Contains(got.Notices[0].Message, expected) {
			t.Errorf("%s: %+v, %v", expected, got, err)
		}
	}
}

func TestSamplesWithInvalidTimesReduceCoverage(t *testing.T) {
	run := detecttest.Heights(9, 9, 9, 9)
	run.Samples[2].Time, run.Samples[3].Time = -2, -1
	if got := testenv.Must(detect.CheckRun(limit, run)); got.Verdict != detect.Inconclusive || got.Coverage != 0.5 {
		t.Errorf("%+v", got)
	}
}

// observerModel passes each sample to a function, and then to a Limit detector.
type observerModel struct {
	detect.Model
	detect.Detector
	observe func(*recording.Sample, *detect.Step)
}

func (m observerModel) Start(header recording.Header) (_ detect.Detector, err error) {
	m.Detector, err = limit.Start(header)
	return m, err
}

func (m observerModel) Observe(sample *recording.Sample, step *detect.Step) error {
	m.observe(sample, step)
	return m.Detector.Observe(sample, step)
}

func TestMalformedClaimsDoNotReachDetector(t *testing.T) {
	path := filepath.Join(t.TempDir(), "job.gcode")
	testenv.Check(t, os.WriteFile(path, []byte("G28\nG1 X10 E1\n"), 0o600))
	claims := recording.NewClaims()
	claims.Fan, claims.BedDuty = 0.5, 7
	run := recording.Run{Kind: recording.Printer, Job: testenv.Must(gcode.Open(path, gcode.Options{})), Samples: []recording.Sample{
		{Source: recording.Meter, Watts: math.NaN()},
		{Source: recording.Host, Report: recording.Report{Line: 3, Nozzle: math.Inf(1), Bed: 60, Claims: claims}},
	}}
	var observed []recording.Sample
	got := testenv.Must(detect.CheckRun(observerModel{observe: func(s *recording.Sample, _ *detect.Step) { observed = append(observed, *s) }}, run))
	if len(observed) != 1 || len(got.Notices) != 4 || claims.BedDuty != 7 {
		t.Fatalf("observed %+v with notices %+v", observed, got.Notices)
	}
	if r := observed[0].Report; r.Line != 0 || !math.IsNaN(r.Nozzle) || r.Bed != 60 || !math.IsNaN(r.Claims.BedDuty) || r.Claims.Fan != 0.5 {
		t.Errorf("observed %+v with claims %+v", r, r.Claims)
	}
}

func TestDetectorPanicFailsRunAndKeepsEarlierAlerts(t *testing.T) {
	model := observerModel{observe: func(s *recording.Sample, _ *detect.Step) { _ = []int{0}[int(s.Time)] }}
	if _, err := detect.CheckRun(model, detecttest.Heights(9, 9)); err == nil || !strings.Contains(err.Error(), "panicked") {
		t.Errorf("without an alert: %v", err)
	}
	got := testenv.Must(detect.CheckRun(model, detecttest.Heights(12, 9)))
	if got.Verdict != detect.Tampered || len(got.Alerts) != 1 || !strings.Contains(got.NotChecked[0], "panicked") {
		t.Errorf("after an alert: %+v", got)
	}
}

func TestCheckpointWithRenamedFieldOrOtherVersionIsRefused(t *testing.T) {
	type original struct{ Alerts int }
	type renamed struct{ AlertCount int }
	data := testenv.Must(detect.EncodeState(1, &original{3}))
	if restored := testenv.Must(detect.DecodeState[original](1, data)); restored.Alerts != 3 {
		t.Errorf("restored %+v", restored)
	}
	_, renamedErr := detect.DecodeState[renamed](1, data)
	_, versionErr := detect.DecodeState[original](2, data)
	monitorErr := testenv.Must(detect.NewMonitor(limit, "", detecttest.Heights().Header)).Restore(data)
	for _, err := range []error{renamedErr, versionErr, monitorErr} {
		if !errors.Is(err, detect.ErrCheckpointVersion) {
			t.Errorf("got %v, expected ErrCheckpointVersion", err)
		}
	}
}

func TestRevisionUpdatesEarlierAlert(t *testing.T) {
	model := observerModel{observe: func(s *recording.Sample, step *detect.Step) {
		if s.Time == 2 {
			step.Revisions = append(step.Revisions, detect.Alert{Time: 1, Cause: detect.Path, Size: 7})
		}
	}}
	if got := testenv.Must(detect.CheckRun(model, detecttest.Heights(9, 12, 12))); len(got.Alerts) != 1 || got.Alerts[0].Size != 7 {
		t.Errorf("%+v", got.Alerts)
	}
}
