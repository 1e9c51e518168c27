package cycle

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

func adjust(t *testing.T, m detect.Model, adjustment Adjustment) detect.Model {
	t.Helper()
	adjusted, _, err := Adjust(m, adjustment)
	testenv.Check(t, err)
	return adjusted
}

// recordOffset returns a run whose second stop is shifted in every cycle.
func recordOffset(t *testing.T, seed uint64, size float64, axis int) recording.Run {
	t.Helper()
	config := robotsim.Config{Feed: robotsim.Position, Seed: seed}
	return record(t, robotsim.Script{Config: config, Attack: robotsim.Attack{Kind: robotsim.Offset, Size: size, Axis: axis}, AttackCycles: 6}).Run
}

func TestTolerancesAndFreeRegions(t *testing.T) {
	m := positionModel(t)
	stops := Stops(m)
	for name, c := range map[string]struct {
		region           Region
		accepted, caught float64
	}{
		"everywhere":  {Region{Tolerance: 0.5}, 0.45, 0.9},
		"at the stop": {Region{Center: stops[1].Pose, Radius: 100, Tolerance: 0.5}, 0.45, 0.9},
		"free":        {Region{Center: stops[1].Pose, Radius: 100}, 30, 0},
		"elsewhere":   {Region{Center: stops[0].Pose, Radius: 20, Tolerance: 2}, 0, 3},
	} {
		t.Run(name, func(t *testing.T) {
			adjusted := adjust(t, m, Adjustment{Regions: []Region{c.region}})
			for axis := range 3 {
				if c.accepted > 0 {
					result := expectClean(t, adjusted, recordOffset(t, 3, c.accepted, axis))
					if c.region.isFree() != (len(result.NotChecked) > 0) {
						t.Errorf("not checked: %q", result.NotChecked)
					}
				}
				if c.caught > 0 {
					expectAlert(t, check(t, adjusted, recordOffset(t, 3, c.caught, axis)), detect.Path)
				}
			}
		})
	}
	expectAlert(t, check(t, m, recordOffset(t, 3, 0.45, 0)), detect.Path)
}

func TestTouchUpChangesOneStop(t *testing.T) {
	m := positionModel(t)
	for axis, size := range []float64{2, -1, -1.5} {
		adjusted, description, err := Adjust(m, Adjustment{TouchUp: &TouchUp{Stop: 2, Run: recordOffset(t, 3, size, axis)}, Note: "new gripper"})
		testenv.Check(t, err)
		if !strings.HasPrefix(description, "touched up the second stop by ") || !slices.Contains(adjusted.Describe().Learned, "Adjusted: "+description) {
			t.Errorf("description = %q", description)
		}
		expectClean(t, adjusted, recordOffset(t, 4, size, axis))
		expectAlert(t, check(t, adjusted, simulate(t, positions, 4, 6)), detect.Path)
		if before, after := Stops(m), Stops(adjusted); !slices.Equal(before[0].Pose, after[0].Pose) || !slices.Equal(before[2].Pose, after[2].Pose) {
			t.Errorf("the stops changed from %v to %v", before, after)
		}
	}
	// A change at another stop in the same recording is not approved with it.
	run := recordOffset(t, 3, 2, 0)
	expectAlert(t, check(t, adjust(t, m, Adjustment{TouchUp: &TouchUp{Stop: 1, Run: run}}), run), detect.Path)
}

func TestTouchUpInJointAngles(t *testing.T) {
	recordShift := func(seed uint64, size float64) recording.Run {
		return record(t, robotsim.Script{Seed: seed, Attack: robotsim.Attack{Kind: robotsim.Offset, Size: size}, AttackCycles: 6}).Run
	}
	adjusted := adjust(t, train(t, Method{}, simulate(t, robotsim.Config{}, 1, 30)), Adjustment{TouchUp: &TouchUp{Stop: 2, Run: recordShift(2, 2)}})
	expectClean(t, adjusted, recordShift(3, 2))
	expectAlert(t, check(t, adjusted, recordShift(3, 3)), detect.Path)
}

