package cycle

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/detect/detecttest"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

func countVerdicts(cycles []detect.Cycle, verdict detect.Verdict) int {
	return len(slices.DeleteFunc(slices.Clone(cycles), func(c detect.Cycle) bool { return c.Verdict != verdict }))
}

func TestMH5(t *testing.T) {
	testenv.SkipUnlessLong(t)
	training, clean, tampered := loadShared(t, "mh5", "train/*"), loadShared(t, "mh5", "test/clean-20")[0], loadShared(t, "mh5", "test/*-[123]")
	for unit, method := range map[string]Method{"mm": {Arm: loadArm(t, "motoman-mh5")}, "mrad": {}} {
		t.Run(unit, func(t *testing.T) {
			m := train(t, method, training...)
			if cycles := expectClean(t, m, clean).Cycles; len(cycles) != 20 || countVerdicts(cycles, detect.Clean) != 20 {
				t.Errorf("expected 20 clean cycles, got %+v", cycles)
			}
			flagged := 0
			for _, run := range tampered {
				result := check(t, m, run)
				flagged += countVerdicts(result.Cycles, detect.Tampered)
				if alert := expectAlert(t, result, detect.Path); alert.Unit != unit || unit == "mm" && (alert.Size < 0.4 || alert.Size > 12) {
					t.Errorf("an offset of a few mm is reported as %+v", alert)
				}
			}
			if flagged != 36 {
				t.Errorf("%d of 36 altered cycles are flagged", flagged)
			}
		})
	}
}

// Each trial pushes the tool by up to 0.1 mm, in a random direction, over a random fifth of one cycle.
// Without a clock, a push that happens to lie along the path leaves nothing to see.
func TestMH5TenthOfAMillimetre(t *testing.T) {
	testenv.SkipUnlessLong(t)
	const trials, rows = 200, 124
	arm := loadArm(t, "motoman-mh5")
	m, clean := train(t, Method{Arm: arm}, loadShared(t, "mh5", "train/*")...), loadShared(t, "mh5", "test/clean-20")[0]
	cycles := check(t, m, clean).Cycles
	tool := func(sample recording.Sample) (p point) {
		position := arm.Position(sample.Values)
		copy(p[:], position[:])
		return p
	}
	for _, c := range []struct {
		name                string
		across, minFraction float64
	}{{"across the path", 1, 0.98}, {"in any direction", 0, 0.93}} {
		random, caught := rand.New(rand.NewPCG(1, 1)), 0.0
		for trial := range trials {
			cycle := cycles[1+trial%18]
			first, length := int(cycle.Start)-100, int(cycle.End-cycle.Start)
			run, start := withSamples(clean, clean.Samples[first:first+length+200]), 100+random.IntN(length-rows)
			push := point{random.NormFloat64(), random.NormFloat64(), random.NormFloat64()}
			along, behind := tool(run.Samples[start+rows/2+1]), tool(run.Samples[start+rows/2])
			along.add(-1, &behind)
			push.add(-c.across*push.dot(&along)/along.dot(&along), &along)
			run = editSamples(run, func(row int, sample *recording.Sample) {
				if at := tool(*sample); row >= start && row < start+rows {
					at.add(0.1*square(math.Sin(math.Pi*float64(row-start)/rows))/push.norm(), &push)
					testenv.Check(t, arm.InversePosition(sample.Values, [3]float64(at[:3])))
				}
			})
			if check(t, m, run).Verdict == detect.Tampered {
				caught++
			}
		}
		if t.Logf("%s: caught %v of %d", c.name, caught, trials); caught < c.minFraction*trials {
			t.Fail()
		}
	}
}

func TestMH5NeedsFiveCycles(t *testing.T) {
	testenv.SkipUnlessLong(t)
	run, tampered := loadShared(t, "mh5", "train/*")[0], loadShared(t, "mh5", "test/*-1")
	for _, method := range []Method{{Arm: loadArm(t, "motoman-mh5")}, {}} {
		for rows := 1300; rows <= 3100; rows += 300 {
			m, err := method.Train(t.Context(), []recording.Run{withSamples(run, run.Samples[:rows])}, detect.Options{})
			if err != nil && rows < 3100 {
				continue
			}
			testenv.Check(t, err)
			for _, altered := range tampered {
				if verdict := check(t, m, altered).Verdict; verdict != detect.Tampered {
					t.Errorf("after %d rows of training, an offset of 1 mm is %s", rows, verdict)
				}
			}
		}
	}
}

