package fileio

import (
	"math"
	"slices"
)

// isCounter distinguishes a running total, which rarely decreases, from amounts per interval.
func isCounter(readings []Reading) bool {
	increaseCount, decreaseCount, previous := 0, 0, math.NaN()
	for _, reading := range readings {
		// A counter that restarts or goes offline reads zero.
		if !(reading.Value > 0) {
			continue
		}
		if reading.Value > previous {
			increaseCount++
		} else if reading.Value < previous {
			decreaseCount++
		}
		previous = reading.Value
	}
	return increaseCount >= 3 && decreaseCount*5 <= increaseCount
}

// meanWatts rounds to a microwatt, which hides the cancellation error of a difference of totals.
func meanWatts(wattHours, seconds float64) float64 {
	return math.Round(wattHours*3600/seconds*1e6) / 1e6
}

// differentiateCounter returns the mean power between readings of a counter in Wh, at the midpoints.
// A decrease is a reset, the start of a dip or the end of a spike. It leaves a gap, and so do the
// dip's recovery and the spike's rise.
func differentiateCounter(readings []Reading) (powers []Reading) {
	const maxSpikeRows = 8
	// levelBeforeDecrease is NaN unless the counter is still below its value before a decrease.
	levelBeforeDecrease, isStalled, previous := math.NaN(), false, Reading{Value: math.NaN()}
	for i, current := range readings {
		if math.IsNaN(current.Value) || current.Time == previous.Time && !math.IsNaN(previous.Value) {
			continue
		}
		switch increase := current.Value - previous.Value; {
		case increase < 0:
			levelBeforeDecrease, isStalled = previous.Value, true
			for _, earlier := range slices.Backward(readings[max(i-maxSpikeRows, 0):i]) {
				if earlier.Value > 0 && earlier.Value <= current.Value {
					for len(powers) > 0 && powers[len(powers)-1].Time > earlier.Time {
						powers = powers[:len(powers)-1]
					}
					break
				}
			}
		case current.Value >= levelBeforeDecrease:
			levelBeforeDecrease, isStalled = math.NaN(), false
		case increase == 0 && isStalled:
		// An outage between the two readings stays a gap.
		case i > 0 && !math.IsNaN(readings[i-1].Value) && !math.IsNaN(increase):
			isStalled = false
			powers = append(powers, Reading{(previous.Time + current.Time) / 2, meanWatts(increase, current.Time-previous.Time)})
		}
		previous = current
	}
	return powers
}

// convertIntervalEnergy returns the mean power in the interval that each reading in Wh starts, at its
// midpoint. The interval's length is the distance to the nearer neighbour, since the other may follow a gap.
func convertIntervalEnergy(readings []Reading) (powers []Reading) {
	readings = slices.CompactFunc(readings, func(a, b Reading) bool { return a.Time == b.Time })
	for i, reading := range readings {
		length := math.Inf(1)
		for _, neighbour := range readings[max(i-1, 0):min(i+2, len(readings))] {
			if distance := math.Abs(neighbour.Time - reading.Time); distance > 0 {
				length = min(length, distance)
			}
		}
		if !math.IsInf(length, 1) {
			powers = append(powers, Reading{reading.Time + length/2, meanWatts(reading.Value, length)})
		}
	}
	return powers
}
