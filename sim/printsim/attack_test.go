package printsim

import (
	"math"
	"slices"
	"testing"

	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

// Each attack is compared with the clean print of the same seed, which has the same ambient conditions.
func TestEveryAttackChangesThePhysicsAndNotTheTargets(t *testing.T) {
	const at = 300
	type span [2]float64
	unchanged, unchecked := span{-0.01, 0.01}, span{-99, 99}
	effects := map[AttackKind]struct{ watts, seconds span }{
		Setpoint: {unchecked, unchanged}, Replay: {unchecked, unchanged}, ForgedSpeed: {span{0.1, 3}, unchanged},
		BedOffset: {span{5, 13}, unchanged}, BedCreep: {span{5, 13}, unchanged}, BedRamp: {span{10, 26}, unchanged},
		NozzleOffset: {span{-6, -2}, unchanged}, NozzleRamp: {span{-7, -2.5}, unchanged},
		BedFromStart: {span{10, 26}, span{-2, 2}}, NozzleFromStart: {span{-7, -2.5}, span{-2, 2}},
		Speed: {span{0, 2}, span{-85, -45}}, Scale: {unchecked, span{15, 30}}, Dwell: {unchecked, span{4.9, 5.2}},
		Flow: {span{-1.5, -0.3}, span{-25, 0}}, Void: {unchecked, span{-5, 0}}, SkipLayer: {unchecked, span{-15, -6}},
		FanOff: {span{-35, -10}, unchanged},
	}
	config := Config{Part: Part{Minutes: 20}, Seed: 1}
	clean := testenv.Must(Record(config))
	for _, kind := range AttackKinds() {
		config.Attack = Attack{Kind: kind, At: at}
		r := testenv.Must(Record(config))
		checkOrder(t, string(kind), r)
		watts, seconds, expected := r.meanWatts(700, 1000)-clean.meanWatts(700, 1000), r.printDuration()-clean.printDuration(), effects[kind]
		if !inRange(watts, expected.watts[0], expected.watts[1]) || !inRange(seconds, expected.seconds[0], expected.seconds[1]) {
			t.Errorf("%s adds %.2f W and %.2f s, expected %v", kind, watts, seconds, expected)
		}
		if fromStart := kind == BedFromStart || kind == NozzleFromStart; fromStart != (r.Onset == defaultStart) || !fromStart && !inRange(r.Onset-r.Printing, at, at+15) {
			t.Errorf("%s: %+v", kind, r.Truth)
		}
		same := func(endTime float64) bool {
			return slices.Equal(r.formatSamples(recording.Meter, endTime), clean.formatSamples(recording.Meter, endTime))
		}
		if !same(r.Onset) || same(r.Onset+200) {
			t.Errorf("%s: the meter does not first differ after the onset", kind)
		}
		for _, sample := range r.Samples {
			report := sample.Report
			if sample.Source == recording.Host && inRange(sample.Time-r.Printing, 700, 1000) && math.Abs(report.Bed-60)+math.Abs(report.Nozzle-205)+math.Abs(report.BedTarget-60) > 2 {
				t.Fatalf("%s shows in %+v", kind, report)
			}
		}
	}
}
