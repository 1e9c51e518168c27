package gcode

import "math"

// Plane is the plane of an arc.
type Plane uint8

// The planes of G17, G18 and G19.
const (
	XY Plane = iota
	ZX
	YZ
)

// axes returns the indexes of the plane's two axes and of its normal.
func (p Plane) axes() (u, v, normal int) {
	switch p {
	case ZX:
		return 2, 0, 1
	case YZ:
		return 1, 2, 0
	}
	return 0, 1, 2
}

// Arc is the circle that a G2 or G3 follows.
type Arc struct {
	Centre Point
	// Sweep is in radians, and positive counter-clockwise.
	Sweep float64
	Plane Plane
}

// At returns the point at a fraction, from 0 to 1, of a Move's path.
func (c *Command) At(fraction float64) Point {
	var p Point
	for axis := range p {
		p[axis] = c.From[axis] + fraction*(c.To[axis]-c.From[axis])
	}
	if arc := &c.Arc; arc.Sweep != 0 && fraction < 1 {
		u, v, _ := arc.Plane.axes()
		sin, cos := math.Sincos(fraction * arc.Sweep)
		du, dv := c.From[u]-arc.Centre[u], c.From[v]-arc.Centre[v]
		p[u], p[v] = arc.Centre[u]+du*cos-dv*sin, arc.Centre[v]+du*sin+dv*cos
	}
	return p
}

// moveArc executes G2 and G3.
func (in *interpreter) moveArc(clockwise bool) {
	c, w := &in.command, &in.words
	previousE := in.e
	in.readTarget()
	c.measureLine()
	u, v, normal := in.plane.axes()
	i, j := w.getOr('I'+byte(u), 0)*in.unit, w.getOr('I'+byte(v), 0)*in.unit
	if radius, ok := w.get('R'); ok {
		i, j = centreFromRadius(c.To[u]-c.From[u], c.To[v]-c.From[v], radius*in.unit, clockwise)
	}
	var sweep float64
	switch {
	case i == 0 && j == 0:
	case in.flavor != Klipper:
		sweep = in.marlinSweep(i, j, clockwise)
	case in.plane == ZX:
		// Klipper orders this plane's axes X, Z, which reverses the direction.
		sweep = -c.klipperSweep(v, u, j, i, clockwise)
	default:
		sweep = c.klipperSweep(u, v, i, j, clockwise)
	}
	if sweep == 0 {
		if in.flavor == Marlin {
			// Marlin discards the command.
			c.Kind, c.To, c.Length, c.Filament, in.e = Other, c.From, 0, 0, previousE
		}
		return
	}
	radius, rise := math.Sqrt(i*i+j*j), c.To[normal]-c.From[normal]
	length := norm(radius*sweep, rise, 0)
	if in.flavor == Klipper {
		chordCount := math.Floor(length / in.arcResolution)
		if chordCount <= 1 {
			return
		}
		length = norm(2*chordCount*radius*math.Sin(sweep/chordCount/2), rise, 0)
	}
	c.Kind, c.Length, c.Arc = Move, length, Arc{Centre: c.From, Sweep: sweep, Plane: in.plane}
	c.Arc.Centre[u] += i
	c.Arc.Centre[v] += j
}

// marlinSweep returns the signed angle of an arc whose centre is at offset (i, j) from its start.
func (in *interpreter) marlinSweep(i, j float64, clockwise bool) float64 {
	const nearZero = 1e-6
	c := &in.command
	u, v, _ := in.plane.axes()
	du, dv := c.To[u]-c.From[u], c.To[v]-c.From[v]
	direction := 1.0
	if clockwise {
		direction = -1
	}
	sweep := direction * math.Atan2(j*du-i*dv, i*(i-du)+j*(j-dv))
	if math.Abs(du) <= nearZero && math.Abs(dv) <= nearZero {
		sweep = 2 * math.Pi
	} else if sweep < 0 {
		sweep += 2 * math.Pi
	}
	turns := math.Floor(min(in.words.getOr('P', 0), math.MaxInt8))
	if in.vendor == bambuLab {
		// P is the total, where Marlin's P is the number of turns added.
		turns--
	}
	if in.flavor == Marlin && in.vendor != prusaAVR && turns > 0 {
		sweep += 2 * math.Pi * turns
	}
	return direction * sweep
}

// klipperSweep is marlinSweep in the order of operations of gcode_arcs.py, whose rounding error
// decides whether a closed arc is a full turn or none. The conversions prevent fused multiply-adds.
func (c *Command) klipperSweep(u, v int, i, j float64, clockwise bool) float64 {
	endU, endV := c.To[u]-(c.From[u]+i), c.To[v]-(c.From[v]+j)
	sweep := math.Atan2(float64(j*endU)-float64(i*endV), float64(-i*endU)-float64(j*endV))
	if sweep < 0 {
		sweep += 2 * math.Pi
	}
	if clockwise {
		sweep -= 2 * math.Pi
	}
	if sweep == 0 && c.To[u] == c.From[u] && c.To[v] == c.From[v] {
		return 2 * math.Pi
	}
	return sweep
}

// centreFromRadius returns the centre's offset from the start. A negative radius selects the major
// arc, and a radius under half the chord gives a semicircle.
func centreFromRadius(du, dv, radius float64, clockwise bool) (i, j float64) {
	chord := math.Hypot(du, dv)
	if chord == 0 || radius == 0 {
		return 0, 0
	}
	offsetRatio := math.Sqrt(max(radius*radius-chord*chord/4, 0)) / chord
	if clockwise != (radius < 0) {
		offsetRatio = -offsetRatio
	}
	return du/2 - dv*offsetRatio, dv/2 + du*offsetRatio
}
