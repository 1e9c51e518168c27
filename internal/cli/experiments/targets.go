package experiments

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/detect"
)

// defaultMethod is the one that is held to the targets.
const defaultMethod = "cycle"

// Target is one thing that the default method should do, and whether it did.
type Target struct {
	Condition  string `json:"condition"`
	Experiment int    `json:"experiment"`
	Goal       string `json:"goal"`
	Measured   string `json:"measured"`
	Met        bool   `json:"met"`
}

// Targets holds the default method to its targets. A comparison is left out if its baseline was not run.
func (all Results) Targets() []Target {
	var targets []Target
	for _, r := range all.filter(func(r *Result) bool { return r.Method == defaultMethod }) {
		for _, target := range all.targetsOf(r) {
			target.Condition, target.Experiment = r.Condition, r.Experiment
			target.Measured = fmt.Sprintf("%s; %d of %d caught, false alarms: %d", target.Measured, len(r.Detections), r.attackCount(), r.FalseAlarms)
			target.Met = target.Met && r.detectedAll() && r.FalseAlarms == 0
			targets = append(targets, target)
		}
	}
	return targets
}

func (all Results) targetsOf(r *Result) []Target {
	switch r.Experiment {
	case offsetExperiment:
		return []Target{offsetTarget(r)}
	case speedExperiment:
		return speedTargets(r, all.baseline(r, "sar"))
	case sequenceExperiment:
		mean, _ := r.meanAndWorst(seconds)
		return []Target{{
			Goal: "0.15 s on average, cause `sequence`", Measured: fmt.Sprintf("%.2f s, %s", mean, strings.Join(r.causes(), ", ")),
			Met: mean <= 0.15 && r.hasOnlyCause(detect.Sequence),
		}}
	}
	return choiceTargets(r, all.baseline(r, "lstm"))
}

func (all Results) baseline(r *Result, method string) *Result {
	at := slices.IndexFunc(all, func(other *Result) bool {
		return other.Method == method && other.Condition == r.Condition && other.Experiment == r.Experiment
	})
	if at < 0 {
		return nil
	}
	return all[at]
}

func (r *Result) hasOnlyCause(cause detect.Cause) bool {
	return slices.Equal(r.causes(), []string{string(cause)})
}

func offsetTarget(r *Result) Target {
	goal, cycles := "in the first altered cycle", 1.0
	if r.Size == "0.1" {
		goal, cycles = "within three cycles", 3
	}
	_, worst := r.meanAndWorst(cycle)
	return Target{Goal: r.Size + " mm " + goal, Measured: fmt.Sprintf("cycle %.0f at worst", worst), Met: worst <= cycles}
}

func speedTargets(r, sar *Result) []Target {
	const rounding = 1e-9
	mean, worst := r.meanAndWorst(speedChange)
	targets := []Target{{Goal: "by +0.5 mm/s", Measured: fmt.Sprintf("+%.1f mm/s at worst", worst), Met: worst <= 0.5+rounding}}
	if sar == nil {
		return targets
	}
	half := Target{Goal: "at half of SAR's speed change", Measured: fmt.Sprintf("+%.2f mm/s on average, and SAR caught none", mean), Met: true}
	if baselineValue, _ := sar.meanAndWorst(speedChange); len(sar.Detections) > 0 {
		half.Measured, half.Met = fmt.Sprintf("+%.2f against +%.2f mm/s on average", mean, baselineValue), mean <= baselineValue/2+rounding
	}
	return append(targets, half)
}

func choiceTargets(r, lstm *Result) []Target {
	targets := []Target{{
		Goal: "every wrong choice, cause `logic`", Measured: fmt.Sprintf("%d of %d choices, %s", r.Flagged, r.WrongChoices, strings.Join(r.causes(), ", ")),
		Met: r.Flagged == r.WrongChoices && r.hasOnlyCause(detect.Logic),
	}}
	if lstm == nil {
		return targets
	}
	cycleValue, baselineValue := r.perTraining(r.Samples.FN), lstm.perTraining(lstm.Samples.FN)
	return append(targets, Target{Goal: "half of the LSTM's missed samples", Measured: fmt.Sprintf("%.0f against %.1f", cycleValue, baselineValue), Met: cycleValue <= baselineValue/2})
}
