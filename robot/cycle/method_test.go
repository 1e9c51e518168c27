package cycle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

func concatRuns(runs ...recording.Run) recording.Run {
	result := withSamples(runs[0], runs[0].Samples)
	for _, run := range runs[1:] {
		shift := result.Samples[len(result.Samples)-1].Time + 0.1 - run.Samples[0].Time
		result.Samples = append(result.Samples, editSamples(run, func(_ int, sample *recording.Sample) { sample.Time += shift }).Samples...)
	}
	return result
}

func TestAttacks(t *testing.T) {
	config := robotsim.Config{Channel: true}
	m := train(t, Method{Arm: loadArm(t, robotsim.ArmName)}, simulate(t, config, 1, 30))
	clean := simulate(t, config, 2, 12)
	for name, c := range map[string]struct {
		run    recording.Run
		cause  detect.Cause
		phrase string
	}{
		"replay":       {recordAttack(t, config, robotsim.Attack{Kind: robotsim.Replay}), detect.Replay, "bit for bit"},
		"current":      {recordAttack(t, config, robotsim.Attack{Kind: robotsim.Current, Size: -10}), detect.Channel, `"current" read`},
		"slower":       {recordAttack(t, config, robotsim.Attack{Kind: robotsim.Speed, Size: -100}), detect.Speed, "slower"},
		"faster":       {recordAttack(t, config, robotsim.Attack{Kind: robotsim.Speed, Size: 100}), detect.Speed, "faster"},
		"large offset": {recordAttack(t, config, robotsim.Attack{Kind: robotsim.Offset, Size: 20, Axis: 1}), detect.Path, "20 mm off along +y at the second stop"},
		"tool turned":  {editSamples(clean, func(row int, s *recording.Sample) { s.Values[5] += 0.02 * float64(min(row/400, 1)) }), detect.Path, "orientation"},
		"all shifted":  {editSamples(clean, func(_ int, s *recording.Sample) { s.Values[0] += 0.002 }), detect.Path, "mm"},
		"elsewhere":    {editSamples(clean, func(_ int, s *recording.Sample) { s.Values[0] += 0.9 }), detect.Path, "none of the learned paths"},
		"short wait":   {shortenWaits(clean), detect.Speed, "early"},
	} {
		t.Run(name, func(t *testing.T) {
			if alert := expectAlert(t, check(t, m, c.run), c.cause); !strings.Contains(alert.Message, c.phrase) {
				t.Errorf("%q does not say %q", alert.Message, c.phrase)
			}
		})
	}
}

// shortenWaits cuts 0.3 s from each wait at the lowest point of the task.
func shortenWaits(run recording.Run) recording.Run {
	var samples []recording.Sample
	lowest := slices.MaxFunc(run.Samples, func(a, b recording.Sample) int { return int(1e6 * (a.Values[1] - b.Values[1])) }).Values[1]
	standing := 0
	for _, sample := range run.Samples {
		if standing++; sample.Values[1] < lowest-0.001 {
			standing = 0
		}
		if sample.Time = float64(len(samples)) / 10; standing < 2 || standing > 4 {
			samples = append(samples, sample)
		}
	}
	return withSamples(run, samples)
}

func TestScoreFallsWhenTheAttackEnds(t *testing.T) {
	m := positionModel(t)
	for _, attack := range []robotsim.Attack{{Kind: robotsim.Offset, Size: 0.3}, {Kind: robotsim.Offset, Size: 5}, {Kind: robotsim.Speed, Size: 6}} {
		bad := recordAttack(t, positions, attack)
		end := bad.Samples[len(bad.Samples)-1].Time
		result := check(t, m, concatRuns(bad, simulate(t, positions, 3, 10), editSamples(bad, func(_ int, s *recording.Sample) { s.Values[0] += 1e-6 })), func(time float64, step *detect.Step) {
			cycles := (time - end) / 7.8
			if up := step.Reading.Score >= 1; !up && cycles > -4 && cycles < 0 || up && cycles > 2.5 && cycles < 14 {
				t.Fatalf("%+v: the score is %v at %.1f cycles from its end", attack, step.Reading.Score, cycles)
			}
		})
		if len(result.Alerts) != 2 {
			t.Errorf("%+v twice gives %+v", attack, result.Alerts)
		}
	}
}

