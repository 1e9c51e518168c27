package gcode

import "math"

// These follow Marlin 2.1.2's planner.cpp and its default configuration.
const (
	// minSteps is MIN_STEPS_PER_SEGMENT, less a rounding tolerance.
	minSteps    = 5.5
	minStepRate = 120
	// minCorner2 is the square of MINIMUM_PLANNER_SPEED.
	minCorner2 = 0.05 * 0.05
	straight   = 0.999999
)

// heading holds the properties of a move that the junction calculation needs.
type heading struct {
	// direction is each axis's displacement divided by the move's length.
	direction Axes
	// speed is 0 if the machine is stationary.
	speed, accel float64
	// safeSpeed is the speed from which classic jerk allows an instant stop.
	safeSpeed float64
	// The remaining fields are for Klipper.
	deviation, gain2 float64
	extruderOnly     bool
}

// planMarlinBlock fills in a block, and reports whether the firmware would queue it.
func (p *Planner) planMarlinBlock(b *block, requested *Axes, feed float64) bool {
	l := &p.limits
	var delta Axes
	length, steps := p.quantizeToSteps(requested, &delta)
	if steps < minSteps {
		return false
	}
	accel := l.Accel
	switch {
	case length == 0:
		length, accel = math.Abs(delta[axisE]), l.RetractAccel
		feed = max(feed, l.MinSpeed)
	case delta[axisE] == 0:
		accel, feed = l.TravelAccel, max(feed, l.MinTravelSpeed)
	default:
		feed = max(feed, l.MinSpeed)
	}
	if p.queued >= 2 && p.queued < (l.Queue+2)/2 && length < feed*l.MinSegmentSeconds {
		seconds := length / feed
		feed = length / (seconds + 2*(l.MinSegmentSeconds-seconds)/float64(p.queued))
	}
	from, h := p.swapHeadings()
	h.setDirection(l, &delta, length, min(feed, l.Speed), accel)
	b.length, b.accel, b.cruise2, b.gain2, b.step = length, h.accel, h.speed*h.speed, 2*h.accel*length, length/steps
	if l.Cornering == ClassicJerk {
		corner := jerkCorner(l, from, h)
		b.corner2 = corner * corner
	} else {
		b.corner2 = deviationCorner2(l, from, h, length)
	}
	return true
}

// setDirection sets the direction, and clamps speed and accel to each axis's limits.
func (h *heading) setDirection(l *effectiveLimits, delta *Axes, length, speed, accel float64) {
	inverse, d := 1/length, &h.direction
	d[0], d[1], d[2], d[3] = delta[0]*inverse, delta[1]*inverse, delta[2]*inverse, delta[3]*inverse
	h.speed, h.accel = clampToLoad(speed, maxLoad(d, &l.perSpeed)), clampToLoad(accel, maxLoad(d, &l.perAccel))
}

// quantizeToSteps rounds a move to steps and carries the remainder to the next. It returns the XYZ
// length of the quantized move, and the largest step count of any axis.
func (p *Planner) quantizeToSteps(requested, quantized *Axes) (length, steps float64) {
	l, stepRemainder := &p.limits, &p.stepRemainder
	stepRemainder[0], stepRemainder[1], stepRemainder[2], stepRemainder[3] = stepRemainder[0]+requested[0], stepRemainder[1]+requested[1], stepRemainder[2]+requested[2], stepRemainder[3]+requested[3]
	round := func(axis int) float64 { return math.RoundToEven(stepRemainder[axis] * l.StepsPerMM[axis]) }
	x, y, z, e := round(0), round(1), round(2), round(3)
	moved := max(magnitudeBits(x), magnitudeBits(y), magnitudeBits(z))
	if steps = math.Float64frombits(max(moved, magnitudeBits(e)) >> 1); steps < minSteps {
		return 0, steps
	}
	x, y, z, e = x*l.mmPerStep[0], y*l.mmPerStep[1], z*l.mmPerStep[2], e*l.mmPerStep[3]
	quantized[0], quantized[1], quantized[2], quantized[3] = x, y, z, e
	stepRemainder[0], stepRemainder[1], stepRemainder[2], stepRemainder[3] = stepRemainder[0]-x, stepRemainder[1]-y, stepRemainder[2]-z, stepRemainder[3]-e
	if moved >= magnitudeBits(minSteps) {
		length = norm(x, y, z)
	}
	return length, steps
}

