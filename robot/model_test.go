package robot_test

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/eval"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
	"github.com/tellwatt/tellwatt/robot"
	"github.com/tellwatt/tellwatt/robot/internal/robottest"
	"github.com/tellwatt/tellwatt/robot/kinematics"
	"github.com/tellwatt/tellwatt/robot/lstm"
	"github.com/tellwatt/tellwatt/robot/sar"
	"github.com/tellwatt/tellwatt/robot/svm"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

func methods(arm *kinematics.Arm) map[string]detect.Method {
	return map[string]detect.Method{"sar": sar.Method{Arm: arm}, "lstm": lstm.Method{Arm: arm, Window: 4, Batches: 20}, "svm": svm.Method{Arm: arm}}
}

func finite(t *testing.T) detect.Watcher {
	return func(_ float64, step *detect.Step) {
		if _, err := json.Marshal(step); err != nil {
			t.Fatalf("%v in %+v", err, step)
		}
	}
}

func TestPeriodHasSubsampleResolution(t *testing.T) {
	trainer := robot.Trainer[coasting]{Fit: func(*robot.Task, []robot.Series) (coasting, error) { return coasting{}, nil }}
	for _, config := range []robotsim.Config{{}, {Rate: 4}, {Rate: 250}, {Task: robotsim.Sweeps}, {Task: robotsim.Sweeps, Noise: 3}, {Task: robotsim.Circles}} {
		run := testenv.Must(robotsim.Record(robotsim.Script{Config: config, CleanCycles: 20}))
		task := testenv.Must(trainer.Train(t.Context(), []recording.Run{run.Run}, detect.Options{})).(*robot.Model[coasting]).Task
		expected := (run.Cycles[19].End - run.Cycles[0].Start) / 20
		if got := task.Period * task.Grid.Step; task.Repeats == (config.Task == robotsim.Circles) || task.Repeats && math.Abs(got-expected) > 0.004 {
			t.Errorf("%+v: repeats %v after %v s, expected %v", config, task.Repeats, got, expected)
		}
	}
}

func TestUnusableTrainingIsRefused(t *testing.T) {
	standing := editSamples(cleanRun(), func(_ int, sample *recording.Sample) { clear(sample.Values) })
	timeIndependent := editSamples(cleanRun(), func(_ int, sample *recording.Sample) { sample.Time = 5 })
	short, empty := cleanRun(), cleanRun()
	short.Samples, empty.Samples = short.Samples[:40], nil
	for name, method := range methods(nil) {
		for i, runs := range [][]recording.Run{nil, {standing}, {timeIndependent}, {short}, {empty}, {{}}, {cleanRun(), {}}} {
			if _, err := method.Train(t.Context(), runs, detect.Options{}); err == nil {
				t.Errorf("%s took case %d", name, i)
			}
		}
	}
}

func TestExtremeValuesGiveFiniteFindings(t *testing.T) {
	for name, method := range methods(irb140()) {
		model := robottest.Train(t, method, robottest.Clean(robotsim.Config{}, 8))
		run := editSamples(cleanRun(), func(i int, sample *recording.Sample) {
			if i > 500 && i%97 == 0 {
				sample.Values[i%6] = 1e12 // The Monitor drops larger values.
			}
		})
		if result, err := detect.CheckRun(model, run, finite(t)); err != nil || result.Verdict != detect.Tampered {
			t.Errorf("%s: %s, %v", name, result.Verdict, err)
		}
	}
}

// Each trial changes one number of a stored model, most often one that has a name.
func TestDamagedModelIsRefusedOrRuns(t *testing.T) {
	testenv.SkipUnlessLong(t)
	run, random := cleanRun(), rand.New(rand.NewPCG(1, 2))
	run.Samples = run.Samples[:180]
	for _, method := range methods(irb140()) {
		stored := testenv.Must(json.Marshal(robottest.Train(t, method, robottest.Clean(robotsim.Config{Feed: robotsim.Position}, 4))))
		numbers := regexp.MustCompile(`":\[?(-?[0-9][0-9.e+-]*)`).FindAllSubmatchIndex(stored, -1)
		for range 250 {
			at := numbers[random.IntN(len(numbers))]
			value := []string{"0", "-1", "1e-300", "1e300", "7", "999999", "1,1"}[random.IntN(7)]
			if model, err := method.Decode(slices.Concat(stored[:at[2]], []byte(value), stored[at[3]:])); err == nil {
				model.Describe()
				if result, err := detect.CheckRun(model, run, finite(t)); err == nil && result.Verdict == "" {
					t.Fatal("no verdict")
				}
			}
		}
	}
}

func TestRealRobots(t *testing.T) {
	testenv.SkipUnlessLong(t)
	score := func(name string, method detect.Method) *eval.Scores {
		set := testenv.Must(eval.ReadDataSet(testenv.Shared(t, "robots", name), fileio.Options{}))
		return testenv.Must(eval.Run(t.Context(), method, set, detect.Options{}))
	}
	if mh5 := score("mh5", svm.Method{Arm: testenv.Must(kinematics.Load("motoman-mh5"))}); mh5.F1 != 1 {
		t.Errorf("svm on the MH5: %+v", mh5.Confusion)
	}
	if cell := score("cell", sar.Method{}); cell.Inconclusive != len(cell.Runs) {
		t.Errorf("sar cannot predict waits for a conveyor, but gave %d verdicts", len(cell.Runs)-cell.Inconclusive)
	}
	// A fit that is not held stationary blows up on this data.
	model := robottest.Train(t, sar.Method{}, []recording.Run{loadMH5(t, "train", "clean-30.csv.gz")})
	testenv.Must(detect.CheckRun(model, loadMH5(t, "test", "clean-20.csv.gz"), func(row float64, step *detect.Step) {
		if miss := math.Abs(step.Reading.Expected - step.Reading.Measured); miss > 0.1 {
			t.Fatalf("the forecast of row %v is %v rad out", row, miss)
		}
	}))
}

func loadMH5(t *testing.T, directory, file string) recording.Run {
	return testenv.Must(fileio.Load(testenv.Shared(t, "robots", "mh5", directory, file), fileio.Options{}))
}

func BenchmarkCheck(b *testing.B) {
	run := cleanRun()
	for name, method := range map[string]detect.Method{"sar": sar.Method{}, "lstm": lstm.Method{Batches: 20}, "svm": svm.Method{}} {
		b.Run(name, func(b *testing.B) {
			model := robottest.Train(b, method, robottest.Clean(robotsim.Config{}, 120))
			for b.Loop() {
				testenv.Must(detect.CheckRun(model, run))
			}
			b.ReportMetric(float64(b.N*len(run.Samples))/b.Elapsed().Seconds(), "samples/s")
		})
	}
}
