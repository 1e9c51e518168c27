package robotsim

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/spatial/r3"
)

// AttackKind names a way to alter the robot's work.
type AttackKind string

// The kinds of attack, each with the meaning of its size.
const (
	// Offset moves the place point, the last sweep or the circle by Size mm.
	Offset AttackKind = "offset"
	// Speed adds Size mm/s to the speed of every move.
	Speed AttackKind = "speed"
	// Creep adds Size mm/s to the speed at once, and again every five cycles.
	Creep AttackKind = "creep"
	// Sequence turns the 3+3 Sweeps into 2+4. It has no size.
	Sequence AttackKind = "sequence"
	// Logic draws the wrong one of the Circles in the first cycle, and in Size percent of the rest.
	Logic AttackKind = "logic"
	// Current changes the tool's current by Size percent. It needs Config.Channel.
	Current AttackKind = "channel"
	// Replay repeats the feed of the last cycle bit for bit. It has no size.
	Replay AttackKind = "replay"
)

const (
	creepCycles = 5
	// The limits keep the tool within the arm's reach and the joints within their speeds.
	maxOffset      = 50
	maxSpeedChange = 150
	maxPercent     = 100
)

// Attack is an alteration of the robot's work. The zero value is none.
type Attack struct {
	Kind AttackKind
	Size float64
	// Axis is the direction of an Offset: 0 for x, 1 for y, 2 for z.
	Axis int
}

func (a Attack) validate(config Config) error {
	limit := float64(maxPercent)
	switch a.Kind {
	case "", Replay:
		return nil
	case Sequence:
		return a.require(config.Task == Sweeps, "the task "+string(Sweeps))
	case Offset:
		limit = maxOffset
	case Speed, Creep:
		limit = maxSpeedChange
	case Logic, Current:
	default:
		return fmt.Errorf("%q is not an attack (use offset, speed, creep, sequence, logic, channel or replay)", a.Kind)
	}
	switch {
	case a.Size == 0 || !(math.Abs(a.Size) <= limit):
		return fmt.Errorf("the %s attack needs a size between -%v and %[2]v, other than 0", a.Kind, limit)
	case a.Kind == Logic:
		return a.require(config.Task == Circles && a.Size > 0, "a positive size and the task "+string(Circles))
	case a.Kind == Current:
		return a.require(config.Channel, "the extra channel")
	}
	return a.require(a.Axis >= 0 && a.Axis < 3, "an axis of 0, 1 or 2")
}

func (a Attack) require(satisfied bool, requirement string) error {
	if satisfied {
		return nil
	}
	return fmt.Errorf("the %s attack needs %s", a.Kind, requirement)
}

func (a Attack) shift() r3.Vec {
	if a.Kind != Offset {
		return r3.Vec{}
	}
	return r3.Scale(a.Size, [3]r3.Vec{{X: 1}, {Y: 1}, {Z: 1}}[a.Axis])
}

// speedChange returns the mm/s added after some cycles of the attack.
func (a Attack) speedChange(age int) float64 {
	switch a.Kind {
	case Speed:
		return a.Size
	case Creep:
		return min(max(a.Size*float64(1+age/creepCycles), -maxSpeedChange), maxSpeedChange)
	}
	return 0
}
