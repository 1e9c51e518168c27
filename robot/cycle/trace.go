package cycle

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/stats"
	"github.com/tellwatt/tellwatt/recording"
)

// maxScaleSamples bounds the samples from which a scale is estimated.
const maxScaleSamples = 20_000

// trace holds the frames of one training run.
type trace []frame

func readTrace(r *frameReader, run recording.Run) trace {
	var counter decimator
	var feed feedState
	var step detect.Step
	// Counting first avoids the copies of a growing slice, which would set the peak of memory.
	frameCount := 0
	for i := range run.Samples {
		frameCount += ifElse(r.feed.NoClock || counter.keep(run.Samples[i].Time, nil), 1, 0)
	}
	frames := make(trace, 0, frameCount+frameCount/100)
	for i := range run.Samples {
		if feed.advance(&run.Samples[i], r, math.Inf(1), ifElse(r.Layout.NoClock, rowSeconds, 0), &step) {
			frames = append(frames, feed.Last)
		}
	}
	return frames
}

// sampleFrames applies measure to windows of consecutive frames that are spread over all traces, and
// returns the results that are not NaN.
func sampleFrames(traces []trace, windowLength int, measure func(window trace) float64) (values []float64) {
	total := 0
	for _, t := range traces {
		total += len(t)
	}
	for _, t := range traces {
		count := len(t) - windowLength + 1
		for i := range min(count, count*maxScaleSamples/max(total, 1)+1) {
			if value := measure(t[ifElse(total > maxScaleSamples, quasiRandomIndex(i, count), i):][:windowLength]); !math.IsNaN(value) {
				values = append(values, value)
			}
		}
	}
	return values
}

func medianStep(traces []trace) float64 {
	return max(stats.Median(sampleFrames(traces, 2, func(w trace) float64 { return min(w[1].Time-w[0].Time, 1e6) })), minStep)
}

// measureScale estimates all of the scale but MatchRadius.
func measureScale(traces []trace, s *space) scale {
	size := scale{Step: medianStep(traces)}
	for axis := range s.axisCount() {
		// The median of three frames ignores spikes.
		values := append(sampleFrames(traces, 3, func(w trace) float64 {
			return clamp(w[1].Pose[axis], min(w[0].Pose[axis], w[2].Pose[axis]), max(w[0].Pose[axis], w[2].Pose[axis]))
		}), 0)
		values = values[:max(len(values)-1, 1)]
		size.Extent = math.Hypot(size.Extent, slices.Max(values)-slices.Min(values))
		size.Resolution = max(size.Resolution, quantizationStep(sampleFrames(traces, 2, func(w trace) float64 { return math.Abs(w[1].Pose[axis] - w[0].Pose[axis]) })))
	}
	size.Resolution = min(size.Resolution, size.Extent/300)
	size.RestRadius = max(min(max(7*estimateNoise(traces), 2e-4*size.Extent), size.Extent/200), 2*size.Resolution, 5*s.MinOffsets[0])
	return size
}

// estimateNoise uses the smallest third differences, which smooth motion leaves near zero.
func estimateNoise(traces []trace) float64 {
	sizes := sampleFrames(traces, 4, func(w trace) float64 {
		third, velocity := w[3].Pose.minus(w[0].Pose), w[2].Pose.minus(w[1].Pose)
		floats.AddScaled(third, -3, velocity)
		// Timestamp jitter moves a frame only along the path.
		if length := floats.Dot(velocity, velocity); length > floats.Dot(third, third)/4 {
			floats.AddScaled(third, -floats.Dot(third, velocity)/length, velocity)
		}
		return third.norm() / math.Sqrt(20)
	})
	// A twentieth of Gaussian noise in three axes is below a third of its RMS. The second bound holds
	// if the machine never slows enough to show its noise.
	return min(3*stats.Quantile(sizes, 0.05), 1.5*stats.Median(sizes))
}

// quantizationStep returns the step of which nearly all changes are multiples, or 0.
func quantizationStep(changes []float64) float64 {
	changes = slices.DeleteFunc(changes, func(change float64) bool { return change == 0 })
	// A few distinct changes may be multiples of one by chance.
	if slices.Sort(changes); len(slices.CompactFunc(slices.Clone(changes), func(a, b float64) bool { return math.Abs(a-b) < 1e-5 })) < 8 {
		return 0
	}
	step := changes[0]
	return ifElse(stats.Quantile(mapSlice(changes, func(change float64) float64 { return math.Abs(math.Remainder(change, step)) }), 0.9) < step/10, step, 0)
}

// maxStride returns a distance that the machine does not cover in one step. It ignores the step
// after a repeated row, which in a stale feed spans more time than it shows.
func maxStride(traces []trace, size scale) float64 {
	return 1.3 * stats.Quantile(sampleFrames(traces, 3, func(w trace) float64 {
		return ifElse(slices.Equal(w[0].Pose, w[1].Pose) || w[2].Time-w[1].Time > 1.6*size.Step, math.NaN(), w[2].Pose.distance(w[1].Pose))
	}), 0.995)
}

// isReportOnChange reports whether a good part of the machine's rests are silences. In a feed that is
// merely irregular, the machine keeps its speed through them.
func isReportOnChange(traces []trace, size scale) bool {
	var seen, silent, restCount, movingCount float64
	for _, t := range traces {
		speedAt := func(i int) float64 { return t[i].Pose.distance(t[i-1].Pose) / max(t[i].Time-t[i-1].Time, minStep) }
		for i := 2; i < len(t)-1; i++ {
			switch interval := t[i].Time - t[i-1].Time; {
			case t[i].Pose.distance(t[i-1].Pose) <= size.RestRadius/2 && (interval <= 2.5*size.Step || speedAt(i) == 0):
				seen += min(interval, size.Step)
			case interval <= max(2.5*size.Step, minRestSeconds) || !isRunning(t[i-1].State):
			case speedAt(i) < 0.5*max(speedAt(i-1), speedAt(i+1)):
				silent, restCount = silent+min(interval, max(idleSeconds, 5*size.Step)), restCount+1
			default:
				movingCount++
			}
		}
	}
	return restCount >= max(minObservations, movingCount) && silent > seen/3
}

// markGaps flags the frames after a gap. For a report-on-change feed it restores the rests instead.
func (t trace) markGaps(step float64, onChange bool) trace {
	result := ifElse(onChange, nil, t[:0])
	for i, f := range t {
		if i > 0 && onChange {
			if repeat, ok := repeatBefore(&t[i-1], &f, step); ok {
				result = append(result, repeat)
			}
		}
		f.AfterGap = i > 0 && !onChange && f.Time-t[i-1].Time > gapTimeout(step)
		result = append(result, f)
	}
	return result
}

// splitSpans returns the parts of t in which the program runs or has finished.
func (t trace) splitSpans() (spans []trace) {
	start := 0
	for i := range len(t) + 1 {
		excluded := i == len(t) || !isRunning(t[i].State) && t[i].State != recording.Finished
		if excluded || i > 0 && t[i].AfterGap && t[i-1].State == recording.Finished {
			if i-start > 1 {
				spans = append(spans, t[start:i])
			}
			start = ifElse(excluded, i+1, i)
		}
	}
	return spans
}

// between returns the frames from start to end, both included.
func (t trace) between(start, end float64) trace {
	index := func(time float64) int {
		i, _ := slices.BinarySearchFunc(t, time, func(f frame, time float64) int { return ifElse(f.Time < time, -1, 1) })
		return i
	}
	first := index(start)
	return t[first:max(index(math.Nextafter(end, math.Inf(1))), first)]
}
