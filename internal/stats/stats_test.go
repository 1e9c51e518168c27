package stats_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tellwatt/tellwatt/internal/stats"
)

func TestKalmanFilterFindsCoefficientsDespiteOutliers(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		truth := []float64{random.NormFloat64(), random.NormFloat64(), random.NormFloat64()}
		filter := stats.NewKalmanFilter(make([]float64, 3), []float64{2, 2, 2})
		for index := range 1000 {
			row := []float64{1, random.NormFloat64(), random.NormFloat64()}
			observation := truth[0] + truth[1]*row[1] + truth[2]*row[2] + 0.1*random.NormFloat64()
			if index%100 == 99 {
				observation += 1000
			}
			filter.Update(row, observation, 0.01)
		}
		for index, expected := range truth {
			if deviation := math.Sqrt(filter.Variance(index)); !(math.Abs(filter.Mean[index]-expected) < 5*deviation && deviation < 0.01) {
				t.Errorf("seed %d: state %d is %g ± %g, expected %g", seed, index, filter.Mean[index], deviation, expected)
			}
		}
	}
}

// getLargestContrasts returns the largest step and pulse of a residual at any scale.
func getLargestContrasts(getResidual func(index int) float64) (step, pulse float64) {
	var test stats.GLR
	for index := range 2000 {
		for scale := range test.Add(getResidual(index), 0) {
			if index >= 1000 {
				step, pulse = max(step, math.Abs(test.Scales[scale].Step().Size)), max(pulse, math.Abs(test.Scales[scale].Pulse().Size))
			}
		}
	}
	return step, pulse
}

func TestGLRTellsStepsFromPulses(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		mean, size, onset, length := 100*random.NormFloat64(), 1+50*random.Float64(), 1100+random.IntN(200), 4+random.IntN(60)
		step, pulse := getLargestContrasts(func(index int) float64 {
			return mean + size*min(max(float64(index-onset)/float64(length), 0), 1)
		})
		if step < size/3 || pulse > 0.01 {
			t.Errorf("seed %d: a ramp of %g gives a step of %g and a pulse of %g", seed, size, step, pulse)
		}
		_, pulse = getLargestContrasts(func(index int) float64 {
			if index >= onset && index < onset+length {
				return mean - size
			}
			return mean
		})
		if pulse < size/2 || pulse > 1.01*size {
			t.Errorf("seed %d: a pulse of %g for %d samples gives %g", seed, size, length, pulse)
		}
	}
}
