package cycle

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/tellwatt/tellwatt/internal/stats"
)

// maxMagnitude bounds every value, so that sums of squares stay finite.
const maxMagnitude = 1e12

// vector is a pose, or any other value with one element for each axis.
type vector []float64

func (v vector) minus(other vector) vector { return floats.SubTo(make(vector, len(v)), v, other) }

func (v vector) scaled(factor float64) vector {
	return floats.ScaleTo(make(vector, len(v)), factor, v)
}

func (v vector) norm() float64 { return math.Sqrt(floats.Dot(v, v)) }

func (v vector) distance(other vector) float64 {
	sum := 0.0
	for axis, value := range v {
		sum += square(value - other[axis])
	}
	return math.Sqrt(sum)
}

// blend moves v in place by a fraction of the way to target.
func (v vector) blend(target vector, fraction float64) {
	for axis := range v {
		v[axis] += fraction * (target[axis] - v[axis])
	}
}

// project returns the fraction along the segment from start to end that is nearest to v, and the
// squared distance to that point.
func (v vector) project(start, end vector) (fraction, squaredDistance float64) {
	var length, along, squared float64
	start, end = start[:len(v)], end[:len(v)]
	for axis, value := range v {
		direction, offset := end[axis]-start[axis], value-start[axis]
		length, along, squared = length+direction*direction, along+direction*offset, squared+offset*offset
	}
	switch {
	case along <= 0:
		return 0, squared
	case along >= length:
		return 1, math.Abs(squared - 2*along + length)
	}
	return along / length, math.Abs(squared - along*along/length)
}

func meanVector(vectors []vector) vector {
	mean := make(vector, len(vectors[0]))
	for i, v := range vectors {
		mean.blend(v, 1/float64(i+1))
	}
	return mean
}

// trimmedMean returns for each axis the mean of the middle values: the median of three or four.
func trimmedMean(vectors []vector) vector {
	var buffer [maxRestSamples]float64
	mean, trim := make(vector, len(vectors[0])), max((len(vectors)+2)/5, len(vectors)/3-1)
	for axis := range mean {
		values := buffer[:0]
		for _, v := range vectors {
			values = append(values, v[axis])
		}
		slices.Sort(values)
		for _, value := range values[trim : len(values)-trim] {
			mean[axis] += value / float64(len(values)-2*trim)
		}
	}
	return mean
}

// quasiRandomIndex returns element i of a low-discrepancy sequence of indices below count.
func quasiRandomIndex(i, count int) int {
	_, fraction := math.Modf(float64(i) * math.Phi)
	return int(fraction * float64(count))
}

func clamp[T int | float64](value, low, high T) T {
	if value < low {
		return low
	}
	if value > high {
		return high
	}
	return value
}

func square(x float64) float64 { return x * x }

func maxAbs(values []float64) float64 { return floats.Norm(values, math.Inf(1)) }

func allPositive(values ...float64) bool {
	return stats.InRange(1/maxMagnitude, maxMagnitude, values...)
}

func allNonNegative(values ...float64) bool { return stats.InRange(0, maxMagnitude, values...) }

func (v vector) isValid(axisCount int) bool {
	return len(v) == axisCount && stats.InRange(-4*maxMagnitude, 4*maxMagnitude, v...)
}

func mapSlice[T, U any](items []T, transform func(T) U) []U {
	result := make([]U, len(items))
	for i, item := range items {
		result[i] = transform(item)
	}
	return result
}

func filterSlice[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func ifElse[T any](condition bool, ifTrue, ifFalse T) T {
	if condition {
		return ifTrue
	}
	return ifFalse
}