// steppedSeconds models how Marlin's stepper follows a trapezoid. It holds each speed for one step, so
// it lags by half a step for each e-fold change. It starts to decelerate one step late, after a ramp
// that was rounded down by half a step on average.
func (b *block) steppedSeconds(entry, peak, exit float64) float64 {
	floor := minStepRate * b.step
	if entry < floor || exit < floor {
		floor = min(floor, math.Sqrt(b.cruise2))
		entry, peak, exit = max(entry, floor), max(peak, floor), max(exit, floor)
	}
	lag := 0.0
	if entry < peak {
		lag = b.step * (peak - entry) / (peak + entry)
	}
	if exit < peak {
		brakingDelay := b.step * (2*peak/(peak+exit) + 0.5)
		if peak*peak < b.cruise2*straight {
			// With no cruise to cap it, the lag and the rounding of the other ramp become extra speed.
			brakingDelay += lag + b.step/2
		}
		exit = min(peak, math.Sqrt(exit*exit+2*b.accel*brakingDelay))
	}
	return (b.rampedLength(entry, peak, exit) + lag) / peak
}

func jerkCorner(l *effectiveLimits, from, to *heading) float64 {
	to.safeSpeed = clampToLoad(to.speed, maxLoad(&to.direction, &l.perJerk))
	if from.speed == 0 {
		return to.safeSpeed
	}
	corner := min(from.speed, to.speed)
	var change Axes
	for axis := range change {
		// Marlin leaves the new move at its own speed here, even if the corner is slower.
		exitSpeed, entrySpeed := from.direction[axis]*corner, to.direction[axis]*to.speed
		if change[axis] = exitSpeed - entrySpeed; exitSpeed*entrySpeed < 0 {
			change[axis] = max(math.Abs(exitSpeed), math.Abs(entrySpeed))
		}
	}
	corner *= clampToLoad(1, maxLoad(&change, &l.perJerk))
	if threshold := corner * 0.99; from.safeSpeed > threshold && to.safeSpeed > threshold {
		return to.safeSpeed
	}
	return corner
}

// deviationCorner2 also makes the new direction a unit vector in all four axes, as Marlin does.
func deviationCorner2(l *effectiveLimits, from, to *heading, length float64) float64 {
	d := &to.direction
	if d[axisE] != 0 {
		scale := 1 / math.Sqrt(d[0]*d[0]+d[1]*d[1]+d[2]*d[2]+d[3]*d[3])
		d[0], d[1], d[2], d[3] = d[0]*scale, d[1]*scale, d[2]*scale, d[3]*scale
	}
	if from.speed == 0 {
		return 0
	}
	f := &from.direction
	cos := min(f[0]*d[0]+f[1]*d[1]+f[2]*d[2]+f[3]*d[3], straight)
	corner2 := minCorner2
	if cos > -straight {
		turn := math.Sqrt(2 - 2*cos)
		accel := clampToLoad(to.accel, maxLoad(&Axes{d[0] - f[0], d[1] - f[1], d[2] - f[2], d[3] - f[3]}, &l.perAccel)/turn)
		sinHalf := math.Sqrt((1 + cos) / 2)
		corner2 = accel * l.Deviation * sinHalf / (1 - sinHalf)
		if length < 1 && cos > math.Sqrt2/2 {
			// A short move at a shallow angle is taken as part of a circle.
			angle := turn * (1 + turn*turn/24)
			corner2 = min(corner2, length*accel/angle)
		}
	}
	slower := min(from.speed, to.speed)
	return min(corner2, slower*slower)
}
