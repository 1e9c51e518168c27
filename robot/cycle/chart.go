package cycle

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/tellwatt/tellwatt/internal/stats"
)

// ewmaWeights holds the weight of the newest observation at each level of a chart. The first level
// detects a large change at once, and the others a small one that persists.
var ewmaWeights = [...]float64{1, 0.4, 0.12}

// limitMargins holds the factor by which each level's limit exceeds the worst of training. It guards
// against noise that is not Gaussian, which matters less the more observations are averaged.
var limitMargins = [len(ewmaWeights)]float64{2, 1.75, 1.5}

const (
	// falseAlarmRate is the probability that Gaussian noise triggers a family of charts in one cycle.
	falseAlarmRate = 1e-6
	// minObservations is the number of observations that a chart needs.
	minObservations = 3
	// unconfirmedScore is the highest score of an observation that still needs confirmation.
	unconfirmedScore = 0.9
)

// controlChart is a Shewhart chart and two EWMA charts for a measurement made once in each pass.
type controlChart struct {
	Key   chartKey `json:"key"`
	Mean  vector   `json:"mean"`
	Sigma vector   `json:"sigma"`
	// Limits holds, for each level, the deviation on each axis that reaches the alarm threshold.
	Limits [len(ewmaWeights)]vector `json:"limits"`
	// Weight is the weight of a typical observation. One with less is scaled down.
	Weight float64 `json:"weight"`
}

// chartState is what a chart has observed in one run.
type chartState struct {
	Averages [len(ewmaWeights) - 1]vector
	// LastScore is the score of the last observation alone.
	LastScore float64
	// Onset is when the current series of deviations began.
	Onset onset
}

// onset is the start of a change: a timestamp and the number of its cycle.
type onset struct {
	Timestamp float64
	Cycle     int
}

// normalizedSize returns the size of deviation in units of limits. Axes are combined in groups of
// three, so that the threshold does not depend on their number.
func normalizedSize(deviation, limits vector) float64 {
	largest, sum := 0.0, 0.0
	for axis, value := range deviation {
		if axis%3 == 0 {
			sum = 0
		}
		if sum += square(value / limits[axis]); sum > largest {
			largest = sum
		}
	}
	return math.Sqrt(largest)
}

func (c *controlChart) isValid(axisCount int) bool {
	return axisCount > 0 && c.Mean.isValid(axisCount) && allNonNegative(c.Weight) && !slices.ContainsFunc(append(c.Limits[:], c.Sigma), func(v vector) bool {
		return len(v) != axisCount || !allPositive(v...)
	})
}

// confidence returns the factor that gives an observation of low weight the noise of a typical one.
func (c *controlChart) confidence(weight float64) float64 {
	if weight >= c.Weight {
		return 1
	}
	return math.Sqrt(weight / c.Weight)
}

// observe adds a deviation to state. It returns the evidence of a change, which is 1 at the limit.
// Unless the previous observation exceeded its limit too, this one must exceed it by soloFactor.
func (c *controlChart) observe(state *chartState, deviation vector, soloFactor float64, now onset) (score float64) {
	const inControlScore, maxOutlierScore = 0.35, 1.4
	if state.Averages[0] == nil {
		state.Averages = [...]vector{make(vector, len(deviation)), make(vector, len(deviation))}
	}
	single := normalizedSize(deviation, c.Limits[0])
	score = ifElse(state.LastScore >= 1, single, max(single/soloFactor, min(single, unconfirmedScore)))
	if normalizedSize(state.Averages[0], c.Limits[1]) < inControlScore || single >= 1 && state.LastScore < single/2 {
		state.Onset = now
	}
	state.LastScore = single
	// One outlier must not carry an average over its limit.
	if size := normalizedSize(deviation, c.Limits[1]); size > maxOutlierScore {
		deviation = deviation.scaled(maxOutlierScore / size)
	}
	for i, average := range state.Averages {
		average.blend(deviation, ewmaWeights[i+1])
		size := normalizedSize(average, c.Limits[i+1])
		if size >= 1 && normalizedSize(deviation.minus(average), c.Limits[1]) > 0.7 && 2*floats.Dot(deviation, average) < floats.Dot(average, average) {
			// This observation is clearly back in control, so the change has ended.
			clear(average)
		} else if score < 1 {
			score = max(score, size)
		}
	}
	return score
}

// detectableSizes returns, for each axis, a deviation that is detected within passCount passes (at
// least 2) in about nine cases of ten.
func (c *controlChart) detectableSizes(passCount int) vector {
	sizes := slices.Clone(c.Limits[0])
	for axis := range sizes {
		for level, weight := range ewmaWeights {
			sizes[axis] = min(sizes[axis], c.Limits[level][axis]/(1-math.Pow(1-weight, float64(passCount))))
		}
		sizes[axis] = 1.2*sizes[axis] + 1.5*c.Sigma[axis]
	}
	return sizes
}

// observation is one training measurement.
type observation struct {
	value  vector
	weight float64
	// reliable is that of the measurement.
	reliable bool
}

// chartSample is the training data of one chart.
type chartSample struct {
	key          chartKey
	observations []observation
	// minChange is the smallest change that is reported on each axis.
	minChange vector
	// drifts is set if the mean varies between days as much as observations do within one, as all
	// does that depends on friction and load. Averaging observations then gains nothing.
	drifts bool
	// keepsOutliers is set for a channel, whose rare values are modes of operation and no glitches.
	keepsOutliers bool
}

