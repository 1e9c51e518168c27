package robot

import (
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// Dissimilarity is 0 where the motion repeats exactly, and about 1 between unrelated times.
const (
	// minDeparture is passed once the arm has moved on, so that small lags are not taken for a period.
	minDeparture = 0.7
	// maxCyclicDissimilarity is the maximum at which a task has cycles, and maxExactDissimilarity the maximum at which they keep time.
	maxCyclicDissimilarity, maxExactDissimilarity = 0.2, 0.02
	// A lag is preferred to a longer one unless it is this much less similar.
	toleranceFactor, tolerance = 1.5, 0.002
)

// findPeriod returns the shortest lag, in rows and parts of one, at which the motion is about as
// like itself as it ever is. It returns 0 if the motion never comes back.
func findPeriod(segments []Series, axes int) (period float64, repeats bool) {
	type dip struct{ lag, depth float64 }
	var dips []dip
	curve := dissimilarity(segments, axes)
	start := slices.IndexFunc(curve, func(value float64) bool { return value > minDeparture })
	deepest := float64(minDeparture)
	for lag := max(start, minPeriod) + 1; start >= 0 && lag < len(curve)-1; lag++ {
		if before, at, after := curve[lag-1], curve[lag], curve[lag+1]; at < before && at <= after {
			// The lowest point of the parabola through the three.
			shift := (before - after) / (2 * (before - 2*at + after))
			depth := max(at-(before-after)*shift/4, 0)
			dips, deepest = append(dips, dip{float64(lag) + shift, depth}), min(deepest, depth)
		}
	}
	enough := toleranceFactor*deepest + tolerance
	if deepest > maxExactDissimilarity {
		// In a task with varying waits, some long lag fits best by chance.
		enough = max(enough, maxCyclicDissimilarity)
	}
	for _, dip := range dips {
		if dip.depth <= enough {
			return dip.lag, dip.depth < maxCyclicDissimilarity
		}
	}
	return 0, false
}

// dissimilarity returns, for each lag, the mean squared distance between rows that far apart, as a share
// of twice the variance. It stops at lags that too few rows support.
func dissimilarity(segments []Series, axes int) []float64 {
	var squares, pairs []float64
	variance := 0.0
	for _, segment := range segments {
		segment = segment.Last(2 * maxPeriod)
		rows := segment.Len()
		// A little over half, so that two cycles are enough to show their period.
		lags := min(rows*3/5, maxPeriod)
		if more := lags - len(squares); more > 0 {
			squares, pairs = append(squares, make([]float64, more)...), append(pairs, make([]float64, more)...)
		}
		fft := fourier.NewFFT(1 << bits.Len(uint(rows+lags)))
		for axis := range axes {
			variance += addSquaredDifferences(squares[:lags], segment.Column(nil, axis), fft)
		}
		for lag := range lags {
			pairs[lag] += float64(rows - lag)
		}
	}
	for lag := range squares {
		if pairs[lag] < pairs[0]/4 {
			return squares[:lag]
		}
		squares[lag] *= pairs[0] / pairs[lag] / (2 * variance)
	}
	return squares
}

// addSquaredDifferences adds Σ(x[t]-x[t+lag])² to each lag's sum, and returns Σ(x[t]-mean)².
func addSquaredDifferences(sums, x []float64, fft *fourier.FFT) float64 {
	floats.AddConst(-stat.Mean(x, nil), x)
	padded := make([]float64, fft.Len())
	copy(padded, x)
	spectrum := fft.Coefficients(nil, padded)
	for i, c := range spectrum {
		spectrum[i] = complex(real(c)*real(c)+imag(c)*imag(c), 0)
	}
	products, total := fft.Sequence(padded, spectrum), floats.Dot(x, x)
	energy := 2 * total
	for lag := range sums {
		sums[lag] += energy - 2*products[lag]/float64(fft.Len())
		energy -= x[lag]*x[lag] + x[len(x)-1-lag]*x[len(x)-1-lag]
	}
	return total
}
