package cycle

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// channelHMM is a hidden Markov model of a task that is known by its channels alone, such as a power
// meter's. Its states are the time bins of one cycle. With no path to follow, it knows no branches.
type channelHMM struct {
	// Step is the usual time between samples, and BinSeconds the time from one state to the next.
	Step       float64 `json:"step"`
	BinSeconds float64 `json:"beat"`
	// Means and Sigmas hold each channel's value at each bin, and Scales its overall deviation.
	Means  []vector `json:"means"`
	Sigmas []vector `json:"spreads"`
	Scales vector   `json:"scales"`
	// LevelBins is the number of bins for which the channels may stay level while the arm works.
	LevelBins int `json:"lull"`
	// Charts holds one for each channel in each section of the cycle that training measured.
	Charts []controlChart `json:"charts"`
	Cycles int            `json:"cycles"`
}

const (
	maxStates = 64
	// sectionBins is the number of bins in a section of the cycle.
	sectionBins = 5
	// A level channel stays within this fraction of its scale.
	maxLevelChange = 0.5
)

func (h *channelHMM) period() float64 { return h.BinSeconds * float64(len(h.Means)) }

func (h *channelHMM) sectionCount() int { return max(len(h.Means)/sectionBins, 1) }

func (h *channelHMM) validate(channelCount int) error {
	isValid := func(rows []vector) bool {
		return len(rows) == len(h.Means) && !slices.ContainsFunc(rows, func(row vector) bool { return !row.isValid(channelCount) })
	}
	if len(h.Means) < 2 || !isValid(h.Means) || !isValid(h.Sigmas) || len(h.Scales) != channelCount || !allPositive(slices.Concat(vector{h.Step, h.BinSeconds}, h.Scales, slices.Concat(h.Sigmas...))...) ||
		slices.ContainsFunc(h.Charts, func(c controlChart) bool { return !c.isValid(1) || c.Key.Signal < 0 || c.Key.Signal >= channelCount }) {
		return errors.New("invalid channel model: a mean, deviation or control chart is out of range or has the wrong length")
	}
	return nil
}

// bin holds the channels' means over about one bin of time.
type bin struct {
	timestamp, elapsed float64
	values             []float64
}

// binner averages samples into bins.
type binner struct {
	Sums    signalAccumulator
	Elapsed float64
}

func (b *binner) add(f *frame, elapsed, length float64) (bin, bool) {
	b.Sums.add(f.Signals)
	if b.Elapsed += elapsed; b.Elapsed+elapsed/2 < length {
		return bin{}, false
	}
	result := bin{f.Timestamp, b.Elapsed, slices.Clone(b.Sums.Sums)}
	for i := range result.values {
		result.values[i] /= float64(b.Sums.Counts[i])
	}
	b.Elapsed = 0
	b.Sums.reset()
	return result, true
}

// distribution holds the probability of each state.
type distribution []float64

// update moves the distribution on by a bin's time and weighs it by the bin's values. It returns their
// likelihood.
func (h *channelHMM) update(old distribution, b *bin) (next distribution, likelihood float64) {
	// The arm may wait or hurry, and seldom be anywhere at all.
	const slipProbability, jumpProbability = 0.04, 1e-5
	count := len(h.Means)
	next = slices.Repeat(distribution{jumpProbability / float64(count)}, count)
	whole, fraction := math.Modf(min(b.elapsed/h.BinSeconds, float64(count)))
	for i, p := range old {
		to := i + int(whole)
		next[i] += p * slipProbability
		next[to%count] += p * (1 - 2*slipProbability) * (1 - fraction)
		next[(to+1)%count] += p * ((1-2*slipProbability)*fraction + slipProbability)
	}
	for i := range next {
		for channel, value := range b.values {
			if sigma := h.Sigmas[i][channel]; !math.IsNaN(value) {
				tail := 1 + min(square((value-h.Means[i][channel])/sigma), 100)/5
				next[i] *= h.Scales[channel] / (sigma * tail * tail * tail)
			}
		}
		next[i] += 1e-300
		likelihood += next[i]
	}
	for i := range next {
		next[i] /= likelihood
	}
	return next, likelihood
}

// sectionVisit is how each channel differed from its means during one visit to a section of the cycle.
type sectionVisit struct {
	Section, BinCount int
	Since             float64
	Deviations        [][]float64
}

// forwardFilter follows a feed along a channelHMM. Training and checking fraction it.
type forwardFilter struct {
	Probabilities distribution
	// State is the likeliest state, and BinCount the number of bins since the feed began or last stood still.
	State, BinCount int
	Visit           sectionVisit
	// Level is where the channels have stayed for the last LevelBins bins. Visits that end meanwhile are
	// Pending until it is clear that the arm has not stopped.
	Level     []float64
	LevelBins int
	Pending   []sectionVisit
}

func (p *forwardFilter) isIdle(h *channelHMM) bool { return p.LevelBins > h.LevelBins }

// isSettled reports whether enough bins have passed to know the state.
func (p *forwardFilter) isSettled(h *channelHMM) bool { return p.BinCount > len(h.Means)/2 }

// add takes a bin, and returns the visits that are ready to be maxScoredBins.
func (p *forwardFilter) add(h *channelHMM, b *bin) (ready []sectionVisit) {
	if p.LevelBins++; !h.isLevel(p.Level, b.values) {
		p.Level, p.LevelBins, ready, p.Pending = b.values, 0, p.Pending, nil
	}
	if p.isIdle(h) {
		*p = forwardFilter{Level: p.Level, LevelBins: p.LevelBins, State: p.State}
		return nil
	}
	p.Probabilities, _ = h.update(p.Probabilities, b)
	p.State, p.BinCount = floats.MaxIdx(p.Probabilities), p.BinCount+1
	if !p.isSettled(h) {
		return ready
	}
	if section := min(p.State/sectionBins, h.sectionCount()-1); section != p.Visit.Section || p.Visit.BinCount == 0 || p.Visit.BinCount > 3*sectionBins {
		if p.Visit.BinCount > sectionBins/2 {
			p.Pending = append(p.Pending, p.Visit)
		}
		p.Visit = sectionVisit{Section: section, Since: b.timestamp, Deviations: make([][]float64, len(b.values))}
	}
	p.Visit.BinCount++
	for channel, value := range b.values {
		if !math.IsNaN(value) {
			p.Visit.Deviations[channel] = append(p.Visit.Deviations[channel], value-h.Means[p.State][channel])
		}
	}
	return ready
}

func (h *channelHMM) isLevel(before, now []float64) bool {
	for channel, value := range before {
		if math.Abs(now[channel]-value) > maxLevelChange*h.Scales[channel] || math.IsNaN(value) && !math.IsNaN(now[channel]) {
			return false
		}
	}
	return len(before) > 0
}
