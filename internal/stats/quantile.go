// Package stats holds the estimators and change tests that the detectors share.
package stats

import (
	"math"
	"slices"
)

// Quantile returns the linearly interpolated quantile of values at a fraction from 0 to 1, or 0 if
// values is empty.
func Quantile(values []float64, fraction float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Clone(values)
	slices.Sort(sorted)
	position := fraction * float64(len(sorted)-1)
	index := int(position)
	return sorted[index] + (position-float64(index))*(sorted[min(index+1, len(sorted)-1)]-sorted[index])
}

// Median returns the middle value, or 0 if values is empty.
func Median(values []float64) float64 { return Quantile(values, 0.5) }

// ClippedRMS returns the root mean square of values, each clipped at four times the result.
func ClippedRMS(values []float64) float64 {
	const clipFactor, iterationCount = 4, 5
	rms := 0.0
	for _, value := range values {
		rms += math.Abs(value) / float64(len(values))
	}
	for range iterationCount {
		sumSquares := 0.0
		for _, value := range values {
			sumSquares += min(value*value, clipFactor*clipFactor*rms*rms)
		}
		rms = math.Sqrt(sumSquares / float64(max(len(values), 1)))
	}
	return rms
}

// InRange reports whether all values lie from low to high. NaN does not.
func InRange(low, high float64, values ...float64) bool {
	return !slices.ContainsFunc(values, func(value float64) bool { return !(value >= low && value <= high) })
}
