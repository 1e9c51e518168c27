package robot_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/robot"
	"github.com/tellwatt/tellwatt/robot/internal/robottest"
	"github.com/tellwatt/tellwatt/robot/kinematics"
	"github.com/tellwatt/tellwatt/robot/sar"
	"github.com/tellwatt/tellwatt/robot/svm"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

func irb140() *kinematics.Arm { return testenv.Must(kinematics.Load(robotsim.ArmName)) }

func trained(t *testing.T, method sar.Method, config robotsim.Config) detect.Model {
	return robottest.Train(t, method, robottest.Clean(config, 60))
}

func cleanRun() recording.Run { return robottest.Clean(robotsim.Config{Seed: 7}, 30)[0] }

func editSamples(run recording.Run, edit func(i int, sample *recording.Sample)) recording.Run {
	for i := range run.Samples {
		edit(i, &run.Samples[i])
	}
	return run
}

// withStop has the arm stand still for some rows, in mid-move.
func withStop(run recording.Run, at, rows int) recording.Run {
	run.Samples = slices.Insert(run.Samples, at, slices.Repeat(run.Samples[at-1:at], rows)...)
	return editSamples(run, func(i int, sample *recording.Sample) { sample.Time = float64(i) / 10 })
}

func TestJointsAndPositionsAreInterchangeable(t *testing.T) {
	testenv.SkipUnlessLong(t)
	offset := robotsim.Attack{Kind: robotsim.Offset, Size: 10}
	for _, training := range []robotsim.Feed{robotsim.Joints, robotsim.Position} {
		model := trained(t, sar.Method{Arm: irb140()}, robotsim.Config{Feed: training})
		var times []float64
		for _, feed := range []robotsim.Feed{robotsim.Joints, robotsim.Position, robotsim.Both} {
			result := robottest.ExpectVerdict(t, model, robottest.RecordAttack(robotsim.Config{Feed: feed}, offset).Run, detect.Tampered)
			times = append(times, result.Alerts[0].Time)
		}
		if slices.Min(times) < 80 || slices.Max(times) != slices.Min(times) {
			t.Errorf("trained on %s, the first alerts come at %v", training, times)
		}
	}
}

func TestUsersThresholdCountsAxes(t *testing.T) {
	for axes, expected := range map[int]detect.Verdict{1: detect.Tampered, 2: detect.Tampered, 3: detect.Clean} {
		run := editSamples(cleanRun(), func(i int, sample *recording.Sample) {
			if i/10 == 100 {
				sample.Values[0], sample.Values[4] = sample.Values[0]+0.05, sample.Values[4]-0.05
			}
		})
		robottest.ExpectVerdict(t, trained(t, sar.Method{Axes: axes}, robotsim.Config{}), run, expected)
	}
}

func TestCyclesGetVerdicts(t *testing.T) {
	run := robottest.RecordAttack(robotsim.Config{}, robotsim.Attack{Kind: robotsim.Offset, Size: 10})
	cycles := robottest.ExpectVerdict(t, trained(t, sar.Method{}, robotsim.Config{}), run.Run, detect.Tampered).Cycles
	expected := slices.Concat([]detect.Verdict{detect.Inconclusive}, slices.Repeat([]detect.Verdict{detect.Clean}, 9), []detect.Verdict{detect.Tampered})
	for i, verdict := range expected {
		if cycles[i].Verdict != verdict || math.Abs(cycles[i].End-run.Cycles[i].End) > 0.2 {
			t.Errorf("cycle %d is %+v, expected %s until %v", i+1, cycles[i], verdict, run.Cycles[i].End)
		}
	}
}

