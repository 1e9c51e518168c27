package cycle

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/robot/kinematics"
)

// Smaller changes are never reported, however well training repeated: no arm is more repeatable.
const (
	minToolOffset  = 0.03 // mm
	minJointOffset = 0.1  // mrad
	// Near the wrist singularity, j4 and j6 counter-rotate while the tool keeps its pose.
	minWristOffset = 5.0  // mrad
	minRotation    = 0.25 // degrees
)

const (
	// wristWeight scales the wrist joints in a pose, because they move the tool less.
	wristWeight      = 0.2
	degreesPerRadian = 180 / math.Pi
	// No joint but the last turns beyond maxRadians, and no task in mm stays below maxMetres.
	maxRadians, maxMetres = 2.5 * math.Pi, 5
)

// space defines how a sample's values become a pose: the tool position in mm where it is
// available, and otherwise the weighted joints in mrad.
type space struct {
	Layout recording.Layout `json:"layout"`
	Arm    *kinematics.Arm  `json:"arm,omitempty"`
	// JointUnit is the radians, and LengthUnit the mm, in one unit of the training feed.
	JointUnit  float64 `json:"joint_unit"`
	LengthUnit float64 `json:"length_unit"`
	// Wrapping has one element for each joint, unless Arm accounts for the joints.
	Wrapping []jointWrapping `json:"windings,omitempty"`
	// Weights scales each axis of a pose, and MinOffsets is its smallest reported offset.
	Weights    vector `json:"weights"`
	MinOffsets vector `json:"min_offsets"`
}

// jointWrapping describes a joint whose angle a controller may wrap at any point of the circle.
type jointWrapping struct {
	// Wraps is set if the task stays within one turn around Center, in radians.
	Wraps  bool    `json:"wraps,omitzero"`
	Center float64 `json:"centre,omitzero"`
	// Spins is set if the joint rotates continuously, so that its angle is ignored.
	Spins bool `json:"spins,omitzero"`
}

// signal is a group of values that is checked at each phase of the task but not tracked.
type signal struct {
	name, unit       string
	cause            detect.Cause
	index, axisCount int
	// minChange is the smallest reported change, or 0 if that follows from the signal's range.
	minChange float64
}

func newSpace(runs []recording.Run, arm *kinematics.Arm) (space, error) {
	s := space{Layout: runs[0].Layout, Arm: arm}
	s.JointUnit, s.LengthUnit = inferUnits(runs[0])
	for i, run := range runs {
		s.Layout.NoClock = s.Layout.NoClock || run.Layout.NoClock
		jointUnit, lengthUnit := inferUnits(run)
		if jointUnit != s.JointUnit && run.Layout.Joints > 0 && s.Layout.Joints > 0 {
			return s, &detect.RunError{Run: i, Err: errors.New("its joints and the first recording's are in different units, degrees and radians")}
		}
		if lengthUnit != s.LengthUnit && run.Layout.Position && s.Layout.Position {
			return s, &detect.RunError{Run: i, Err: errors.New("its position and the first recording's are in different units, metres and mm")}
		}
	}
	singularWrist := false
	for joint := 0; joint < s.Layout.Joints && !s.usesArm(); joint++ {
		angles, spins := collectAngles(runs, joint, s.JointUnit)
		s.Wrapping = append(s.Wrapping, learnWrapping(angles, spins))
		if joint == 4 && s.Layout.Joints >= 6 {
			singularWrist = slices.ContainsFunc(angles, func(angle float64) bool { return math.Abs(angle) < 0.3 })
		}
	}
	s.setAxes(s.Layout.Joints, singularWrist)
	return s, s.validate()
}

func (s *space) setAxes(jointCount int, singularWrist bool) {
	s.Weights, s.MinOffsets = vector{1, 1, 1}, vector{minToolOffset, minToolOffset, minToolOffset}
	if s.isCartesian() {
		return
	}
	jointCount = clamp(jointCount, 0, maxColumns)
	s.Weights, s.MinOffsets = slices.Repeat(vector{1}, jointCount), slices.Repeat(vector{minJointOffset}, jointCount)
	for joint := 3; singularWrist && joint < min(jointCount, 6); joint++ {
		s.Weights[joint], s.MinOffsets[joint] = wristWeight, minWristOffset*wristWeight
	}
}

func inferUnits(run recording.Run) (jointUnit, lengthUnit float64) {
	var total, inDegrees, inMetres int
	for i := 0; i < len(run.Samples); i += len(run.Samples)/20_000 + 1 {
		if values := run.Samples[i].Values; values != nil {
			joints, position, _, _ := run.Layout.Split(values)
			total++
			inDegrees += ifElse(exceedsRadians(joints), 1, 0)
			inMetres += ifElse(len(position) > 0 && maxAbs(position) < maxMetres, 1, 0)
		}
	}
	// One percent of outliers does not decide.
	return ifElse(inDegrees > total/100, 1/degreesPerRadian, 1), ifElse(total > 0 && inMetres >= total-total/100, 1000.0, 1)
}

func exceedsRadians(joints []float64) bool {
	return maxAbs(joints[:ifElse(len(joints) > 1, len(joints)-1, len(joints))]) > maxRadians
}

