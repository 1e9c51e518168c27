package robotsim

import "gonum.org/v1/gonum/spatial/r3"

// Task is a program that the robot repeats.
type Task string

// The tasks of the paper's experiments.
const (
	// PickAndPlace carries a part between two points, in about 8 s.
	PickAndPlace Task = "pick-and-place"
	// Sweeps covers a square three times along x and three times along y, in about 32 s.
	Sweeps Task = "sweeps"
	// Circles draws one of two circles, as a random input of 0 or 1 says, in about 4 s.
	Circles Task = "circles"
)

var home = r3.Vec{X: 450, Z: 420}

// variation is what makes one cycle of a task differ from another.
type variation struct {
	// shift moves the place point, the last sweep or the circle.
	shift r3.Vec
	// resequence swaps one sub-task for another.
	resequence bool
	// input is the external signal. invertInput selects the opposite branch.
	input       int
	invertInput bool
}

func (v variation) shifted() bool { return v.shift != r3.Vec{} }

func (p *program) write(task Task, v variation) {
	p.wait(0.43)
	switch task {
	case PickAndPlace:
		p.pickAndPlace(v)
	case Sweeps:
		p.sweeps(v)
	case Circles:
		p.circles(v)
	}
}

func (p *program) pickAndPlace(v variation) {
	pick, position := r3.Vec{X: 520, Y: -170, Z: 260}, r3.Add(r3.Vec{X: 480, Y: 190, Z: 280}, v.shift)
	p.visit(pick, true)
	p.altered = v.shifted()
	p.visit(position, false)
	p.line(home)
}

// visit descends to point, operates the gripper and ascends.
func (p *program) visit(point r3.Vec, grip bool) {
	above := r3.Add(point, r3.Vec{Z: 80})
	p.line(above)
	p.line(point)
	p.wait(0.26)
	p.working = grip
	p.wait(0.26)
	p.line(above)
}

func (p *program) sweeps(v variation) {
	x, y := r3.Vec{X: 1}, r3.Vec{Y: 1}
	for pass := range 6 {
		corner, along, across := home, x, y
		swapped := v.resequence && pass == 2
		if pass >= 3 || swapped {
			along, across = y, x
		}
		p.altered = swapped
		if pass == 5 && v.shifted() {
			corner, p.altered = r3.Add(corner, v.shift), true
		}
		p.sweep(corner, along, across)
	}
}

// sweep covers a square in five strokes, and returns to its corner.
func (p *program) sweep(corner, along, across r3.Vec) {
	const side, strokes = 100.0, 5
	p.working = true
	for stroke := range strokes {
		row := r3.Add(corner, r3.Scale(side*float64(stroke)/(strokes-1), across))
		if stroke > 0 {
			p.line(r3.Add(row, r3.Scale(side*float64(stroke%2), along)))
		}
		p.line(r3.Add(row, r3.Scale(side*float64(1-stroke%2), along)))
	}
	p.working = false
	p.line(home)
}

func (p *program) circles(v variation) {
	start := r3.Vec{X: 480, Y: -110, Z: 340}
	if (v.input == 1) != v.invertInput {
		start = r3.Vec{X: 500, Y: 120, Z: 350}
	}
	p.altered = v.invertInput || v.shifted()
	p.line(r3.Add(start, v.shift))
	p.working = true
	p.circle(50)
	p.working = false
	p.line(home)
}
