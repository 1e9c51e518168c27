package thermal

import (
	"cmp"
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/internal/stats"
)

const (
	// minNoiseWatts is the noise of the best meters.
	minNoiseWatts = 0.3
	// priorWeight is how many of a print's own variance estimates the prior one is worth.
	priorWeight = 12
)

// driftFractions holds each observation's random walk over a minute, as a fraction of the heaters' load.
// Real beds show 3 to 9 %, but a draught acts through the controller, whose law holds regardless.
var driftFractions = [observationCount]float64{0.04, 0.01, 0.01, 0.01, 0.04, 0.04, 0.04}

// Observation is what training learned of one way to observe the model.
type Observation struct {
	// Coefficients and their standard deviations, Errors, are in the order of observationTerms.
	Coefficients []float64 `json:"coefficients"`
	Errors       []float64 `json:"errors"`
	// Noise is the standard deviation of a step's contrast at each scale, in W, or all 0 if unknown.
	Noise [stats.ScaleCount]float64 `json:"noise_watts"`
	// Threshold is the contrast, in standard deviations, that raises an alert.
	Threshold float64 `json:"threshold"`
}

func newPriorObservation(index int) Observation {
	observation := Observation{Threshold: minThreshold}
	for _, term := range observationTerms[index] {
		observation.Coefficients, observation.Errors = append(observation.Coefficients, priors[term][0]), append(observation.Errors, priors[term][1])
	}
	return observation
}

// residualTest is one observation's filter, and the test of its residual.
type residualTest struct {
	Filter stats.KalmanFilter
	GLR    stats.GLR
	// Active says that the observation's inputs were available in the last frame.
	Active bool
	// Row and Measured are those of the last frame with a new measurement.
	Row      []float64
	Measured float64
	// Residual sums the changes of the measurement that the model does not explain. Unlike an
	// innovation it keeps a fault's shape, and learning a coefficient does not move it.
	Residual, MeanResidual float64
	// Response sums the changes that the model does explain, and Responses are its fast and slow means.
	Response  float64
	Responses [2]float64
	// MeanSwing is the mean distance between Responses.
	MeanSwing float64
	// Expected is the prediction for Measured.
	Expected float64
	// Variance is that of a frame's residual about its neighbours, from VarianceCount frames.
	Variance, VarianceCount float64
	// Deviations holds the standard deviation of a contrast at each scale.
	Deviations [stats.ScaleCount]float64
	// Priors holds the part of each that does not come from its own scale.
	Priors [stats.ScaleCount]float64
	// MaxScore is the largest contrast of this print, in standard deviations.
	MaxScore float64
	// Scores holds each scale's evidence, 1 at the threshold, and Limits the smallest pulse that it would catch, in W.
	Scores, Limits [stats.ScaleCount]float64
	// Noise holds the latest Deviations that rested on enough of this print, for training.
	Noise [stats.ScaleCount]float64
	// SaturationTime is when the controller was last saturated.
	SaturationTime float64
	// Fall is the first edge of what may be a long pulse.
	Fall edge
	// Jumps holds the largest recent fall and rise.
	Jumps [2]jump
}

func (r *residualTest) getCoefficient(index int, sought term) (mean, deviation float64) {
	position := slices.Index(observationTerms[index], sought)
	return r.Filter.Mean[position], math.Sqrt(max(0, r.Filter.Variance(position)))
}

