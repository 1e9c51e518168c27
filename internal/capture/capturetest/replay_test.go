package capturetest

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/internal/capture"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

// expectation lists how a scenario differs from one untouched print. Its values come from the
// captures' README and from their motion_report object, to which the driver does not subscribe.
type expectation struct {
	// runs has each run's states and end reason.
	runs string
	// claims has the last speed factor, flow factor, Z offset and excluded objects.
	claims string
	// filament is the extruder's travel in mm.
	filament       float64
	setting, value string
	// isQuick includes the scenario in the default test run.
	isQuick bool
}

const (
	finishedRun = "running finished: finished"
	pausedRun   = "running paused running finished: finished"
)

var expectations = map[string]expectation{
	"back-to-back":             {runs: finishedRun + "; " + finishedRun},
	"bed-change-after-pause":   {runs: pausedRun},
	"cancel-reprint":           {runs: "running stopped: cancelled; " + finishedRun, isQuick: true},
	"config-max-accel":         {setting: "printer.max_accel", value: "5000", isQuick: true},
	"config-rotation-distance": {setting: "extruder.rotation_distance", value: "24"},
	"emergency-stop":           {runs: "running stopped: failed", isQuick: true},
	"exclude-object":           {claims: "1 1 0 [LUG_STL_ID_0_COPY_1]"},
	"fan-and-z-offset":         {claims: "1 1 0.15 []"},
	"firmware-restart":         {runs: "running stopped: failed", isQuick: true},
	"flow-factor":              {claims: "1 0.5 0 []", filament: 274.518, isQuick: true},
	"idle-timeout-in-pause":    {runs: pausedRun},
	"macro-edited":             {claims: "1 0.6 0 []", filament: 266.208},
	"moonraker-down":           {isQuick: true},
	"pause-during-start-macro": {runs: "running paused stopped: cancelled"},
	"pause-on-alert":           {runs: "running paused running stopped: cancelled"},
	"pause-resume":             {runs: "running paused running paused running finished: finished"},
	"plain-lugs-2":             {runs: pausedRun},
	"speed-factor":             {claims: "1.25 1 0 []"},
}

func TestReplayEveryScenario(t *testing.T) {
	names := Scenarios(t)
	if len(names) < len(expectations) {
		t.Fatalf("found only the scenarios %q", names)
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			expected := expectations[name]
			if !expected.isQuick {
				testenv.SkipUnlessLong(t)
			}
			result := ReplayEvents(t, name)
			var summaries []string
			for _, run := range result.Runs {
				summaries = append(summaries, checkRun(t, run, expected))
			}
			if got := strings.Join(summaries, "; "); got != cmp.Or(expected.runs, finishedRun) {
				t.Errorf("runs are %q, expected %q", got, cmp.Or(expected.runs, finishedRun))
			}
			// An outage of 200 s takes about 25 attempts, and a restart of Klipper 5.
			if limit := 12; result.ConnectionCount > limit && (name != "moonraker-down" || result.ConnectionCount > 3*limit) {
				t.Errorf("the driver connected %d times", result.ConnectionCount)
			}
		})
	}
}

// checkRun checks one run, and returns its states and end reason.
func checkRun(t *testing.T, run Run, expected expectation) string {
	t.Helper()
	if run.Job == nil || run.HostJob != run.Job || run.Config == nil || run.Config.Settings[expected.setting] != expected.value {
		t.Fatalf("header is %+v with config %+v", run.Header, run.Config)
	}
	var states []string
	var lines []int
	var lastClaims *recording.Claims
	var lastStateTime, lastMeterTime float64
	for _, sample := range run.Samples {
		if sample.State != recording.Unannounced {
			states, lastStateTime = append(states, sample.State.String()), sample.Time
		}
		if sample.Report.Line > 0 {
			lines = append(lines, sample.Report.Line)
		}
		if claims := sample.Report.Claims; claims != nil && !math.IsNaN(claims.Filament+claims.NozzleDuty+claims.BedDuty+claims.Fan) {
			lastClaims = claims
		}
		if sample.Source == recording.Meter {
			lastMeterTime = sample.Time
		}
	}
	if isComplete := slices.Max(lines) == run.Job.Info().Lines; !slices.IsSorted(lines) || isComplete != (run.Reason == capture.Finished) {
		t.Errorf("lines are %v", slices.Compact(lines))
	}
	if hasFault := len(run.Notices) == 1 && run.Notices[0].Kind == "shutdown"; hasFault != (run.Reason == capture.Failed) || !hasFault && len(run.Notices) > 0 {
		t.Errorf("notices are %+v", run.Notices)
	}
	// Most captures end about 25 s after their print.
	if tail := lastMeterTime - lastStateTime; tail > 75 || tail < 10 && !strings.Contains(expected.runs, ";") {
		t.Errorf("the meter's samples end %.0f s after the print", tail)
	}
	if c := lastClaims; c != nil || expected.claims != "" {
		got := fmt.Sprint(c.SpeedFactor, c.FlowFactor, c.ZOffset, c.Excluded)
		if got != cmp.Or(expected.claims, "1 1 0 []") || math.Abs(c.Filament-cmp.Or(expected.filament, c.Filament)) > 0.01 {
			t.Errorf("the last claims are %+v", *c)
		}
	}
	return strings.Join(states, " ") + ": " + string(run.Reason)
}
