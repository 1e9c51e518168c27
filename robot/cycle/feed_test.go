package cycle

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

var positions = robotsim.Config{Feed: robotsim.Position}

// A cycle of the simulated pick and place has 78 rows at 10 Hz. These rows of a run lie in mid-move,
// and at the stop where the part is picked.
const rowInMove, rowAtStop = 5*78 + 38, 5*78 + 23

func recordAttack(t *testing.T, config robotsim.Config, attack robotsim.Attack) recording.Run {
	t.Helper()
	config.Seed = 9
	return record(t, robotsim.Script{Config: config, CleanCycles: 4, Attack: attack, AttackCycles: 6}).Run
}

// insertRest returns a run in which the arm stands at a row for some seconds more.
func insertRest(run recording.Run, row int, seconds float64) recording.Run {
	random, at := rand.New(rand.NewPCG(1, 2)), run.Samples[row]
	rest := editSamples(withSamples(run, slices.Repeat([]recording.Sample{at}, int(10*seconds))), func(i int, sample *recording.Sample) {
		sample.Time += float64(i+1) / 10
		sample.Values[i%3] += 0.02 * random.NormFloat64()
	})
	later := editSamples(withSamples(run, run.Samples[row+1:]), func(_ int, sample *recording.Sample) { sample.Time += seconds })
	return withSamples(run, run.Samples[:row+1], rest.Samples, later.Samples)
}

// insertRestart stops the arm in mid-move for two minutes, takes it straight home and starts the run anew.
func insertRestart(run recording.Run) recording.Run {
	const rest, trip = 1200, 30
	home := run.Samples[0].Values
	stopped := editSamples(withSamples(run, insertRest(run, rowInMove, 200).Samples[:rowInMove+rest+trip]), func(row int, sample *recording.Sample) {
		for axis, value := range sample.Values {
			sample.Values[axis] += (home[axis] - value) * clamp(float64(row-rowInMove-rest+1)/trip, 0, 1)
		}
	})
	return concatRuns(stopped, editSamples(run, func(_ int, sample *recording.Sample) { sample.Values[0] += 1e-6 }))
}

func hasNotice(result detect.Result, kind string) bool {
	return slices.ContainsFunc(result.Notices, func(n detect.Notice) bool { return n.Kind == kind })
}

func TestIrregularFeeds(t *testing.T) {
	m, run := positionModel(t), simulate(t, positions, 2, 20)
	random := rand.New(rand.NewPCG(3, 4))
	feeds := map[string]recording.Run{
		"a long wait at a stop":   insertRest(run, rowAtStop, 600),
		"a short wait at a stop":  insertRest(run, rowAtStop, 2),
		"stopping in mid-move":    withSamples(run, insertRest(run, rowInMove, 120).Samples[:rowInMove+1200]),
		"a restart from mid-move": insertRestart(run),
		"standing at the start":   insertRest(run, 0, 60),
		"standing at the end":     withSamples(run, insertRest(run, 1000, 20).Samples[:1200]),
		"lost rows":               withSamples(run, slices.DeleteFunc(slices.Clone(run.Samples), func(recording.Sample) bool { return random.IntN(10) == 0 })),
		"outliers": editSamples(run, func(row int, sample *recording.Sample) {
			sample.Values[0] += map[int]float64{0: 1e4, 37: 30, 71: 2}[row%101]
		}),
		"a frozen feed": editSamples(run, func(row int, sample *recording.Sample) {
			if row > rowInMove && row < rowInMove+15 {
				sample.Values = run.Samples[rowInMove].Values
			}
		}),
		"bursts of late timestamps": editSamples(run, func(row int, sample *recording.Sample) {
			if late := 3 - row%130; late > 0 {
				sample.Time += 0.1*float64(late) - 0.001*float64(late)
			}
		}),
		"no clock": func() recording.Run {
			rows := editSamples(run, func(row int, sample *recording.Sample) { sample.Time = float64(row + 1) })
			rows.Layout.NoClock = true
			return rows
		}(),
	}
	for row := 0; row < 78; row += 7 {
		feeds[fmt.Sprint("a start at row ", row)] = withSamples(run, run.Samples[row:])
		feeds[fmt.Sprint("a gap from row ", row)] = withSamples(run, run.Samples[:400+row], run.Samples[410+3*row:])
	}
	for name, feed := range feeds {
		t.Run(name, func(t *testing.T) { expectClean(t, m, feed) })
	}
}