// update takes a frame's measurement. If isNew is false, the meter only repeated its last value.
func (r *residualTest) update(index int, terms *[termCount]float64, measured, uncertainty, load float64, isNew bool) {
	var buffer [termCount]float64
	row := buffer[:0]
	for _, term := range observationTerms[index] {
		row = append(row, terms[term])
	}
	r.Expected = r.Filter.Predict(row)
	if isNew {
		if r.Row != nil {
			change := r.Expected - r.Filter.Predict(r.Row)
			r.Residual, r.Response = r.Residual+measured-r.Measured-change, r.Response+change
		}
		r.Row, r.Measured = append(r.Row[:0], row...), measured
	}
	const meanSeconds = 20
	r.MeanResidual += (r.Residual - r.MeanResidual) * dt / meanSeconds
	for index, seconds := range [...]float64{8, 40} {
		r.Responses[index] += (r.Response - r.Responses[index]) * dt / seconds
	}
	const swingSeconds = 120
	r.MeanSwing += (math.Abs(r.Responses[0]-r.Responses[1]) - r.MeanSwing) * dt / swingSeconds
	// Until the residual has shown its noise, it may be a third of the load.
	variance := cmp.Or(r.Variance, load*load/9)
	// In a balance it is the loss that drifts. The other observations have no terms for a transient,
	// so their baseline must follow it.
	drift := driftFractions[index] * driftFractions[index] * dt / 60
	if index < testedCount {
		r.Filter.Diffuse(0, drift*load*load+uncertainty*uncertainty)
	} else {
		loss := priors[observationTerms[index][0]][0]
		r.Filter.Diffuse(0, drift*loss*loss)
	}
	if isNew {
		r.Filter.Update(row, measured, minNoiseWatts*minNoiseWatts+variance+uncertainty*uncertainty)
	}
}

// getUnusualResponse returns the recent change of the prediction beyond its usual swing, whose error is part of the noise.
func (r *residualTest) getUnusualResponse() float64 {
	return max(0, math.Abs(r.Responses[0]-r.Responses[1])-2*r.MeanSwing)
}

// learnVariance takes a frame that is older than any under test at the shortest scale.
func (r *residualTest) learnVariance() {
	const maxCount, minCount, clipVariances = 30, 15, 9
	square := math.Pow(r.GLR.Scales[0].Scatter(), 2)
	if r.VarianceCount = min(r.VarianceCount+1, maxCount); r.VarianceCount > minCount {
		square = min(square, clipVariances*r.Variance)
	}
	r.Variance += (square - r.Variance) / r.VarianceCount
}

// forgetNoise discards this print's variances, because a controller at another target has another noise.
func (r *residualTest) forgetNoise() {
	r.VarianceCount = 0
	for scale := range r.GLR.Scales {
		r.GLR.Scales[scale].Weight = min(r.GLR.Scales[scale].Weight, 1)
	}
}

// updateDeviation blends this print's variance at one scale with a prior: the trained one, scaled as
// the next shorter scale differs from training, or else that of the shorter scale.
func (r *residualTest) updateDeviation(scale int, trained *[stats.ScaleCount]float64) {
	prior := trained[scale]
	switch {
	case scale == 0 && prior == 0:
		// Noise that lasts for several frames, as an on/off bed's does, does not average out.
		prior = math.Sqrt(r.Variance)
	case scale == 0:
		// A contrast is at least about this fraction of a frame's noise, whatever training showed.
		const minFraction = 0.45
		prior = max(prior, minFraction*math.Sqrt(r.Variance))
	case prior == 0:
		prior = r.Deviations[scale-1]
	default:
		prior *= max(0.5, r.Deviations[scale-1]/trained[scale-1])
	}
	// The edges of a long pulse raise the shorter scales' noise first, which must not hide the pulse
	// at its own scale. The shortest scale has too many blocks to be moved by them.
	const maxGrowth, minShortestFraction, minScale = 1.05, 0.4, 3
	if scale >= minScale && r.Priors[scale] > 0 && r.VarianceCount > minVarianceCount && r.GLR.Scales[scale].Weight > 1 {
		prior = min(prior, max(maxGrowth*r.Priors[scale], minShortestFraction*r.Deviations[0]))
	}
	r.Priors[scale] = prior
	own := &r.GLR.Scales[scale]
	variance := (priorWeight*prior*prior + own.Weight*own.Variance()) / (priorWeight + own.Weight)
	r.Deviations[scale] = max(math.Sqrt(variance), minNoiseWatts)
	if r.GLR.Scales[0].Weight > 2*priorWeight {
		r.Noise[scale] = r.Deviations[scale]
	}
}
