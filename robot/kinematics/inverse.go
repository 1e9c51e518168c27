package kinematics

import (
	"errors"
	"math"
	"math/rand/v2"
)

// ErrUnreachable says that no joint values within the arm's limits were found for a target.
var ErrUnreachable = errors.New("the arm cannot reach this pose")

const (
	// leverArm (mm) weighs a turn of the tool against a shift of it.
	leverArm = 200
	// reached is the distance (mm) from the target at which the search ends.
	reached       = 1e-7
	maxIterations = 100
	maxRestarts   = 60
	// maxStep (radians) keeps the search on the branch that it starts from.
	maxStep = 0.4
)

// twist is a small shift (mm) and turn (mm at the lever arm) of the tool.
type twist [6]float64

// Inverse changes joints so that the tool has the target pose. It searches from the values given,
// so it finds the solution next to them where there is one. On an error they are left as they were.
func (a *Arm) Inverse(joints []float64, target Pose) error { return a.solve(joints, target, leverArm) }

// InversePosition is Inverse for a tool that may be turned in any way. It moves the joints as
// little as it can, so the same start and position always give the same values.
func (a *Arm) InversePosition(joints []float64, position [3]float64) error {
	return a.solve(joints, At(position, 0, 0, 0), 0)
}

func (a *Arm) solve(joints []float64, target Pose, lever float64) error {
	if !target.rigid() {
		return ErrUnreachable
	}
	var buffer [maxLinks]float64
	trial := buffer[:len(a.Joints)]
	copy(trial, joints)
	var starts rand.PCG
	for range maxRestarts {
		if a.descend(trial, target, lever) {
			copy(joints, trial)
			return nil
		}
		for i, joint := range a.Joints {
			fraction := float64(starts.Uint64()) / (1 << 64)
			trial[i] = joint.Min + fraction*(joint.Max-joint.Min)
			if joint.Min == joint.Max {
				trial[i] = (2*fraction - 1) * math.Pi
			}
		}
	}
	return ErrUnreachable
}

// descend is damped least squares, with the damping of Sugihara (2011): it fades with the error, so
// the last steps are Newton's.
func (a *Arm) descend(joints []float64, target Pose, lever float64) bool {
	var buffer [maxLinks]twist
	jacobian := buffer[:len(joints)]
	for range maxIterations {
		pose := a.differentiate(jacobian, joints, lever)
		miss := newTwist(minus(target.Position, pose.Position), scaled(pose.turnTo(target), lever))
		squared := miss.dot(&miss)
		if squared < reached*reached {
			return true
		}
		weights := solveDamped(jacobian, miss, 0.05*squared+1e-8)
		largest := maxStep
		for i := range jacobian {
			largest = max(largest, math.Abs(jacobian[i].dot(&weights)))
		}
		for i, joint := range a.Joints {
			joints[i] += jacobian[i].dot(&weights) * maxStep / largest
			if joint.Min < joint.Max {
				joints[i] = min(max(joints[i], joint.Min), joint.Max)
			}
		}
	}
	return false
}

// differentiate returns the tool's pose, and fills in how each joint moves it.
func (a *Arm) differentiate(jacobian []twist, joints []float64, lever float64) Pose {
	clear(jacobian)
	tool := a.Position(joints)
	pose := identity()
	for i := range a.Links {
		link := &a.Links[i]
		pose = link.moved(pose, joints)
		axis := scaled(pose.axis(2), link.Gain)
		motion := newTwist(cross(axis, minus(tool, pose.Position)), scaled(axis, lever))
		if link.Slides {
			motion = newTwist(axis, [3]float64{})
		}
		for k, part := range motion {
			jacobian[link.Joint][k] += part
		}
	}
	return pose.Then(a.Tool)
}

// solveDamped solves (J·Jᵀ + damping·I)·w = miss. The matrix is positive definite, so elimination
// needs no pivoting.
func solveDamped(jacobian []twist, miss twist, damping float64) twist {
	var m [6]twist
	for row := range m {
		m[row][row] = damping
		for i := range jacobian {
			for k := row; k < 6; k++ {
				m[row][k] += jacobian[i][row] * jacobian[i][k]
			}
		}
	}
	for pivot := range m {
		for row := pivot + 1; row < 6; row++ {
			factor := m[pivot][row] / m[pivot][pivot]
			for k := row; k < 6; k++ {
				m[row][k] -= factor * m[pivot][k]
			}
			miss[row] -= factor * miss[pivot]
		}
	}
	var weights twist
	for row := 5; row >= 0; row-- {
		weights[row] = (miss[row] - m[row].dot(&weights)) / m[row][row]
	}
	return weights
}

func newTwist(shift, turn [3]float64) twist {
	return twist{shift[0], shift[1], shift[2], turn[0], turn[1], turn[2]}
}

func (t *twist) dot(other *twist) float64 {
	return t[0]*other[0] + t[1]*other[1] + t[2]*other[2] + t[3]*other[3] + t[4]*other[4] + t[5]*other[5]
}
