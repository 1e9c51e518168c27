package cycle

import (
	"encoding/csv"
	"encoding/json/v2"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

type fieldRun struct {
	recording.Run
	name, attack string
	onset        float64
}

type fieldSet struct {
	name     string
	training []recording.Run
	tests    []fieldRun
}

// expectedCauses holds the causes that describe each attack. An injected skip is a jump in a slow
// feed and a straight shortcut in a fast one.
var expectedCauses = map[string][]detect.Cause{
	"offset": {detect.Path}, "speed": {detect.Speed}, "real-speed": {detect.Speed}, "stop": {detect.Speed},
	"skip": {detect.Sequence, detect.Path}, "input": {detect.Logic}, "real-jam": {detect.Channel},
}

func loadFieldSets(t *testing.T) (sets []fieldSet) {
	t.Helper()
	testenv.SkipUnlessLong(t)
	for _, index := range testenv.Must(filepath.Glob(filepath.Join(testenv.Shared(t, "robots", "field"), "*", "runs.csv"))) {
		directory := filepath.Dir(index)
		set, options := fieldSet{name: filepath.Base(directory)}, fileio.Options{}
		if flags, err := os.ReadFile(filepath.Join(directory, "options")); err == nil {
			options.Channels = slices.DeleteFunc(strings.Fields(string(flags)), func(word string) bool { return word == "--channel" })
		}
		for _, row := range testenv.Must(csv.NewReader(strings.NewReader(string(testenv.Must(os.ReadFile(index))))).ReadAll())[1:] {
			run := testenv.Must(fileio.Load(filepath.Join(directory, row[0]), options))
			if onset, _ := strconv.ParseFloat(row[4], 64); strings.HasPrefix(row[0], "train/") {
				set.training = append(set.training, run)
			} else {
				set.tests = append(set.tests, fieldRun{run, row[0], row[2], onset})
			}
		}
		sets = append(sets, set)
	}
	return sets
}

type fieldScore struct{ cleanCount, calledClean, falseAlarms, attackCount, caught, rightCause, errors int }

func (s *fieldScore) add(t *testing.T, set fieldSet, transform func(recording.Run) recording.Run) {
	t.Helper()
	m, err := Method{}.Train(t.Context(), mapSlice(set.training, transform), detect.Options{})
	if err != nil {
		t.Logf("%s: %v", set.name, err)
		s.errors++
		return
	}
	for _, run := range set.tests {
		result := check(t, m, transform(run.Run))
		isFalseAlarm := len(result.Alerts) > 0 && (run.attack == "" || result.Alerts[0].Time < run.onset)
		s.cleanCount, s.attackCount = s.cleanCount+ifElse(run.attack == "", 1, 0), s.attackCount+ifElse(run.attack == "", 0, 1)
		switch {
		case isFalseAlarm:
			s.falseAlarms++
			t.Logf("%s/%s: false alarm: %s", set.name, run.name, result.Alerts[0].Message)
		case len(result.Alerts) > 0:
			s.caught, s.rightCause = s.caught+1, s.rightCause+ifElse(slices.Contains(expectedCauses[run.attack], result.Alerts[0].Cause), 1, 0)
		case run.attack == "" && result.Verdict == detect.Clean:
			s.calledClean++
		default:
			t.Logf("%s/%s (%s): %s at coverage %.2f", set.name, run.name, run.attack, result.Verdict, result.Coverage)
		}
	}
}

func TestFieldAccuracy(t *testing.T) {
	var score fieldScore
	for _, set := range loadFieldSets(t) {
		score.add(t, set, func(run recording.Run) recording.Run { return run })
	}
	if t.Logf("%+v", score); score.errors+score.falseAlarms > 0 || score.calledClean < 35 || score.caught < 61 || float64(score.rightCause) < 0.85*float64(score.attackCount) {
		t.Error("the score is below the targets")
	}
}

// keepFirstCycles shortens a set's training to about count cycles.
func keepFirstCycles(t *testing.T, set fieldSet, count int) fieldSet {
	t.Helper()
	m, training := train(t, Method{}, set.training...), set.training
	set.training = nil
	for _, run := range training {
		minSeconds := 0.9 * m.(*model).Programs[0].MotionTime
		cycles := filterSlice(check(t, m, run).Cycles, func(c detect.Cycle) bool { return c.Verdict == detect.Clean && c.End-c.Start > minSeconds })
		if len(cycles) > count && count > 0 {
			run.Samples = filterSlice(run.Samples, func(s recording.Sample) bool { return s.Time < cycles[count].Start })
		}
		if count > 0 {
			set.training, count = append(set.training, run), count-len(cycles)
		}
	}
	return set
}

// The defaults must not depend on the rate, noise, resolution or amount of training of these sets.
func TestFieldAccuracyUnderPerturbation(t *testing.T) {
	sets, random := loadFieldSets(t), rand.New(rand.NewPCG(1, 2))
	editPose := func(edit func(value, millimetre float64) float64) func(recording.Run) recording.Run {
		return func(run recording.Run) recording.Run {
			return editSamples(run, func(_ int, sample *recording.Sample) {
				for i := range min(run.Layout.PoseWidth(), len(sample.Values)) {
					// A millimetre at the tool is about a milliradian.
					sample.Values[i] = ifElse(run.Layout.Position && run.Layout.AbsentAxes[i], 0, edit(sample.Values[i], ifElse(run.Layout.Position, 1, 0.001)))
				}
			})
		}
	}
	keepRows := func(keep func(row int, step float64) bool) func(recording.Run) recording.Run {
		return func(run recording.Run) recording.Run {
			row, step := 0, (run.Samples[100].Time-run.Samples[0].Time)/100
			return withSamples(run, filterSlice(run.Samples, func(recording.Sample) bool { row++; return keep(row, step) }))
		}
	}
	for _, c := range []struct {
		name       string
		transform  func(recording.Run) recording.Run
		cycleCount int
	}{
		{"rounded to 0.1 mm", editPose(func(value, millimetre float64) float64 { return math.Round(value/millimetre*10) * millimetre / 10 }), 0},
		{"a twentieth of the rows lost", keepRows(func(int, float64) bool { return random.IntN(20) > 0 }), 0},
		{"at most 10 Hz", keepRows(func(row int, step float64) bool { return row%max(int(math.Round(0.1/step)), 1) == 0 }), 0},
		{"jittered clock", func(run recording.Run) recording.Run {
			return editSamples(run, func(row int, sample *recording.Sample) {
				sample.Time += 0.3 * random.Float64() * min(run.Samples[min(row+1, len(run.Samples)-1)].Time-sample.Time, 1)
			})
		}, 0},
		{"three cycles", func(run recording.Run) recording.Run { return run }, 3},
		{"eight cycles", func(run recording.Run) recording.Run { return run }, 8},
	} {
		t.Run(c.name, func(t *testing.T) {
			var score fieldScore
			for _, set := range sets {
				if c.cycleCount > 0 && set.name == "genesis" {
					continue // Its branches need more cycles.
				} else if c.cycleCount > 0 {
					set = keepFirstCycles(t, set, c.cycleCount)
				}
				score.add(t, set, c.transform)
			}
			if t.Logf("%+v", score); score.errors > 0 || score.falseAlarms > 2 || 10*score.calledClean < 8*score.cleanCount || 10*score.caught < 7*score.attackCount {
				t.Error("the score is too low")
			}
		})
	}
}

func TestFieldSensitivitiesHold(t *testing.T) {
	var trialCount, caughtCount int
	random := rand.New(rand.NewPCG(3, 4))
	for _, set := range loadFieldSets(t) {
		m := train(t, Method{}, set.training...)
		for _, run := range filterSlice(set.tests, func(run fieldRun) bool { return run.attack == "" }) {
			// The promise is for three cycles, so a run of one is repeated with a trace of noise.
			for len(check(t, m, run.Run).Cycles) < 4 {
				run.Run = concatRuns(run.Run, editSamples(run.Run, func(_ int, s *recording.Sample) { s.Values[0] += 1e-8 * random.Float64() }))
			}
			for _, promise := range m.Describe().Sensitivities {
				axis, sign := random.IntN(run.Layout.PoseWidth()), float64(2*random.IntN(2)-1)
				factor, stop := ifElse(promise.Unit == "°", degreesPerRadian, 1), vector(nil)
				if stops := Stops(m); len(stops) > 0 {
					stop = stops[random.IntN(len(stops))].Pose
				}
				altered := editSamples(run.Run, func(_ int, s *recording.Sample) {
					if promise.Change == "speed" {
						s.Time = run.Samples[0].Time + (s.Time-run.Samples[0].Time)*(1+sign*promise.Size/100)
					} else if s.Values != nil && (promise.Change != "offset of a stop" || vector(s.Values[:len(stop)]).scaled(factor).distance(stop) < 20*promise.Size+2) {
						s.Values[axis] += sign * promise.Size / factor
					}
				})
				if promise.Change == "speed" || strings.HasPrefix(promise.Change, "offset") && !run.Layout.AbsentAxes[axis%3] {
					if trialCount++; check(t, m, altered).Verdict == detect.Tampered {
						caughtCount++
					} else {
						t.Logf("%s/%s: missed %+v on axis %d", set.name, run.name, promise, axis)
					}
				}
			}
		}
	}
	if t.Logf("%d of %d promised changes were caught", caughtCount, trialCount); 10*caughtCount < 9*trialCount {
		t.Fail()
	}
}

func TestAwkwardFiles(t *testing.T) {
	testenv.SkipUnlessLong(t)
	load := func(name string, options fileio.Options) recording.Run {
		return testenv.Must(fileio.Load(testenv.Shared(t, "robots", "field", "files", name+".csv.gz"), options))
	}
	numbered := map[string]string{"time": "1"}
	for joint := range 6 {
		numbered[recording.JointName(joint)] = strconv.Itoa(joint + 2)
	}
	for name, options := range map[string]fileio.Options{
		"plain": {}, "two-bad-times": {}, "one-axis": {}, "hash-in-name": {Channels: []string{"Axis #1"}}, "zeit": {}, "rtde-cr-cr-lf": {}, "no-header": {Columns: numbered},
	} {
		t.Run(name, func(t *testing.T) {
			run := load(name, options)
			m := train(t, Method{}, run)
			// The stored model must be one that decodes.
			expectClean(t, testenv.Must(Method{}.Decode(testenv.Must(json.Marshal(m)))), run)
			if name == "zeit" {
				if result := check(t, m, load("zeit-double-speed", options)); result.Verdict != detect.Tampered {
					t.Errorf("double speed is %s", result.Verdict)
				}
			}
		})
	}
}