func cleanCellRuns(t *testing.T) []recording.Run {
	return slices.Concat(loadShared(t, "cell", "test/*-case1"), loadShared(t, "cell", "test/*-case3"))
}

func TestCell(t *testing.T) {
	testenv.SkipUnlessLong(t)
	m := train(t, Method{}, loadShared(t, "cell", "train/*")...)
	t.Run("clean", func(t *testing.T) {
		for _, run := range cleanCellRuns(t) {
			expectClean(t, m, run)
		}
	})
	t.Run("tampered", func(t *testing.T) {
		for _, run := range loadShared(t, "cell", "test/*-case[24]") {
			result := check(t, m, run)
			if seconds := len(run.Samples) / 4 / len(result.Cycles); seconds < 23 || seconds > 30 {
				t.Errorf("found %d cycles of %d s", len(result.Cycles), seconds)
			}
			alert := expectAlert(t, result, detect.Path)
			if alert.Time-run.Samples[0].Time > 2*24 || math.Abs(alert.Size-8.2) > 0.2 || alert.Unit != "mm" {
				t.Errorf("expected 8.2 mm within two cycles, got %+v", alert)
			}
		}
	})
	t.Run("half a millimetre", func(t *testing.T) {
		for _, run := range cleanCellRuns(t) {
			for _, drop := range []point{{320.56, -133.98, 342.91}, {320.96, -163.34, 338.4}} {
				for axis := range 3 {
					onset := run.Samples[1000].Time
					alert := expectAlert(t, check(t, m, shiftNear(run, drop, axis, 0.5, onset)), detect.Path)
					if t.Logf("%.0f s: %s", alert.Time-onset, alert.Message); alert.Time < onset || alert.Time > onset+3*27 || math.Abs(alert.Size-0.5) > 0.2 {
						t.Errorf("expected 0.5 mm within three cycles of %.0f, got %+v", onset, alert)
					}
				}
			}
		}
	})
	t.Run("three percent", func(t *testing.T) {
		for _, run := range cleanCellRuns(t) {
			for _, factor := range []float64{1.03, 1 / 1.03} {
				onset := run.Samples[1000].Time
				alert := expectAlert(t, check(t, m, scaleTiming(run, onset, factor, 1)), detect.Speed)
				if t.Logf("%.0f s: %s", alert.Time-onset, alert.Message); alert.Time < onset || alert.Time > onset+5*24 {
					t.Errorf("expected an alert within five cycles of %.0f, got %+v", onset, alert)
				}
			}
		}
	})
	t.Run("longer waits", func(t *testing.T) {
		for _, run := range cleanCellRuns(t) {
			expectClean(t, m, scaleTiming(run, 0, 1, 2))
		}
	})
}

// shiftNear moves a point of the task, and the path close to it by less and less.
func shiftNear(run recording.Run, center point, axis int, size, onset float64) recording.Run {
	return editSamples(run, func(_ int, sample *recording.Sample) {
		if at := (point{sample.Values[0], sample.Values[1], sample.Values[2]}); sample.Time >= onset {
			sample.Values[axis] += size * clamp(1.2-at.distance(&center)/20, 0, 1)
		}
	})
}

// scaleTiming stretches the time that a run of positions spends moving, and that it spends waiting.
func scaleTiming(run recording.Run, onset, moving, waiting float64) recording.Run {
	delay := 0.0
	return editSamples(run, func(row int, sample *recording.Sample) {
		if row > 0 && sample.Time > onset {
			before, factor := run.Samples[row-1], moving
			if step := (point{sample.Values[0] - before.Values[0], sample.Values[1] - before.Values[1], sample.Values[2] - before.Values[2]}); step.norm() < 0.1 {
				factor = waiting
			}
			delay += (sample.Time - before.Time) * (factor - 1)
		}
		sample.Time += delay
	})
}

func TestContractOnRealData(t *testing.T) {
	testenv.SkipUnlessLong(t)
	detecttest.Contract(t, Method{}, loadShared(t, "cell", "train/*"), loadShared(t, "cell", "test/201027-case2")[0])
}