func TestTooLittleSeenIsInconclusive(t *testing.T) {
	m, run := positionModel(t), simulate(t, positions, 2, 10)
	slow := positions
	slow.Rate = 1
	for name, feed := range map[string]recording.Run{
		"no samples":        withSamples(run),
		"half a cycle":      withSamples(run, run.Samples[:40]),
		"only standing":     withSamples(run, insertRest(run, 0, 100).Samples[:900]),
		"a feed of 1 Hz":    simulate(t, slow, 2, 10),
		"a feed that stops": withSamples(run, run.Samples, []recording.Sample{{Time: run.Samples[len(run.Samples)-1].Time + 100}}),
	} {
		if result := check(t, m, feed); result.Verdict != detect.Inconclusive || len(result.NotChecked) == 0 {
			t.Errorf("%s: %+v %+v", name, result.Assessment, result.Alerts)
		}
	}
}

func TestOtherRates(t *testing.T) {
	testenv.SkipUnlessLong(t)
	at := func(rate float64) robotsim.Config { return robotsim.Config{Feed: robotsim.Position, Rate: rate} }
	for _, trained := range []float64{4, 10, 500} {
		m := train(t, Method{}, simulate(t, at(trained), 1, 30))
		for _, rate := range []float64{4, 7, 30, 125, 500} {
			t.Run(fmt.Sprint(trained, " to ", rate), func(t *testing.T) {
				expectClean(t, m, simulate(t, at(rate), 2, 25))
				expectAlert(t, check(t, m, recordAttack(t, at(rate), robotsim.Attack{Kind: robotsim.Offset, Size: 1, Axis: 2})), detect.Path)
				expectAlert(t, check(t, m, recordAttack(t, at(rate), robotsim.Attack{Kind: robotsim.Speed, Size: 10})), detect.Speed)
			})
		}
	}
}

// A logger polls at 47 Hz a controller that updates at 10 Hz.
func TestRepeatedRows(t *testing.T) {
	testenv.SkipUnlessLong(t)
	polled := func(run recording.Run) recording.Run {
		var samples []recording.Sample
		for time := 0.0; int(time*10) < len(run.Samples); time += 1.0 / 47 {
			samples = append(samples, recording.Sample{Time: time, Source: recording.Arm, Values: run.Samples[int(time*10)].Values})
		}
		return withSamples(run, samples)
	}
	training := simulate(t, positions, 1, 30)
	for _, m := range []detect.Model{train(t, Method{}, training), train(t, Method{}, polled(training))} {
		expectClean(t, m, polled(simulate(t, positions, 2, 60)))
		expectAlert(t, check(t, m, polled(recordAttack(t, positions, robotsim.Attack{Kind: robotsim.Offset, Size: 1}))), detect.Path)
	}
}

func TestPausesAndAnnouncements(t *testing.T) {
	m, run := positionModel(t), simulate(t, positions, 2, 12)
	paused := insertRest(run, rowInMove, 5)
	for _, seconds := range []float64{5, 25} {
		if alert := expectAlert(t, check(t, m, insertRest(run, rowInMove, seconds)), detect.Speed); math.Abs(alert.Size-seconds) > 0.2 || alert.Unit != "s" {
			t.Errorf("expected a pause of %v s, got %+v", seconds, alert)
		}
	}
	for _, seconds := range []float64{45, 600} {
		if result := expectClean(t, m, insertRest(run, rowInMove, seconds)); !hasNotice(result, "idle") {
			t.Errorf("no notice of %v s at a standstill in %+v", seconds, result.Notices)
		}
	}
	announce := func(run recording.Run, state recording.State, from, to int) recording.Run {
		return editSamples(run, func(row int, sample *recording.Sample) {
			sample.State = map[int]recording.State{from: state, to: recording.Running}[row]
		})
	}
	// The announcement comes a second late.
	if result := expectClean(t, m, announce(paused, recording.Paused, rowInMove+10, rowInMove+50)); !hasNotice(result, "pause") {
		t.Errorf("no notice of the pause in %+v", result.Notices)
	}
	jogged := editSamples(insertRest(run, rowAtStop, 40), func(row int, sample *recording.Sample) {
		if since := row - rowAtStop - 5; since > 0 && since < 390 {
			sample.Values[2] += 150 * math.Sin(math.Pi*float64(since)/390)
		}
	})
	expectAlert(t, check(t, m, jogged), detect.Path)
	if result := expectClean(t, m, announce(jogged, recording.Manual, rowAtStop+8, rowAtStop+398)); !hasNotice(result, "manual") {
		t.Errorf("no notice of manual mode in %+v", result.Notices)
	}
	// A claim to have stopped does not hide work that goes on.
	offset := recordAttack(t, positions, robotsim.Attack{Kind: robotsim.Offset, Size: 2})
	expectAlert(t, check(t, m, announce(offset, recording.Stopped, 100, -1)), detect.Path)
	for _, row := range []int{100, len(offset.Samples) / 2} {
		if result := check(t, m, announce(offset, recording.Manual, row-1, -1)); result.Verdict == detect.Clean {
			t.Errorf("work in manual mode from row %d is clean", row)
		}
	}
}