// learnCharts learns a family of charts of one quantity. If pooled, their unit is the same, and each
// borrows the noise level that its own few observations may not show.
func learnCharts(samples []chartSample, pooled bool) []controlChart {
	samples = filterSlice(samples, func(s chartSample) bool { return len(s.observations) >= minObservations })
	charts := mapSlice(samples, estimateMoments)
	if len(charts) == 0 {
		return nil
	}
	pooled = pooled && len(charts) > 2
	for axis := range charts[0].Sigma {
		typical := ifElse(pooled, stats.Median(mapSlice(charts, func(c controlChart) float64 { return c.Sigma[axis] })), 0)
		for i := range charts {
			charts[i].Sigma[axis] = max(charts[i].Sigma[axis], typical, samples[i].minChange[axis]/20)
		}
	}
	// A rare value at one point of the cycle can occur at any other.
	var outliers []float64
	for i := range charts {
		if pooled && samples[i].keepsOutliers {
			count := float64(len(samples[i].observations))
			worst := slices.Max(mapSlice(samples[i].observations, func(o observation) float64 { return normalizedSize(o.value.minus(charts[i].Mean), charts[i].Sigma) }))
			// This is its distance from the mean and deviation of all the other observations.
			outliers = append(outliers, worst/math.Sqrt(max(1-square(worst)*count/square(count-1), 0.05)))
		}
	}
	for i := range charts {
		// The prior on the noise level is worth a few observations, and more if pooled.
		count := float64(len(samples[i].observations))
		charts[i].setLimits(&samples[i], ifElse(pooled, 2*count+12, count+5), len(charts), max(limitMargins[0]*stats.Quantile(outliers, 0.75), 1.25*stats.Quantile(outliers, 1)))
	}
	return charts
}

// estimateMoments winsorizes, so that a few gross outliers do not decide the mean and the deviation.
func estimateMoments(s chartSample) controlChart {
	const clipSigmas = 4
	weights := mapSlice(s.observations, func(o observation) float64 { return o.weight })
	c := controlChart{Key: s.key, Weight: 0.8 * stats.Median(weights)}
	for axis := range s.minChange {
		values := mapSlice(s.observations, func(o observation) float64 { return o.value[axis] })
		deviation := func(center float64) float64 {
			residuals := mapSlice(s.observations, func(o observation) float64 { return (o.value[axis] - center) * c.confidence(o.weight) })
			if s.keepsOutliers {
				return vector(residuals).norm() / math.Sqrt(float64(len(residuals)))
			}
			return stats.ClippedRMS(residuals)
		}
		median := stats.Median(values)
		bound, mean := clipSigmas*deviation(median), weightedSum{}
		for i, value := range values {
			confidence := c.confidence(weights[i])
			mean = weightedSum{mean.Sum + confidence*clamp(confidence*(value-median), -bound, bound), mean.Weight + square(confidence)}
		}
		c.Mean = append(c.Mean, median+mean.Sum/mean.Weight)
		c.Sigma = append(c.Sigma, deviation(c.Mean[axis])*math.Sqrt(float64(len(values))/float64(len(values)-1)))
	}
	return c
}

// setLimits takes the largest of a Gaussian limit, whose variance is known to degreesOfFreedom, a
// margin over the worst of training, and minFactor standard deviations.
func (c *controlChart) setLimits(s *chartSample, degreesOfFreedom float64, familySize int, minFactor float64) {
	// Like observe, the averages clip outliers at about the limit.
	clipSigmas := 8.0
	count, singleMeanSquare := float64(len(s.observations)), 0.0
	for level, weight := range ewmaWeights {
		average, worst, meanSquare, previous := make(vector, len(c.Mean)), 0.0, 0.0, 0.0
		for _, o := range s.observations {
			deviation := o.value.minus(c.Mean)
			floats.Scale(c.confidence(o.weight), deviation)
			single := normalizedSize(deviation, c.Sigma)
			floats.Scale(clipSigmas/max(single, clipSigmas), deviation)
			average.blend(deviation, weight)
			size := normalizedSize(average, c.Sigma)
			if meanSquare += square(size) / count; level == 0 {
				// One observation raises an alert only if it is reliable, or follows another.
				size, previous = max(single*ifElse(s.keepsOutliers, 1, ifElse(o.reliable, 0.75, 0)), min(single, previous)), single
			}
			worst = max(worst, size)
		}
		if level == 0 {
			singleMeanSquare = meanSquare + 1/maxMagnitude
		}
		// Autocorrelated observations average out less than independent ones.
		varianceRatio := max(weight/(2-weight), meanSquare/singleMeanSquare/1.4) + 1/count
		if s.drifts {
			varianceRatio, weight = max(varianceRatio, 1), 1
		}
		tail := distuv.Beta{Alpha: degreesOfFreedom / 2, Beta: float64(min(len(c.Mean), 3)) / 2}.Quantile(falseAlarmRate / weight / float64(familySize*len(ewmaWeights)))
		factor := max(math.Sqrt(varianceRatio*degreesOfFreedom*(1-tail)/tail), limitMargins[level]*worst, minFactor)
		clipSigmas = max(clipSigmas, 1.4*factor)
		for axis, sigma := range c.Sigma {
			c.Limits[level] = append(c.Limits[level], math.Hypot(factor*sigma, s.minChange[axis]))
		}
	}
}
