package capture

import "math"

// deviceClock puts a device's own timestamps on the machine's clock. It keeps their spacing, which
// is free of the network's jitter, and moves their origin only when it must.
type deviceClock struct {
	anchored bool
	offset   float64
	// The last stamp, the time that it became and when it arrived.
	stamp, last, arrival float64
	// laggingSince is when the stamps began to come too late to be used, or 0.
	laggingSince float64
}

const (
	// Two crystals differ by less than maxDrift. The offset follows at that rate, once it is off by more
	// than a network's delay.
	maxDrift, driftDeadBand = 200e-6, 0.25
	// maxJumpSeconds is how much more than the time that really passed a gap in the stamps can be.
	maxJumpSeconds = 60
	// A backlog arrives within backlogSeconds. Stamps that lag for longer come from a clock that stood still.
	backlogSeconds = 0.5
)

func (c *deviceClock) reconnect() { c.anchored = false }

func (c *deviceClock) time(stamp, arrival float64) float64 {
	step, lag := stamp-c.stamp, arrival-(stamp+c.offset)
	switch {
	case lag < mergeDelaySeconds:
		c.laggingSince = 0
	case c.laggingSince == 0:
		c.laggingSince = arrival
	}
	stalled := c.laggingSince > 0 && arrival-c.laggingSince > backlogSeconds
	switch {
	case !c.anchored || stalled || step < -mergeDelaySeconds || step > arrival-c.arrival+maxJumpSeconds:
		c.anchored, c.laggingSince = true, 0
		c.offset = max(arrival, c.last+arrival-c.arrival) - stamp
	// Rows that run far ahead are a file being played, not drift.
	case math.Abs(lag) > driftDeadBand && math.Abs(lag) < mergeDelaySeconds && step > 0:
		c.offset += math.Copysign(step*maxDrift, lag)
	}
	c.stamp, c.last, c.arrival = stamp, stamp+c.offset, arrival
	return roundTime(c.last)
}
