// Package kinematics turns a robot arm's joint values into the pose of its tool, and back.
//
// Lengths are in mm. Joint values are in radians, or in metres for a sliding joint, as in ROS.
package kinematics

import (
	"errors"
	"fmt"
	"math"
)

const (
	maxLinks = 64
	// maxMagnitude bounds every number of an arm, so that no product of them overflows.
	maxMagnitude = 1e7
)

// Arm is a serial chain from a robot's base to its tool. It is safe for concurrent use.
type Arm struct {
	Name string `json:"name"`
	// Joints describes the values that a feed gives, from the base outwards.
	Joints []Joint `json:"joints"`
	Links  []Link  `json:"links"`
	// Tool is the tool's pose in the last link's frame.
	Tool Pose `json:"tool"`
}

// Joint is one value of a feed. A joint without limits has Min equal to Max.
type Joint struct {
	Name string  `json:"name"`
	Min  float64 `json:"min"`
	Max  float64 `json:"max"`
}

// Link is a moving part. It turns about, or slides along, the Z axis of its origin.
type Link struct {
	// Origin is the link's pose in the frame of the one before, when its joint is at zero.
	Origin Pose `json:"origin"`
	Slides bool `json:"slides,omitzero"`
	// Joint is the index of the joint that drives the link. In a parallelogram one drives several.
	Joint int `json:"joint"`
	// Gain is the link's motion, in radians or mm, for each unit of its joint.
	Gain float64 `json:"gain"`
}

// Validate refuses an arm that could not be computed with. Call it on one that was read from a file.
func (a *Arm) Validate() error {
	if len(a.Joints) == 0 || len(a.Links) < len(a.Joints) || len(a.Links) > maxLinks {
		return fmt.Errorf("an arm needs 1 to %d moving joints, and this one has %d for %d values", maxLinks, len(a.Links), len(a.Joints))
	}
	for _, joint := range a.Joints {
		if !(joint.Min <= joint.Max) || math.IsInf(joint.Max-joint.Min, 0) {
			return fmt.Errorf("joint %q has the limits %v to %v", joint.Name, joint.Min, joint.Max)
		}
	}
	for i, link := range a.Links {
		if link.Joint < 0 || link.Joint >= len(a.Joints) || !(math.Abs(link.Gain) < maxMagnitude) || !link.Origin.rigid() {
			return fmt.Errorf("link %d of the arm has no usable joint, gain or origin", i+1)
		}
	}
	if !a.Tool.rigid() {
		return errors.New("the arm's tool has no usable pose")
	}
	return nil
}

// Position returns where the tool is. It needs a value for each of the arm's Joints, and ignores
// any after those.
func (a *Arm) Position(joints []float64) [3]float64 {
	// Carrying one point from the tool to the base spares the matrix products.
	x, y, z := a.Tool.Position[0], a.Tool.Position[1], a.Tool.Position[2]
	for i := len(a.Links) - 1; i >= 0; i-- {
		link := &a.Links[i]
		motion := link.Gain * joints[link.Joint]
		if link.Slides {
			z += motion
		} else if x != 0 || y != 0 {
			sin, cos := math.Sincos(motion)
			x, y = cos*x-sin*y, sin*x+cos*y
		}
		r, p := &link.Origin.Rotation, &link.Origin.Position
		x, y, z = p[0]+r[0][0]*x+r[0][1]*y+r[0][2]*z, p[1]+r[1][0]*x+r[1][1]*y+r[1][2]*z, p[2]+r[2][0]*x+r[2][1]*y+r[2][2]*z
	}
	return [3]float64{x, y, z}
}

// Pose returns where the tool is and how it is turned. It takes joints as Position does.
func (a *Arm) Pose(joints []float64) Pose {
	pose := identity()
	for i := range a.Links {
		pose = a.Links[i].moved(pose, joints)
	}
	return pose.Then(a.Tool)
}

// moved returns the link's pose, given that of the link before.
func (l *Link) moved(before Pose, joints []float64) Pose {
	pose := before.Then(l.Origin)
	motion := l.Gain * joints[l.Joint]
	if l.Slides {
		pose.Position = minus(pose.Position, scaled(pose.axis(2), -motion))
		return pose
	}
	sin, cos := math.Sincos(motion)
	for i, row := range pose.Rotation {
		pose.Rotation[i][0], pose.Rotation[i][1] = cos*row[0]+sin*row[1], cos*row[1]-sin*row[0]
	}
	return pose
}
