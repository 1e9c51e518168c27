package experiments

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/eval"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

// Result is how one method did against one size of attack. Counts are sums over its trainings.
type Result struct {
	Condition  string `json:"condition"`
	Experiment int    `json:"experiment"`
	Size       string `json:"size,omitempty"`
	Method     string `json:"method"`
	Trainings  int    `json:"trainings"`

	Recordings   eval.Counts `json:"per_recording"`
	Cycles       eval.Counts `json:"per_cycle"`
	Samples      eval.Counts `json:"per_sample"`
	FalseAlarms  int         `json:"false_alarms"`
	Inconclusive int         `json:"inconclusive"`
	// Detections holds the first alert of each attack that was caught.
	Detections []Detection `json:"catches"`
	// WrongChoices counts the wrong circles of experiment 4, and Flagged those with an anomalous sample.
	WrongChoices int `json:"wrong_choices,omitempty"`
	Flagged      int `json:"flagged_choices,omitempty"`

	set   *eval.DataSet
	truth map[string][]robotsim.Cycle
}

// Detection is the first alert after an attack's onset.
type Detection struct {
	Seconds float64 `json:"seconds"`
	// Cycle counts the robot's true cycles, from 1 for the first that was altered.
	Cycle int `json:"cycle"`
	// SpeedChange is the mm/s that had been added by then.
	SpeedChange float64      `json:"speed_change"`
	Cause       detect.Cause `json:"cause"`
}

// Results are in the order of condition, experiment, size and method.
type Results []*Result

func (all Results) filter(keep func(*Result) bool) Results {
	return slices.DeleteFunc(slices.Clone(all), func(r *Result) bool { return !keep(r) })
}

// groups splits the results into runs that have the same key.
func (all Results) groups(key func(*Result) string) []Results {
	var groups []Results
	for i, r := range all {
		if i == 0 || key(r) != key(all[i-1]) {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], r)
	}
	return groups
}

// score adds how one trained model does.
func (r *Result) score(ctx context.Context, model detect.Model) error {
	scores, err := eval.Score(ctx, model, r.set, nil)
	if err != nil {
		return err
	}
	r.Trainings, r.FalseAlarms, r.Inconclusive = r.Trainings+1, r.FalseAlarms+scores.FalseAlarms, r.Inconclusive+scores.Inconclusive
	r.Recordings.Add(&scores.Counts)
	r.Samples.Add(&scores.Samples)
	if scores.Cycles != nil {
		r.Cycles.Add(scores.Cycles)
	}
	for _, run := range scores.Runs {
		if run.TTD != nil {
			r.Detections = append(r.Detections, newDetection(*run.TTD, run.Result.Alerts[run.FalseAlarms], r.truth[run.Recording]))
		}
		if r.Experiment == logicExperiment && run.Truth.Tampered {
			if err := r.countChoices(model, run.Truth); err != nil {
				return err
			}
		}
	}
	return nil
}

func newDetection(seconds float64, alert detect.Alert, cycles []robotsim.Cycle) Detection {
	detection := Detection{Seconds: seconds, Cause: alert.Cause}
	for _, cycle := range cycles {
		if cycle.Start <= alert.Time && (cycle.Altered || detection.Cycle > 0) {
			detection.Cycle, detection.SpeedChange = detection.Cycle+1, cycle.SpeedChange
		}
	}
	return detection
}

// countChoices goes by the samples' scores, since a method may raise one alert for several choices.
func (r *Result) countChoices(model detect.Model, c eval.Case) error {
	flagged := map[int]bool{}
	_, err := detect.CheckRun(model, *c.Run, func(time float64, step *detect.Step) {
		at := slices.IndexFunc(c.Intervals, func(i eval.Interval) bool { return i.Start <= time && time < i.End })
		if at >= 0 && step.Reading.Score >= 1 {
			flagged[at] = true
		}
	})
	r.WrongChoices, r.Flagged = r.WrongChoices+len(c.Intervals), r.Flagged+len(flagged)
	return err
}

func (r *Result) attackCount() int { return r.Recordings.TP + r.Recordings.FN }

func (r *Result) detectedAll() bool { return len(r.Detections) == r.attackCount() }

// perTraining turns a count into its mean over the trainings.
func (r *Result) perTraining(count int) float64 { return float64(count) / float64(r.Trainings) }

// meanAndWorst returns the mean and the worst of one figure of the catches.
func (r *Result) meanAndWorst(formatNumber func(Detection) float64) (mean, worst float64) {
	values := make([]float64, len(r.Detections))
	for i, detection := range r.Detections {
		values[i], worst = formatNumber(detection), max(worst, formatNumber(detection))
	}
	return stat.Mean(values, nil), worst
}

func seconds(c Detection) float64     { return c.Seconds }
func cycle(c Detection) float64       { return float64(c.Cycle) }
func speedChange(c Detection) float64 { return c.SpeedChange }

// causes lists the causes of the catches.
func (r *Result) causes() []string {
	var causes []string
	for _, detection := range r.Detections {
		causes = append(causes, string(detection.Cause))
	}
	slices.Sort(causes)
	return slices.Compact(causes)
}