// collectAngles returns the angles, in (-π, π], that a joint takes, and whether it keeps rotating.
func collectAngles(runs []recording.Run, joint int, unit float64) (angles []float64, spins bool) {
	const resolution = 0.01
	for _, run := range runs {
		rotation, previous := 0.0, math.NaN()
		for i := range run.Samples {
			values := run.Samples[i].Values
			if values == nil || joint >= run.Layout.Joints || math.Abs(values[joint]*unit-previous) < resolution {
				continue
			}
			if !math.IsNaN(previous) {
				rotation += math.Remainder(values[joint]*unit-previous, 2*math.Pi)
			}
			previous = values[joint] * unit
			angles = append(angles, math.Remainder(previous, 2*math.Pi))
		}
		spins = spins || math.Abs(rotation) > 6*math.Pi
	}
	return angles, spins
}

// learnWrapping puts the branch cut in the middle of the widest arc that the joint never enters.
func learnWrapping(angles []float64, spins bool) jointWrapping {
	if spins || len(angles) == 0 {
		return jointWrapping{Spins: spins}
	}
	slices.Sort(angles)
	widest, cut, previous := 0.0, 0.0, angles[len(angles)-1]-2*math.Pi
	for _, angle := range angles {
		if angle-previous > widest {
			widest, cut = angle-previous, (angle+previous)/2
		}
		previous = angle
	}
	return jointWrapping{Wraps: widest > 1, Center: math.Remainder(cut+math.Pi, 2*math.Pi)}
}

func (w *jointWrapping) unwrap(angle float64) float64 {
	switch {
	case w.Spins:
		return 0
	case w.Wraps && math.Abs(angle-w.Center) > math.Pi:
		return w.Center + math.Remainder(angle-w.Center, 2*math.Pi)
	}
	return angle
}

const maxColumns = 1000

func (s *space) validate() error {
	layout := s.Layout
	switch axisCount := s.axisCount(); {
	case layout.PoseWidth()+len(layout.Channels) == 0:
		return errors.New("there are no joints, tool position or channels to learn from")
	case min(layout.Joints, layout.Inputs) < 0 || max(layout.Joints, layout.Inputs, len(layout.Channels)) > maxColumns:
		return fmt.Errorf("invalid layout: the number of joints, inputs or channels is outside 0 to %d", maxColumns)
	case !allPositive(slices.Concat(s.Weights, s.MinOffsets, vector{s.JointUnit, s.LengthUnit})...) || len(s.MinOffsets) != axisCount ||
		ifElse(s.isCartesian(), axisCount != 3, axisCount > layout.Joints || axisCount == 0 && layout.Joints > 0):
		return errors.New("invalid space: the units, weights or minimum offsets do not match the layout")
	case s.Arm == nil:
		return nil
	case layout.Joints > 0 && layout.Joints < len(s.Arm.Joints):
		return fmt.Errorf("the arm %s has %d joints, but the recording has %d", s.Arm.Name, len(s.Arm.Joints), layout.Joints)
	}
	return s.Arm.Validate()
}

func (s *space) usesArm() bool { return s.Arm != nil && s.Layout.Joints > 0 }

func (s *space) isCartesian() bool { return s.Layout.Position || s.usesArm() }

func (s *space) axisCount() int { return len(s.Weights) }

// displayUnit returns the unit of findings, and how many of it are in one unweighted unit of a pose.
func (s *space) displayUnit() (unit string, factor float64) {
	switch {
	case s.isCartesian():
		return "mm", 1
	case s.Layout.Degrees || s.JointUnit != 1:
		return "°", degreesPerRadian / 1000
	}
	return "mrad", 1
}

// toDisplay converts a pose or an offset to the display unit.
func (s *space) toDisplay(pose vector) vector {
	_, factor := s.displayUnit()
	result := pose.scaled(factor)
	for axis, weight := range s.Weights {
		result[axis] /= weight
	}
	return result
}

func (s *space) displaySize(distance float64) float64 {
	_, factor := s.displayUnit()
	return factor * distance
}

// toPoint returns the first three axes of a pose, which reports draw.
func (s *space) toPoint(pose vector) (point detect.Point) {
	for axis := range min(len(pose), len(point)) {
		point[axis] = s.displaySize(pose[axis])
	}
	return point
}

// trackedJointCount returns the number of joints that determine the pose or the tool's orientation.
func (s *space) trackedJointCount() int {
	if s.usesArm() {
		return len(s.Arm.Joints)
	}
	return ifElse(s.isCartesian(), 0, s.axisCount())
}

// signals lists the contents of a frame's Signals, in order.
func (s *space) signals() (signals []signal) {
	index := 0
	add := func(next signal) {
		next.index, index = index, index+next.axisCount
		signals = append(signals, next)
	}
	if s.usesArm() {
		add(signal{name: "tool's orientation", unit: "°", cause: detect.Path, axisCount: 6, minChange: minRotation})
	}
	for joint := s.trackedJointCount(); joint < s.Layout.Joints; joint++ {
		add(signal{name: fmt.Sprintf("joint j%d", joint+1), unit: "°", cause: detect.Path, axisCount: 1, minChange: minWristOffset * degreesPerRadian / 1000})
	}
	for _, name := range s.Layout.Channels {
		add(signal{name: fmt.Sprintf("channel %q", name), cause: detect.Channel, axisCount: 1})
	}
	return signals
}
