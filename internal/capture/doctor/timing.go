package doctor

import (
	"math"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/internal/capture"
	"github.com/tellwatt/tellwatt/internal/stats"
)

// filterReadings returns the observations of one type, with their times of arrival.
func filterReadings[T device.Reading](observations []capture.Observation) (all []T, arrivals []float64) {
	for _, observation := range observations {
		if reading, ok := observation.Reading.(T); ok {
			all, arrivals = append(all, reading), append(arrivals, observation.Arrival)
		}
	}
	return all, arrivals
}

func computeIntervals(times []float64) (intervals []float64) {
	for i := 1; i < len(times); i++ {
		intervals = append(intervals, times[i]-times[i-1])
	}
	return intervals
}

func (p deviceChecker) measureRate(times []float64) {
	if span := times[len(times)-1] - times[0]; span > 0 {
		p.Rate = float64(len(times)-1) / span
	}
}

// checkGaps counts the steps that are much longer than the median, and at least so long.
func (p deviceChecker) checkGaps(intervals []float64, minGapSeconds float64) {
	limit := max(2.5*stats.Quantile(intervals, 0.5), minGapSeconds)
	for _, step := range intervals {
		if step > limit {
			p.Gaps, p.LongestGap = p.Gaps+1, max(p.LongestGap, step)
		}
	}
	if p.Gaps > 0 {
		p.addFinding(Warning, Gaps, "Use a cable or move it nearer to the access point, and see that nothing else keeps it busy.",
			"Its readings have gaps (%d seen, the longest %.3g s).", p.Gaps, p.LongestGap)
	}
}

func (p deviceChecker) checkClock(offsets []float64) {
	if len(offsets) == 0 {
		return
	}
	p.ClockOffset = new(stats.Quantile(offsets, 0.5))
	if math.Abs(*p.ClockOffset) > 5 {
		p.addFinding(Note, Clock, "Recordings use this computer's clock alone, so this matters only if you import the device's own logs.",
			"Its clock differs from this computer's by %+.0f s.", *p.ClockOffset)
	}
}