func TestSeveralPrograms(t *testing.T) {
	testenv.SkipUnlessLong(t)
	sweeps := robotsim.Config{Feed: robotsim.Position, Task: robotsim.Sweeps}
	picks, covers := simulate(t, positions, 1, 20), simulate(t, sweeps, 1, 10)
	first := train(t, Method{Program: "pick"}, picks)
	added, err := Method{Program: "sweep"}.Train(t.Context(), []recording.Run{covers}, detect.Options{From: first})
	testenv.Check(t, err)
	if len(first.(*model).Programs) != 1 {
		t.Error("adding a program changed the model that it started from")
	}
	for m, names := range map[detect.Model][]string{added: {"pick", "sweep"}, train(t, Method{}, picks, covers, simulate(t, positions, 5, 5)): {"program 1", "program 2"}} {
		for start := range 2 {
			runs := []recording.Run{simulate(t, positions, 2, 5), simulate(t, sweeps, 2, 3), simulate(t, positions, 3, 5), simulate(t, sweeps, 3, 3)}
			result := expectClean(t, m, concatRuns(runs[start:start+3]...))
			expected := []string{names[start], names[1-start], names[start]}
			if got := slices.Compact(mapSlice(result.Cycles, func(c detect.Cycle) string { return c.Program })); !slices.Equal(got, expected) {
				t.Errorf("the cycles are of %q, not %q", got, expected)
			}
			if len(result.Notices) != 3 || !strings.Contains(result.Notices[1].Message, expected[1]) {
				t.Errorf("the notices are %+v", result.Notices)
			}
		}
		expectAlert(t, check(t, m, recordAttack(t, positions, robotsim.Attack{Kind: robotsim.Offset, Size: 1})), detect.Path)
		expectAlert(t, check(t, m, recordAttack(t, sweeps, robotsim.Attack{Kind: robotsim.Sequence})), detect.Sequence)
	}
	replaced, err := Method{Program: "pick"}.Train(t.Context(), []recording.Run{picks}, detect.Options{From: added})
	if testenv.Check(t, err); len(replaced.(*model).Programs) != 2 {
		t.Error("training under a known name did not replace that program")
	}
}

func TestTrainingErrors(t *testing.T) {
	run, random := simulate(t, positions, 1, 10), rand.New(rand.NewPCG(1, 1))
	var at, speed point
	wandering := editSamples(run, func(_ int, sample *recording.Sample) {
		speed = speed.times(0.9)
		speed.add(3, &point{random.NormFloat64(), random.NormFloat64(), random.NormFloat64()})
		at.add(1, &speed)
		copy(sample.Values, at[:])
	})
	for cause, runs := range map[string][]recording.Run{
		"no recordings":            nil,
		"no samples":               {withSamples(run)},
		"does not move":            {withSamples(run, insertRest(run, 0, 100).Samples[:900])},
		"too little training data": {withSamples(run, run.Samples[:170])},
		"no repeating task":        {wandering},
		"not a robot's":            {{Kind: recording.Printer}},
		"columns differ":           {run, simulate(t, robotsim.Config{}, 1, 10)},
	} {
		if _, err := (Method{}).Train(t.Context(), runs, detect.Options{}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("expected an error about %q, got %v", cause, err)
		}
	}
	if leftOut := train(t, Method{}, run, wandering).Describe().LeftOut; len(leftOut) != 1 || leftOut[0].Run != 1 {
		t.Errorf("left out: %+v", leftOut)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := (Method{}).Train(ctx, []recording.Run{run}, detect.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled training gives %v", err)
	}
}

func TestSensitivitiesHold(t *testing.T) {
	m := positionModel(t)
	d := m.Describe()
	if len(d.Paths) != 3 || len(d.Sensitivities) != 3 {
		t.Fatalf("the description is %+v", d)
	}
	offset, speed := d.Sensitivities[0].Size, d.Sensitivities[2].Size/100*robotsim.BaseSpeed
	for size, expected := range map[float64]detect.Verdict{0.15: detect.Clean, 1: detect.Tampered} {
		for _, attack := range []robotsim.Attack{{Kind: robotsim.Offset, Size: size * offset}, {Kind: robotsim.Speed, Size: size * speed}} {
			if got := check(t, m, recordAttack(t, positions, attack)).Verdict; got != expected {
				t.Errorf("%+v is %s", attack, got)
			}
		}
	}
}

// Few cycles of training make the method less sensitive, but neither they nor a long run make it noisy.
func TestLongRunsStayCleanInBoundedState(t *testing.T) {
	testenv.SkipUnlessLong(t)
	for _, cycles := range []int{5, 60} {
		config := robotsim.Config{Feed: robotsim.Position, Channel: true, Drift: 0.1}
		m := train(t, Method{}, simulate(t, config, 1, cycles))
		robot, err := robotsim.New(config)
		testenv.Check(t, err)
		monitor, err := detect.NewMonitor(m, "", robot.Header())
		testenv.Check(t, err)
		var sizes []int
		for range 2 {
			for range 5000 * 78 {
				step, err := monitor.Observe(robot.Next())
				if testenv.Check(t, err); len(step.Alerts) > 0 {
					t.Fatalf("after %d cycles of training: %+v", cycles, step.Alerts)
				}
			}
			state, err := monitor.Save()
			testenv.Check(t, err)
			sizes = append(sizes, len(state))
		}
		if sizes[1] > sizes[0]+2000 || sizes[0] > 100_000 {
			t.Errorf("the state has %d bytes", sizes)
		}
	}
}

func TestRandomTasks(t *testing.T) {
	testenv.SkipUnlessLong(t)
	for seed := range uint64(30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			task := randomTask(1000 + seed)
			task.rate = min(task.rate, 50)
			m := train(t, Method{}, task.record(1, 25))
			expectClean(t, m, task.record(2, 60))
			task.points[1].at.add(3, &point{1, 1, 1})
			if result := check(t, m, task.record(3, 4)); result.Verdict != detect.Tampered {
				t.Errorf("a point moved by 5 mm is %s", result.Verdict)
			}
		})
	}
}

