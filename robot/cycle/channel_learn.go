package cycle

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/tellwatt/tellwatt/internal/stats"
)

const minChannelCycles = 8

var errNoPeriod = errors.New("found no repeating task in the channels")

func learnChannelHMM(ctx context.Context, runs []trace, channelCount int) (*channelHMM, error) {
	step := medianStep(runs)
	var traces []trace
	for _, run := range runs {
		for _, span := range run.markGaps(step, false).splitSpans() {
			for first, last := 0, 1; last <= len(span); last++ {
				if last == len(span) || span[last].AfterGap {
					traces, first = append(traces, span[first:last]), last
				}
			}
		}
	}
	h := &channelHMM{Step: step}
	centers, sizes := make([]float64, channelCount), make([]float64, channelCount)
	for channel := range channelCount {
		values := sampleFrames(traces, 1, func(w trace) float64 { return w[0].Signals[channel] })
		low, high := stats.Quantile(values, 0.01), stats.Quantile(values, 0.99)
		centers[channel], sizes[channel] = stats.Median(values), max(high-low, math.Abs(low), math.Abs(high))
		deviation := stat.PopStdDev(append(mapSlice(values, func(v float64) float64 { return clamp(v, low, high) }), centers[channel]), nil)
		h.Scales = append(h.Scales, max(deviation, minSignalChange*sizes[channel], 1e-9))
	}
	period := h.findPeriod(traces, centers)
	if period == 0 {
		return nil, errNoPeriod
	}
	count := min(int(math.Round(period/step)), maxStates)
	h.BinSeconds = period / float64(count)
	sequences := mapSlice(traces, func(t trace) []bin { return t.bins(h.BinSeconds, step) })
	if h.Cycles = len(slices.Concat(sequences...)) / count; h.Cycles < minChannelCycles || !h.initialize(sequences, centers, count) {
		return nil, fmt.Errorf("too little training data: the channels show %d cycles of %s s; record at least %d", h.Cycles, formatNumber(period), minChannelCycles)
	}
	for range 6 {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		h.refit(sequences)
	}
	h.learnLevelBins()
	h.learnCharts(sequences, sizes)
	return h, nil
}

func (t trace) bins(length, step float64) (bins []bin) {
	var b binner
	for i := range t {
		if i > 0 {
			step = t[i].Time - t[i-1].Time
		}
		if next, ok := b.add(&t[i], step, length); ok {
			bins = append(bins, next)
		}
	}
	return bins
}

// findPeriod returns the first lag at which the autocorrelation rises about as far as it ever does,
// or 0 if that is not far.
func (h *channelHMM) findPeriod(traces []trace, centers []float64) float64 {
	const minRise, minLag = 0.15, 2 * sectionBins
	frames := slices.MaxFunc(traces, func(a, b trace) int { return len(a) - len(b) })
	frames = frames[:min(len(frames), 1<<19)]
	if len(frames) < 3*minLag {
		return 0
	}
	// A power of two is quick, and the padding keeps the ends from wrapping round.
	series := make([]float64, 4<<int(math.Log2(float64(len(frames)))))
	fft, correlation := fourier.NewFFT(len(series)), make([]float64, len(series))
	for channel, center := range centers {
		for i := range frames {
			if series[i] = clamp((frames[i].Signals[channel]-center)/h.Scales[channel], -3, 3); math.IsNaN(series[i]) {
				series[i] = 0
			}
		}
		floats.AddConst(-stat.Mean(series[:len(frames)], nil), series[:len(frames)])
		power := mapSlice(fft.Coefficients(nil, series), func(c complex128) complex128 { return c * cmplx.Conj(c) })
		floats.Add(correlation, fft.Sequence(nil, power))
	}
	rises, lowest := make([]float64, len(frames)/3), math.Inf(1)
	for lag := range rises {
		lowest = min(lowest, correlation[lag])
		rises[lag] = (correlation[lag] - max(lowest, 0)) / (correlation[0] + 1/maxMagnitude)
	}
	clear(rises[:minLag])
	if best := slices.Max(rises); best > minRise+3/math.Sqrt(float64(len(frames))) {
		first := slices.IndexFunc(rises, func(rise float64) bool { return rise > 0.8*best })
		lag := first + floats.MaxIdx(rises[first:min(first*5/4+1, len(rises))])
		return float64(lag) * (frames[len(frames)-1].Time - frames[0].Time) / float64(len(frames)-1)
	}
	return 0
}

