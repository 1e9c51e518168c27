package twin_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/capture/capturetest"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/printer/twin"
)

// scenarioResult is what a capture of real Klipper and Moonraker must give.
type scenarioResult struct {
	// causes lists the alerts in order, and message is part of the first one or of a notice.
	causes  []detect.Cause
	message string
	// notChecked is part of what the result must say that it could not check.
	notChecked string
	// isUnfinished says that the first run cannot be clean, and needsTraining that a prior cannot show the change.
	isUnfinished, needsTraining bool
}

var scenarioResults = map[string]scenarioResult{
	"speed-factor":             {causes: []detect.Cause{detect.Timing}, message: "speed factor is 125 %"},
	"flow-factor":              {causes: []detect.Cause{detect.Extrusion}, message: "flow factor is 50 %"},
	"macro-edited":             {causes: []detect.Cause{detect.Extrusion}, message: "flow factor is 60 %"},
	"config-rotation-distance": {causes: []detect.Cause{detect.Config}, message: "rotation_distance", needsTraining: true},
	"config-max-accel":         {message: "max_accel", needsTraining: true},
	// The Z offset is set after the second layer.
	"fan-and-z-offset": {causes: []detect.Cause{detect.Config, detect.Fan}, message: "part fan is 0 %"},
	// The nozzle reads as if warm from an earlier print, and rests for too short a time to show otherwise.
	"nozzle-sensor-offset":     {notChecked: "nozzle's heat-up"},
	"operator-tweak":           {causes: []detect.Cause{detect.Nozzle}, message: "220 °C, where the job needs 215 °C"},
	"two-changes":              {causes: []detect.Cause{detect.Nozzle, detect.Bed}},
	"bed-change-after-pause":   {causes: []detect.Cause{detect.Bed}},
	"pause-on-alert":           {causes: []detect.Cause{detect.Nozzle, detect.Bed}},
	"exclude-object":           {message: "copy_1"},
	"exclude-object-late":      {message: "copy_1"},
	"exclude-last-object":      {message: "copy_2"},
	"pause-during-start-macro": {isUnfinished: true},
	"cancel-reprint":           {isUnfinished: true},
	"firmware-restart":         {isUnfinished: true},
	"emergency-stop":           {isUnfinished: true},
	"plug-frozen":              {isUnfinished: true},
}

func TestCapturesOfRealKlipper(t *testing.T) {
	testenv.SkipUnlessLong(t)
	models := map[string]detect.Model{"untrained": twin.NewPrior(), "trained": trainModel(t, capturetest.Replay(t, "plain-bracket")...)}
	for _, scenario := range capturetest.Scenarios(t) {
		t.Run(scenario, func(t *testing.T) {
			for index, run := range capturetest.Replay(t, scenario) {
				for name, model := range models {
					expected, result := scenarioResults[scenario], checkRun(t, model, run)
					if expected.needsTraining && name == "untrained" {
						expected = scenarioResult{}
					}
					var causes []detect.Cause
					var messages []string
					for _, alert := range result.Alerts {
						causes, messages = append(causes, alert.Cause), append(messages, alert.Message)
						if alert.Cause == detect.Config && alert.Unit == "mm" && alert.Layer <= 2 {
							t.Errorf("baby-stepping raised %+v", alert)
						}
					}
					for _, notice := range result.Notices {
						messages = append(messages, notice.Message)
					}
					isRight := slices.Equal(slices.Compact(causes), expected.causes) && strings.Contains(strings.Join(messages, " "), expected.message) &&
						strings.Contains(strings.Join(result.NotChecked, " "), expected.notChecked)
					if !isRight || expected.isUnfinished && index == 0 && result.Verdict != detect.Inconclusive {
						t.Errorf("%s, run %d: %s with %v %q, expected %+v", name, index+1, result.Verdict, causes, messages, expected)
					}
					if len(expected.causes) == 0 && !expected.isUnfinished && result.Verdict != detect.Clean && name == "trained" {
						t.Errorf("%s, run %d: %s: %q", name, index+1, result.Verdict, result.NotChecked)
					}
				}
			}
		})
	}
}
