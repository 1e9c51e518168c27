package stats

import (
	"math"
	"slices"
)

// ScaleCount is the number of time scales that a GLR tests. Scale k works on blocks of 2^k samples.
const ScaleCount = 6

// The signatures span these numbers of blocks. A guard block absorbs the tail of a pulse.
const (
	WindowBlocks   = 3
	baselineBlocks = 6
	guardBlocks    = 1
	// PulseDelayBlocks is the time from the end of a pulse's window to its test.
	PulseDelayBlocks = guardBlocks + WindowBlocks
	// StepBlocks is the span of a step with its baseline.
	StepBlocks    = WindowBlocks + baselineBlocks
	historyBlocks = learningAge + StepBlocks
	// learningAge is that of the newest window which no pulse under test can overlap.
	learningAge = PulseDelayBlocks + WindowBlocks
)

// GLR is a generalized likelihood-ratio test for a step or a pulse of unknown size, onset and
// duration in a residual whose mean is unknown. Real residuals are neither white nor alike between
// machines, so the variance at each scale is estimated from the residual itself.
type GLR struct {
	Scales [ScaleCount]Scale
	// SampleCount is 0 until the first sample, which fills the history.
	SampleCount int
}

// Scale is the state of one time scale of a GLR.
type Scale struct {
	// Residuals and Uncertainties hold block means, the newest first.
	Residuals, Uncertainties [historyBlocks]float32
	// Variances holds a short and a long running variance of a window against its baseline, from Weight estimates.
	Variances [2]float64
	Weight    float64
}

// Contrast is the maximum-likelihood size of one signature.
type Contrast struct {
	// Size is the mean change over the window, and Baseline the mean before it.
	Size, Baseline float64
	// Leading is the contrast with the baseline alone, and Lasting what remains of it after a pulse.
	Leading, Lasting float64
	// Peak is the largest departure of a block from Baseline since the window began, and Area their sum.
	Peak, Area float64
	// Uncertainty is the systematic error that the model allows for in Size.
	Uncertainty float64
}

// Add takes a residual with its systematic uncertainty, and returns how many scales, from the
// shortest, completed a block.
func (g *GLR) Add(residual, uncertainty float64) (completedCount int) {
	if g.SampleCount == 0 {
		for index := range g.Scales {
			for block := range historyBlocks {
				g.Scales[index].Residuals[block] = float32(residual)
			}
		}
	}
	g.SampleCount++
	mean, meanUncertainty := float32(residual), float32(uncertainty)
	for ; completedCount < ScaleCount && g.SampleCount%(1<<completedCount) == 0; completedCount++ {
		scale := &g.Scales[completedCount]
		copy(scale.Residuals[1:], scale.Residuals[:])
		copy(scale.Uncertainties[1:], scale.Uncertainties[:])
		scale.Residuals[0], scale.Uncertainties[0] = mean, meanUncertainty
		mean, meanUncertainty = average(scale.Residuals[:2]), average(scale.Uncertainties[:2])
	}
	return completedCount
}

// Level returns the mean of the newest window.
func (s *Scale) Level() float64 { return float64(average(s.Residuals[:WindowBlocks])) }

// Step compares the newest window with the baseline before it.
func (s *Scale) Step() Contrast { return s.contrastAt(0) }

// Pulse compares a past window with the blocks on both sides, and returns the smaller contrast.
// It is therefore 0 for any monotonic change, whatever its size or shape.
func (s *Scale) Pulse() Contrast {
	pulse := s.contrastAt(PulseDelayBlocks)
	trailing := pulse.Baseline + pulse.Size - s.Level()
	pulse.Size, pulse.Lasting = NearestZero(pulse.Size, trailing), pulse.Size-trailing
	return pulse
}

func (s *Scale) contrastAt(age int) Contrast {
	window, end := age+WindowBlocks, age+WindowBlocks+baselineBlocks
	baseline := average(s.Residuals[window:end])
	size, peak := average(s.Residuals[age:window])-baseline, slices.Max(s.Residuals[:window])
	if size < 0 {
		peak = slices.Min(s.Residuals[:window])
	}
	return Contrast{
		Size: float64(size), Leading: float64(size), Baseline: float64(baseline), Peak: float64(peak - baseline), Area: float64((average(s.Residuals[:window]) - baseline) * float32(window)),
		Uncertainty: float64(max(average(s.Uncertainties[age:window]), average(s.Uncertainties[window:end]))),
	}
}

// Learn updates Variances from the window before the one that Pulse tests, so that a change cannot raise
// the variance before its own test. deviation is the present estimate, which clips outliers.
func (s *Scale) Learn(deviation float64) {
	const clipDeviations = 3
	contrast := s.contrastAt(learningAge)
	if float64(slices.Max(s.Uncertainties[learningAge:])) > clipDeviations*deviation {
		return
	}
	size := math.Abs(contrast.Size)
	size = min(max(size-contrast.Uncertainty/2, min(size, deviation)), clipDeviations*deviation)
	s.Weight = min(s.Weight+1, MaxWeight)
	for index, memory := range [...]float64{MaxWeight / 6, MaxWeight} {
		s.Variances[index] += (size*size - s.Variances[index]) / min(s.Weight, memory)
	}
}

// Scatter returns the standard deviation of the blocks that precede the window under test.
func (s *Scale) Scatter() float64 {
	blocks := s.Residuals[learningAge : learningAge+baselineBlocks]
	mean, sumSquares := average(blocks), float32(0)
	for _, block := range blocks {
		sumSquares += (block - mean) * (block - mean)
	}
	return math.Sqrt(float64(sumSquares) / (baselineBlocks - 1))
}

// Variance returns the long running variance, or the short one less its sampling error if that is
// larger. It therefore follows a rise quickly and a fall slowly.
func (s *Scale) Variance() float64 {
	const shortError = 1.5
	return max(s.Variances[0]/shortError, s.Variances[1])
}

// MaxWeight is the memory of the long running variance, in blocks.
const MaxWeight = 180

// NearestZero returns the value nearest to 0 in the interval between a and b.
func NearestZero(a, b float64) float64 { return min(max(0, min(a, b)), max(a, b)) }

func average(values []float32) (mean float32) {
	for _, value := range values {
		mean += value
	}
	return mean / float32(len(values))
}