func TestUnitsAndColumns(t *testing.T) {
	testenv.SkipUnlessLong(t)
	scaled := func(factor float64) func(int, *recording.Sample) {
		return func(_ int, sample *recording.Sample) {
			for i := range sample.Values {
				sample.Values[i] *= factor
			}
		}
	}
	ordered := func(order ...int) func(int, *recording.Sample) {
		return func(_ int, sample *recording.Sample) {
			sample.Values = mapSlice(order, func(i int) float64 { return sample.Values[i] })
		}
	}
	expectError := func(t *testing.T, m detect.Model, run recording.Run, cause string) {
		t.Helper()
		if result, err := detect.CheckRun(m, run); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("expected an error about %q, got %v and %+v %+v", cause, err, result.Assessment, result.Alerts)
		}
	}
	for name, set := range map[string]struct {
		arm                       string
		training, clean, tampered recording.Run
	}{
		"real":      {"motoman-mh5", loadShared(t, "mh5", "train/*")[0], loadShared(t, "mh5", "test/clean-20")[0], loadShared(t, "mh5", "test/ex-1")[0]},
		"simulated": {robotsim.ArmName, simulate(t, robotsim.Config{}, 1, 20), simulate(t, robotsim.Config{}, 2, 8), recordAttack(t, robotsim.Config{}, robotsim.Attack{Kind: robotsim.Offset, Size: 2})},
	} {
		for _, method := range []Method{{}, {Arm: loadArm(t, set.arm)}} {
			t.Run(fmt.Sprint(name, method.Arm != nil), func(t *testing.T) {
				m := train(t, method, set.training)
				expectError(t, m, editSamples(set.clean, scaled(degreesPerRadian)), "degrees")
				for _, order := range [][]int{{2, 1, 0, 3, 4, 5}, {4, 1, 3, 0, 5, 2}, {0, 1, 2, 5, 4, 3}, {0, 1, 3, 4, 2, 5}} {
					expectError(t, m, editSamples(set.clean, ordered(order...)), "order")
				}
				expectClean(t, m, editSamples(set.clean, func(_ int, sample *recording.Sample) {
					for i, angle := range sample.Values {
						sample.Values[i] = math.Mod(angle+2*math.Pi, 2*math.Pi)
					}
				}))
				inDegrees := train(t, method, editSamples(set.training, scaled(degreesPerRadian)))
				expectClean(t, inDegrees, editSamples(set.clean, scaled(degreesPerRadian)))
				expectError(t, inDegrees, set.clean, "radians")
				if a, b := expectAlert(t, check(t, m, set.tampered), detect.Path), expectAlert(t, check(t, inDegrees, editSamples(set.tampered, scaled(degreesPerRadian))), detect.Path); math.Abs(a.Size*ifElse(b.Unit == "°", degreesPerRadian/1000, 1)/b.Size-1) > 0.03 {
					t.Errorf("in radians %q, but in degrees %q", a.Message, b.Message)
				}
			})
		}
	}
	m := positionModel(t)
	expectError(t, m, editSamples(simulate(t, positions, 2, 8), scaled(0.001)), "metres")
	expectError(t, m, simulate(t, robotsim.Config{}, 2, 8), "no x, y and z")
}

func TestJointsAndPositionsAreInterchangeable(t *testing.T) {
	testenv.SkipUnlessLong(t)
	feeds := []robotsim.Feed{robotsim.Joints, robotsim.Position, robotsim.Both}
	for _, trained := range feeds {
		m := train(t, Method{Arm: loadArm(t, robotsim.ArmName)}, simulate(t, robotsim.Config{Feed: trained}, 1, 20))
		for _, feed := range feeds {
			expectClean(t, m, simulate(t, robotsim.Config{Feed: feed}, 2, 10))
			run := recordAttack(t, robotsim.Config{Feed: feed}, robotsim.Attack{Kind: robotsim.Offset, Size: -0.8, Axis: 2})
			if alert := expectAlert(t, check(t, m, run), detect.Path); !strings.HasSuffix(alert.Message, "mm low at the second stop, since cycle 5.") || alert.Place[2] > 279.4 {
				t.Errorf("%s to %s: %+v", trained, feed, alert)
			}
		}
	}
}
