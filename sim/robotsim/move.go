package robotsim

import (
	"math"

	"gonum.org/v1/gonum/spatial/r3"
)

const (
	// BaseSpeed is the programmed speed of the tool, in mm/s.
	BaseSpeed = 200.0
	// acceleration is the limit along the path, in mm/s².
	acceleration = 1500.0
)

// move is one instruction of a program: a straight line, a full circle or a wait. Each starts and
// ends at rest.
type move struct {
	from, to r3.Vec
	// radius makes the move a level circle whose centre is that far along x.
	radius float64
	wait   float64
	// working is set if the tool is on, or holds a part.
	working bool
	altered bool
	// start and end are the seconds since the run began.
	start, end float64
}

func (m *move) length() float64 { return r3.Norm(r3.Sub(m.to, m.from)) + 2*math.Pi*m.radius }

// profile returns the move's duration at speed, and the duration of its acceleration ramp.
func (m *move) profile(speed float64) (total, ramp float64) {
	length := m.length()
	if length == 0 {
		return m.wait, 0
	}
	peak := min(speed, math.Sqrt(length*acceleration))
	return length/peak + peak/acceleration, peak / acceleration
}

// positionAt returns the tool's position at a time within the move.
func (m *move) positionAt(time, speed float64) r3.Vec {
	total, ramp := m.profile(speed)
	if ramp == 0 {
		return m.to
	}
	t := total * min(max((time-m.start)/(m.end-m.start), 0), 1)
	fraction := (t - ramp/2) / (total - ramp)
	if t < ramp {
		fraction = t * t / (2 * ramp * (total - ramp))
	} else if left := total - t; left < ramp {
		fraction = 1 - left*left/(2*ramp*(total-ramp))
	}
	sin, cos := math.Sincos(2 * math.Pi * fraction)
	line := r3.Add(m.from, r3.Scale(fraction, r3.Sub(m.to, m.from)))
	return r3.Add(line, r3.Vec{X: m.radius * (1 - cos), Y: m.radius * sin})
}

// program collects the moves of one cycle.
type program struct {
	moves []move
	// position is where the last move ended, and offset is this cycle's error of repeatability.
	position, offset r3.Vec
	// working and altered apply to the moves added next.
	working, altered bool
}

func (p *program) add(m move) {
	m.from, m.working, m.altered = p.position, p.working, p.altered
	p.moves, p.position = append(p.moves, m), m.to
}

func (p *program) line(to r3.Vec) { p.add(move{to: r3.Add(to, p.offset)}) }

func (p *program) circle(radius float64) { p.add(move{to: p.position, radius: radius}) }

func (p *program) wait(seconds float64) { p.add(move{to: p.position, wait: seconds}) }