func TestRoutineEventsRaiseNoAlert(t *testing.T) {
	model := trained(t, sar.Method{}, robotsim.Config{})
	cut := func(from, to int) recording.Run {
		run := cleanRun()
		run.Samples = slices.Delete(run.Samples, from, min(to, len(run.Samples)))
		return run
	}
	joggedRun := editSamples(cleanRun(), func(i int, sample *recording.Sample) {
		if sample.State = recording.Running; i/50 == 20 {
			sample.State, sample.Values[2] = recording.Manual, 0.01*float64(i%50)
		}
	})
	for name, test := range map[string]struct {
		run      recording.Run
		expected detect.Verdict
	}{
		"start in mid-cycle":  {cut(0, 33), detect.Clean},
		"one lost sample":     {cut(1000, 1001), detect.Clean},
		"short gap":           {cut(1000, 1040), detect.Clean},
		"long gap":            {cut(500, 2000), detect.Inconclusive},
		"too short":           {cut(60, 9999), detect.Inconclusive},
		"empty":               {cut(0, 9999), detect.Inconclusive},
		"long stop":           {withStop(cleanRun(), 990, 5000), detect.Clean},
		"stop at the end":     {withStop(cut(991, 9999), 991, 8), detect.Clean},
		"only standing":       {withStop(cut(1, 9999), 1, 5000), detect.Inconclusive},
		"parked off its path": {editSamples(cleanRun(), func(_ int, sample *recording.Sample) { clear(sample.Values) }), detect.Inconclusive},
		"jogged":              {joggedRun, detect.Clean},
		"faster feed":         {robottest.Clean(robotsim.Config{Rate: 125}, 12)[0], detect.Clean},
		"slower feed":         {robottest.Clean(robotsim.Config{Rate: 4}, 12)[0], detect.Inconclusive},
	} {
		t.Run(name, func(t *testing.T) { robottest.ExpectVerdict(t, model, test.run, test.expected) })
	}
}

func TestIdlingInTrainingDoesNotLoosenThresholds(t *testing.T) {
	training := withStop(robottest.Clean(robotsim.Config{}, 60)[0], 990, 30000)
	model := robottest.Train(t, sar.Method{}, []recording.Run{training})
	robottest.ExpectCaught(t, model, robottest.RecordAttack(robotsim.Config{}, robotsim.Attack{Kind: robotsim.Offset, Size: 5}), 3)
}

func TestFastFeedIsNoLessSensitive(t *testing.T) {
	testenv.SkipUnlessLong(t)
	config := robotsim.Config{Rate: 500, Feed: robotsim.Position}
	run := robottest.RecordAttack(config, robotsim.Attack{Kind: robotsim.Offset, Size: 5})
	for _, method := range []detect.Method{sar.Method{}, svm.Method{}} {
		robottest.ExpectCaught(t, robottest.Train(t, method, robottest.Clean(config, 40)), run, 3)
	}
}

func TestUnitMismatchesAreErrors(t *testing.T) {
	model := trained(t, sar.Method{}, robotsim.Config{})
	for expected, diagnoseUnits := range map[string]func(joints []float64){
		"degrees": func(joints []float64) {
			for i := range joints {
				joints[i] *= 180 / math.Pi
			}
		},
		"order": func(joints []float64) { joints[0], joints[2] = joints[2], joints[0] },
	} {
		run := editSamples(cleanRun(), func(_ int, sample *recording.Sample) { diagnoseUnits(sample.Values) })
		_, err := detect.CheckRun(model, run, func(_ float64, step *detect.Step) {
			if len(step.Alerts) > 0 {
				t.Errorf("%s: %+v", expected, step.Alerts)
			}
		})
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
	if _, err := model.Start(robottest.Clean(robotsim.Config{Feed: robotsim.Position}, 1)[0].Header); err == nil || !strings.Contains(err.Error(), "--robot") {
		t.Errorf("positions without an arm gave %v", err)
	}
}

// coasting predicts that each axis keeps its speed.
type coasting struct{}

func (coasting) Validate(*robot.Task) error  { return nil }
func (coasting) Describe(*robot.Task) string { return "Each axis keeps its speed." }

func (coasting) Start(task *robot.Task) robot.Comparison {
	return robot.Comparison{Memory: 3, Errors: task.Feed.Axes(), Compare: func(history *robot.History, errors []float64) robot.CheckLevel {
		last := history.Last(3)
		if last.Len() < 3 {
			return robot.NotChecked
		}
		for axis := range errors {
			errors[axis] = last.Row(2)[axis] - 2*last.Row(1)[axis] + last.Row(0)[axis]
		}
		return robot.FullyChecked
	}}
}

// Any predictor can be given the paper's detector.
func Example() {
	trainer := robot.Trainer[coasting]{Fit: func(*robot.Task, []robot.Series) (coasting, error) { return coasting{}, nil }}
	model := testenv.Must(trainer.Train(context.Background(), robottest.Clean(robotsim.Config{}, 20), detect.Options{}))
	fmt.Println(model.Describe().Learned[2])
	// Output: A cycle takes 7.827 s.
}
