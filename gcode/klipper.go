package gcode

import "math"

// minLength keeps rounding errors from counting as moves.
const minLength = 1e-9

// planKlipperBlock fills in a block by the rules of Klipper's toolhead.py, and reports whether it moves.
func (p *Planner) planKlipperBlock(b *block, delta *Axes, length, feed float64) bool {
	l := &p.limits
	accel, limited := l.Accel, *delta
	extruderOnly := length < minLength
	if extruderOnly {
		length, accel = math.Abs(delta[axisE]), l.AxisAccel[axisE]
	} else {
		feed = min(feed, l.Speed)
	}
	if length < minLength {
		return false
	}
	// The extruder's limits apply only to retractions and to moves without X or Y.
	if delta[axisE] > 0 && (delta[0] != 0 || delta[1] != 0) {
		limited[axisE] = 0
	}
	from, h := p.swapHeadings()
	h.extruderOnly, h.deviation = extruderOnly, l.SquareCornerSpeed*l.SquareCornerSpeed*(math.Sqrt2-1)/l.Accel
	h.setDirection(l, &limited, length, feed, accel)
	h.direction[axisE], h.gain2 = delta[axisE]/length, 2*h.accel*length
	smoothedAccel := l.AccelToDecel
	if smoothedAccel == 0 {
		smoothedAccel = l.Accel * max(1-l.CruiseRatio, explicitZero)
	}
	b.length, b.accel, b.cruise2, b.gain2 = length, h.accel, h.speed*h.speed, h.gain2
	b.smoothedGain2 = min(2*smoothedAccel*length, h.gain2)
	b.corner2 = squareCorner2(l, from, h)
	return true
}

func squareCorner2(l *effectiveLimits, from, to *heading) float64 {
	if from.speed == 0 || from.extruderOnly || to.extruderOnly {
		return 0
	}
	f, d := &from.direction, &to.direction
	corner := min(from.speed, to.speed)
	if change := math.Abs(d[axisE] - f[axisE]); corner*change > l.Jerk[axisE] {
		corner = l.Jerk[axisE] / change
	}
	cos := f[0]*d[0] + f[1]*d[1] + f[2]*d[2]
	if cos >= straight {
		return corner * corner
	}
	sinHalf, cosHalf := math.Sqrt(max(1+cos, 0)/2), math.Sqrt((1-cos)/2)
	rounded := sinHalf / (1 - sinHalf) * min(to.deviation*to.accel, from.deviation*from.accel)
	// The circle that rounds the corner may reach no further than the middle of either move.
	centripetal := sinHalf / cosHalf / 4 * min(to.gain2, from.gain2)
	return min(corner*corner, rounded, centripetal)
}

// smoothedProfile is the speed profile at the reduced acceleration that minimum_cruise_ratio implies.
// A move's speed is limited to the local maximum of that profile.
type smoothedProfile struct {
	speed2, peak2 float64
	// previousPeak2 is the top speed of the last block.
	previousPeak2 float64
	// blocksToPeak counts the blocks before the one that contains peak2.
	blocksToPeak uint8
}

// smoothedPeak2 returns the profile's limit for the first block, and advances past that block.
func (p *Planner) smoothedPeak2(entry2 float64) float64 {
	g := &p.smoothed
	start2, gain2 := g.speed2, p.blockAt(0).smoothedGain2
	g.speed2 = p.smoothedExit2(0, start2+gain2)
	if g.blocksToPeak > 0 {
		g.blocksToPeak--
		return g.peak2
	}
	if start2 > 0 && g.speed2+gain2 <= start2*(1+minLength) {
		// A move that decelerates throughout does not exceed the previous move's speed.
		return min(g.previousPeak2, entry2)
	}
	end2 := g.speed2
	for end2 >= start2+gain2 && g.blocksToPeak+1 < p.size {
		g.blocksToPeak++
		start2, gain2 = end2, p.blockAt(g.blocksToPeak).smoothedGain2
		end2 = p.smoothedExit2(g.blocksToPeak, start2+gain2)
	}
	g.peak2 = (start2 + end2 + gain2) / 2
	return g.peak2
}

// smoothedExit2 is allowedExit2 for the smoothed profile, at the end of the block at index.
func (p *Planner) smoothedExit2(index uint8, exit2 float64) float64 {
	braking2 := 0.0
	for index++; index < p.size && braking2 < exit2; index++ {
		b := p.blockAt(index)
		exit2 = min(exit2, b.corner2+braking2)
		braking2 += b.smoothedGain2
	}
	return min(exit2, braking2)
}