func TestUnusualTasks(t *testing.T) {
	testenv.SkipUnlessLong(t)
	visit := func(x, y float64) []waypoint {
		above := waypoint{at: point{x, y, 400}, speed: 500}
		return []waypoint{above, {at: point{x, y, 300}, speed: 200, wait: 0.4}, above}
	}
	var pallet []waypoint
	for slot := range 12 {
		pallet = slices.Concat(pallet, visit(300, -300), visit(500+60*float64(slot%4), 100+60*float64(slot/4)))
	}
	base := task{acceleration: 2500, rate: 20, noise: 0.02, resolution: 1e-3, jitter: 0.002}
	palletising, guided := base, base
	palletising.points = pallet
	guided.points, guided.scatter = slices.Concat(visit(300, -300), visit(500, 100)), 6
	circling := func(seed uint64, cycles int) recording.Run {
		random := rand.New(rand.NewPCG(seed, 1))
		return editSamples(withSamples(simulate(t, positions, 1, 1), make([]recording.Sample, 31*cycles)), func(row int, sample *recording.Sample) {
			sin, cos := math.Sincos(float64(row)*0.2031 + float64(seed))
			*sample = recording.Sample{Time: float64(row) / 10, Source: recording.Arm, Values: []float64{400 + 100*cos, 100 * sin, 0.02 * random.NormFloat64()}}
		})
	}
	for name, c := range map[string]struct {
		record func(uint64, int) recording.Run
		cycles int
		shift  float64
	}{"palletising": {palletising.record, 6, 1}, "guided by a camera": {guided.record, 80, 80}, "a circle without end": {circling, 30, 1}} {
		t.Run(name, func(t *testing.T) {
			m, run := train(t, Method{}, c.record(1, c.cycles)), c.record(2, 3*c.cycles)
			if cycles := len(expectClean(t, m, run).Cycles); cycles < 3*c.cycles-1 || cycles > 3*c.cycles+2 {
				t.Errorf("found %d cycles in %d", cycles, 3*c.cycles)
			}
			expectAlert(t, check(t, m, editSamples(run, func(_ int, s *recording.Sample) { s.Values[2] += c.shift * clamp((s.Values[1]-20)/50, 0, 1) })), detect.Path)
		})
	}
}

func TestDeeperTurn(t *testing.T) {
	above, below := waypoint{at: point{450, 150, 400}, speed: 200}, waypoint{at: point{450, 150, 300}, speed: 200}
	drilling := task{acceleration: 1500, rate: 10, noise: 0.02, resolution: 1e-4, jitter: 0.005}
	drilling.points = []waypoint{{at: point{450, -153, 400}, speed: 200, wait: 0.5}, above, below, above}
	m := train(t, Method{}, drilling.record(1, 40))
	drilling.points[2].at[2] -= 3
	alerts := check(t, m, drilling.record(2, 8)).Alerts
	if !slices.ContainsFunc(alerts, func(a detect.Alert) bool { return strings.Contains(a.Message, "mm low") }) {
		t.Errorf("drilling 3 mm deeper gives %+v", alerts)
	}
}

// Whatever number in a stored model is corrupted, it is refused or it runs with finite readings.
func TestCorruptModels(t *testing.T) {
	testenv.SkipUnlessLong(t)
	config := robotsim.Config{Task: robotsim.Circles, Channel: true}
	random, numbers := rand.New(rand.NewPCG(5, 6)), regexp.MustCompile(`":\[*(-?[0-9][0-9.e+-]*|null|true|false)`)
	for _, run := range []recording.Run{simulate(t, config, 1, 20), keepChannels(simulate(t, robotsim.Config{Channel: true}, 1, 20))} {
		stored, err := json.Marshal(train(t, Method{}, run))
		testenv.Check(t, err)
		matches := numbers.FindAllSubmatchIndex(stored, -1)
		for range 300 {
			match, value := matches[random.IntN(len(matches))], []string{"0", "-1", "7", "1e300", "1e-300", "99999999", "null"}[random.IntN(7)]
			m, err := Method{}.Decode(slices.Concat(stored[:match[2]], []byte(value), stored[match[3]:]))
			if err != nil {
				continue
			}
			result, _ := detect.CheckRun(m, withSamples(run, run.Samples[:300]), func(_ float64, step *detect.Step) {
				if sum := step.Reading.Score + step.Reading.Measured; math.IsNaN(sum) || math.IsInf(sum, 0) {
					t.Fatalf("%s as %s gives %+v", stored[match[0]-20:match[1]], value, step.Reading)
				}
			})
			if _, err = json.Marshal(result); err != nil {
				t.Fatalf("%s as %s: %v", stored[match[0]-20:match[1]], value, err)
			}
			m.Describe()
		}
	}
}