func TestInvalidAdjustments(t *testing.T) {
	m, run := positionModel(t), simulate(t, positions, 2, 2)
	for expected, adjustment := range map[string]Adjustment{
		"changes nothing":    {},
		"no stop 9":          {TouchUp: &TouchUp{Stop: 9, Run: run}},
		"no program":         {TouchUp: &TouchUp{Stop: 1, Program: "weld", Run: run}},
		"no rest near":       {TouchUp: &TouchUp{Stop: 2, Run: withSamples(run, run.Samples[:30])}},
		"3 coordinates":      {Regions: []Region{{Center: []float64{1, 2}, Radius: 5}}},
		"never comes within": {Regions: []Region{{Center: []float64{0, 0, 0}, Radius: 5}}},
		"override range":     {Override: &[2]float64{100, 50}},
	} {
		if _, _, err := Adjust(m, adjustment); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected an error about %q", err, expected)
		}
	}
}

// withTags adds tags to a run of positions, and slows it down by its override.
func withTags(run recording.Run, actualOverride float64, tags func(row int) recording.Tags) recording.Run {
	run.Layout.Override, run.Layout.Line, run.Layout.Part = true, true, true
	return editSamples(run, func(row int, sample *recording.Sample) {
		sample.Time *= 100 / actualOverride
		sample.Values = append(sample.Values, make([]float64, run.Layout.Width()-len(sample.Values))...)
		run.Layout.SetTags(sample.Values, tags(row))
	})
}

func TestSpeedOverride(t *testing.T) {
	m, run := positionModel(t), simulate(t, positions, 2, 8)
	withOverride := func(declared, actual float64) recording.Run {
		return withTags(run, actual, func(int) recording.Tags { return recording.Tags{Override: declared} })
	}
	expectClean(t, m, withOverride(100, 100))
	if alert := expectAlert(t, check(t, m, withOverride(70, 70)), detect.Speed); !strings.Contains(alert.Message, "override is 70 %, outside the allowed 100 to 100 %") {
		t.Errorf("the alert is %+v", alert)
	}
	allowing := adjust(t, m, Adjustment{Override: &[2]float64{50, 100}})
	expectClean(t, allowing, withOverride(70, 70))
	if alert := expectAlert(t, check(t, allowing, withOverride(70, 100)), detect.Speed); !strings.Contains(alert.Message, "faster") {
		t.Errorf("full speed at a declared 70 %% gives %+v", alert)
	}
}

func TestEachPartGetsAVerdict(t *testing.T) {
	const rowsPerCycle = 78
	oneBadPart := concatRuns(simulate(t, positions, 2, 3), record(t, robotsim.Script{Config: positions, Attack: robotsim.Attack{Kind: robotsim.Speed, Size: -25}, AttackCycles: 1}).Run, simulate(t, positions, 3, 3))
	slowRowCount := len(oneBadPart.Samples) - len(simulate(t, positions, 2, 3).Samples) - len(simulate(t, positions, 3, 3).Samples)
	result := check(t, positionModel(t), withTags(oneBadPart, 100, func(row int) recording.Tags {
		if row >= 4*rowsPerCycle {
			row = max(row-slowRowCount+rowsPerCycle-2, 3*rowsPerCycle)
		}
		return recording.Tags{Override: 100, Line: 10 + row%rowsPerCycle, Part: fmt.Sprint("SN-", 1+row/rowsPerCycle)}
	}))
	suspects := detect.SuspectCycles(result.Cycles)
	if len(result.Cycles) != 7 || len(suspects) != 1 || suspects[0].Part != "SN-4" || suspects[0].Line == 0 || !slices.Equal(suspects[0].Causes, []detect.Cause{detect.Speed}) {
		t.Errorf("the cycles are %+v", result.Cycles)
	}
}