// initialize starts from the one cycle, of several tried, that explains the others best.
func (h *channelHMM) initialize(sequences [][]bin, centers []float64, count int) bool {
	const tryCount, maxScoredBins = 8, 2000
	bins := slices.MaxFunc(sequences, func(a, b []bin) int { return len(a) - len(b) })
	if len(bins) < 2*count {
		return false
	}
	h.Sigmas = make([]vector, count)
	for i := range h.Sigmas {
		h.Sigmas[i] = mapSlice(h.Scales, func(scale float64) float64 { return 0.6 * scale })
	}
	var best []vector
	bestLikelihood := math.Inf(-1)
	for try := range tryCount {
		h.Means = mapSlice(bins[try*(len(bins)-count)/tryCount:][:count], func(b bin) vector {
			values := slices.Clone(b.values)
			for channel, value := range values {
				if math.IsNaN(value) {
					values[channel] = centers[channel]
				}
			}
			return values
		})
		var at distribution
		sum, likelihood := 0.0, 0.0
		for i := range min(len(bins), maxScoredBins) {
			at, likelihood = h.update(at, &bins[i])
			sum += math.Log(likelihood)
		}
		if sum > bestLikelihood {
			best, bestLikelihood = h.Means, sum
		}
	}
	h.Means = best
	return best != nil
}

// refit sets each bin's means and deviations from the values placed there. The deviations stay coarse, so
// that a changed level is still placed at its own bin.
func (h *channelHMM) refit(sequences [][]bin) {
	seen := make([][]bin, len(h.Means))
	for _, bins := range sequences {
		var at distribution
		for i := range bins {
			at, _ = h.update(at, &bins[i])
			seen[floats.MaxIdx(at)] = append(seen[floats.MaxIdx(at)], bins[i])
		}
	}
	for i, bins := range seen {
		for channel, scale := range h.Scales {
			if values := slices.DeleteFunc(mapSlice(bins, func(b bin) float64 { return b.values[channel] }), math.IsNaN); len(values) > 2 {
				h.Means[i][channel] = stats.Median(values)
				h.Sigmas[i][channel] = max((stats.Quantile(values, 0.84)-stats.Quantile(values, 0.16))/2, scale/4)
			}
		}
	}
}

func (h *channelHMM) learnLevelBins() {
	for start := range h.Means {
		length := 0
		for length < len(h.Means) && h.isLevel(h.Means[start], h.Means[(start+length)%len(h.Means)]) {
			length++
		}
		h.LevelBins = max(h.LevelBins, length*5/4+3)
	}
}

func (h *channelHMM) learnCharts(sequences [][]bin, sizes []float64) {
	log := observationLog{}
	for _, bins := range sequences {
		var filter forwardFilter
		for i := range bins {
			for _, visit := range filter.add(h, &bins[i]) {
				for channel, deviations := range visit.Deviations {
					if len(deviations) > 0 {
						log.add(&measurement{chartKey: chartKey{sectionSignal, 0, visit.Section, channel}, value: vector{stats.Median(deviations)}, weight: float64(len(deviations))})
					}
				}
			}
		}
	}
	for channel, size := range sizes {
		var family []chartSample
		for section := range h.sectionCount() {
			key := chartKey{sectionSignal, 0, section, channel}
			family = append(family, chartSample{key, log[key], vector{minSignalChange*size + h.rangeAround(section, channel)/3 + 1e-9}, true, true})
		}
		h.Charts = append(h.Charts, learnCharts(family, true)...)
	}
}

// rangeAround returns how much a channel changes within a section and just around it.
func (h *channelHMM) rangeAround(section, channel int) float64 {
	var values []float64
	for i := section*sectionBins - 1; i <= (section+1)*sectionBins || section == h.sectionCount()-1 && i <= len(h.Means); i++ {
		values = append(values, h.Means[(i+len(h.Means))%len(h.Means)][channel])
	}
	return slices.Max(values) - slices.Min(values)
}
